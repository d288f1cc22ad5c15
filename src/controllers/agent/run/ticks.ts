/** Follows a timer through its schedule, and says from where it goes on when it is started. */
import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { sameJson } from '../../../crd/json.ts';
import type { UnitState } from '../../../systemd/systemd.ts';
import { isPersistent } from '../../../unit/drivers/timer.ts';
import { parseTimespan } from '../../../unit/timespan.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import { scheduleOf } from '../files/timer-drop-in.ts';
import type { UnitRecord } from '../state/records.ts';
import type { Ticks } from '../state/ticks.ts';

/** A date in the drop-in has whole seconds, and must lie after the stamp. */
const SOON_MS = 2000;

export function observeTicks(
  record: UnitRecord,
  { armedAt, lastTrigger }: UnitState,
  bootID: string,
): Ticks | undefined {
  const known = record.ticks?.bootID === bootID ? record.ticks : undefined;
  const ticks = known ?? (armedAt === undefined ? undefined : { bootID, since: armedAt, armedAt });
  if (!ticks || lastTrigger === undefined || lastTrigger <= ticks.since) return ticks;
  return { ...ticks, since: lastTrigger, lastTrigger, nextRun: undefined };
}

/** The ticks that a new calendar would have had are not due. Under the same one, a tick that is late still is. */
export function ticksAfterEdit(record: UnitRecord, next: UnitRecord, stoppedAt: number): Ticks | undefined {
  const { ticks } = record;
  if (!ticks || sameJson(valuesOf(record, /^OnCalendar$/), valuesOf(next, /^OnCalendar$/))) return ticks;
  return { ...ticks, since: Math.max(ticks.since, stoppedAt) };
}

export interface TimerStart {
  readonly record: UnitRecord;
  /** The status that the store holds. */
  readonly stored: AssignmentStatus | undefined;
  /** A user has asked for this start, and expects the timer to begin anew. */
  readonly afresh: boolean;
  /** Something else has stopped it, and what it has missed since is up to its own Persistent=. */
  readonly repair: boolean;
  /** systemd has stopped the timer only for an edit, and so still knows when its job last ran. */
  readonly edited: boolean;
  readonly now: number;
}

export function ticksForStart({ record, stored, afresh, repair, edited, now }: TimerStart): Ticks | undefined {
  const ticks = record.ticks ? (afresh ? undefined : record.ticks) : handedOver(record, stored, now);
  // With no calendar and no tick so far there is nothing to go on from, and a stamp would silence OnBootSec=.
  if (!ticks || (ticks.lastTrigger === undefined && valuesOf(record, /^OnCalendar$/).length === 0)) return undefined;
  const periods = valuesOf(record, /^OnUnit/).flatMap((value) => parseTimespan(value) ?? []);
  const counts = edited && ticks.nextRun === undefined;
  const due =
    ticks.lastTrigger !== undefined && periods.length > 0 && !counts
      ? ticks.lastTrigger + Math.min(...periods)
      : undefined;
  const since =
    repair && !isPersistent(parseWorkload(record.revision).entries) ? Math.max(ticks.since, now) : ticks.since;
  return { ...ticks, since, resumed: true, nextRun: due && Math.max(due, Math.max(now, ticks.since) + SOON_MS) };
}

/** What the machine before has passed on. It holds for the first start here, and not after a reboot. */
function handedOver(
  { assignment, run }: UnitRecord,
  stored: AssignmentStatus | undefined,
  now: number,
): Ticks | undefined {
  const [since, lastTrigger] = [assignment.spec.ticksSince, assignment.spec.lastTrigger].map(
    (text) => Date.parse(text ?? '') || undefined,
  );
  if (stored?.ticksSince !== undefined || (since ?? lastTrigger) === undefined) return undefined;
  // systemd ignores a stamp from the future, which a clock that is behind would make of it.
  return { bootID: run.bootID, since: Math.min(since ?? now, now), lastTrigger };
}

/** Whether a timer that repeats has nothing left to count from, as after a stop and a start by hand. */
export function hasLostCount(record: UnitRecord, { subState }: UnitState): boolean {
  const { ticks } = record;
  const rewritten = ticks?.lastTrigger !== undefined && (ticks.resumed || valuesOf(record, /^OnActiveSec$/).length > 0);
  return (
    Boolean(rewritten) && subState === 'elapsed' && valuesOf(record, /^OnUnit/).some((value) => parseTimespan(value))
  );
}

function valuesOf({ revision }: UnitRecord, keys: RegExp): string[] {
  return scheduleOf(parseWorkload(revision).entries).flatMap(({ key, value }) => (keys.test(key) ? value : []));
}
