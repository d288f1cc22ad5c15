import { expandSpecifiers } from '../../unit/name.ts';
import { requiredUnits } from '../../unit/traits.ts';
import { isJob } from '../../unit/workload.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instance, PendingReason } from '../state/instance.ts';
import { requirementsOf } from '../state/requirements.ts';
import { isUp, serves, type UnitView, type ValidUnit } from '../state/unit-view.ts';

export const CYCLE = 'DependencyCycle';

const MAX_SEARCHED = 30;

export interface UnmetDependency extends PendingReason {
  /** Whether the Unit has been running an earlier revision, which a failover should bring back. */
  readonly resumes?: boolean;
  /** That revision, once every dependency serves. */
  readonly meanwhile?: string | undefined;
}

/** Why this Unit may not start or take `revision` yet, if `dependsOn` says so. */
export function unmetDependency(state: ClusterState, unit: ValidUnit, revision: string): UnmetDependency | undefined {
  const { dependsOn = [] } = unit.spec;
  if (dependsOn.length === 0 || unit.desiredState !== 'launched') return undefined;
  const cycle = findCycle(state, unit);
  if (cycle) return { reason: CYCLE, message: `dependsOn goes in a circle: ${cycle.join(' → ')}` };
  const isMet = hasRun(state, unit, revision) ? serves : isUp;
  const reference = dependsOn.find((each) => !isMet(state.units.resolve(each)));
  if (reference === undefined) return undefined;
  const message = `waits for ${reference}, which ${whyUnmet(state.units.resolve(reference), isMet === isUp)}`;
  const served = dependsOn.every((each) => serves(state.units.resolve(each)));
  const running = runningRevision(state, unit);
  return {
    reason: 'WaitingForDependency',
    message,
    resumes: running !== undefined,
    meanwhile: served ? running : undefined,
  };
}

/** Each run of a job is a new one. */
function hasRun(state: ClusterState, { name, compiled, status }: ValidUnit, revision: string): boolean {
  if (isJob(compiled)) return false;
  const runs = ({ spec }: AssignmentView): boolean => spec.revision === revision && spec.desiredState === 'launched';
  return revision === status?.scheduling?.lastGoodRevision || [...state.sampleOfUnit(name)].some(runs);
}

/** None for a Unit that has only now been launched: its user expects the new revision. */
export function runningRevision({ revisions }: ClusterState, { compiled, status }: ValidUnit): string | undefined {
  const revision = status?.scheduling?.lastGoodRevision;
  return !isJob(compiled) && status?.desired && revisions.has(revision ?? '') ? revision : undefined;
}

function whyUnmet(needed: UnitView | undefined, mustBeReady: boolean): string {
  if (!needed) return 'does not exist';
  if (needed.valid && needed.desiredState !== 'launched') return 'is not launched';
  if (needed.status?.desired === 0) return 'has no instance';
  return mustBeReady ? 'is not Ready' : 'has no instance that serves';
}

/** The shortest way from a Unit back to itself. A long one is cut short, since each of its Units reports it. */
function findCycle({ units }: ClusterState, start: ValidUnit): string[] | undefined {
  const circle = units.circleOf(start);
  const ways = new Map(circle.size > 0 ? [[start, [start.compiled.unitName]]] : []);
  for (const [unit, way] of ways) {
    const dependencies = units.dependenciesOf(unit).filter(({ name }) => circle.has(name));
    if (dependencies.includes(start)) return [...way, start.compiled.unitName];
    if (way.length > 1 && ways.size > MAX_SEARCHED) return [...way, '…', start.compiled.unitName];
    for (const next of dependencies) if (!ways.has(next)) ways.set(next, [...way, next.compiled.unitName]);
  }
  return undefined;
}

/** Gives, for the name of one of this Unit's instances, the managed units that it requires. */
export function managedRequirements(
  { units }: ClusterState,
  { compiled }: ValidUnit,
): (instance: string) => readonly string[] {
  const isManaged = (name: string): boolean => units.claimants(name).length > 0;
  const { shared, own } = requirementsOf(compiled);
  const common = shared.filter(isManaged);
  return (instance) =>
    own.length > 0 ? [...common, ...own.map((name) => expandSpecifiers(name, instance)).filter(isManaged)] : common;
}

/** systemd resolves Requires= on its own machine only, so one that names a unit managed elsewhere cannot work. */
export function remoteRequirement(
  state: ClusterState,
  unit: ValidUnit,
  instances: readonly Instance[],
): string | undefined {
  const requiredBy = managedRequirements(state, unit);
  for (const { name, machine } of instances) {
    const remote = machine && requiredBy(name).find((other) => !machine.runs(other));
    if (remote) {
      return `${name} requires ${remote}, which is not on ${machine.name}; use MachineOf to keep them together, or dependsOn`;
    }
  }
  return undefined;
}

/** At a boot without the store, only persistent units are on the host. */
export function fleetingRequirement({ units }: ClusterState, { spec, compiled }: ValidUnit): string | undefined {
  const isFleeting = (name: string): boolean =>
    units.claimants(name).some((each) => each.valid && !each.spec.persistent);
  const needed = spec.persistent && requiredUnits(compiled.unitName, compiled.entries).find(isFleeting);
  return needed
    ? `it requires ${needed}, which is not persistent, so it cannot start at boot without the store`
    : undefined;
}
