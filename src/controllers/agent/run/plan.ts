/** The second half of the decision about one unit: with its files in place, whether to start, restart or stop it. */

import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { answersRestart, jobRecordFor } from '../../../crd/job.ts';
import { isDown, type JobType, type UnitState } from '../../../systemd/systemd.ts';
import { type Change, changeOf } from '../../../unit/change.ts';
import { isJob, type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import type { Action } from '../state/authority.ts';
import { STOPPING, type StatusUpdate } from '../state/reasons.ts';
import type { UnitRecord } from '../state/records.ts';
import { claimed, type Ending, ended, idleRun, type Run, running } from '../state/run.ts';
import { INTERRUPTED } from './observe.ts';

export interface RunSnapshot {
  readonly record: UnitRecord;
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
  /** `run` is noted just before systemd is asked. */
  readonly task?: { readonly type: JobType; readonly reason: string; readonly run: Run };
  readonly destructive?: boolean;
  readonly waiting?: StatusUpdate;
  readonly retryMs?: number;
}

const LONGEST_PAUSE_MS = 60_000;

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
  // A job that a trigger started is left to finish.
  if (down || parseWorkload(snapshot.record.revision).driver.onChange === 'rerun')
    return { run: change || run.phase !== 'idle' ? fresh : run };
  if (change) return change.staged ? { run } : launch(snapshot, run, fresh, change.cause);
  if (run.phase === 'requested') return state.job ? { run } : launch(snapshot, run, run, 'its restart was cut off');
  return { run: run.phase === 'idle' ? run : fresh };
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
  const mayRetry = run.phase === 'ended' && run.ending.kind !== 'Skipped' && run.failures < maxFailures;
  return mayRetry ? retry(snapshot, run, 'it failed, and may be tried again', 'start') : { run };
}

function planJob(snapshot: RunSnapshot, run: Run, fresh: Run, change: Change | undefined): RunPlan {
  const { stored, uptime } = snapshot;
  const job = stored?.job;
  const recorded = jobRecordFor(stored, fresh);
  const known = run.launched && (!change || change.staged) && run.phase !== 'stopped';
  if (known && run.phase === 'claimed' && (!recorded || recorded.state === 'Started')) {
    if (change) return { run: claimed(fresh) };
    return recorded ? launch(snapshot, run, run, 'the job is due') : { run };
  }
  if (known && run.phase !== 'claimed') {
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
  if (job?.state === 'Succeeded')
    return { kind: 'Succeeded', message: 'the job succeeded', result: 'success', exitStatus: 0 };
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
  const { state, uptime } = snapshot;
  const down = isDown(state);
  const waiting = snapshot.forbids(action) ?? (down ? undefined : snapshot.forbids('disturb')) ?? snapshot.awaits();
  if (waiting) return { run, waiting };
  const requested: Run = {
    ...next,
    phase: 'requested',
    invocation: state.invocationID,
    attempts: next.attempts + 1,
    at: uptime,
  };
  return { run, task: { type: down ? 'start' : 'restart', reason, run: requested }, destructive: !down };
}

function stop(run: Run, state: UnitState, reason: string): RunPlan {
  const waiting = STOPPING;
  return state.job === 'stop' ? { run, waiting } : { run, waiting, task: { type: 'stop', reason, run } };
}
