/** The graph that MachineOf draws between instances. */

import type { Round } from '../round/round.ts';
import { currentJobRecord, type Instance } from '../state/instance.ts';
import type { Member } from './feasibility.ts';

/** The round's instances that need a machine of their own choosing, as connected groups in name order. */
export function connectedGroups(round: Round): Member[][] {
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
  }

  for (const member of members.values()) {
    for (const name of member.instance.rules.machineOf) {
      const target = members.get(name);
      const job = records.get(name);
      if (target) member.targets.push(target);
      else if (job ? draws(job, member.instance) : isFixedTarget(round, name)) member.fixedTargets.push(name);
      else if (!job) member.missing ??= name;
    }
  }
  return connected([...members.values()]);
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

function connected(members: readonly Member[]): Member[][] {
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
    }
  }
  const seen = new Set<Member>();
  const groups: Member[][] = [];
  for (const member of members) {
    if (!neighbours.has(member)) groups.push([member]);
    else if (!seen.has(member)) {
      const group = [...reachable(member, (each) => neighbours.get(each) ?? [])];
      for (const each of group) seen.add(each);
      groups.push(group);
    }
  }
  return groups;
}

function reachable(start: Member, next: (member: Member) => readonly Member[]): Set<Member> {
  const found = new Set([start]);
  for (const member of found) for (const each of next(member)) found.add(each);
  return found;
}

/**
 * Splits a group into cores, whose members follow each other mutually and so stand or fall together. Targets come
 * before their followers; apart from that, what is placed comes first, so that a newcomer cannot crowd it out.
 */
export function cores(group: readonly Member[]): Member[][] {
  const needs = new Map(group.map((member) => [member, reachable(member, ({ targets }) => targets)]));
  const needsOf = (member: Member): Set<Member> => needs.get(member) ?? new Set();
  const unplacedNeeds = (member: Member): number =>
    Number([...needsOf(member)].some(({ instance }) => !instance.current));
  const order = group.map((member) => ({ member, late: unplacedNeeds(member), size: needsOf(member).size }));
  const seen = new Set<Member>();
  const found: Member[][] = [];
  for (const { member } of order.sort((a, b) => a.late - b.late || a.size - b.size)) {
    if (seen.has(member)) continue;
    const core = [...needsOf(member)].filter((other) => needsOf(other).has(member));
    for (const each of core) seen.add(each);
    found.push(core);
  }
  return found;
}
