/** How soon a status may be written, so that a unit which never rests cannot flood the store. */

import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { sameJson } from '../../../crd/json.ts';

/** One generation's status may be written so often at once, and from then on once in each interval. */
const BURST = 5;
const INTERVAL_MS = 6000;

/** `spentUntil` is when the writes so far will have been paid off. */
export function afterWrite(spentUntil: number, now: number): number {
  return Math.min(Math.max(spentUntil, now) + INTERVAL_MS, now + (BURST + 1) * INTERVAL_MS);
}

export function earliestWrite(
  spentUntil: number,
  stored: AssignmentStatus | undefined,
  next: AssignmentStatus,
): number {
  return stored && !cannotWait(stored, next) ? spentUntil - (BURST - 1) * INTERVAL_MS : Number.NEGATIVE_INFINITY;
}

/** News without which the planner would do harm, or that somebody waits for. None can recur without a paced write. */
function cannotWait(stored: AssignmentStatus, next: AssignmentStatus): boolean {
  const wasWell = stored.outcome === 'Ready';
  return (
    (wasWell && (next.outcome !== 'Ready' || (next.failures ?? 0) > (stored.failures ?? 0))) ||
    (isListed(stored) && !isListed(next)) ||
    (next.outcome === 'Unloaded') !== (stored.outcome === 'Unloaded') ||
    (next.reason === 'CrashLoop' && stored.reason !== 'CrashLoop') ||
    (next.runningSince !== undefined && stored.runningSince === undefined) ||
    next.observedGeneration !== stored.observedGeneration ||
    !sameJson([stored.job, stored.runRequest], [next.job, next.runRequest])
  );
}

function isListed({ ports, serving, leaving }: AssignmentStatus): boolean {
  return ports !== undefined && serving === true && !leaving;
}
