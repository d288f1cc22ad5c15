/** Divides a group that no machine suits as a whole. */

import type { Steps } from '../../crd/steps.ts';
import type { Round } from '../round/round.ts';
import { anchorOf, choose, type GroupPlacement } from './choice.ts';
import type { Feasibility } from './feasibility.ts';
import { cores, followersWithin, type Member, targetsOf } from './groups.ts';

const LARGE_GROUP = 100;
const STRIDE_GROWTH = 1.5;

export interface Outcome {
  readonly placements: GroupPlacement[];
  readonly stranded: Stranded[];
}

interface Stranded {
  readonly core: readonly Member[];
  /** The group that no machine suited, which ends in the core; undefined if the core's targets have no place themselves. */
  readonly wanted: readonly Member[] | undefined;
}

/** Builds the group up from its targets outwards, leaving out each follower that cannot be satisfied. */
export function* splitUp(round: Round, feasibility: Feasibility, group: readonly Member[]): Steps<Outcome> {
  const settled = new Map<Member, GroupPlacement>();
  const stranded: Stranded[] = [];
  const all: (readonly Member[])[] = [];
  for (const core of group.length > 1 ? cores(group) : [group]) {
    // In a large group, what has no place even alone is not tried with the rest.
    const isMisfit =
      group.length > LARGE_GROUP && !core.some(({ missing }) => missing) && !choose(round, feasibility, core);
    if (isMisfit) stranded.push({ core, wanted: core });
    else all.push(core);
    yield;
  }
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
