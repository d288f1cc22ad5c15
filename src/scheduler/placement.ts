/** Decides where each MachineOf group belongs. An instance without MachineOf is a group of one. */
import { compareText } from '../crd/json.ts';
import { strictestPolicy } from './assignment-spec.ts';
import type { Finder, Member } from './finder.ts';
import { cores } from './groups.ts';
import type { Instance, Note } from './instance.ts';
import { bring, handOver, vacate } from './moves.ts';
import { inwardConflict, resourceMisfit } from './neighbours.ts';
import type { Round } from './round.ts';
import type { MachineView } from './state/machine-view.ts';
import { isGone, isReleased } from './sweep.ts';
import { updateInPlace } from './updates.ts';

/** Members that share a machine, or will. */
export interface Settlement {
  readonly members: readonly Member[];
  readonly machine: MachineView;
  /** They stay there only for want of a better place. */
  readonly forLackOfChoice?: boolean;
}

/** Places, moves or keeps a connected group, and returns the parts of it that have a machine. */
export function settle(round: Round, finder: Finder, group: readonly Member[]): Settlement[] {
  const whole = group.some(({ missing }) => missing) ? undefined : choose(finder, group);
  const { settlements, stranded } =
    whole && !(whole.forLackOfChoice && group.length > 1)
      ? { settlements: [whole], stranded: [] }
      : splitUp(finder, group);
  // Each part was judged before the others took their room.
  const carriedOut = settlements.flatMap((planned, index) => {
    const settlement = index === 0 ? planned : choose(finder, planned.members);
    if (settlement) carryOut(round, finder, settlement);
    else stranded.unshift({ core: planned.members, wanted: planned.members });
    return settlement ?? [];
  });
  for (const { core, wanted } of stranded) strand(round, finder, core, wanted);
  return carriedOut;
}

interface Stranded {
  readonly core: readonly Member[];
  /** The group that no machine suited; undefined if the core's targets have no place themselves. */
  readonly wanted: readonly Member[] | undefined;
}

/** Builds the group up from its targets outwards, leaving out each follower that cannot be satisfied. */
function splitUp(finder: Finder, group: readonly Member[]): { settlements: Settlement[]; stranded: Stranded[] } {
  const settled = new Map<Member, Settlement>();
  const stranded: Stranded[] = [];
  for (const core of cores(group)) {
    const targets = core.flatMap((member) => member.targets).filter((target) => !core.includes(target));
    if (core.some(({ missing }) => missing) || targets.some((target) => !settled.has(target))) {
      stranded.push({ core, wanted: undefined });
      continue;
    }
    const joined = [...new Set(targets.flatMap((target) => settled.get(target) ?? []))];
    const wanted = [...joined.flatMap(({ members }) => members), ...core];
    const settlement = choose(finder, wanted);
    // A follower may hold up its target's drain, but not its escape from a lost machine.
    const holdsBack = settlement?.machine.lost && !anchorOf(wanted) && joined.some(({ machine }) => !machine.lost);
    if (settlement && !holdsBack) for (const member of wanted) settled.set(member, settlement);
    else stranded.push({ core, wanted });
  }
  return { settlements: [...new Set(settled.values())], stranded };
}

/** The machine for all of these members, if there is one. It changes nothing. */
function choose(finder: Finder, members: readonly Member[]): Settlement | undefined {
  if (inwardConflict(members.map(({ instance }) => instance))) return undefined;
  const anchor = anchorOf(members)?.machine;
  const homes = anchor ? [anchor] : homesOf(members);
  let waitsAtHome = false;
  for (const machine of homes) {
    const misfit = finder.misfit(members, machine);
    if (!misfit && members.every(({ instance }) => instance.machine === machine || !isAnchored(instance)))
      return { members, machine };
    waitsAtHome ||= misfit?.passing === true;
  }
  const better = anchor || waitsAtHome ? undefined : finder.best(members);
  if (better) return { members, machine: better };

  const [machine] = homes;
  const mayStay = (member: Member): boolean =>
    member.instance.machine === machine && (isAnchored(member.instance) || !finder.brokenRule(member));
  return machine && members.every(mayStay) ? { members, machine, forLackOfChoice: true } : undefined;
}

/**
 * The machines that members are on, the one with the most of them first. Followers go to their targets, so those that
 * are apart from theirs only break a tie. A job that has ended has nothing to move.
 */
