/** What has become of a run, judged from systemd's state. */

import { isActive } from '../../../crd/health.ts';
import { isDown, isUp, type UnitState } from '../../../systemd/systemd.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { endpointsDigest } from '../state/endpoints.ts';
import { isFenced, isLaunched, type UnitRecord } from '../state/records.ts';
import { type Ending, ended, idleRun, type Run, running, versionOf, withUnknownVersion } from '../state/run.ts';
import { CUT_OFF, causeOfEnd, causeOfNoStart } from './cause.ts';

export interface Moment {
  readonly bootID: string;
  readonly uptime: number;
}

export const SUCCEEDED: Ending = { kind: 'Succeeded', message: 'the job succeeded', result: 'success', exitStatus: 0 };

export const INTERRUPTED: Ending = {
  kind: 'Interrupted',
  message: `${CUT_OFF}; it runs again only on a restart request`,
};

/** `edited` says that the unit's files differ from the record. */
export function observeRun(record: UnitRecord, state: UnitState, edited: boolean, { bootID, uptime }: Moment): Run {
  const workload = parseWorkload(record.revision);
  const { spec } = record.assignment;
  let run = record.run.bootID === bootID ? record.run : afterBoot(record, bootID);
  if (!run.fingerprint && run.digest === workload.digest) run = { ...run, fingerprint: workload.fingerprint };
  if (run.reloading) run = afterReload(run, run.reloading, state, uptime);
  const job = isJob(workload) && run.launched;
  if (run.phase === 'claimed' || (job && run.phase === 'ended')) return run;

  if (state.invocationID !== '' && state.invocationID !== run.invocation) {
    const unasked = run.phase !== 'requested';
    run = { ...run, invocation: state.invocationID, seenAt: uptime };
    if (run.phase !== 'idle') run = running(run);
    if (unasked && spec.staged && record.settled)
      run = { ...run, ...versionOf(workload), secretsVersion: spec.secretsVersion };
    if (unasked && spec.suspended && edited) run = withUnknownVersion(run, 'edited by hand');
  }
  if (run.phase === 'requested' && state.job === '') return afterRequest(run, state, job, uptime);
  if (run.phase === 'running' && isDown(state)) return afterRun(run, state, job, isFenced(record.assignment), uptime);
  return run;
}

/** Whatever runs after a boot was started from the files on disk, and by the agent's links if it was launched. */
function afterBoot(record: UnitRecord, bootID: string): Run {
  const { run, revision, assignment } = record;
  const onDisk = { secretsVersion: assignment.spec.secretsVersion, endpoints: endpointsDigest(record) };
  const workload = parseWorkload(revision);
  const launched = !isJob(workload) && (run.launched || isLaunched(assignment.spec));
  return { ...idleRun(workload, { ...run, ...onDisk }, bootID), launched };
}

/** With no event to show for it, the request may never have arrived. A new process has read the files anyway. */
function afterReload(run: Run, reloading: NonNullable<Run['reloading']>, state: UnitState, uptime: number): Run {
  if (!isUp(state) || state.invocationID !== run.invocation) return { ...run, reloading: undefined };
  if (!reloading.asked || state.job !== '') return run;
  if (state.lastEvent === 'done') return { ...run, reloading: undefined };
  const failure = state.lastEvent === 'failed' ? 'its journal says why' : reloading.failure;
  return { ...run, reloading: { ...reloading, asked: false, at: uptime, failure } };
}

/** The job is over and began no new invocation. With no event to show for it, the request may never have arrived. */
function afterRequest(run: Run, state: UnitState, job: boolean, uptime: number): Run {
  switch (state.lastEvent) {
    case 'skipped':
      return ended(run, SKIPPED, uptime);
    case 'dependency':
    case 'failed':
      // The first half of a restart has failed, as it does for a busy mount.
      if (state.lastEvent === 'failed' && isActive(state)) return run;
      return ended(run, { kind: 'NotStarted', message: causeOfNoStart(state) }, uptime);
    case 'done':
      return isDown(state) ? afterRun(run, state, job, false, uptime) : running(run);
    default:
      if (job) return ended(run, INTERRUPTED, uptime, 1);
      return state.activeState === 'failed' && run.invocation === '' ? afterRun(run, state, job, false, uptime) : run;
  }
}

export const SKIPPED: Ending = { kind: 'Skipped', message: 'a condition of the unit is not met on this machine' };

function afterRun(run: Run, state: UnitState, job: boolean, fenced: boolean, uptime: number): Run {
  const { lastEvent } = state;
  const hasFailed = state.activeState === 'failed';
  if (lastEvent === 'skipped') return ended(run, SKIPPED, uptime);
  if (lastEvent === 'stopped') return job ? ended(run, INTERRUPTED, uptime, 1) : { ...run, phase: 'stopped' };
  // Another unit's restart has taken it along, and failed.
  if (!job && lastEvent === 'dependency') return { ...run, phase: 'stopped' };
  if (job && !hasFailed) return ended(run, SUCCEEDED, uptime);
  // Unwitnessed, a stop by hand looks like an exit, and the fence's kill like a crash.
  if (!job && lastEvent === undefined && (!hasFailed || fenced)) return { ...run, phase: 'stopped' };
  return ended(run, { kind: hasFailed ? 'Failed' : 'Exited', ...causeOfEnd(state) }, uptime, 1);
}
