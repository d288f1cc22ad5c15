/** What to say about a unit that has a record. */

import { isActive } from '../../../crd/health.ts';
import { hasReason } from '../../../crd/reasons.ts';
import { awaitsRetry, isDown, type UnitState } from '../../../systemd/systemd.ts';
import { changeOf } from '../../../unit/change.ts';
import { lastValue } from '../../../unit/syntax.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { causeOfEnd } from '../run/cause.ts';
import { SKIPPED } from '../run/observe.ts';
import type { RunPlan } from '../run/tasks.ts';
import { SLOW_STOP_MS } from '../run/vitals.ts';
import { failed, pending, RELOADING, ready, refused, STOPPING, type StatusUpdate } from '../state/reasons.ts';
import { isLaunched, type TrackedRecord } from '../state/records.ts';
import type { Ending } from '../state/run.ts';
import { type Cause, isLooping, type Vitals } from '../state/vitals.ts';
import { PATIENT_ATTEMPTS } from './observations.ts';

export const READY: StatusUpdate = { outcome: 'Ready' };
const STARTING = pending('Starting', 'its start is queued');
const IDLE = ready('Idle', 'it waits for its trigger');

/** `isTriggered` says whether a timer, socket or path on this machine starts the unit. */
export function deriveStatus(
  record: TrackedRecord,
  state: UnitState,
  plan: RunPlan,
  isTriggered: () => boolean,
): StatusUpdate {
  const { run, assignment } = record;
  const status = health(record, state, isTriggered);
  const change = changeOf(run, assignment.spec, parseWorkload(record.revision));
  // A failure stands while the same run is tried again.
  if (status.outcome === 'Failed' && (run.ending || hasReason(status, 'CrashLoop', 'ReloadFailed')) && !change)
    return status;
  if (plan.waiting) return plan.waiting;
  if (plan.task?.type === 'reload') return RELOADING;
  if (plan.task) return status.reason === 'LastRunFailed' && !change ? status : STARTING;
  if (status.outcome !== 'Ready' || !change?.staged) return status;
  return { ...status, ...ready('RestartPending', 'the new revision is on the host, and runs after the next restart') };
}

/** It takes the place of whatever else the unit waits for. */
export function slowStop({ stopping }: Vitals, { activeState, subState }: UnitState): StatusUpdate | undefined {
  const where =
    activeState === 'deactivating' ? `it is in the phase ${subState}` : 'its stop job waits for another unit';
  return stopping?.slow ? pending('SlowStop', `has not stopped after ${SLOW_STOP_MS / 1000} s: ${where}`) : undefined;
}

function health(record: TrackedRecord, state: UnitState, isTriggered: () => boolean): StatusUpdate {
  const { run, assignment, vitals } = record;
  const { loadState, activeState, subState } = state;
  const loaded = !isLaunched(assignment.spec);
  if (loadState === 'bad-setting' || loadState === 'error') {
    return failed('BadUnitFile', `systemd cannot load it (${loadState}); \`systemd-analyze verify\` says why`);
  }
  const crashing = loaded && run.launched ? undefined : ofCrashes(record, state);
  if (crashing) return crashing;
  if (run.phase === 'ended') return ofEnding(record, run.ending, run.attempts, isTriggered);
  if (run.phase === 'claimed' || run.phase === 'requested') {
    return run.ending?.kind === 'NotStarted' ? ofEnding(record, run.ending, run.attempts - 1, isTriggered) : STARTING;
  }
  if (isActive(state)) {
    if (!loaded && (state.job === 'stop' || state.job === 'restart')) return STOPPING;
    return ofReload(record) ?? ofProbes(vitals) ?? READY;
  }
  if (awaitsRetry(state)) return ofPause(causeOfEnd(state), pending);
  if (loaded) return ofLoaded(record, state, isTriggered);
  if (isBetweenRuns(record, state)) return READY;
  if (isDown(state)) return pending('Stopped', 'it is not running');
  return pending(activeState === 'deactivating' ? 'Stopping' : 'Starting', `it is ${activeState} (${subState})`);
}

/** A program that does its work and exits, for `Restart=` to start it again, serves throughout. */
function isBetweenRuns({ revision, vitals }: TrackedRecord, state: UnitState): boolean {
  if (vitals.probing?.readinessProbe || state.result !== 'success' || vitals.stopping?.slow) return false;
  const end = state.ends.at(-1);
  if (state.activeState !== 'deactivating')
    return !isDown(state) && end?.restarted === true && end.result === 'success';
  const policy = lastValue(parseWorkload(revision).entries, 'Service', 'Restart');
  return state.job === '' && (policy === 'always' || policy === 'on-success');
}

function ofPause(cause: Cause, outcome: typeof failed): StatusUpdate {
  return { ...cause, ...outcome('Restarting', `${cause.message}; systemd will restart it`) };
}

