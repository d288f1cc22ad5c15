/** How the units on one machine bear on each other's loading and starting. */
import { type Assignment, hasJobEnded, isRetired } from '../../crd/assignment.ts';
import { requiredUnits, triggeredUnit } from '../../unit/traits.ts';
import type { Resident } from './admission.ts';
import { type Program, programOf, unitsNamed } from './program.ts';
import { nameOf, type UnitRecord } from './records.ts';
import { pending, type Verdict } from './verdict.ts';

/** The units without which systemd will not start this one. */
export function neededBy(record: UnitRecord): string[] {
  const { entries } = programOf(record.revision);
  const triggered = triggeredUnit(nameOf(record), entries);
  return [...requiredUnits(nameOf(record), entries), ...(triggered ? [triggered] : [])];
}

export function isTriggered(name: string, records: readonly UnitRecord[]): boolean {
  return records.some((record) => triggeredUnit(nameOf(record), programOf(record.revision).entries) === name);
}

/** Whether the store records that this job was started for what the Assignment asks. */
export function hasHadItsRun({ spec, status }: Assignment, { digest }: Program): boolean {
  return status?.job?.digest === digest && (spec.restart ?? status.job.restart) === status.job.restart;
}

/** A finished job takes no room. After a reboot, only the store knows that it is finished. */
export function residentOf(record: UnitRecord, assignment: Assignment | undefined): Resident[] {
  const program = programOf(record.revision);
  if (program.job && record.run.phase === 'ended' && record.run.ending?.kind !== 'NotStarted') return [];
  if (assignment?.spec.desiredState === 'launched' && hasJobEnded(assignment) && hasHadItsRun(assignment, program))
    return [];
  const leaving = !assignment || isRetired(assignment) || record.assignment.spec.desiredState === 'inactive';
  return [{ spec: assignment?.spec ?? record.assignment.spec, leaving }];
}

export interface Neighbours {
  readonly record: (name: string) => UnitRecord | undefined;
  /** Whether it is assigned here, and nothing is known to keep it from being loaded in a moment. */
  readonly isArriving: (name: string) => boolean;
}

/** Starting a unit pulls in what it requires. That must not undo a stop, nor revive a failed unit. */
export function awaited(record: UnitRecord, neighbours: Neighbours): Verdict | undefined {
  const name = nameOf(record);
  const program = programOf(record.revision);
  const waitFor = (other: string, why: string): Verdict =>
    pending('WaitingForUnit', `waits for ${other}, which ${why}`);
  const softly = ['Wants', 'After'].flatMap((key) => unitsNamed(program, name, 'Unit', key));
  const arriving = [...neededBy(record), ...softly].find(neighbours.isArriving);
  if (arriving) return pending('WaitingForLoad', `waits for ${arriving} to be loaded`);
  for (const other of requiredUnits(name, program.entries)) {
    const required = neighbours.record(other);
    if (!required || other === name) continue;
    const { run, assignment, revision } = required;
    if (assignment.spec.desiredState === 'inactive') return waitFor(other, 'is being removed');
    if (assignment.spec.suspended && run.phase === 'stopped') return waitFor(other, 'is suspended');
    if (run.phase === 'claimed') return waitFor(other, 'is about to run');
    const over = run.phase === 'ended' && ['Failed', 'Exited', 'Interrupted'].includes(run.ending?.kind ?? '');
    // One that is about to be restarted has failed for the last time.
    if (over && run.restart === assignment.spec.restart && run.digest === programOf(revision).digest) {
      return waitFor(other, 'has failed');
    }
  }
  return undefined;
}

/** Puts each unit after those that it is ordered after. systemd orders only jobs that are queued at the same time. */
export function inStartOrder(records: readonly UnitRecord[]): UnitRecord[] {
  const byName = new Map(records.map((record) => [nameOf(record), record]));
  const named = (record: UnitRecord, key: string): string[] =>
    unitsNamed(programOf(record.revision), nameOf(record), 'Unit', key);
  const earlier = new Map(
    records.map((record) => [nameOf(record), [...named(record, 'After'), ...named(record, 'Requires')]]),
  );
  for (const record of records) {
    // A socket must listen before its service runs.
    const triggered = triggeredUnit(nameOf(record), programOf(record.revision).entries) ?? '';
    for (const later of [...named(record, 'Before'), triggered]) earlier.get(later)?.push(nameOf(record));
  }
  const ordered: UnitRecord[] = [];
  const visit = (name: string): void => {
    const record = byName.get(name);
    if (!record) return;
    byName.delete(name);
    for (const other of earlier.get(name) ?? []) visit(other);
    ordered.push(record);
  };
  for (const record of records) visit(nameOf(record));
  return ordered;
}
