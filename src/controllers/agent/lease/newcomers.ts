/** Whether a unit that is not on the host yet may come, given what the store may have forgotten. */
import type { AssignmentSpec } from '../../../crd/assignment.ts';
import { FENCE_GRACE_SECONDS } from '../../../crd/lease.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import { isFenced } from '../state/records.ts';

export interface Newcomer {
  readonly spec: AssignmentSpec;
  readonly machineID: string;
  readonly ttlMs: number;
  readonly loss: { readonly agoMs: number; readonly accepted: boolean } | undefined;
  readonly sinceRelistMs: number;
  /** The host has its data, and a leader has just sent it here. */
  readonly comesHome: boolean;
}

const SETTLING = pending('Recovering', 'waits for the other machines to tell the store what they run');
const UNVOUCHED = pending(
  'Recovering',
  'it may have data elsewhere that the store has forgotten; it waits for `flotilla accept-store` or, without a hold, two minutes',
);

export function whyNotYet({
  spec,
  machineID,
  ttlMs,
  loss,
  sinceRelistMs,
  comesHome,
}: Newcomer): StatusUpdate | undefined {
  if (spec.binding && spec.binding.machineID !== machineID)
    return pending('DataElsewhere', `it is bound to the host with the machine ID ${spec.binding.machineID}`);
  if (loss && loss.agoMs < ttlMs) return SETTLING;
  const waits = spec.onMachineLoss === 'wait' && !spec.global;
  if (waits && loss && !loss.accepted && !comesHome) return UNVOUCHED;
  // A snapshot from after this machine's last heartbeat shows it no loss. Only those that lost Assignments can tell.
  const unsureMs = isFenced({ spec }) ? ttlMs + FENCE_GRACE_SECONDS * 1000 : waits ? ttlMs : 0;
  return sinceRelistMs < unsureMs && !spec.global ? SETTLING : undefined;
}
