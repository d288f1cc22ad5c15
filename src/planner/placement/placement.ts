/** Decides where each MachineOf group belongs. An instance without MachineOf is a group of one. */
import { compareText } from '../../crd/json.ts';
import type { Steps } from '../../crd/steps.ts';
import { fileBehind } from '../../unit/quadlet.ts';
import { dataElsewhere } from '../round/binding.ts';
import type { Round } from '../round/round.ts';
import { tiesOf } from '../round/ties.ts';
import { whyFrozen } from '../state/frozen.ts';
import { type Instance, isUnattended, type PendingReason } from '../state/instance.ts';
import { entryOf, isGone, isReleased, type MachineView } from '../state/machine-view.ts';
import { MultiMap } from '../state/multimap.ts';
import { isAwayFromData } from './confinement.ts';
import type { Feasibility } from './feasibility.ts';
import { cores, followersWithin, type Member, targetsOf } from './groups.ts';
import { inwardConflict } from './inward.ts';
import { chargeDeparture, evict, handOver, migrate } from './moves.ts';
import { resourceFailure } from './neighbours.ts';
import { updateInPlace } from './updates.ts';

/** Members that share a machine, or will. */
export interface GroupPlacement {
  readonly members: readonly Member[];
  readonly machine: MachineView;
  /** They stay there only for want of a better place. */
  readonly forLackOfChoice?: boolean;
}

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

interface Outcome {
  readonly placements: GroupPlacement[];
  readonly stranded: Stranded[];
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
      carryOut(round, feasibility, placement);
      outcome.placements.push(placement);
    } else outcome.stranded.push({ core: planned.members, wanted: planned.members });
    yield;
  }
  for (const each of stranded) outcome.stranded.push(each);
}

interface Stranded {
  readonly core: readonly Member[];
  /** The group that no machine suited, which ends in the core; undefined if the core's targets have no place themselves. */
  readonly wanted: readonly Member[] | undefined;
}

/** Builds the group up from its targets outwards, leaving out each follower that cannot be satisfied. */
function* splitUp(round: Round, feasibility: Feasibility, group: readonly Member[]): Steps<Outcome> {
  const settled = new Map<Member, GroupPlacement>();
  const stranded: Stranded[] = [];
  const all = group.length > 1 ? cores(group) : [group];
  // Each try costs as much as the part has members, so while followers fit, ever more are tried at once.
  for (let next = 0, stride = 1; next < all.length; yield) {
    const core = all[next] ?? [];
    const targets = targetsOf(core);
    if (core.some(({ missing }) => missing) || targets.some((target) => !settled.has(target))) {
      stranded.push({ core, wanted: undefined });
      next++;
      continue;
    }
    const joined = [...new Set(targets.flatMap((target) => settled.get(target) ?? []))];
    const part = [...joined.flatMap(({ members }) => members), ...core];
    const followers = joined.length > 0 ? followersWithin(part, all.slice(next + 1, next + Math.floor(stride))) : [];
    const wanted = part.concat(followers.flat());
    const placement = choose(round, feasibility, wanted);
    // A follower may hold up its target's drain, but not its escape from a lost machine.
    const holdsBack =
      placement?.machine.lost && !anchorOf(round, wanted) && joined.some(({ machine }) => !machine.lost);
    if (placement && !holdsBack) {
      for (const member of wanted) settled.set(member, placement);
      next += 1 + followers.length;
      stride = Math.min(stride * STRIDE_GROWTH, all.length);
    } else if (followers.length > 0) stride = Math.max(1, (1 + followers.length) / 4);
    else {
      stranded.push({ core, wanted });
      next++;
    }
  }
  return { placements: [...new Set(settled.values())], stranded };
}

const STRIDE_GROWTH = 1.5;

