import { answersRestart } from '../../crd/job.ts';
import { type Scheduling, UNIT_DEFAULTS } from '../../crd/unit.ts';
import { isJob } from '../../unit/workload.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { currentJobRecord, failureOf, type Instance, isReady } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import type { DisruptionBudget } from './disruption-budget.ts';

/** Where a Unit's rollout stands, and so which revision its instances should run. */
export type Rollout = {
  /** For new placements, and for updates unless it is halted. */
  readonly revision: string;
  /** What an agent must support to run that revision. */
  readonly features: readonly string[];
  readonly lastGoodRevision: string | undefined;
} & (
  | { readonly state: 'complete' }
  /** `deadline`: when the first updated instance that is not Ready runs out of time. */
  | { readonly state: 'progressing'; readonly deadline: number | undefined }
  | { readonly state: 'halted' | 'reverting'; readonly failure: FailedRollout }
);

type FailedRollout = NonNullable<Scheduling['failedRollout']>;

export function deriveRollout(
  state: ClusterState,
  unit: ValidUnit,
  instances: readonly Instance[],
  budget: DisruptionBudget,
  now: number,
): Rollout {
  const { revisionName, features } = unit.compiled;
  const job = isJob(unit.compiled);
  const { lastGoodRevision, failedRollout } = unit.status?.scheduling ?? {};
  const { onFailure = UNIT_DEFAULTS.onFailure, progressDeadlineSeconds = UNIT_DEFAULTS.progressDeadlineSeconds } =
    unit.spec.update ?? {};
  const placed = instances.filter((instance) => instance.machine?.live || currentJobRecord(instance));
  const updated = placed.filter(isUpdated);

  // A first revision has nothing to fall back on, so it need not prove itself for minReadySeconds.
  const proven =
    lastGoodRevision === undefined || lastGoodRevision === revisionName
      ? isReady
      : (each: Instance): boolean => budget.isAvailable(each);
  const done =
    placed.length > 0 && updated.length === placed.length && updated.every((each) => proven(each) && !isStaged(each));
  const launched = unit.desiredState === 'launched';
  if (done || !launched) {
    return {
      state: 'complete',
      revision: revisionName,
      features,
      lastGoodRevision: launched ? revisionName : lastGoodRevision,
    };
  }

  const recorded = failedRollout?.revision === revisionName && answersRestart(failedRollout, unit);
  // A revision that has been Ready is not on trial again when stragglers take it, or the spec goes back to it.
  const rolling =
    lastGoodRevision === revisionName
      ? placed.some((instance) => !hasRestarted(instance))
      : lastGoodRevision !== undefined || updated.length < placed.length;
  const watched = rolling && !recorded && !unit.spec.suspend ? updated.filter(isBeingTried) : [];
  const dueAt = ({ current }: Instance): number => (current?.startingSince ?? now) + progressDeadlineSeconds * 1000;
  const slow = job ? [] : watched.filter(({ current }) => current?.startingSince !== undefined);
  const late = slow.find((instance) => dueAt(instance) <= now);
  const message =
    watched.map(failureOf).find(Boolean) ??
    (late && `${late.name} on ${late.machine?.name} was not Ready within ${progressDeadlineSeconds} s`);
  const failure = recorded
    ? failedRollout
    : message
      ? { revision: revisionName, restart: unit.restart, message }
      : undefined;
  if (!failure) {
    const deadline = slow.length > 0 ? slow.reduce((first, each) => Math.min(first, dueAt(each)), Infinity) : undefined;
    return { state: 'progressing', revision: revisionName, features, lastGoodRevision, deadline };
  }

  // Going back would run a job's old revision a second time.
  const revision =
    !job && lastGoodRevision !== undefined && state.revisions.has(lastGoodRevision) ? lastGoodRevision : revisionName;
  // Only a failure that is stored is reverted: a new leader would otherwise try the bad revision again.
  const reverts = recorded && onFailure === 'revert' && revision !== revisionName;
  return {
    state: reverts ? 'reverting' : 'halted',
    revision,
    features: state.revisions.get(revision) ?? features,
    lastGoodRevision,
    failure,
  };
}

/** Whether its Assignment asks for the spec's revision and restart request. */
export function isUpdated(instance: Instance): boolean {
  const { unit, current } = instance;
  if (currentJobRecord(instance)) return true;
  return current?.spec.revision === unit.compiled.revisionName && hasRestarted(instance);
}

function hasRestarted({ unit, current }: Instance): boolean {
  return answersRestart(current?.spec ?? {}, unit);
}

/** Whether its new revision lies on disk while the old one still runs. */
export function isStaged({ current }: Instance): boolean {
  return current?.spec.staged === true && current.assignment.status?.revision !== current.spec.revision;
}

function isBeingTried(instance: Instance): boolean {
  return instance.current?.spec.desiredState === 'launched' && !(isStaged(instance) && isReady(instance));
}
