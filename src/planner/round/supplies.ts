/** The fields of an Assignment that go with its revision: sealed secrets, and artifacts to keep. */
import { cacheNames } from '../../crd/artifact.ts';
import type { AssignmentSpec } from '../../crd/assignment.ts';
import { isVersionOf } from '../../crd/secret.ts';
import { ifUsed } from '../../crd/workload.ts';
import { isOnProbation } from '../rollout/last-good.ts';
import { resolutionOf, revisionSpecOf, secretsVersionFor } from '../rollout/supplies.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import type { Round } from './round.ts';

type Sealing = Partial<Pick<AssignmentSpec, 'secretsVersion' | 'sealedTo' | 'sealed'>>;

/**
 * What an Assignment needs so that its machine can open its secrets. It never rotates them, since that takes a turn.
 * With `sealedTo` and without `sealed`, it asks whoever writes the plan to seal the values.
 */
export function sealingOf(
  state: ClusterState,
  unit: ValidUnit,
  next: Pick<AssignmentSpec, 'machine' | 'revision' | 'secretsVersion'>,
  before?: AssignmentSpec,
): Sealing {
  const { machine, revision } = next;
  const declared = revisionSpecOf(state, unit, revision)?.secrets;
  const fits = declared !== undefined && isVersionOf(next.secretsVersion, declared);
  const secretsVersion = fits ? next.secretsVersion : secretsVersionFor(state, unit, revision, next.secretsVersion);
  const same = secretsVersion === before?.secretsVersion;
  const { recipient } = state.machine(machine).facts;
  const canSeal = secretsVersion !== undefined && secretsVersion === resolutionOf(state, unit, revision)?.version;
  if (same && (!canSeal || recipient === undefined || recipient === before?.sealedTo)) return { secretsVersion };
  return { secretsVersion, sealedTo: canSeal ? recipient : undefined, sealed: undefined };
}

/** For an Assignment that takes a new revision: the artifacts of those that it may go back to, or still runs. */
export function artifactsToKeep(
  round: Round,
  instance: Instance,
  { spec, assignment }: AssignmentView,
): string[] | undefined {
  const { rollout } = round.planOf(instance);
  const revisions = [
    rollout.lastGoodRevision,
    isOnProbation(rollout, round.moment.date) ? rollout.probation?.previous : undefined,
    assignment.status?.revision ?? spec.revision,
  ];
  const names = revisions.flatMap((name) => cacheNames(revisionSpecOf(round.state, instance.unit, name)?.artifacts));
  return ifUsed([...new Set(names)]);
}
