/** When another unit's arrival or removal is a reason to wait, or to try a failed unit once more. */
import { sibling } from '../../../unit/drivers/driver.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';
import { neededBy, triggeredBy } from './ordering.ts';

/** How long additions wait for a removal. One that hangs must block nothing. */
const DEPARTURE_MS = 10_000;
/** A unit that was started no longer than this before another's removal may have been meant to replace it. */
const SUCCESSION_MS = 30_000;

export function isDeparting({ assignment, stopping, paths }: UnitRecord, uptime: number): boolean {
  const stops = assignment.spec.desiredState === 'inactive' && paths.length > 0 && stopping?.attempts === 1;
  return stops && uptime < stopping.firstAt + DEPARTURE_MS;
}

/** Whether it failed while the removed unit still had its port or its lock, and deserves one more start. */
export function mayHaveCollided(record: UnitRecord, removed: UnitRecord): boolean {
  const { run, revision } = record;
  const hasFailed =
    run.launched && run.phase === 'ended' && run.ending.kind === 'Failed' && !isJob(parseWorkload(revision));
  const sibling = revision.unitName === removed.revision.unitName;
  return (
    hasFailed && !sibling && (run.startedAt ?? -Infinity) >= (removed.stopping?.firstAt ?? Infinity) - SUCCESSION_MS
  );
}

/** It lacked one of these units. Or it failed along with its trigger's service, or for want of its socket. */
export function mayBeMendedBy(record: UnitRecord, installed: ReadonlySet<string>): boolean {
  const kind = record.run.ending?.kind;
  if (kind === 'NotStarted') return neededBy(record).some((name) => installed.has(name));
  const partner = triggeredBy(record) ?? sibling(nameOf(record), 'socket');
  return kind === 'Failed' && installed.has(partner) && !isJob(parseWorkload(record.revision));
}
