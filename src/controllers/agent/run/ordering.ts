/** How the units on one machine bear on each other's loading and starting. */
import { type Assignment, hasJobEnded, isRetired } from '../../../crd/assignment.ts';
import { requiredUnits, triggeredUnit } from '../../../unit/traits.ts';
import type { Resident } from '../state/admission.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';
import { type ParsedWorkload, parseWorkload, unitsNamed } from '../state/workload.ts';

/** The units without which systemd will not start this one. */
export function neededBy(record: UnitRecord): string[] {
  const { entries } = parseWorkload(record.revision);
  const triggered = triggeredUnit(nameOf(record), entries);
  return [...requiredUnits(nameOf(record), entries), ...(triggered ? [triggered] : [])];
}

export function isTriggered(name: string, records: readonly UnitRecord[]): boolean {
  return records.some((record) => triggeredUnit(nameOf(record), parseWorkload(record.revision).entries) === name);
}

/** Whether the store records that this job was started for what the Assignment asks. */
export function hasHadItsRun({ spec, status }: Assignment, { digest }: ParsedWorkload): boolean {
  return status?.job?.digest === digest && (spec.restart ?? status.job.restart) === status.job.restart;
}

/** A finished job takes no room. After a reboot, only the store knows that it is finished. */
export function residentOf(record: UnitRecord, assignment: Assignment | undefined): Resident[] {
  const workload = parseWorkload(record.revision);
  if (workload.job && record.run.phase === 'ended' && record.run.ending?.kind !== 'NotStarted') return [];
  if (assignment?.spec.desiredState === 'launched' && hasJobEnded(assignment) && hasHadItsRun(assignment, workload))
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
export function awaited(record: UnitRecord, neighbours: Neighbours): StatusUpdate | undefined {
  const name = nameOf(record);
  const workload = parseWorkload(record.revision);
  const waitFor = (other: string, why: string): StatusUpdate =>
    pending('WaitingForUnit', `waits for ${other}, which ${why}`);
  const softly = ['Wants', 'After'].flatMap((key) => unitsNamed(workload, name, 'Unit', key));
  const arriving = [...neededBy(record), ...softly].find(neighbours.isArriving);
  if (arriving) return pending('WaitingForLoad', `waits for ${arriving} to be loaded`);
  for (const other of requiredUnits(name, workload.entries)) {
    const required = neighbours.record(other);
    if (!required || other === name) continue;
    const { run, assignment, revision } = required;
    if (assignment.spec.desiredState === 'inactive') return waitFor(other, 'is being removed');
    if (assignment.spec.suspended && run.phase === 'stopped') return waitFor(other, 'is suspended');
    if (run.phase === 'claimed') return waitFor(other, 'is about to run');
    const over = run.phase === 'ended' && ['Failed', 'Exited', 'Interrupted'].includes(run.ending?.kind ?? '');
    // One that is about to be restarted has failed for the last time.
    if (over && run.restart === assignment.spec.restart && run.digest === parseWorkload(revision).digest) {
      return waitFor(other, 'has failed');
    }
  }
  return undefined;
}

/** Puts each unit after those that it is ordered after. systemd orders only jobs that are queued at the same time. */
export function inStartOrder(records: readonly UnitRecord[]): UnitRecord[] {
  const byName = new Map(records.map((record) => [nameOf(record), record]));
  const named = (record: UnitRecord, key: string): string[] =>
    unitsNamed(parseWorkload(record.revision), nameOf(record), 'Unit', key);
  const earlier = new Map(
    records.map((record) => [nameOf(record), [...named(record, 'After'), ...named(record, 'Requires')]]),
  );
  for (const record of records) {
    // A socket must listen before its service runs.
    const triggered = triggeredUnit(nameOf(record), parseWorkload(record.revision).entries) ?? '';
    for (const later of [...named(record, 'Before'), triggered]) earlier.get(later)?.push(nameOf(record));
  }
  const ordered: UnitRecord[] = [];
  const add = (name: string): void => {
    const record = byName.get(name);
    if (!record) return;
    byName.delete(name);
    for (const other of earlier.get(name) ?? []) add(other);
    ordered.push(record);
  };
  for (const record of records) add(nameOf(record));
  return ordered;
}
