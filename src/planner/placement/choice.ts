/** Chooses the machine for a group. */
import { compareText } from '../../crd/json.ts';
import type { Round } from '../round/round.ts';
import { whyFrozen } from '../state/frozen.ts';
import { type Instance, isUnattended } from '../state/instance.ts';
import { entryOf, isGone, isReleased, type MachineView } from '../state/machine-view.ts';
import { isAwayFromData } from './confinement.ts';
import type { Feasibility } from './feasibility.ts';
import type { Member } from './groups.ts';
import { inwardConflict } from './inward.ts';

/** Members that share a machine, or will. */
export interface GroupPlacement {
  readonly members: readonly Member[];
  readonly machine: MachineView;
  /** They stay there only for want of a better place. */
  readonly forLackOfChoice?: boolean;
}

/** The machine for all of these members, if there is one. It changes nothing. */
export function choose(round: Round, feasibility: Feasibility, members: readonly Member[]): GroupPlacement | undefined {
  if (
    inwardConflict(
      round.state.globs,
      members.map(({ instance }) => instance),
    )
  )
    return undefined;
  const anchor = anchorOf(round, members)?.machine;
  const former = formerMachine(feasibility, members, anchor);
  if (former) return { members, machine: former };
  const homes = anchor ? [anchor] : homesOf(members);
  let waitsAtHome = false;
  for (const machine of homes) {
    const failure = feasibility.failureOn(members, machine);
    if (!failure && members.every(({ instance }) => instance.machine === machine || !isAnchored(round, instance)))
      return { members, machine };
    waitsAtHome ||= failure?.passing === true;
  }
  const better = anchor || waitsAtHome ? undefined : feasibility.best(members);
  if (better) return { members, machine: better };

  const [machine] = homes;
  const mayStay = (member: Member): boolean =>
    member.instance.machine === machine && (isAnchored(round, member.instance) || !feasibility.brokenRule(member));
  return machine && members.every(mayStay) ? { members, machine, forLackOfChoice: true } : undefined;
}

/** Where a member ran under its former name, if the group should be there. A `wait` instance has no choice. */
function formerMachine(
  feasibility: Feasibility,
  members: readonly Member[],
  anchor: MachineView | undefined,
): MachineView | undefined {
  for (const { instance } of members) {
    const machine = instance.current ? undefined : instance.returnsTo;
    if (!machine || isGone(machine) || (anchor && anchor !== machine)) continue;
    if (instance.unit.onMachineLoss === 'wait') return machine;
    const together = members.every((each) => (each.instance.machine ?? machine) === machine);
    const failure = feasibility.failureOn(members, machine);
    if (together && (!failure || failure.passing)) return machine;
  }
  return undefined;
}

/**
 * The machines that members are on, the one with the most of them first. Followers go to their targets, so those that
 * are apart from theirs only break a tie. A job that has ended has nothing to move.
 */
export function homesOf(members: readonly Member[]): MachineView[] {
  const weights = new Map<MachineView, number>();
  for (const member of members) {
    const { machine, current } = member.instance;
    const weight = !current?.takesRoom ? 0 : isApart(member) ? 1 : members.length;
    if (machine) weights.set(machine, (weights.get(machine) ?? 0) + weight);
  }
  return [...weights]
    .sort(([a, ofA], [b, ofB]) => ofB - ofA || compareText(a.name, b.name))
    .map(([machine]) => machine);
}

export function isApart({ instance, targets }: Member): boolean {
  return targets.some((target) => target.instance.machine !== instance.machine);
}

/** Whether nothing but an operator may take it off its machine. */
export function isAnchored({ state }: Round, instance: Instance): boolean {
  const { unit, current, machine } = instance;
  // It is stopping for its new name, which is to start on the same machine.
  if (current?.retired || whyFrozen(state, current)) return true;
  if (!current || !machine || isGone(machine)) return false;
  if (unit.spec.suspend || machine.facts.liveness === 'unsure' || isUnattended(instance)) return true;
  const { status } = current.assignment;
  // A machine that never took it on has none of its data.
  const turnedAway =
    status?.outcome === 'Refused' &&
    (status.revision === undefined || status.reason === 'ConditionNotMet') &&
    !entryOf(current, machine);
  return (
    unit.onMachineLoss === 'wait' && !isReleased(current, machine) && !turnedAway && !isAwayFromData(state, instance)
  );
}

export function anchorOf(round: Round, members: readonly Member[]): Instance | undefined {
  return members.find(({ instance }) => isAnchored(round, instance))?.instance;
}
