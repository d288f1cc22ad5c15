/** The second half of the decision about one unit: with its files in place, whether to start, restart or stop it. */

import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { answersRestart, jobRecordFor } from '../../../crd/job.ts';
import { isDown, type JobType, type UnitState } from '../../../systemd/systemd.ts';
import { type Change, changeOf } from '../../../unit/change.ts';
import { isJob, type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import type { Action } from '../state/authority.ts';
import { STOPPING, type StatusUpdate } from '../state/reasons.ts';
import { failuresOf, type TrackedRecord, type UnitRecord } from '../state/records.ts';
import { claimed, type Ending, ended, idleRun, type Run, running } from '../state/run.ts';
import type { Vitals } from '../state/vitals.ts';
import { INTERRUPTED, SUCCEEDED } from './observe.ts';
import { nextRequest } from './request.ts';
import { withCrash } from './vitals.ts';

export interface RunSnapshot {
  readonly record: TrackedRecord;
  readonly state: UnitState;
  readonly uptime: number;
  /** The status that the store holds. */
  readonly stored: AssignmentStatus | undefined;
  /** It is fenced, and the store does not vouch for it. */
  readonly stray: boolean;
  /** A unit that it needs was installed since it last tried to start. */
  readonly nudged: boolean;
  /** What forbids this kind of action now. */
  readonly forbids: (action: Action) => StatusUpdate | undefined;
  /** Which other unit on this machine it must wait for before it starts. */
  readonly awaits: () => StatusUpdate | undefined;
}

export interface RunPlan {
  /** The run as it stands. */
  readonly run: Run;
  readonly vitals?: Vitals;
  /** `run` and `vitals` are noted just before systemd is asked. */
  readonly task?: { readonly type: JobType; readonly reason: string; readonly run: Run; readonly vitals?: Vitals };
  /** The failure that systemd holds against the unit is that of an earlier revision. */
  readonly pardoned?: boolean;
  readonly destructive?: boolean;
  readonly waiting?: StatusUpdate;
  readonly retryMs?: number;
}

const LONGEST_PAUSE_MS = 60_000;
/** The least time from one crash to a restart for liveness. It doubles with each crash in a row. */
const LIVENESS_PAUSE_MS = { first: 5000, longest: 160_000 };

export function planRun(snapshot: RunSnapshot): RunPlan {
  const { record, state } = snapshot;
  const { spec } = record.assignment;
  const workload = parseWorkload(record.revision);
  const run = caughtUp(record, workload);
  if (snapshot.stray) {
    if (!isDown(state)) return stop(run, state, 'it is fenced, and the store has no Assignment for it');
    return { run: run.phase === 'ended' || run.phase === 'stopped' ? run : { ...run, phase: 'stopped' } };
  }
  if (spec.suspended || spec.desiredState === 'inactive') return { run };
  // A run of the installed revision that has yet to begin.
  const fresh = { ...idleRun(workload, spec.restart, run.bootID), invocation: state.invocationID };
  const change = changeOf(run, spec, workload);
  const wanted = run.launched === (spec.desiredState === 'launched') && (!change || change.staged);
  // It comes back from the files on disk, and so on any revision that is staged.
  const revived = wanted && revive(snapshot, run, change ? { ...fresh, launched: run.launched } : run);
  if (revived) return revived;
  if (spec.desiredState === 'loaded') return planLoaded(snapshot, run, fresh, change);
  return (isJob(workload) ? planJob : planLaunched)(snapshot, run, fresh, change);
}

/** Takes in the changes that ask nothing of the process: a revision that runs the same, a withdrawn restart request. */
function caughtUp({ run, assignment }: UnitRecord, workload: ParsedWorkload): Run {
  const revision = run.digest === workload.digest ? workload.revisionName : run.revision;
  const restart = assignment.spec.restart === undefined ? undefined : run.restart;
  return revision === run.revision && restart === run.restart ? run : { ...run, revision, restart };
}

function planLoaded(snapshot: RunSnapshot, run: Run, fresh: Run, change: Change | undefined): RunPlan {
  const { state } = snapshot;
  const down = isDown(state);
  if (run.launched && !down) {
    const waiting = snapshot.forbids('disturb');
    return waiting ? { run, waiting } : { ...stop(run, state, 'it should only be loaded'), destructive: true };
  }
  const workload = parseWorkload(snapshot.record.revision);
  const idle = change || run.phase !== 'idle' ? fresh : run;
  // A job that a trigger started is left to finish.
  if (workload.driver.onChange === 'rerun')
    return idle === run ? planRequest(snapshot, run) : { run: idle, retryMs: 0 };
  if (down) return { run: idle, pardoned: change !== undefined && state.activeState === 'failed' };
  if (change) return change.staged ? { run } : launch(snapshot, run, fresh, change.cause);
  if (run.phase === 'requested') return state.job ? { run } : launch(snapshot, run, run, 'its restart was cut off');
  return { run: run.phase === 'idle' ? run : fresh };
}

function planRequest(snapshot: RunSnapshot, run: Run): RunPlan {
  const { record, stored, state } = snapshot;
  const token = record.assignment.spec.run;
  const { request, due } = nextRequest(token, record.vitals.request, stored?.runRequest, state);
  const waiting = due || request?.token !== record.vitals.request?.token ? snapshot.forbids('start') : undefined;
  if (waiting) return { run, waiting };
  const vitals = { ...record.vitals, request };
  if (!due || !request) return { run, vitals };
  const asked = { ...vitals, request: { ...request, asked: true } };
  return { run, task: { type: 'start', reason: 'a run was requested', run, vitals: asked } };
}

/** Restarts a unit that fails its liveness probe. It serves nobody, so this is a repair and no disturbance. */
function revive(snapshot: RunSnapshot, run: Run, next: Run): RunPlan | undefined {
  const { record, state, uptime } = snapshot;
  const { probed, crashes } = record.vitals;
  if (!probed?.unresponsive || state.job !== '' || snapshot.forbids('repair')) return undefined;
  const { first, longest } = LIVENESS_PAUSE_MS;
  const dueAt = crashes ? crashes.at + Math.min(first * 2 ** (crashes.count - 1), longest) : uptime;
  if (uptime < dueAt) return { run, retryMs: dueAt - uptime };
  const message = `its liveness probe failed: ${probed.unresponsive}`;
  const vitals = restarted(withCrash(record.vitals, { message }, uptime));
  return { run, task: { type: 'restart', reason: message, run: requested(next, snapshot), vitals } };
}

function restarted(vitals: Vitals): Vitals {
  return { ...vitals, restarts: vitals.restarts + 1 };
}

function planLaunched(snapshot: RunSnapshot, run: Run, fresh: Run, change: Change | undefined): RunPlan {
  const { state } = snapshot;
  const down = isDown(state);
  if (change)
    return change.staged && !down ? { run } : launch(snapshot, run, { ...fresh, launched: true }, change.cause);
  if (!run.launched || run.phase === 'idle') {
    if (down) return launch(snapshot, run, { ...fresh, launched: true }, 'it should be launched');
    return { run: { ...(run.phase === 'requested' ? run : running(run)), launched: true } };
  }
  if (run.phase === 'requested') return state.job ? { run } : retry(snapshot, run, 'its start was cut off', 'start');
  if (!down) return { run };
  if (run.phase === 'stopped') return retry(snapshot, run, 'it was stopped', 'repair');
  if (run.ending?.kind === 'NotStarted') return retry(snapshot, run, 'it could not be started before', 'start');
  const { maxFailures = 0 } = snapshot.record.assignment.spec;
  if (run.phase !== 'ended' || run.ending.kind === 'Skipped' || failuresOf(snapshot.record) >= maxFailures)
    return { run };
  const plan = retry(snapshot, run, 'it failed, and may be tried again', 'start');
  return plan.task ? { ...plan, task: { ...plan.task, vitals: restarted(snapshot.record.vitals) } } : plan;
}

function planJob(snapshot: RunSnapshot, run: Run, fresh: Run, change: Change | undefined): RunPlan {
  const { stored, uptime, state } = snapshot;
  const job = stored?.job;
  const recorded = jobRecordFor(stored, fresh);
  const known = run.launched && (!change || change.staged) && run.phase !== 'stopped';
  if (known && run.phase === 'claimed' && (!recorded || recorded.state === 'Started')) {
    if (change) return { run: claimed(fresh) };
    // A run that a trigger has begun ends first, unless it is only one more retry of a failure.
    const busy = state.activeState === 'activating' && !state.ends.at(-1)?.restarted;
    return recorded && !busy ? launch(snapshot, run, run, 'the job is due') : { run };
  }
  if (known && run.phase !== 'claimed') {
    const { lastRun } = snapshot.record.vitals;
    const madeGood = lastRun?.triggered && lastRun.result === 'Succeeded' && run.ending?.kind !== 'Succeeded';
    if (madeGood && run.phase === 'ended') return { run: ended({ ...run, failures: 0 }, SUCCEEDED, uptime) };
    const neverRan = !change && run.phase === 'ended' && run.ending.kind === 'NotStarted';
    return neverRan ? retry(snapshot, run, 'it could not be started before', 'start') : { run };
  }
  const stagedOnly = snapshot.record.assignment.spec.staged && answersRestart(run, fresh);
  if (stored && job && (recorded || (stagedOnly && answersRestart(job, fresh)))) {
    const revision = recorded ? fresh.revision : (stored.revision ?? fresh.revision);
    const past = { ...fresh, launched: true, digest: job.digest, revision };
    return { run: ended(past, storedEnding(stored), uptime, job.state === 'Succeeded' ? 0 : 1) };
  }
  const waiting = snapshot.forbids('start') ?? snapshot.awaits();
  return waiting ? { run, waiting } : { run: claimed(fresh) };
}

function storedEnding({ job, reason, message, result, exitStatus }: AssignmentStatus): Ending {
  if (job?.state === 'Succeeded') return SUCCEEDED;
  if (job?.state === 'Started' || reason === 'Interrupted') return INTERRUPTED;
  return { kind: 'Failed', message: (reason === 'Failed' && message) || 'the job failed', result, exitStatus };
}

/** Starts the same run again, after a pause that doubles while starts keep following each other. */
function retry(snapshot: RunSnapshot, run: Run, reason: string, action: Action): RunPlan {
  const since = snapshot.uptime - run.at;
  const attempts = run.phase === 'stopped' && since > LONGEST_PAUSE_MS ? 0 : run.attempts;
  const pauseMs = Math.min(250 * 2 ** attempts, LONGEST_PAUSE_MS);
  if (since >= pauseMs || snapshot.nudged) return launch(snapshot, run, { ...run, attempts }, reason, action);
  return { run, retryMs: pauseMs - since };
}

function launch(snapshot: RunSnapshot, run: Run, next: Run, reason: string, action: Action = 'start'): RunPlan {
  const down = isDown(snapshot.state);
  const waiting = snapshot.forbids(action) ?? (down ? undefined : snapshot.forbids('disturb')) ?? snapshot.awaits();
  if (waiting) return { run, waiting };
  return {
    run,
    task: { type: down ? 'start' : 'restart', reason, run: requested(next, snapshot) },
    destructive: !down,
  };
}

function requested(run: Run, { state, uptime }: RunSnapshot): Run {
  return { ...run, phase: 'requested', invocation: state.invocationID, attempts: run.attempts + 1, at: uptime };
}

function stop(run: Run, state: UnitState, reason: string): RunPlan {
  const waiting = STOPPING;
  return state.job === 'stop' ? { run, waiting } : { run, waiting, task: { type: 'stop', reason, run } };
}
