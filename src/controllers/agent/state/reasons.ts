import type { AssignmentStatus } from '../../../crd/assignment.ts';
import type { InstanceReason } from '../../../crd/reasons.ts';

/** An Assignment's status, less what the writer adds. */
export type StatusUpdate = Omit<AssignmentStatus, 'observedGeneration' | 'bootID'>;

const status =
  (outcome: StatusUpdate['outcome']) =>
  (reason: InstanceReason, message: string): StatusUpdate => ({ outcome, reason, message });

export const ready = status('Ready');
export const pending = status('Pending');
export const failed = status('Failed');
export const refused = status('Refused');

export const UNLOADED: StatusUpdate = { outcome: 'Unloaded' };
export const STOPPING = pending('Stopping', 'it is being stopped');
export const JOB_RUNS = pending(
  'WaitingForRun',
  'a run is under way, and is left to finish; `flotilla stop` would end it',
);
export const RELOADING = pending('Reloading', 'it is being reloaded');
export const HELD = pending('Held', 'the agent distrusts the store and changes nothing: see `flotilla accept-store`');
export const NO_LEASE = pending('WaitingForLease', "waits for the store to confirm the machine's lease");
export const NO_FENCE = pending('WaitingForFence', 'waits until it is safe to run a fenced unit here');
export const UNCONFIRMED = pending('WaitingForStore', 'nothing is stopped until the store confirms its identity');
