/** What is said of a unit whose fence cannot hold. */
import type { Assignment } from '../../../crd/assignment.ts';
import { hasReason } from '../../../crd/reasons.ts';
import { certainLeak } from '../../../unit/containment.ts';
import { type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import { failed, refused, type StatusUpdate } from '../state/reasons.ts';
import { isFenced, type UnitRecord } from '../state/records.ts';

/** The host is at fault, so another machine may do. */
export function cannotFenceHere(problem: string): StatusUpdate {
  return refused('CannotFence', `this host cannot keep a fence: ${problem}`);
}

export function leakOf(workload: ParsedWorkload): string | undefined {
  const leak = certainLeak(workload);
  return leak && `line ${leak.line}: ${leak.cause}, which defeats the fence that it or its MachineOf group has`;
}

/** The unit is at fault, on any machine. What an earlier agent has run so on this one runs on, also after a boot. */
export function leakRefusal(
  assignment: Assignment,
  workload: ParsedWorkload,
  record: UnitRecord | undefined,
): StatusUpdate | undefined {
  const leak = isFenced(assignment) ? leakOf(workload) : undefined;
  if (!leak) return undefined;
  const { status } = assignment;
  const ranSo = record
    ? isFenced(record.assignment) && parseWorkload(record.revision).digest === workload.digest
    : status?.revision === workload.revisionName && !hasReason(status, 'CannotFence');
  return ranSo ? undefined : failed('CannotFence', leak);
}
