import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { z } from '../../../crd/zod.ts';

/** Where a timer stands in its schedule. Times are milliseconds on the wall clock. */
export const ticksSchema = z.object({
  bootID: z.string(),
  /** The calendar's ticks up to this time are done. */
  since: z.number(),
  lastTrigger: z.number().optional(),
  /** What OnActiveSec= counts from. Absent if the timer began on another machine. */
  armedAt: z.number().optional(),
  /** It was started so as to go on from `since`, and not afresh. */
  resumed: z.boolean().optional(),
  /** The next tick of OnUnitActiveSec= or OnUnitInactiveSec=, while systemd has no run to count that from. */
  nextRun: z.number().optional(),
});
export type Ticks = z.infer<typeof ticksSchema>;

/** Rounded up, so that the next machine cannot take the last tick for one that is still due. */
export function reportOfTicks({ since, lastTrigger }: Ticks): Pick<AssignmentStatus, 'ticksSince' | 'lastTrigger'> {
  const text = (time: number): string => new Date(Math.ceil(time)).toISOString();
  return { ticksSince: text(since), lastTrigger: lastTrigger === undefined ? undefined : text(lastTrigger) };
}
