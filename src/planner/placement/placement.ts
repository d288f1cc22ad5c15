/** Decides where each MachineOf group belongs. An instance without MachineOf is a group of one. */

import type { Steps } from '../../crd/steps.ts';
import type { Round } from '../round/round.ts';
import { tiesOf } from '../round/ties.ts';
import { whyFrozen } from '../state/frozen.ts';
import { type Instance, isUnattended, type PendingReason } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import { MultiMap } from '../state/multimap.ts';
import { anchorOf, choose, type GroupPlacement, isApart } from './choice.ts';
import type { Feasibility } from './feasibility.ts';
import type { Member } from './groups.ts';
import { handOver, migrate } from './moves.ts';
import { resourceFailure } from './neighbours.ts';
import { type Outcome, splitUp } from './split.ts';
import { strand } from './stranded.ts';
import { updateInPlace } from './updates.ts';

/** Places, moves or keeps each connected group, in this order, and returns the parts that have a machine. */
export function* placeGroups(
  round: Round,
  feasibility: Feasibility,
  groups: readonly (readonly Member[])[],
): Steps<GroupPlacement[]> {
  const outcome: Outcome = { placements: [], stranded: [] };
  for (const group of groups) yield* placeGroup(round, feasibility, group, outcome);
  // An instance without a place holds up no update, so it gives up its own only once the updates have had their turn.
  for (const { core, wanted } of outcome.stranded) yield strand(round, feasibility, core, wanted);
  return outcome.placements;
}

/** Adds to the outcome. */
function* placeGroup(round: Round, feasibility: Feasibility, group: readonly Member[], outcome: Outcome): Steps {
  const whole = group.some(({ missing }) => missing) ? undefined : choose(round, feasibility, group);
  const { placements, stranded } =
    whole && !(whole.forLackOfChoice && group.length > 1)
      ? { placements: [whole], stranded: [] }
      : yield* splitUp(round, feasibility, group);
  for (const [index, planned] of placements.entries()) {
    // Each part was judged before the others took their room.
    const placement = index === 0 ? planned : choose(round, feasibility, planned.members);
    if (placement) {
      yield* carryOut(round, feasibility, placement);
      outcome.placements.push(placement);
    } else outcome.stranded.push({ core: planned.members, wanted: planned.members });
    yield;
  }
  for (const each of stranded) outcome.stranded.push(each);
}

function* carryOut(
  round: Round,
  feasibility: Feasibility,
  { members, machine, forLackOfChoice }: GroupPlacement,
): Steps {
  const instances = members.map(({ instance }) => instance);
  const from = instances.find((instance) => instance.machine && instance.machine !== machine)?.machine;
  if (forLackOfChoice || from) markMisplaced(round, feasibility, members);
  if (forLackOfChoice) {
    const pending = whyItStays(round, feasibility, members, machine);
    for (const instance of instances) instance.pending = instance.misplaced ? { ...pending, harmless: false } : pending;
  } else if (instances.some((instance) => instance.machine !== machine)) {
    const why = from
      ? `${from.name} ${feasibility.failureOn(members, from)?.one ?? 'lacks the rest of its group'}`
      : 'it needs a machine, and this one suits best';
    if (!(yield* migrate(round, instances, machine, why)))
      for (const instance of instances) round.planOf(instance).wantsRoom = true;
  }
  handOver(round, instances);
  const ties = tiesOf(instances);
  for (const instance of instances) yield updateInPlace(round, instance, ties);
}

function markMisplaced(round: Round, feasibility: Feasibility, members: readonly Member[]): void {
  const present = new MultiMap<Instance>();
  for (const { instance } of members) if (instance.machine) present.add(instance.machine.name, instance);
  const outgrown = new Set(
    [...present.keys()].filter((name) => resourceFailure([...present.get(name)], round.state.machine(name))),
  );
  for (const member of members) {
    const { instance } = member;
    const { machine } = instance;
    instance.misplaced =
      machine !== undefined &&
      (isApart(member) || outgrown.has(machine.name) || Boolean(feasibility.brokenRule(member)));
    round.planOf(instance).wantsRoom = true;
  }
}

function whyItStays(
  round: Round,
  feasibility: Feasibility,
  members: readonly Member[],
  machine: MachineView,
): PendingReason {
  const anchor = anchorOf(round, members);
  const cause = `${machine.name} ${feasibility.failureOn(members, machine)?.one}`;
  const reason = machine.lost ? 'MachineLost' : 'Unschedulable';
  if (!anchor)
    return {
      reason,
      message: `keeps its place although ${cause}: ${feasibility.explain(members)}`,
      harmless: !machine.lost,
    };
  const frozen = whyFrozen(round.state, anchor.current);
  if (frozen) return frozen;
  if (isUnattended(anchor)) return { reason: 'MachineNotReady', message: `waits for the agent of ${machine.name}` };
  const until = anchor.unit.spec.suspend
    ? `${anchor.name} is resumed`
    : `${anchor.name} is released (onMachineLoss: wait)`;
  return { reason, message: `${cause}, but it stays until ${until}`, harmless: !machine.lost };
}
