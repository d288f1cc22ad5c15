import { changeOf } from '../../../unit/change.ts';
import { requiredUnits, triggeredUnit } from '../../../unit/traits.ts';
import { parseWorkload, unitsNamed } from '../../../unit/workload.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';

/** The units without which systemd will not start this one. */
export function neededBy(record: UnitRecord): string[] {
  const triggered = triggeredBy(record);
  return [...requiredUnits(nameOf(record), parseWorkload(record.revision).entries), ...(triggered ? [triggered] : [])];
}

export function triggeredBy(record: UnitRecord): string | undefined {
  return triggeredUnit(nameOf(record), parseWorkload(record.revision).entries);
}

export function isTriggered(name: string, records: readonly UnitRecord[]): boolean {
  return records.some((record) => triggeredBy(record) === name);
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
    const over = run.phase === 'ended' && ['Failed', 'Exited', 'Interrupted'].includes(run.ending.kind);
    // One that is about to be restarted has failed for the last time.
    if (over && !changeOf(run, assignment.spec, parseWorkload(revision))) {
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
    const triggered = triggeredBy(record) ?? '';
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
