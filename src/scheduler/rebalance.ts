import { compareText } from '../crd/json.ts';
import type { Finder } from './finder.ts';
import { isJobRun } from './instance.ts';
import { bring } from './moves.ts';
import { isAnchored, type Settlement } from './placement.ts';
import type { Round } from './round.ts';
import type { MachineView } from './state/machine-view.ts';

/**
 * Lets the machines that asked for it hand groups to emptier ones. The fullest gives first, and only moves that narrow
 * the gap are made, so it takes few and ends. Returns the machines whose request is now carried out.
 */
export function rebalance(round: Round, finder: Finder, settlements: readonly Settlement[]): MachineView[] {
  const asking = [...round.state.busyMachines].filter(({ facts }) => facts.rebalance !== undefined);
  if (asking.length === 0) return [];
  const offers = new Map(
    asking.filter(({ live }) => live).map((machine): [MachineView, Settlement[]] => [machine, []]),
  );
  // An old copy that is about to stop is no longer load.
  const departing = new Map<string, number>();
  const depart = (machine: string, count: number): void =>
    void departing.set(machine, (departing.get(machine) ?? 0) + count);
  let unfinished = false;

  for (const settlement of settlements) {
    const instances = settlement.members.map(({ instance }) => instance);
    for (const { predecessor } of instances) if (predecessor) depart(predecessor.spec.machine, 1);
    const inTransit = instances.some(({ holder, predecessor, leftovers }) =>
      Boolean(
        predecessor ||
          (holder && round.hasActionFor(holder)) ||
          leftovers.some(({ spec }) => round.state.machine(spec.machine).live),
      ),
    );
    const movable = instances.every(
      (each) =>
        each.holder && !each.note && !isAnchored(each) && !isJobRun(each.unit) && !round.rosterOf(each).dependency,
    );
    if (inTransit) unfinished = true;
    else if (movable) offers.get(settlement.machine)?.push(settlement);
  }

  const loadOf = (machine: MachineView): number => machine.load - (departing.get(machine.name) ?? 0);
  const fullestFirst = (a: MachineView, b: MachineView): number => loadOf(b) - loadOf(a) || compareText(a.name, b.name);
  while (offers.size > 0) {
    const from = [...offers.keys()].reduce((a, b) => (fullestFirst(a, b) <= 0 ? a : b));
    const groups = offers.get(from) ?? [];
    let moved = false;
    let blocked = false;
    for (let offer = groups.pop(); offer; offer = moved ? undefined : groups.pop()) {
      const { members } = offer;
      const to = finder.best(members, from);
      if (!to || loadOf(to) + members.length >= loadOf(from) || worsensSpread(round, offer, to)) continue;
      const instances = members.map(({ instance }) => instance);
      moved = bring(round, instances, to, `${from.name} is being rebalanced`);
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

function worsensSpread(round: Round, { members, machine: from }: Settlement, to: MachineView): boolean {
  return members.some(({ instance }) => {
    const { spread } = round.rosterOf(instance);
    spread.shift(from, undefined);
    const worse = spread.compare(to, from) > 0;
    spread.shift(undefined, from);
    return worse;
  });
}
