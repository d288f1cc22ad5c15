/** How a `wait` instance is tied to the host that has its data. */

import { RELEASE } from '../../crd/annotations.ts';
import type { HostTie } from '../../crd/binding.ts';
import type { LossPolicy } from '../../crd/unit.ts';
import type { Instance, PendingReason } from '../state/instance.ts';
import { entryOf, isDisplaced, isReleased, type MachineView } from '../state/machine-view.ts';
import type { Round } from './round.ts';

/** A global unit belongs on every machine, so it is bound to none. */
export function isBindable({ unit, rules }: Instance): boolean {
  return unit.onMachineLoss === 'wait' && !rules.global;
}

/** For a new Assignment. */
export function newTie(
  { state, moment }: Round,
  instance: Instance,
  machine: MachineView,
  policy: LossPolicy,
): HostTie | undefined {
  const { id: machineID, uid: machineUID } = machine.facts;
  if (policy !== 'wait' || instance.rules.global || machineID === undefined || machineUID === undefined)
    return undefined;
  if (!isBindable(instance)) return { machineID, machineUID };
  const home = state.bindings.homeOf(instance.name);
  return home?.machine === machine
    ? { machineID: home.binding.machineID, machineUID, since: home.binding.since }
    : { machineID, machineUID, since: state.bindings.nextSince(instance.name, moment.date) };
}

/** For one that stays. Once released, it is bound anew to a host that has taken its machine's name. */
export function nextTie(
  round: Round,
  instance: Instance,
  policy: LossPolicy,
  awaitedHost: string | undefined,
): HostTie | undefined {
  const { current, machine } = instance;
  if (!current || !machine) return undefined;
  const { binding: tie, onMachineLoss } = current.spec;
  const { annotations, creationTimestamp } = current.assignment.metadata;
  if (tie?.since !== undefined && isBindable(instance)) {
    const withdrawn = entryOf(current, machine)?.released && !isReleased(current, machine) && machine.ledgerIsStored;
    if (withdrawn && !round.state.bindings.homeOf(instance.name))
      return { ...tie, since: round.state.bindings.nextSince(instance.name, round.moment.date) };
    if (machine.facts.id === tie.machineID) return { ...tie, machineUID: machine.facts.uid ?? tie.machineUID };
    if (!isDisplaced(current, machine)) return tie;
    if (!isReleased(current, machine) || !machine.ledgerIsStored) return tie;
    const fresh = newTie(round, instance, machine, policy);
    return fresh && { ...fresh, releaseSeen: annotations?.[RELEASE] };
  }
  const fresh = newTie(round, instance, machine, policy);
  if (!fresh) return policy === 'wait' ? tie : undefined;
  if (!isBindable(instance)) return { ...fresh, machineID: awaitedHost ?? fresh.machineID };
  // One that an older leader placed has been bound since then, and must not outrank a later placement.
  const older = !tie && onMachineLoss === 'wait' && round.state.bindings.homeOf(instance.name)?.machine !== machine;
  return older ? { ...fresh, since: Date.parse(creationTimestamp) || fresh.since } : fresh;
}

export function dataElsewhere({ name }: Instance, machine: string, trouble: string): PendingReason {
  return {
    reason: 'DataElsewhere',
    message: `its data is on ${machine}, which ${trouble}; \`flotilla release ${name}\` lets it start without`,
  };
}

export function replacedBy({ facts }: MachineView, machineID: string): string {
  return `had the machine ID ${machineID} and now has ${facts.id ?? 'none'}`;
}
