import { mountsBeneath } from '../../../unit/ties.ts';
import { requiredUnits, triggeredUnit } from '../../../unit/traits.ts';
import { parseWorkload, unitsNamed } from '../../../unit/workload.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';

/** The units without which systemd will not start this one. */
export function neededBy(record: UnitRecord): string[] {
  const triggered = triggeredBy(record);
  return [...requiredBy(record), ...(triggered ? [triggered] : [])];
}

/** The units that it requires by name, and the mounts that its folders may lie on. */
export function requiredBy(record: UnitRecord): string[] {
  const workload = parseWorkload(record.revision);
  return [...requiredUnits(nameOf(record), workload.entries), ...mountsBeneath(workload, nameOf(record))];
}

export function triggeredBy(record: UnitRecord): string | undefined {
  return triggeredUnit(nameOf(record), parseWorkload(record.revision).entries);
}

export function isTriggered(name: string, records: readonly UnitRecord[]): boolean {
  return records.some((record) => triggeredBy(record) === name);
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
