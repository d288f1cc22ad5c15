/** What keeps an instance to one machine, or off all of them, whatever its rules allow. */
import { hasReason } from '../../crd/reasons.ts';
import { slotAssignmentName } from '../../unit/object-names.ts';
import { dataElsewhere, isBindable, replacedBy } from '../round/binding.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { unreadable } from '../state/frozen.ts';
import type { Instance, PendingReason } from '../state/instance.ts';
import { entryOf, type MachineView } from '../state/machine-view.ts';

/** The machine that has its data, or why it may be placed nowhere. */
export type Confinement =
  | { readonly home: MachineView; readonly pending?: undefined }
  | { readonly home?: undefined; readonly pending: PendingReason };

const ADOPTING: PendingReason = { reason: 'Held', message: 'an agent says that it runs it, and it is being adopted' };

export function confinementOf({ state, adopting }: Round, instance: Instance): Confinement | undefined {
  const pending = adopting.has(instance.name) ? ADOPTING : unreadableSlot(state, instance);
  if (pending) return { pending };
  if (!isBindable(instance)) return undefined;
  const { machine, binding } = state.bindings.homeOf(instance.name) ?? {};
  if (machine && binding) {
    const replaced = machine.facts.id !== undefined && machine.facts.id !== binding.machineID;
    return replaced
      ? { pending: dataElsewhere(instance, machine.name, replacedBy(machine, binding.machineID)) }
      : { home: machine };
  }
  // The machine that has its data may have yet to say so.
  const [held] = state.heldMachines;
  const message = `no machine is known to have its data, so it waits until ${held?.name} accepts the store`;
  return held && { pending: { reason: 'Held', message } };
}

function unreadableSlot(state: ClusterState, { name }: Instance): PendingReason | undefined {
  for (const slot of state.unreadable.size > 0 ? ([0, 1] as const) : []) {
    const problem = state.unreadable.get(slotAssignmentName(name, slot));
    if (problem !== undefined) return unreadable(slotAssignmentName(name, slot), problem);
  }
  return undefined;
}

/** Whether a store that had lost its binding has it on another machine than the one with its latest data. */
export function isOutranked(state: ClusterState, view: AssignmentView): boolean {
  const machine = state.machine(view.spec.machine);
  const home = view.spec.binding?.since === undefined ? undefined : state.bindings.homeOf(view.spec.unitName);
  const own = entryOf(view, machine);
  return home !== undefined && home.machine !== machine && !(own && !own.released && own.since >= home.binding.since);
}

/** Whether it has not started there either. What runs is never taken away on another machine's word alone. */
export function isAwayFromData(state: ClusterState, instance: Instance): boolean {
  const { current, machine } = instance;
  if (!current || !machine?.live || !isBindable(instance) || !isOutranked(state, current)) return false;
  const { status } = current.assignment;
  const heldBack = hasReason(status, 'Recovering', 'Suspended') && status?.activeState === undefined;
  return heldBack || (!entryOf(current, machine) && status?.revision === undefined);
}

/** A host that was away during the restore sees no loss, and would start it on data that is out of date. */
export function mustNotStart(state: ClusterState, instance: Instance): boolean {
  const { current, machine } = instance;
  if (!current || !machine || !isBindable(instance) || !isOutranked(state, current)) return false;
  const { status } = current.assignment;
  const isThere = machine.live && status?.bootID === machine.facts.bootID && status?.activeState !== undefined;
  return !isThere && entryOf(current, machine) !== undefined;
}
