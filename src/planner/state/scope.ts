/** Chooses the Units of a round. */
import { compareText } from '../../crd/json.ts';
import type { ClusterState } from './cluster-state.ts';
import type { Costs } from './dirty-units.ts';

/** What a Unit costs apart from its instances, counted in instances. */
const UNIT_WEIGHT = 2;

export interface Scope {
  /** In name order. */
  readonly units: readonly string[];
  /** Whether it has every Unit on the machines that ask to be rebalanced. */
  readonly rebalances: boolean;
}

/** Units whose plans are out of date, as many as one round may have, and all that are entangled with them. */
export function takeScope(state: ClusterState, now: number): Scope {
  const asking = [...state.busyMachines].filter(({ facts }) => facts.rebalance !== undefined);
  for (const machine of asking) state.touchOccupants(machine);
  const units = [...state.dirty.take(now, costsIn(state), asking.length > 0)].sort(compareText);
  for (const name of units) state.secrets.forget(name);
  return { units, rebalances: !state.dirty.hasBacklog };
}

function costsIn(state: ClusterState): Costs {
  const { units, censuses, machines } = state;
  // As within a round: what has no plan and can only go, then global units, then the rest by name.
  const keyOf = (name: string): string => {
    const unit = units.get(name);
    return unit?.valid ? `${unit.compiled.rules.global ? 1 : 2}${unit.compiled.unitName}` : `0${name}`;
  };
  return {
    compare: (a, b) => compareText(keyOf(a), keyOf(b)),
    weightOf(name) {
      const unit = units.get(name);
      const wanted = unit?.valid ? unit.compiled.instances.size * (units.globals.has(name) ? machines.size : 1) : 0;
      return UNIT_WEIGHT + (censuses.get(name)?.weight ?? Math.max(wanted, state.countAssignmentsOf(name)));
    },
    *companionsOf(name) {
      const unit = units.get(name);
      yield* units.entangledWith(name);
      for (const { spec } of censuses.has(name) ? [] : state.assignmentsOfUnit(name)) {
        if (unit?.valid && unit.compiled.instances.has(spec.unitName)) continue;
        for (const claimant of units.claimants(spec.unitName)) {
          censuses.delete(claimant.name);
          yield claimant.name;
        }
      }
    },
  };
}
