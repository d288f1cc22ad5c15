/** What to say about a unit that has a record. */

import { isDown, type UnitState } from '../../../systemd/systemd.ts';
import { changeOf } from '../../../unit/change.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { causeOfEnd } from '../run/observe.ts';
import type { RunPlan } from '../run/plan.ts';
import { failed, pending, ready, STOPPING, type StatusUpdate } from '../state/reasons.ts';
import type { UnitRecord } from '../state/records.ts';
import type { Ending } from '../state/run.ts';

/** Units that belong together arrive one by one, so the first starts that lack one are no failure yet. */
const PATIENT_ATTEMPTS = 3;

const STARTING = pending('Starting', 'its start is queued');

/** The facts that stand in a status whatever its outcome. */
export function observations(record: UnitRecord, state: UnitState): Omit<StatusUpdate, 'outcome'> {
  const { run } = record;
  const { loadState, activeState, subState } = state;
  return {
    revision: run.revision,
    restart: run.restart,
    loadState,
    activeState,
    subState,
    failures: countFailures(record, state) || undefined,
    ...jobRecord(record),
  };
}

/** `isTriggered` says whether a timer, socket or path on this machine starts the unit. */
export function deriveStatus(
  record: UnitRecord,
  state: UnitState,
  plan: RunPlan,
  isTriggered: () => boolean,
): StatusUpdate {
  const { run, assignment } = record;
  const status = health(record, state, isTriggered);
  const change = changeOf(run, assignment.spec, parseWorkload(record.revision));
  // A failure stands while the same run is tried again.
  if (status.outcome === 'Failed' && run.ending && !change) return status;
  if (plan.waiting) return plan.waiting;
  if (plan.task) return STARTING;
  if (status.outcome !== 'Ready' || !change?.staged) return status;
  return { ...status, ...ready('RestartPending', 'the new revision is on the host, and runs after the next restart') };
}

function health({ run, assignment }: UnitRecord, state: UnitState, isTriggered: () => boolean): StatusUpdate {
  const { loadState, activeState, subState } = state;
  if (loadState === 'bad-setting' || loadState === 'error') {
    return failed('BadUnitFile', `systemd cannot load it (${loadState}); \`systemd-analyze verify\` says why`);
  }
  if (run.phase === 'ended') return ofEnding(run.ending, run.attempts, isTriggered);
  if (run.phase === 'claimed' || run.phase === 'requested') {
    if (run.ending?.kind === 'NotStarted') return ofEnding(run.ending, run.attempts - 1, isTriggered);
    return STARTING;
  }
  if (assignment.spec.desiredState === 'loaded') {
    if (loadState !== 'loaded') return pending('Loading', `systemd has it as ${loadState}`);
    if (activeState !== 'failed') return { outcome: 'Ready' };
    const cause = causeOfEnd(state);
    return { ...cause, ...ready('LastRunFailed', `its last run failed: ${cause.message}`) };
  }
  if (isBetweenRestarts(state)) {
    const cause = causeOfEnd(state);
    return { ...cause, ...failed('Restarting', `${cause.message}; systemd will restart it`) };
  }
  if (activeState === 'active' || activeState === 'reloading' || activeState === 'refreshing') {
    return state.job === 'stop' || state.job === 'restart' ? STOPPING : { outcome: 'Ready' };
  }
  if (isDown(state)) return pending('Stopped', 'it is not running');
  return pending(activeState === 'deactivating' ? 'Stopping' : 'Starting', `it is ${activeState} (${subState})`);
}

function ofEnding({ kind, message, ...cause }: Ending, attempts: number, isTriggered: () => boolean): StatusUpdate {
  switch (kind) {
    case 'Succeeded':
      return { ...cause, ...ready(kind, message) };
    case 'Skipped':
      return ready('ConditionNotMet', message);
    case 'NotStarted':
      return (attempts > PATIENT_ATTEMPTS ? failed : pending)('CannotStart', message);
    default:
      if (kind === 'Exited' && isTriggered()) return ready('Idle', 'it waits for its trigger');
      return { ...cause, ...failed(kind, message) };
  }
}

function isBetweenRestarts({ subState }: UnitState): boolean {
  return subState.includes('auto-restart');
}

function countFailures({ run, assignment }: UnitRecord, state: UnitState): number {
  if (run.ending?.kind === 'NotStarted') {
    // Capped, or a unit that can never start would cost a write with every attempt.
    return Math.max(run.failures, Math.min(run.attempts - PATIENT_ATTEMPTS, assignment.spec.maxFailures ?? 1));
  }
  return run.failures + (run.phase === 'running' ? state.restarts + Number(isBetweenRestarts(state)) : 0);
}

/** Without the key, the stored record stays. It is cleared only for a unit that is no longer a job. */
function jobRecord({ run, revision }: UnitRecord): Pick<StatusUpdate, 'job'> {
  if (!isJob(parseWorkload(revision))) return { job: undefined };
  if (!run.launched) return {};
  const kind = run.phase === 'ended' ? run.ending.kind : undefined;
  const state =
    !kind || kind === 'NotStarted' ? 'Started' : kind === 'Succeeded' || kind === 'Skipped' ? 'Succeeded' : 'Failed';
  return { job: { digest: run.digest, restart: run.restart, state } };
}