function homesOf(members: readonly Member[]): MachineView[] {
  const weights = new Map<MachineView, number>();
  for (const member of members) {
    const { machine, holder } = member.instance;
    const weight = !holder?.takesRoom ? 0 : isApart(member) ? 1 : members.length;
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
export function isAnchored({ unit, holder, machine }: Instance): boolean {
  if (!holder || !machine || isGone(machine)) return false;
  if (unit.spec.suspend || machine.facts.liveness === 'unsure') return true;
  const { status } = holder.assignment;
  // A machine that never took it on has none of its data.
  const turnedAway = status?.outcome === 'Refused' && status.revision === undefined;
  return unit.onMachineLoss === 'wait' && !isReleased(holder, machine) && !turnedAway;
}

function anchorOf(members: readonly Member[]): Instance | undefined {
  return members.find(({ instance }) => isAnchored(instance))?.instance;
}

function carryOut(round: Round, finder: Finder, { members, machine, forLackOfChoice }: Settlement): void {
  const instances = members.map(({ instance }) => instance);
  const from = instances.find((instance) => instance.machine && instance.machine !== machine)?.machine;
  if (forLackOfChoice || from) markMisplaced(round, finder, members);
  if (forLackOfChoice) {
    const note = stayNote(finder, members, machine);
    for (const instance of instances) instance.note = instance.misplaced ? { ...note, harmless: false } : note;
  } else if (instances.some((instance) => instance.machine !== machine)) {
    const why = from
      ? `${from.name} ${finder.misfit(members, from)?.one ?? 'lacks the rest of its group'}`
      : 'it needs a machine, and this one suits best';
    if (!bring(round, instances, machine, why))
      for (const instance of instances) round.rosterOf(instance).wantsRoom = true;
  }
  handOver(round, instances);
  const policy = strictestPolicy(instances);
  for (const instance of instances) updateInPlace(round, instance, policy);
}

function markMisplaced(round: Round, finder: Finder, members: readonly Member[]): void {
  for (const member of members) {
    const { instance } = member;
    const { machine } = instance;
    const grows = members.map((each) => each.instance).filter((each) => each.machine === machine);
    instance.misplaced =
      machine !== undefined &&
      (isApart(member) || Boolean(finder.brokenRule(member) ?? resourceMisfit(grows, machine)));
    round.rosterOf(instance).wantsRoom = true;
  }
}

function stayNote(finder: Finder, members: readonly Member[], machine: MachineView): Note {
  const anchor = anchorOf(members);
  const cause = `${machine.name} ${finder.misfit(members, machine)?.one}`;
  const reason = machine.lost ? 'MachineLost' : 'Unschedulable';
  if (!anchor)
    return {
      reason,
      message: `keeps its place although ${cause}: ${finder.explain(members)}`,
      harmless: !machine.lost,
    };
  const until = anchor.unit.spec.suspend
    ? `${anchor.name} is resumed`
    : `${anchor.name} is released (onMachineLoss: wait)`;
  return { reason, message: `${cause}, but it stays until ${until}`, harmless: !machine.lost };
}

/** Says why a core has no place, and takes it off a machine where it breaks a rule. */
function strand(round: Round, finder: Finder, core: readonly Member[], wanted: readonly Member[] | undefined): void {
  const message = whyStranded(finder, core, wanted);
  const placed = core.filter(({ instance }) => instance.holder);
  const absentTarget = ({ instance }: Member): string | undefined =>
    instance.rules.machineOf.find((name) => !instance.machine?.runs(name));
  const broken =
    placed.some((member) => finder.brokenRule(member) ?? absentTarget(member)) ||
    inwardConflict((wanted ?? core).map(({ instance }) => instance));
  // A follower goes when its target has gone. Any other removal may come from a typo, so it keeps to the pace.
  const mayGo = (member: Member): boolean => {
    const { holder, machine } = member.instance;
    const leftBehind = holder?.spec.machineOf?.includes(absentTarget(member) ?? '');
    return (
      leftBehind || (machine && isGone(machine)) || round.rosterOf(member.instance).pace.mayRemove(member.instance)
    );
  };
  const remove = broken && !anchorOf(placed) && placed.every(mayGo);
  for (const { instance } of core) {
    const roster = round.rosterOf(instance);
    roster.wantsRoom = true;
    if (remove && instance.holder) {
      roster.pace.remove(instance);
      vacate(round, instance, message);
    }
    instance.misplaced = instance.holder !== undefined;
    const stays = instance.machine ? `stays on ${instance.machine.name} for now, but ` : '';
    instance.note = { reason: 'Unschedulable', message: stays + message };
    updateInPlace(round, instance);
  }
  handOver(
    round,
    placed.map(({ instance }) => instance).filter(({ holder }) => holder),
  );
}

function whyStranded(finder: Finder, core: readonly Member[], wanted: readonly Member[] | undefined): string {
  const missing = core.find((member) => member.missing)?.missing;
  if (missing) return `MachineOf names ${missing}, which does not exist or is inactive`;
  if (!wanted) {
    const targets = core.flatMap((member) => member.targets).filter((target) => !core.includes(target));
    return `MachineOf names ${(targets.find(({ instance }) => instance.note) ?? targets[0])?.instance.name}, which has no place`;
  }
  const inward = inwardConflict(wanted.map(({ instance }) => instance));
  if (inward) return inward;
  const others = wanted.filter((member) => !core.includes(member)).map(({ instance }) => instance.name);
  const together = others.length > 0 ? `together with ${others.slice(0, 3).join(', ')}: ` : '';
  const anchor = anchorOf(wanted);
  const home = anchor?.machine ?? homesOf(wanted).find((machine) => finder.misfit(wanted, machine)?.passing);
  if (!home) return together + finder.explain(wanted);
  return `${together}its group is held on ${home.name}, which ${finder.misfit(wanted, home)?.one ?? 'is not where the rest is held'}`;
}