/** One crash that a prompt restart follows is no failure yet. */
function ofCrashes({ run, assignment, vitals, revision }: TrackedRecord, state: UnitState): StatusUpdate | undefined {
  const { crashes, lastRun } = vitals;
  const over = isDown(state) && state.activeState !== 'failed' && run.phase !== 'requested';
  if (!crashes?.recent || over) return undefined;
  const job = isJob(parseWorkload(revision));
  // A job is judged by its last run, once the retries have ended.
  if (job && (isDown(state) || lastRun?.result !== 'Failed')) return undefined;
  const { cause, count, waiting } = crashes;
  if (isLooping(vitals)) return { ...cause, ...failed('CrashLoop', `it keeps failing: ${cause.message}`) };
  if (job) return undefined;
  const spent = count >= (assignment.spec.maxFailures ?? Infinity);
  if (awaitsRetry(state)) return ofPause(cause, waiting || spent || count > 1 ? failed : pending);
  return spent && !isDown(state)
    ? { ...cause, ...failed('Restarting', `${cause.message}; it was restarted`) }
    : undefined;
}

function ofReload({ run: { reloading }, revision }: TrackedRecord): StatusUpdate | undefined {
  if (!reloading?.failure) return reloading && RELOADING;
  const { onSoftChange } = parseWorkload(revision).driver;
  return failed('ReloadFailed', `its ${onSoftChange} failed, and it runs on as it was: ${reloading.failure}`);
}

export function ofProbes({ probing, probed }: Vitals): StatusUpdate | undefined {
  if (probed?.unresponsive) return pending('Unresponsive', `its liveness probe fails: ${probed.unresponsive}`);
  if (!probing?.readinessProbe || probed?.readiness === 'passing') return undefined;
  if (probed?.trouble?.readinessProbe) return pending('CannotProbe', probed.trouble.readinessProbe);
  if (probed?.unready) return pending('ProbeFailing', `its readiness probe fails: ${probed.unready}`);
  return pending('Probing', 'its readiness probe has not passed yet');
}

function ofLoaded(record: TrackedRecord, state: UnitState, isTriggered: () => boolean): StatusUpdate {
  const { lastRun, activeAs, seenRun } = record.vitals;
  if (state.loadState !== 'loaded') return pending('Loading', `systemd has it as ${state.loadState}`);
  // It ran until a change, and now its trigger starts nothing.
  if (lastRun?.result === 'Skipped' && activeAs !== undefined && !isJob(parseWorkload(record.revision)))
    return failed('ConditionNotMet', SKIPPED.message);
  const triggered = isTriggered();
  // The start limit fails a unit without a run.
  const untold = state.activeState === 'failed' && (lastRun === undefined || lastRun.result === 'Succeeded');
  const cause = lastRun?.result === 'Failed' ? lastRun : untold ? causeOfEnd(state) : undefined;
  if (!cause) return !triggered ? READY : isDown(state) ? IDLE : ready('Triggered', 'it is running');
  // A unit that failed and was then stopped is as it should be.
  const stopped = seenRun !== undefined && seenRun === record.run.stop?.invocation;
  const outcome = (triggered || lastRun?.triggered) && !stopped ? failed : ready;
  return { exitStatus: cause.exitStatus, ...outcome('LastRunFailed', `its last run failed: ${cause.message}`) };
}

function ofEnding(
  record: TrackedRecord,
  { kind, message, ...cause }: Ending,
  attempts: number,
  isTriggered: () => boolean,
): StatusUpdate {
  const { lastRun } = record.vitals;
  if ((kind === 'Succeeded' || kind === 'Skipped') && lastRun?.triggered && lastRun.result === 'Failed')
    return { exitStatus: lastRun.exitStatus, ...failed('LastRunFailed', `its last run failed: ${lastRun.message}`) };
  switch (kind) {
    case 'Succeeded':
      return { ...cause, ...ready(kind, message) };
    case 'Skipped':
      return outcomeOfSkip(record)('ConditionNotMet', message);
    case 'NotStarted':
      return (attempts > PATIENT_ATTEMPTS ? failed : pending)('CannotStart', message);
    default:
      if (kind === 'Exited' && isTriggered()) return IDLE;
      return { ...cause, ...failed(kind, message) };
  }
}

/** A refusal sends it to another machine, which a follower cannot choose. `Ready` asks for nothing to be done. */
function outcomeOfSkip({ assignment: { spec }, revision, vitals }: TrackedRecord): typeof failed {
  if (isJob(parseWorkload(revision))) return ready;
  if (spec.global) return vitals.activeAs === undefined ? ready : failed;
  return vitals.untried && !spec.machineOf?.length ? refused : failed;
}
