import type { AssignmentStatus } from '../../crd/assignment.ts';

/** An Assignment's status, less what the writer adds. */
export type Verdict = Omit<AssignmentStatus, 'observedGeneration' | 'bootID'>;

const verdict =
  (outcome: Verdict['outcome']) =>
  (reason: string, message: string): Verdict => ({ outcome, reason, message });

export const ready = verdict('Ready');
export const pending = verdict('Pending');
export const failed = verdict('Failed');
export const refused = verdict('Refused');

export const UNLOADED: Verdict = { outcome: 'Unloaded' };
export const STOPPING = pending('Stopping', 'it is being stopped');
export const HELD = pending('Held', 'the agent distrusts the store and changes nothing: see `flotilla accept-store`');
export const NO_LEASE = pending('WaitingForLease', "waits for the store to confirm the machine's lease");
export const NO_FENCE = pending('WaitingForFence', 'waits until it is safe to run a fenced unit here');
