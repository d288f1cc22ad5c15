import { requiredUnits } from '../../unit/traits.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instance, PendingReason } from '../state/instance.ts';
import { isUp, type UnitView, type ValidUnit } from '../state/unit-view.ts';

export const CYCLE = 'DependencyCycle';

/** Why this Unit may not start or take a new revision yet, if `dependsOn` says so. */
export function unmetDependency(state: ClusterState, unit: ValidUnit): PendingReason | undefined {
  const { dependsOn = [] } = unit.spec;
  if (dependsOn.length === 0 || unit.desiredState !== 'launched') return undefined;
  const cycle = findCycle(state, unit);
  if (cycle) return { reason: CYCLE, message: `dependsOn goes in a circle: ${cycle.join(' → ')}` };
  const reference = dependsOn.find((each) => !isUp(state.units.resolve(each)));
  if (reference === undefined) return undefined;
  const needed = state.units.resolve(reference);
  const why = !needed
    ? 'does not exist'
    : needed.valid && needed.desiredState !== 'launched'
      ? 'is not launched'
      : 'is not Ready';
  return { reason: 'WaitingForDependency', message: `waits for ${reference}, which ${why}` };
}

/** The shortest way from a Unit back to itself. */
function findCycle(state: ClusterState, start: ValidUnit): string[] | undefined {
  const reachedFrom = new Map<UnitView, ValidUnit | undefined>([[start, undefined]]);
  for (const unit of reachedFrom.keys()) {
    if (!unit.valid) continue;
    for (const next of (unit.spec.dependsOn ?? []).map((reference) => state.units.resolve(reference))) {
      if (next === start) {
        const path = [start.compiled.unitName];
        for (let step: ValidUnit | undefined = unit; step; step = reachedFrom.get(step))
          path.unshift(step.compiled.unitName);
        return path;
      }
      if (next && !reachedFrom.has(next)) reachedFrom.set(next, unit);
    }
  }
  return undefined;
}

/** systemd resolves Requires= on its own machine only, so one that names a unit managed elsewhere cannot work. */
export function remoteRequirement(state: ClusterState, instances: readonly Instance[]): string | undefined {
  for (const { name, unit, machine } of instances) {
    const required = requiredUnits(name, unit.compiled.entries);
    if (required.length === 0) return undefined;
    const remote = machine && required.find((other) => state.units.claimants(other).length > 0 && !machine.runs(other));
    if (remote) {
      return `${name} requires ${remote}, which is not on ${machine.name}; use MachineOf to keep them together, or dependsOn`;
    }
  }
  return undefined;
}
