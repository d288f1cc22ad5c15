import type { StatusUpdate } from '../state/reasons.ts';
import { isLaunched, type TrackedRecord, type UnitRecord } from '../state/records.ts';

/**
 * - `write`: files whose change asks nothing of the unit.
 * - `begin`, `apply`, `ask`: a trial's way, each step after its undo is armed. Then comes `commit`, or `undo` and `end`.
 * - `revive`: a restart for a failed liveness probe.
 */
export type Task = 'write' | 'forget' | 'begin' | 'apply' | 'ask' | 'commit' | 'undo' | 'end' | 'revive';

export interface Step {
  /** The record as it should be from now on. */
  readonly record: TrackedRecord | undefined;
  readonly task?: { readonly type: Task; readonly reason: string };
  readonly status: StatusUpdate;
  readonly retryMs?: number | undefined;
}

export const REMOVAL = 'removal';

/** Names what is asked of the host, so that a change which has failed is known again. */
export function purposeOf(record: Pick<UnitRecord, 'assignment'> | undefined): string {
  if (!record || !isLaunched(record.assignment.spec)) return REMOVAL;
  const { uid, spec } = record.assignment;
  return [uid, spec.revision, spec.restart, spec.reload].join();
}
