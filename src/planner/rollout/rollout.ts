import type { Assignment } from '../../crd/assignment.ts';
import { CHANGES_FEATURE, PODMAN_FEATURE, QUADLET_FEATURE } from '../../crd/features.ts';
import { answersRestart } from '../../crd/job.ts';
import { hasReason } from '../../crd/reasons.ts';
import { isRotation } from '../../crd/secret.ts';
import { type Scheduling, UNIT_DEFAULTS } from '../../crd/unit.ts';
import { isTemplate } from '../../unit/name.ts';
import { isJob } from '../../unit/workload.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import {
  copiesOf,
  currentJobRecord,
  hasReloaded,
  hasRotated,
  type Instance,
  isAway,
  isBetweenNames,
  isReady,
  isSkipped,
  isUnstarted,
  wantedReload,
} from '../state/instance.ts';
import type { Moment } from '../state/moment.ts';
import { answersUnitRestart } from '../state/restart-token.ts';
import type { Roster } from '../state/roster.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { Canaries, needsPromotion } from './canaries.ts';
import type { DisruptionBudget } from './disruption-budget.ts';
import { startedEarlier } from './first-starts.ts';
import { isInService, isJobOnCall } from './in-service.ts';
import { type LastGood, lastGoodOf, promoted } from './last-good.ts';
import { resolutionOf } from './supplies.ts';
import { hasCrashed, isStaged, judgeTrial } from './trial.ts';

/** Where a Unit's rollout stands, and so which revision its instances should run. */
export type Rollout = LastGood & {
  /** For new placements, and for updates unless it is halted. */
  readonly revision: string;
  /** What an agent must support to run that revision. */
  readonly features: readonly string[];
  /** Until a promotion, only these may have `revision`, and new placements take `fallback`. */
  readonly canaries?: Canaries | undefined;
  /** The last good revision, if instances can go back to it. */
  readonly fallback?: string | undefined;
} & (
    | { readonly state: 'complete' }
    | {
        readonly state: 'stopped';
        /** The failure that halts it again at its start. */
        readonly halt: FailedRollout | undefined;
      }
    | {
        readonly state: 'progressing';
        /** When the first updated instance that is not Ready runs out of time. */
        readonly deadline: number | undefined;
        /** Those that have failed, within `maxFailed`. */
        readonly passedOver: readonly Instance[];
      }
    | {
        readonly state: 'halted' | 'reverting';
        readonly failure: FailedRollout;
        /** The first Assignment that is to blame, until the failure is stored. */
        readonly blamed: Assignment | undefined;
      }
    /** A drop-in's first revision has failed, and going back means removing it. */
    | { readonly state: 'withdrawing'; readonly failure: FailedRollout }
  );

type FailedRollout = NonNullable<Scheduling['failedRollout']>;