/** The machine for all of these members, if there is one. It changes nothing. */
function choose(round: Round, feasibility: Feasibility, members: readonly Member[]): GroupPlacement | undefined {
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
function homesOf(members: readonly Member[]): MachineView[] {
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

function isApart({ instance, targets }: Member): boolean {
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

function anchorOf(round: Round, members: readonly Member[]): Instance | undefined {
  return members.find(({ instance }) => isAnchored(round, instance))?.instance;
}

function carryOut(round: Round, feasibility: Feasibility, { members, machine, forLackOfChoice }: GroupPlacement): void {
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
    if (!migrate(round, instances, machine, why))
      for (const instance of instances) round.planOf(instance).wantsRoom = true;
  }
  handOver(round, instances);
  const ties = tiesOf(instances);
  for (const instance of instances) updateInPlace(round, instance, ties);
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

/** Says why a core has no place, and takes it off a machine where it breaks a rule. */
function strand(
  round: Round,
  feasibility: Feasibility,
  core: readonly Member[],
  wanted: readonly Member[] | undefined,
): void {
  const confined = wanted && whyConfined(feasibility, wanted);
  const message = confined?.message ?? whyStranded(round, feasibility, core, wanted);
  const placed = core.filter(({ instance }) => instance.current);
  const absentTarget = ({ instance }: Member): string | undefined =>
    instance.rules.machineOf.find((name) => !instance.machine?.runs(name) && !isOnlyAwaited(instance, name));
  const broken =
    placed.some((member) => feasibility.brokenRule(member) ?? absentTarget(member)) ||
    inwardConflict(
      round.state.globs,
      (wanted ?? core).map(({ instance }) => instance),
    );
  // A follower goes when its target has gone. Any other removal may come from a typo, so it keeps to the pace.
  const mayGo = (member: Member): boolean => {
    const { current, machine } = member.instance;
    const leftBehind = current?.spec.machineOf?.includes(absentTarget(member) ?? '');
    return (
      leftBehind || (machine && isGone(machine)) || round.planOf(member.instance).budget.mayRemove(member.instance)
    );
  };
  const remove =
    broken &&
    !anchorOf(round, placed) &&
    placed.every(mayGo) &&
    !chargeDeparture(
      round,
      placed.map(({ instance }) => instance),
    );
  for (const { instance } of core) {
    const unitPlan = round.planOf(instance);
    unitPlan.wantsRoom = true;
    if (remove && instance.current) {
      unitPlan.budget.remove(instance);
      evict(round, instance, message);
    }
    instance.misplaced = instance.current !== undefined;
    const stays = instance.machine ? `stays on ${instance.machine.name} for now, but ` : '';
    instance.pending = { reason: confined?.reason ?? 'Unschedulable', message: stays + message };
    updateInPlace(round, instance);
  }
  handOver(
    round,
    placed.map(({ instance }) => instance).filter(({ current }) => current),
  );
}

/** A Quadlet file that only the new revision names is nothing that the running one lacks. */
function isOnlyAwaited({ unit, current }: Instance, name: string): boolean {
  return fileBehind(name, unit.compiled.entries) !== undefined && !current?.spec.machineOf?.includes(name);
}

/** Only for an instance that has no place: one that has is explained as the anchor of its group. */
function whyConfined(feasibility: Feasibility, wanted: readonly Member[]): PendingReason | undefined {
  const confined = feasibility.confinement(wanted.filter(({ instance }) => !instance.current));
  if (!confined?.home) return confined?.pending;
  const failure = feasibility.failureOn(wanted, confined.home);
  return dataElsewhere(confined.instance, confined.home.name, failure?.one ?? 'is not where the rest of its group is');
}

function whyStranded(
  round: Round,
  feasibility: Feasibility,
  core: readonly Member[],
  wanted: readonly Member[] | undefined,
): string {
  const lacking = core.find((member) => member.missing);
  if (lacking) {
    const file = fileBehind(lacking.missing, lacking.instance.unit.compiled.entries);
    return `${file ? 'it' : 'MachineOf'} names ${file ?? lacking.missing}, which does not exist or is inactive`;
  }
  if (!wanted) {
    const targets = targetsOf(core);
    return `MachineOf names ${(targets.find(({ instance }) => instance.pending) ?? targets[0])?.instance.name}, which has no place`;
  }
  const inward = inwardConflict(
    round.state.globs,
    wanted.map(({ instance }) => instance),
  );
  if (inward) return inward;
  const others = wanted.slice(0, Math.min(3, wanted.length - core.length)).map(({ instance }) => instance.name);
  const together = others.length > 0 ? `together with ${others.join(', ')}: ` : '';
  const anchor = anchorOf(round, wanted);
  const home = anchor?.machine ?? homesOf(wanted).find((machine) => feasibility.failureOn(wanted, machine)?.passing);
  if (!home) return together + feasibility.explain(wanted);
  return `${together}its group is held on ${home.name}, which ${feasibility.failureOn(wanted, home)?.one ?? 'is not where the rest is held'}`;
}
