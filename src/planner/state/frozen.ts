import type { AssignmentView } from './assignment-view.ts';
import type { ClusterState } from './cluster-state.ts';
import type { PendingReason } from './instance.ts';

/**
 * Why this Assignment must stay as it is, if it must. A held agent would carry out no change, and then all of them at
 * once; and the store that asks for them may be one that the operator has yet to bring up to date.
 */
export function whyFrozen(state: ClusterState, view: AssignmentView | undefined): PendingReason | undefined {
  if (!view) return undefined;
  const { name, spec } = view;
  const problem = state.unreadable.get(name);
  if (problem !== undefined) return unreadable(name, problem);
  if (!spec.adopted || spec.adopted.hold !== state.machine(spec.machine).facts.hold?.token) return undefined;
  const message = `${spec.machine} distrusts the store, so it stays as it is until \`flotilla accept-store\``;
  return { reason: 'Held', message, harmless: spec.adopted.awaits === undefined };
}

export function unreadable(assignment: string, problem: string): PendingReason {
  return { reason: 'InvalidAssignment', message: `its Assignment ${assignment} cannot be read: ${problem}` };
}