export function deriveRollout(
  state: ClusterState,
  unit: ValidUnit,
  { instances, strays }: Roster,
  budget: DisruptionBudget,
  { now, date }: Moment,
): Rollout {
  const { revisionName, unitName } = unit.compiled;
  const features = featuresOf(unit, unit.compiled.features);
  const { onFailure = UNIT_DEFAULTS.onFailure, maxFailed = 0 } = unit.spec.update ?? {};
  const good = lastGoodOf(
    unit,
    instances.flatMap((instance) => copiesOf(state, instance)),
    date,
  );
  const { lastGoodRevision } = good;
  const placed = instances.filter(
    (each) => each.machine?.live || currentJobRecord(each) || (isAway(each) && isUpdated(each)),
  );
  const updated = placed.filter(isUpdated);
  const secretsVersion = resolutionOf(state, unit, revisionName)?.version;
  const recorded = recordedFailure(unit, secretsVersion);
  const held = needsPromotion(unit, lastGoodRevision);
  // That the others are away does not promote a canary.
  const allUpdated =
    placed.length > 0 && updated.length === (held ? instances : placed).length && !instances.some(isBetweenNames);

  const stored = state.revisions.get(lastGoodRevision ?? '');
  // Going back would run a job's old revision a second time. And a revision from before a rename fits no new name.
  const usable = stored && !isJob(unit.compiled) && (stored.spec?.unitName ?? unitName) === unitName;
  const fallback = usable ? lastGoodRevision : undefined;
  const ahead = { revision: revisionName, features, fallback, ...good };
  const back = usable
    ? { ...ahead, revision: fallback ?? revisionName, features: featuresOf(unit, stored.features) }
    : ahead;
  const complete = (): Rollout => ({ state: 'complete', ...ahead, ...promoted(good, unit, secretsVersion, date) });
  const canaries = (passedOver: readonly Instance[] = []): Canaries | undefined =>
    held ? new Canaries(unit, instances, lastGoodRevision, passedOver) : undefined;

  // Such a job shows a fault only at its next run, so there is nothing to judge. But its canaries can wait for that.
  if (isJobOnCall(unit, instances)) {
    if (allUpdated && updated.every(isReady)) return complete();
    if (held) return { state: 'progressing', ...ahead, canaries: canaries(), deadline: undefined, passedOver: [] };
  }
  if (!isInService(unit, instances, recorded !== undefined)) {
    return recorded && !isJob(unit.compiled)
      ? { state: 'stopped', ...back, halt: recorded }
      : { state: 'stopped', ...ahead, halt: undefined, canaries: canaries() };
  }

  // A first revision has nothing to fall back on, so it need not prove itself for minReadySeconds.
  const untried = lastGoodRevision === undefined || lastGoodRevision === revisionName;
  // An instance that has crashed is Ready between its crashes, and that must not undo the failure.
  const proven = (each: Instance): boolean =>
    isSkipped(each) || (untried ? isReady(each) : budget.isAvailable(each) && !(recorded && hasCrashed(each)));
  const hasPassed = (each: Instance): boolean => proven(each) && !isStaged(each);
  if (allUpdated && updated.every(hasPassed)) return complete();

  // A revision that has been Ready is not on trial again when stragglers take it, or the spec goes back to it.
  const rolling =
    placed.some(isAskedMore) ||
    (lastGoodRevision !== revisionName &&
      (lastGoodRevision !== undefined || unit.trial !== undefined || updated.length < placed.length + strays.length));
  const starting = unit.spec.update?.paceCreate === true && placed.some(isUnstarted);
  const isOld = startedEarlier(instances);
  const isOnTrial = (each: Instance): boolean => rolling || (starting && !isOld(each));
  // Without a trial a failure halts nothing, but it would hold up the stragglers unless it is passed over.
  const passesOver = maxFailed > 0 && updated.length < placed.length;
  // A copy from when the Unit was global may be trying the revision.
  const tried = [...updated, ...strays.filter((each) => each.machine?.live && isUpdated(each))];
  const watched =
    recorded || unit.spec.suspend ? [] : tried.filter((each) => (passesOver || isOnTrial(each)) && isBeingTried(each));
  const { failures, deadline } = judgeTrial(unit, watched, budget, now);
  const messages = [...failures].flatMap(([each, message]) => (isOnTrial(each) ? message : []));
  // A mended secret is worth another try, but a routine rotation must not spread a revision that has never worked.
  const found = { ...newFailure(unit, messages), secretsVersion: untried ? secretsVersion : undefined };
  const failure = recorded ?? (messages.length > maxFailed ? found : undefined);
  if (!failure) {
    const passedOver = [...failures.keys()].slice(0, maxFailed);
    const rest = updated.filter((each) => !passedOver.includes(each));
    // Otherwise one broken host would keep every later revision from becoming the one to fall back on.
    const borneOut = allUpdated && rest.every(hasPassed) && !rest.every(isSkipped);
    const next = borneOut ? promoted(good, unit, secretsVersion, date) : good;
    return { state: 'progressing', ...ahead, ...next, canaries: canaries(passedOver), deadline, passedOver };
  }

  // Only a failure that is stored is reverted: a new leader would otherwise try the bad revision again.
  if (recorded && onFailure === 'revert' && unit.trial && lastGoodRevision === undefined)
    return { state: 'withdrawing', ...ahead, failure };
  const [culprit] = failures.keys();
  const reverts = recorded && onFailure === 'revert' && back.revision !== revisionName;
  return { state: reverts ? 'reverting' : 'halted', ...back, failure, blamed: culprit?.current?.assignment };
}

/** The failure that keeps the spec's revision from spreading, even while the Unit is stopped. */
export function haltOf(rollout: Rollout): FailedRollout | undefined {
  if (rollout.state === 'stopped') return rollout.halt;
  return 'failure' in rollout ? rollout.failure : undefined;
}

/** An older agent refuses a template that is delivered as such. A Quadlet file needs Podman as well. */
function featuresOf({ compiled: { unitName, instances } }: ValidUnit, needed: readonly string[]): readonly string[] {
  const all = needed.includes(QUADLET_FEATURE) ? [...needed, PODMAN_FEATURE] : needed;
  return instances.has(unitName) && isTemplate(unitName) ? [...all, CHANGES_FEATURE] : all;
}

/** Whether something other than a new revision is being rolled out to it. */
function isAskedMore(instance: Instance): boolean {
  const { current, successor } = instance;
  return successor !== undefined || !hasRequests(instance) || hasReason(current?.assignment.status, 'ReloadFailed');
}

/** The stored failure, unless the Unit has asked for another try since. */
function recordedFailure(unit: ValidUnit, secretsVersion: string | undefined): FailedRollout | undefined {
  const failure = unit.status?.scheduling?.failedRollout;
  const stands =
    failure?.revision === unit.compiled.revisionName &&
    answersRestart(failure, unit) &&
    !isRotation(failure.secretsVersion, secretsVersion) &&
    (wantedReload(unit) === undefined || failure.reload === unit.reload) &&
    (failure.failed ?? Infinity) > (unit.spec.update?.maxFailed ?? 0);
  return stands ? failure : undefined;
}

function newFailure({ compiled, restart, reload }: ValidUnit, messages: readonly string[]): FailedRollout {
  return { revision: compiled.revisionName, restart, reload, failed: messages.length, message: messages[0] ?? '' };
}

/** Whether its Assignment asks for the spec's name and revision, and for what was requested of the whole Unit. */
export function isUpdated(instance: Instance): boolean {
  const { unit, current, successor } = instance;
  if (successor) return false;
  if (currentJobRecord(instance)) return true;
  return current?.spec.revision === unit.compiled.revisionName && hasRequests(instance);
}

export function hasRequests(instance: Instance): boolean {
  return (
    answersUnitRestart(instance.unit, instance.current?.spec.restart) && hasReloaded(instance) && hasRotated(instance)
  );
}

function isBeingTried(instance: Instance): boolean {
  const { unit, current } = instance;
  return current?.spec.desiredState === unit.desiredState && !(isStaged(instance) && isReady(instance));
}
