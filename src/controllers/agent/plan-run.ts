/** The second half of the decision about one unit: with its files in place, whether to start, restart or stop it. */
import type { AssignmentStatus } from '../../crd/assignment.ts';
import { isDown, type JobType, type UnitState } from '../../systemd/systemd.ts';
import { type Program, programOf } from './program.ts';
import { ended, INTERRUPTED, idleRun } from './progress.ts';
import type { Ending, Run, UnitRecord } from './records.ts';
import { STOPPING, type Verdict } from './verdict.ts';

/** `repair`: start again what ran here before. `disturb`: stop or restart what runs. */
export type Action = 'start' | 'repair' | 'disturb';

export interface RunFacts {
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
  readonly forbids: (action: Action) => Verdict | undefined;
  /** Which other unit on this machine it must wait for before it starts. */
  readonly awaits: () => Verdict | undefined;
}

export interface RunPlan {
  /** The run as it stands. */
  readonly run: Run;
  /** `run` is noted just before systemd is asked. */
  readonly task?: { readonly type: JobType; readonly reason: string; readonly run: Run };
  readonly destructive?: boolean;
  readonly waiting?: Verdict;
  readonly retryMs?: number;
}

const LONGEST_PAUSE_MS = 60_000;

export function planRun(facts: RunFacts): RunPlan {
  const { record, state } = facts;
  const { spec } = record.assignment;
  const program = programOf(record.revision);
  const run = caughtUp(record, program);
  if (facts.stray) {
    if (!isDown(state)) return stop(run, state, 'it is fenced, and the store has no Assignment for it');
    return { run: run.phase === 'ended' || run.phase === 'stopped' ? run : { ...run, phase: 'stopped' } };
  }
  if (spec.suspended || spec.desiredState === 'inactive') return { run };
  const fresh = { ...idleRun(program, spec.restart, run.bootID), invocation: state.invocationID };
  const cause =
    run.restart !== spec.restart
      ? 'a restart was requested'
      : run.digest !== program.digest
        ? 'its revision changed'
        : undefined;
  const staged = Boolean(spec.staged) && run.restart === spec.restart;
  const change = { fresh, cause, staged };
  if (spec.desiredState === 'loaded') return planLoaded(facts, run, change, program.job);
  return program.job ? planJob(facts, run, change) : planLaunched(facts, run, change);
}

/** Takes in the changes that ask nothing of the process: a revision that runs the same, a withdrawn restart request. */
function caughtUp({ run, assignment }: UnitRecord, program: Program): Run {
  const revision = run.digest === program.digest ? program.name : run.revision;
  const restart = assignment.spec.restart === undefined ? undefined : run.restart;
  return revision === run.revision && restart === run.restart ? run : { ...run, revision, restart };
}

interface Change {
  /** A run of the installed revision that has yet to begin. */
  readonly fresh: Run;
  /** Why the present run is not that, if it is not. */
  readonly cause: string | undefined;
  /** Whether a new revision must leave the process alone. */
  readonly staged: boolean;
}

function planLoaded(facts: RunFacts, run: Run, { fresh, cause, staged }: Change, oneshot: boolean): RunPlan {
  const { state } = facts;
  const down = isDown(state);
  if (run.launched && !down) {
    const waiting = facts.forbids('disturb');
    return waiting ? { run, waiting } : { ...stop(run, state, 'it should only be loaded'), destructive: true };
  }
  // A oneshot that a trigger started is left to finish.
  if (down || oneshot) return { run: cause || run.phase !== 'idle' ? fresh : run };
  if (cause) return staged ? { run } : launch(facts, run, fresh, cause);
  if (run.phase === 'requested') return state.job ? { run } : launch(facts, run, run, 'its restart was cut off');
  return { run: run.phase === 'idle' ? run : fresh };
}

function planLaunched(facts: RunFacts, run: Run, { fresh, cause, staged }: Change): RunPlan {
  const { state } = facts;
  const down = isDown(state);
  if (cause) return staged && !down ? { run } : launch(facts, run, { ...fresh, launched: true }, cause);
  if (!run.launched || run.phase === 'idle') {
    if (down) return launch(facts, run, { ...fresh, launched: true }, 'it should be launched');
    return { run: { ...run, launched: true, phase: run.phase === 'requested' ? run.phase : 'running' } };
  }
  if (run.phase === 'requested') return state.job ? { run } : retry(facts, run, 'its start was cut off', 'start');
  if (!down) return { run };
  if (run.phase === 'stopped') return retry(facts, run, 'it was stopped', 'repair');
  if (run.ending?.kind === 'NotStarted') return retry(facts, run, 'it could not be started before', 'start');
  const { maxFailures = 0 } = facts.record.assignment.spec;
  const mayRetry = run.phase === 'ended' && run.ending?.kind !== 'Skipped' && run.failures < maxFailures;
  return mayRetry ? retry(facts, run, 'it failed, and may be tried again', 'start') : { run };
}

function planJob(facts: RunFacts, run: Run, { fresh, cause, staged }: Change): RunPlan {
  const { stored, uptime } = facts;
  const job = stored?.job;
  const answered = job !== undefined && (fresh.restart === undefined || job.restart === fresh.restart);
  const recorded = answered && job.digest === fresh.digest;
  const known = run.launched && (!cause || staged) && run.phase !== 'stopped';
  if (known && run.phase === 'claimed' && (!recorded || job.state === 'Started')) {
    if (cause) return { run: { ...fresh, launched: true, phase: 'claimed' } };
    return recorded ? launch(facts, run, run, 'the job is due') : { run };
  }
  if (known && run.phase !== 'claimed') {
    const neverRan = !cause && run.phase === 'ended' && run.ending?.kind === 'NotStarted';
    return neverRan ? retry(facts, run, 'it could not be started before', 'start') : { run };
  }
  if (stored && job && (recorded || (answered && staged))) {
    const revision = recorded ? fresh.revision : (stored.revision ?? fresh.revision);
    const past = { ...fresh, launched: true, digest: job.digest, revision };
    return { run: ended(past, storedEnding(stored), uptime, job.state === 'Succeeded' ? 0 : 1) };
  }
  const waiting = facts.forbids('start') ?? facts.awaits();
  return waiting ? { run, waiting } : { run: { ...fresh, launched: true, phase: 'claimed' } };
}

function storedEnding({ job, reason, message, result, exitStatus }: AssignmentStatus): Ending {
  if (job?.state === 'Succeeded')
    return { kind: 'Succeeded', message: 'the job succeeded', result: 'success', exitStatus: 0 };
  if (job?.state === 'Started' || reason === 'Interrupted') return INTERRUPTED;
  return { kind: 'Failed', message: (reason === 'Failed' && message) || 'the job failed', result, exitStatus };
}

/** Starts the same run again, after a pause that doubles while starts keep following each other. */
function retry(facts: RunFacts, run: Run, reason: string, action: Action): RunPlan {
  const since = facts.uptime - run.at;
  const attempts = run.phase === 'stopped' && since > LONGEST_PAUSE_MS ? 0 : run.attempts;
  const pauseMs = Math.min(250 * 2 ** attempts, LONGEST_PAUSE_MS);
  if (since >= pauseMs || facts.nudged) return launch(facts, run, { ...run, attempts }, reason, action);
  return { run, retryMs: pauseMs - since };
}

function launch(facts: RunFacts, run: Run, next: Run, reason: string, action: Action = 'start'): RunPlan {
  const { state, uptime } = facts;
  const down = isDown(state);
  const waiting = facts.forbids(action) ?? (down ? undefined : facts.forbids('disturb')) ?? facts.awaits();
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
