import { currentStatus } from '../../crd/assignment.ts';
import { answersRestart } from '../../crd/job.ts';
import { type Scheduling, UNIT_DEFAULTS } from '../../crd/unit.ts';
import { isJob } from '../../unit/workload.ts';
import { isUnprobed } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { copiesOf, currentJobRecord, failureOf, type Instance, isReady, isSkipped } from '../state/instance.ts';
import type { Moment } from '../state/moment.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import type { DisruptionBudget } from './disruption-budget.ts';
import { type LastGood, lastGoodOf, promoted } from './last-good.ts';

/** Where a Unit's rollout stands, and so which revision its instances should run. */
export type Rollout = LastGood & {
  /** For new placements, and for updates unless it is halted. */
  readonly revision: string;
  /** What an agent must support to run that revision. */
  readonly features: readonly string[];
} & (
    | { readonly state: 'complete' }
    /** `deadline`: when the first updated instance that is not Ready runs out of time. */
    | { readonly state: 'progressing'; readonly deadline: number | undefined }
    | { readonly state: 'halted' | 'reverting'; readonly failure: FailedRollout }
  );

type FailedRollout = NonNullable<Scheduling['failedRollout']>;

/** So many crashes fail a rollout, however briefly each keeps the instance down. */
const CRASHES_ON_TRIAL = 2;

export function deriveRollout(
  state: ClusterState,
  unit: ValidUnit,
  instances: readonly Instance[],
  budget: DisruptionBudget,
  { now, date }: Moment,
): Rollout {
  const { revisionName, features } = unit.compiled;
  const job = isJob(unit.compiled);
  const { failedRollout } = unit.status?.scheduling ?? {};
  const { onFailure = UNIT_DEFAULTS.onFailure } = unit.spec.update ?? {};
  const good = lastGoodOf(
    unit,
    instances.flatMap((instance) => copiesOf(state, instance)),
    date,
  );
  const { lastGoodRevision } = good;
  const placed = instances.filter((instance) => instance.machine?.live || currentJobRecord(instance));
  const updated = placed.filter(isUpdated);
  const recorded = failedRollout?.revision === revisionName && answersRestart(failedRollout, unit);

  // A first revision has nothing to fall back on, so it need not prove itself for minReadySeconds.
  const untried = lastGoodRevision === undefined || lastGoodRevision === revisionName;
  // An instance that has crashed is Ready between its crashes, and that must not undo the failure.
  const proven = (each: Instance): boolean =>
    isSkipped(each) || (untried ? isReady(each) : budget.isAvailable(each) && !(recorded && hasCrashed(each)));
  const done =
    placed.length > 0 && updated.length === placed.length && updated.every((each) => proven(each) && !isStaged(each));
  const launched = unit.desiredState === 'launched';
  if (done || !launched) {
    return { state: 'complete', revision: revisionName, features, ...(launched ? promoted(good, unit, date) : good) };
  }

  // A revision that has been Ready is not on trial again when stragglers take it, or the spec goes back to it.
  const rolling =
    lastGoodRevision === revisionName
      ? placed.some((instance) => !hasRestarted(instance))
      : lastGoodRevision !== undefined || updated.length < placed.length;
  const watched = rolling && !recorded && !unit.spec.suspend ? updated.filter(isBeingTried) : [];
  const { message, deadline } = judgeTrial(unit, watched, budget, now);
  const failure = recorded
    ? failedRollout
    : message
      ? { revision: revisionName, restart: unit.restart, message }
      : undefined;
  if (!failure) return { state: 'progressing', revision: revisionName, features, ...good, deadline };

  // Going back would run a job's old revision a second time.
  const revision =
    !job && lastGoodRevision !== undefined && state.revisions.has(lastGoodRevision) ? lastGoodRevision : revisionName;
  // Only a failure that is stored is reverted: a new leader would otherwise try the bad revision again.
  const reverts = recorded && onFailure === 'revert' && revision !== revisionName;
  return {
    state: reverts ? 'reverting' : 'halted',
    revision,
    features: state.revisions.get(revision)?.features ?? features,
    ...good,
    failure,
  };
}

/** Why the instances on trial fail the rollout, or else when the first of them runs out of time. */
function judgeTrial(
  { spec, compiled }: ValidUnit,
  watched: readonly Instance[],
  budget: DisruptionBudget,
  now: number,
): { readonly message?: string | undefined; readonly deadline?: number | undefined } {
  const failure = watched.map(failureOf).find(Boolean);
  if (failure || isJob(compiled)) return { message: failure };
  const where = ({ name, machine }: Instance): string => `${name} on ${machine?.name}`;
  const crashing = watched.find(hasCrashed);
  if (crashing) return { message: `${where(crashing)} keeps failing: ${detailOf(crashing)}` };

  const seconds = spec.update?.progressDeadlineSeconds ?? UNIT_DEFAULTS.progressDeadlineSeconds;
  const dueAt = (instance: Instance): number => budget.awaitedSince(instance) + seconds * 1000;
  const unproven = watched.filter(
    (each) => !isSkipped(each) && !isStaged(each) && !isUnprobed(each.current?.assignment) && !budget.isAvailable(each),
  );
  // One that is Ready may take its minReadySeconds, but after a break it gets no second try past the deadline.
  const late = unproven.find((instance) => {
    const { readySince, brokenAt } = instance.current ?? {};
    return (readySince === undefined || brokenAt !== undefined) && (readySince ?? now) >= dueAt(instance);
  });
  if (late)
    return { message: [`${where(late)} was not Ready within ${seconds} s`, detailOf(late)].filter(Boolean).join(': ') };
  const first = unproven.map(dueAt).reduce((soonest, at) => (at > now ? Math.min(soonest, at) : soonest), Infinity);
  return { deadline: first === Infinity ? undefined : first };
}

function hasCrashed({ current }: Instance): boolean {
  const status = current && currentStatus(current.assignment);
  // Until the agent has started the new run, the counts are those of the one before.
  if (!current || status?.revision !== current.spec.revision || !answersRestart(status, current.spec)) return false;
  return (status?.restarts ?? 0) > 0 && (status?.failures ?? 0) >= CRASHES_ON_TRIAL;
}

function detailOf({ current }: Instance): string | undefined {
  const status = current && currentStatus(current.assignment);
  return status?.message ?? status?.lastCrash;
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
