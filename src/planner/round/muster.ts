/** Which instances a round plans: all of a Unit that has no census, and otherwise the awake ones and a sample of the rest. */
import { compareText } from '../../crd/json.ts';
import { inTurn, type Steps } from '../../crd/steps.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { type Instance, seatOf } from '../state/instance.ts';
import { isRegular, type Roster } from '../state/roster.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { adoptFormers } from './former-names.ts';
import { addSeat, emptyRoster, wholeRoster } from './instances.ts';

/** The rosters of a round's Units. A MachineOf group is in them whole, or not at all. */
export function* muster(state: ClusterState, units: readonly ValidUnit[]): Steps<Map<ValidUnit, Roster>> {
  const rosters = new Map(yield* inTurn(units, (unit) => [unit, draft(state, unit)] as const));
  const tied = [...rosters].flatMap(([{ name }, roster]) => (state.units.hasPartner(name) ? roster : []));
  if (tied.some(({ part }) => part)) yield* callPartners(state, rosters, tied);
  yield* inTurn(rosters.values(), weigh);
  return rosters;
}

/** For a Unit that is only consulted. */
export function rosterOf(state: ClusterState, unit: ValidUnit): Roster {
  const roster = draft(state, unit);
  weigh(roster);
  return roster;
}

function draft(state: ClusterState, unit: ValidUnit): Roster {
  const census = state.censuses.get(unit.name);
  const roster = census ? { ...emptyRoster(unit), part: { census, seats: census.call() } } : wholeRoster(state, unit);
  for (const seat of roster.part?.seats ?? []) addSeat(state, unit, roster, seat);
  adoptFormers(state, unit, roster);
  if (!census || isRegular(roster)) return roster;
  state.censuses.delete(unit.name);
  return draft(state, unit);
}

/** A follower is at rest only beside its targets, so the machines of an instance know all that follow it. */
function* callPartners(state: ClusterState, rosters: ReadonlyMap<ValidUnit, Roster>, tied: readonly Roster[]): Steps {
  const open = tied.flatMap(({ instances, strays, surplus }) => [...instances, ...strays, ...surplus]);
  const call = (name: string): void => {
    for (const unit of state.units.claimants(name)) {
      const roster = rosters.get(unit);
      if (!roster?.part || roster.part.census.global || roster.part.seats.has(name)) continue;
      const known = roster.instances.length;
      roster.part.seats.add(name);
      addSeat(state, unit, roster, name);
      open.push(...roster.instances.slice(known));
    }
  };
  for (let instance = open.pop(); instance; instance = open.pop()) {
    const { name, rules, current, predecessor, leftovers } = instance;
    for (const target of rules.machineOf) call(target);
    for (const view of [current, predecessor, ...leftovers])
      for (const { spec } of view ? state.machine(view.spec.machine).followers.get(name) : []) call(spec.unitName);
    yield;
  }
}

/** Puts the instances into the order that they have in the whole roster, and has the samples stand for the rest. */
function weigh({ part, instances }: Roster): void {
  if (!part) return;
  const { census, seats } = part;
  const byAssignment = (a: Instance, b: Instance): number => compareText(a.current?.name ?? '', b.current?.name ?? '');
  instances.sort(census.global ? byAssignment : (a, b) => census.rankOf(a.name) - census.rankOf(b.name));
  const weights = census.weights(seats);
  for (const instance of instances) instance.weight = weights.get(seatOf(instance)) ?? 1;
}
