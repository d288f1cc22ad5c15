/** What a run's plan is made from, and the tasks that it is made of. */

import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { answersRestart } from '../../../crd/job.ts';
import { isDown, isUp, type JobType, type UnitState } from '../../../systemd/systemd.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import type { Action } from '../state/authority.ts';
import { endpointsDigest } from '../state/endpoints.ts';
import { STOPPING, type StatusUpdate } from '../state/reasons.ts';
import type { TrackedRecord } from '../state/records.ts';
import type { Run } from '../state/run.ts';
import type { Vitals } from '../state/vitals.ts';

export interface RunSnapshot {
  readonly record: TrackedRecord;
  readonly state: UnitState;
  readonly uptime: number;
  /** The status that the store holds. */
  readonly stored: AssignmentStatus | undefined;
  /** It is fenced, and the store does not vouch for it. */
  readonly stray: boolean;
  /** Since it last tried to start, a unit that it needs was installed, or one that was in its way has gone. */
  readonly nudged: boolean;
  /** What forbids this kind of action now. */
  readonly forbids: (action: Action) => StatusUpdate | undefined;
  /** Which other unit on this machine it must wait for before it starts. */
  readonly awaits: () => StatusUpdate | undefined;
}

export interface Task {
  readonly type: JobType;
  readonly reason: string;
  /** It starts again what something else has stopped. */
  readonly repair?: boolean;
  /** The starts that follow it stay held, for the files to change. */
  readonly hold?: boolean | undefined;
  /** Units that must be on the host before it is sent. */
  readonly requires?: readonly string[] | undefined;
}

export interface RunPlan {
  /** The run as it stands. */
  readonly run: Run;
  readonly vitals?: Vitals;
  /** `run` and `vitals` are noted just before systemd is asked. */
  readonly task?: Task & { readonly run: Run; readonly vitals?: Vitals };
  /** The failure that systemd holds against the unit is that of an earlier revision. */
  readonly pardoned?: boolean;
  readonly destructive?: boolean;
  readonly waiting?: StatusUpdate;
  readonly retryMs?: number;
}

const LONGEST_PAUSE_MS = 60_000;

/** Starts the same run again, after a pause that doubles while starts keep following each other. */
export function retry(snapshot: RunSnapshot, run: Run, reason: string, action: Action): RunPlan {
  const since = snapshot.uptime - run.at;
  const attempts = run.phase === 'stopped' && since > LONGEST_PAUSE_MS ? 0 : run.attempts;
  const pauseMs = Math.min(250 * 2 ** attempts, LONGEST_PAUSE_MS);
  if (since >= pauseMs || snapshot.nudged) return launch(snapshot, run, { ...run, attempts }, reason, action);
  return { run, retryMs: pauseMs - since };
}

export function launch(snapshot: RunSnapshot, run: Run, next: Run, reason: string, action: Action = 'start'): RunPlan {
  const down = isDown(snapshot.state);
  const waiting = snapshot.forbids(action) ?? (down ? undefined : snapshot.forbids('disturb')) ?? snapshot.awaits();
  if (waiting) return { run, waiting };
  return {
    run,
    task: { type: jobFor(snapshot, run, next), reason, repair: action === 'repair', run: requested(next, snapshot) },
    destructive: !down,
  };
}

/** A start does nothing to a unit that is active, but pulls in what it has come to need. */
function jobFor({ record, state }: RunSnapshot, run: Run, next: Run): JobType {
  // The start that the boot has queued may have come since this look, and from the old files.
  const mayBeUp = state.job === 'start' && run.launched && run.startedAt === undefined && !record.stopping;
  if (!isUp(state) && !(mayBeUp && run.digest !== next.digest)) return 'start';
  const { driver } = parseWorkload(record.revision);
  return (answersRestart(run, next) ? driver.onChange : driver.onRestartRequest) === 'none' ? 'start' : 'restart';
}

/** Takes on a change for which the daemon reload was enough. */
export function adopt(snapshot: RunSnapshot, run: Run, next: Run, reason: string): RunPlan {
  const plan = launch(snapshot, run, { ...next, reload: run.reload }, reason);
  return plan.task ? { ...plan, task: { ...plan.task, type: 'start' } } : plan;
}

export function requested(run: Run, { record, state, uptime }: RunSnapshot): Run {
  return {
    ...run,
    endpoints: endpointsDigest(record),
    phase: 'requested',
    invocation: state.invocationID,
    attempts: run.attempts + 1,
    at: uptime,
    startedAt: uptime,
  };
}

export function stop(run: Run, state: UnitState, reason: string): RunPlan {
  const waiting = STOPPING;
  return state.job === 'stop' ? { run, waiting } : { run, waiting, task: { type: 'stop', reason, run } };
}
