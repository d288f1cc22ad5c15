import { compareText } from '../../crd/json.ts';
import type { Steps } from '../../crd/steps.ts';
import type { Round } from '../round/round.ts';
import { isJobRun } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import { type GroupPlacement, isAnchored } from './choice.ts';
import type { Feasibility } from './feasibility.ts';
import { migrate } from './moves.ts';

/**
 * Lets the machines that asked for it hand groups to emptier ones. The fullest gives first, and only moves that narrow
 * the gap are made, so it takes few and ends. Returns the machines whose request is now carried out.
 */
export function* rebalance(
  round: Round,
  feasibility: Feasibility,
  placements: readonly GroupPlacement[],
): Steps<MachineView[]> {
  const asking = [...round.state.busyMachines].filter(({ facts }) => facts.rebalance !== undefined);
  if (asking.length === 0) return [];
  const offers = new Map(
    asking.filter(({ live }) => live).map((machine): [MachineView, GroupPlacement[]] => [machine, []]),
  );
  // An old copy that is about to stop is no longer load.
  const departing = new Map<string, number>();
  const depart = (machine: string, count: number): void =>
    void departing.set(machine, (departing.get(machine) ?? 0) + count);
  let unfinished = false;

  for (const placement of placements) {
    const instances = placement.members.map(({ instance }) => instance);
    for (const { predecessor } of instances) if (predecessor) depart(predecessor.spec.machine, 1);
    const inTransit = instances.some(({ current, predecessor, leftovers }) =>
      Boolean(
        predecessor ||
          (current && round.hasActionFor(current)) ||
          leftovers.some(({ spec }) => round.state.machine(spec.machine).live),
      ),
    );
    const movable = instances.every(
      (each) =>
        each.current &&
        !each.pending &&
        !isAnchored(round, each) &&
        !isJobRun(each.unit) &&
        !round.planOf(each).dependency,
    );
    if (inTransit) unfinished = true;
    else if (movable) offers.get(placement.machine)?.push(placement);
  }

  const loadOf = (machine: MachineView): number => machine.load - (departing.get(machine.name) ?? 0);
  const fullestFirst = (a: MachineView, b: MachineView): number => loadOf(b) - loadOf(a) || compareText(a.name, b.name);
  while (offers.size > 0) {
    const from = [...offers.keys()].reduce((a, b) => (fullestFirst(a, b) <= 0 ? a : b));
    const groups = offers.get(from) ?? [];
    let moved = false;
    let blocked = false;
    for (let offer = groups.pop(); offer; offer = moved ? undefined : groups.pop()) {
      yield;
      const { members } = offer;
      const narrows = (to: MachineView): boolean => loadOf(to) + members.length < loadOf(from);
      // The emptiest is found at less cost, and if it does not narrow the gap, no other does.
      const emptiest = feasibility.best(members, from, { mayStack: true });
      if (!emptiest || !narrows(emptiest)) continue;
      const to = worsensSpread(round, offer, emptiest) ? feasibility.best(members, from) : emptiest;
      if (!to || !narrows(to) || worsensSpread(round, offer, to)) continue;
      const instances = members.map(({ instance }) => instance);
      moved = yield* migrate(round, instances, to, `${from.name} is being rebalanced`);
      blocked ||= !moved;
      depart(from.name, instances.filter(({ predecessor }) => predecessor).length);
    }
    unfinished ||= moved || blocked;
    // If an emptier machine went ahead of one that must wait, it could give away what it later gets back.
    if (blocked && !moved) break;
    if (!moved) offers.delete(from);
  }
  return unfinished ? [] : asking;
}

function worsensSpread(round: Round, { members, machine: from }: GroupPlacement, to: MachineView): boolean {
  return members.some(({ instance }) => {
    const { spread } = round.planOf(instance);
    spread.shift(from, undefined);
    const worse = spread.compare(to, from) > 0 || spread.countOn(to) > spread.countOn(from);
    spread.shift(undefined, from);
    return worse;
  });
}
