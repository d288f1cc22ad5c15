/** Chooses the Units of a round. */
import { compareText } from '../../crd/json.ts';
import type { ClusterState } from './cluster-state.ts';
import type { Costs } from './dirty-units.ts';
import type { UnitView } from './unit-view.ts';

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
  const { units, censuses } = state;
  // As within a round: what can only go, then global units, then the rest by name.
  const keyOf = (name: string): string => {
    const unit = units.get(name);
    if (!unit?.valid || unit.desiredState === 'inactive') return `0${name}`;
    return `${unit.compiled.rules.global ? 1 : 2}${unit.compiled.unitName}`;
  };
  return {
    compare: (a, b) => compareText(keyOf(a), keyOf(b)),
    weightOf(name) {
      const unit = units.get(name);
      return (
        UNIT_WEIGHT + (censuses.get(name)?.weight ?? Math.max(sizeOf(state, unit), state.countAssignmentsOf(name)))
      );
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

/** How many instances it asks for, or for a global unit may. */
function sizeOf(state: ClusterState, unit: UnitView | undefined): number {
  if (!unit?.valid || unit.desiredState === 'inactive') return 0;
  const { rules, instances } = unit.compiled;
  return instances.size * (rules.global ? state.machineIndex.candidatesFor(rules).length : 1);
}
