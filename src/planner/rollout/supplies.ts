/** What a rollout needs from outside its Unit: secrets that can be read, and Units to list as endpoints. */

import type { RevisionSpec } from '../../crd/revision.ts';
import { isRotation } from '../../crd/secret.ts';
import { referenceTo } from '../../unit/endpoints.ts';
import { suggestion } from '../../unit/error.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { countOf, type Instance } from '../state/instance.ts';
import type { Resolution } from '../state/secret-index.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { runningRevision, type UnmetDependency } from './dependencies.ts';

/** The spec's own may not be stored yet. */
export function revisionSpecOf(
  { revisions }: ClusterState,
  { compiled }: ValidUnit,
  name: string | undefined,
): RevisionSpec | undefined {
  return name === compiled.revisionName ? compiled.revision : revisions.get(name ?? '')?.spec;
}

/** Undefined for a revision that has no secrets. */
export function resolutionOf(
  state: ClusterState,
  unit: ValidUnit,
  revision: string | undefined,
): Resolution | undefined {
  const declared = revisionSpecOf(state, unit, revision)?.secrets;
  return declared && state.secrets.of(unit.name, declared);
}

/** The version of this revision's secrets for an Assignment that `holds` one. */
export function secretsVersionFor(
  state: ClusterState,
  unit: ValidUnit,
  revision: string,
  holds?: string,
): string | undefined {
  const spec = revisionSpecOf(state, unit, revision);
  return spec ? state.secrets.versionFor(unit.name, spec.secrets, holds) : holds;
}

export function waitFor({ problem }: Resolution): string {
  return `waits for ${problem ?? 'its secrets to be read'}`;
}

/** A secret that cannot be read holds a revision back, as a Unit in `dependsOn` does. */
export function unmetSecret(state: ClusterState, unit: ValidUnit, revision: string): UnmetDependency | undefined {
  if (unit.desiredState === 'inactive') return undefined;
  const running = runningRevision(state, unit);
  // Asked for in any case, so that a revert or a failover finds them read.
  const earlier = resolutionOf(state, unit, running);
  const wanted = resolutionOf(state, unit, revision);
  if (!wanted || wanted.version !== undefined) return undefined;
  const resumes = running !== undefined && unit.desiredState === 'launched';
  return {
    reason: 'WaitingForSecret',
    message: waitFor(wanted),
    resumes,
    meanwhile: resumes && (!earlier || earlier.version !== undefined) ? running : undefined,
  };
}

export function secretWarning(state: ClusterState, unit: ValidUnit): string | undefined {
  if (unit.desiredState === 'inactive') return undefined;
  const { version, problem } = resolutionOf(state, unit, unit.compiled.revisionName) ?? {};
  return problem && `${problem}; ${version ? 'its last value is used' : 'no instance can start elsewhere or change'}`;
}

/** For a rollout that has failed, where the rotation may never come by itself. */
export function rotationWarning(
  state: ClusterState,
  unit: ValidUnit,
  instances: readonly Instance[],
): string | undefined {
  const behind = instances.filter(({ current }) => {
    const { revision = '', secretsVersion } = current?.spec ?? {};
    return isRotation(secretsVersion, secretsVersion && secretsVersionFor(state, unit, revision, secretsVersion));
  });
  return behind.length > 0
    ? `${countOf(behind)}/${countOf(instances)} still have an older version of a secret`
    : undefined;
}

/** Endpoints files that stay empty whatever runs. */
export function endpointWarnings({ units }: ClusterState, { spec }: ValidUnit): string[] {
  return Object.entries(spec.endpoints ?? {}).flatMap(([file, { unit, port }]) => {
    const target = units.resolve(referenceTo(unit)) ?? units.get(unit);
    if (!target) return `spec.endpoints.${file} is empty: there is no Unit ${unit}`;
    const names = target.valid ? (target.spec.ports ?? []).map(({ name }) => name) : [port];
    return names.includes(port)
      ? []
      : `spec.endpoints.${file} is empty: ${unit} has no port ${port}${suggestion(port, names)}`;
  });
}
