/** The graph that MachineOf draws between instances. */

import type { Steps } from '../../crd/steps.ts';
import type { Round } from '../round/round.ts';
import { reachable, stronglyConnected } from '../state/graph.ts';
import { currentJobRecord, type Instance } from '../state/instance.ts';

/** An instance as a member of a MachineOf group. */
export interface Member {
  readonly instance: Instance;
  /** Targets that are planned with it. */
  readonly targets: Member[];
  /** Targets that stay where they are, such as global units: it must be on a machine that runs them. */
  readonly fixedTargets: string[];
  /** A target that does not run anywhere. */
  missing: string | undefined;
}

/** The round's instances that need a machine of their own choosing, as connected groups in name order. */
export function* connectedGroups(round: Round): Steps<Member[][]> {
  const members = new Map<string, Member>();
  const records = new Map<string, Instance>();
  for (const { unit, instances } of round.unitPlans.values()) {
    for (const instance of unit.compiled.rules.global ? [] : instances) {
      if (unit.spec.suspend && !instance.current) continue;
      // Followers name what it is to be called.
      const { name } = instance.successor ?? instance;
      // A job that has run is never placed again.
      if (currentJobRecord(instance)) records.set(name, instance);
      else members.set(name, { instance, targets: [], fixedTargets: [], missing: undefined });
    }
    yield;
  }

  for (const member of members.values()) {
    for (const name of member.instance.rules.machineOf) {
      const target = members.get(name);
      const job = records.get(name);
      if (target) member.targets.push(target);
      else if (job ? draws(job, member.instance) : isFixedTarget(round, name)) member.fixedTargets.push(name);
      else if (!job) member.missing ??= name;
      yield;
    }
  }
  return yield* connected([...members.values()]);
}

/** A job that has run draws a follower only while its machine can keep one, and never back once it has left. */
function draws({ name, machine }: Instance, follower: Instance): boolean {
  const hasLeft = follower.machine !== machine && follower.current?.spec.machineOf?.includes(name);
  return machine?.live === true && !machine.facts.draining && !hasLeft;
}

function isFixedTarget({ state }: Round, unitName: string): boolean {
  const owner = state.ownerOf(unitName);
  return owner !== undefined && (!owner.valid || (owner.compiled.rules.global && owner.desiredState !== 'inactive'));
}

function* connected(members: readonly Member[]): Steps<Member[][]> {
  const neighbours = new Map<Member, Member[]>();
  const link = (from: Member, to: Member): void => {
    const known = neighbours.get(from);
    if (known) known.push(to);
    else neighbours.set(from, [to]);
  };
  for (const member of members) {
    for (const target of member.targets) {
      link(member, target);
      link(target, member);
      yield;
    }
  }
  const seen = new Set<Member>();
  const groups: Member[][] = [];
  for (const member of members) {
    if (!neighbours.has(member)) groups.push([member]);
    else if (!seen.has(member)) {
      const group = [...reachable([member], (each) => neighbours.get(each) ?? [])];
      for (const each of group) seen.add(each);
      groups.push(group);
      yield;
    }
  }
  return groups;
}

/**
 * Splits a group into cores, whose members follow each other mutually and so stand or fall together. Targets come
 * before their followers; apart from that, what is placed comes first, so that a newcomer cannot crowd it out.
 */
export function cores(group: readonly Member[]): Member[][] {
  const places = new Map(group.map((member, index) => [member, index]));
  const ranks = new Map<Member, Rank>();
  const ranked = stronglyConnected(group, ({ targets }) => targets).map((core) => {
    const rank = { late: 0, depth: core.length, place: Infinity };
    for (const member of core) {
      rank.late ||= Number(!member.instance.current);
      rank.place = Math.min(rank.place, places.get(member) ?? 0);
      for (const { late, depth } of member.targets.flatMap((target) => ranks.get(target) ?? [])) {
        rank.late ||= late;
        rank.depth = Math.max(rank.depth, depth + core.length);
      }
    }
    for (const member of core) ranks.set(member, rank);
    return { core, ...rank };
  });
  return ranked.sort((a, b) => a.late - b.late || a.depth - b.depth || a.place - b.place).map(({ core }) => core);
}

interface Rank {
  /** 1 if it has no place, or follows something that has none. */
  readonly late: number;
  /** How many members lie on its longest way to a target that follows none. */
  readonly depth: number;
}

/** What a core follows outside itself. */
export function targetsOf(core: readonly Member[]): Member[] {
  const own = new Set(core);
  return core.flatMap(({ targets }) => targets).filter((target) => !own.has(target));
}

/** The first of these cores, for as long as each follows only the part and the cores before it. */
export function followersWithin(part: readonly Member[], next: readonly (readonly Member[])[]): (readonly Member[])[] {
  const within = new Set(next.length > 0 ? part : []);
  const end = next.findIndex((core) => {
    const targets = targetsOf(core);
    for (const member of core) within.add(member);
    return targets.length === 0 || core.some(({ missing }) => missing) || targets.some((each) => !within.has(each));
  });
  return end < 0 ? [...next] : next.slice(0, end);
}
