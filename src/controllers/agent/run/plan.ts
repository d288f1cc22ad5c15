/** The second half of the decision about one unit: with its files in place, whether to start, reload or stop it. */

import { isActive } from '../../../crd/health.ts';
import { isDown, isUp } from '../../../systemd/systemd.ts';
import { type Change, changeOf } from '../../../unit/change.ts';
import { isTemplate } from '../../../unit/name.ts';
import { isJob, type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import { failuresOf, isLaunched, isLeftToMembers, nameOf } from '../state/records.ts';
import { idleRun, type Run, running } from '../state/run.ts';
import { hasComeBack } from '../state/stopping.ts';
import { planJob, planRequest } from './job.ts';
import { followReload, planReload } from './reload.ts';
import { adopt, launch, type RunPlan, type RunSnapshot, requested, retry, stop } from './tasks.ts';
import { hasLostCount } from './ticks.ts';
import { restarted, revivalOf } from './vitals.ts';

export function planRun(snapshot: RunSnapshot): RunPlan {
  const { record, state } = snapshot;
  const { spec } = record.assignment;
  const workload = parseWorkload(record.revision);
  const run = caughtUp(snapshot, workload);
  if (snapshot.stray) {
    if (!isDown(state)) return stop(run, state, 'it is fenced, and the store has no Assignment for it');
    return { run: run.phase === 'ended' || run.phase === 'stopped' ? run : { ...run, phase: 'stopped' } };
  }
  if (spec.suspended || spec.desiredState === 'inactive') return { run };
  // A run of the installed revision that has yet to begin.
  const requests = { ...spec, stop: run.stop, endpoints: run.endpoints };
  const fresh = { ...idleRun(workload, requests, run.bootID), invocation: state.invocationID };
  const change = changeOf(run, spec, workload);
  const wanted = run.launched === isLaunched(spec) && (!change || change.staged);
  // It comes back from the files on disk, and so on any revision that is staged.
  const revived = wanted && revive(snapshot, run, change ? { ...fresh, launched: run.launched } : run);
  if (revived) return revived;
  if (!isLaunched(spec)) return planLoaded(snapshot, run, fresh, change);
  return (isJob(workload) ? planJob : planLaunched)(snapshot, run, fresh, change);
}

/** Takes in what asks nothing of the process yet: a revision that runs the same, a request that is withdrawn or moot. */
function caughtUp({ record: { run, assignment }, state }: RunSnapshot, workload: ParsedWorkload): Run {
  const { spec } = assignment;
  const asked =
    spec.stop === undefined
      ? undefined
      : { token: spec.stop, invocation: isUp(state) ? state.invocationID : undefined };
  const next = {
    revision: run.digest === workload.digest ? workload.revisionName : run.revision,
    restart: spec.restart === undefined ? undefined : run.restart,
    reload: spec.reload !== undefined && isUp(state) && workload.driver.onSoftChange ? run.reload : spec.reload,
    stop: asked?.token === run.stop?.token ? run.stop : asked,
  };
  const same =
    next.revision === run.revision &&
    next.restart === run.restart &&
    next.reload === run.reload &&
    next.stop === run.stop;
  return same ? run : { ...run, ...next };
}

function planLoaded(snapshot: RunSnapshot, run: Run, fresh: Run, change: Change | undefined): RunPlan {
  const { record, state } = snapshot;
  const down = isDown(state);
  const asked = run.launched ? !hasComeBack(record.stopping, state) : run.stop?.invocation === state.invocationID;
  if (asked && !down && !isLeftToMembers(record, state)) {
    const waiting = snapshot.forbids('disturb');
    const reason = run.launched ? 'it should only be loaded' : 'a stop was requested';
    return waiting ? { run, waiting } : { ...stop(run, state, reason), destructive: true };
  }
  const idle = change || run.launched || run.phase !== 'idle' ? fresh : run;
  // What a trigger has started of a job or a template is left to finish.
  if (isTemplate(nameOf(record))) return { run: idle };
  if (isJob(parseWorkload(record.revision)))
    return idle === run ? planRequest(snapshot, run) : { run: idle, retryMs: 0 };
  if (down || run.launched) return { run: idle, pardoned: change !== undefined && state.activeState === 'failed' };
  if (change) return change.staged ? { run } : planChange(snapshot, run, fresh, change);
  if (run.phase === 'requested') return state.job ? { run } : retry(snapshot, run, 'its restart was cut off', 'start');
  if (run.ending?.kind === 'NotStarted') return retry(snapshot, run, 'it could not be restarted before', 'start');
  return followReload(snapshot, run) ?? { run: idle };
}

/** The least that brings what runs up to date. Only a unit that is active can take a change in its stride. */
function planChange(snapshot: RunSnapshot, run: Run, next: Run, { action, cause }: Change): RunPlan {
  const { record, state } = snapshot;
  const { driver, entries } = parseWorkload(record.revision);
  // A restart that is still owed leaves the process of an earlier revision than the run names.
  const current = isActive(state) && (run.phase === 'running' || run.phase === 'idle');
  if (current && (action === 'reload' || action === 'remount')) return planReload(snapshot, run, cause);
  const inPlace = action === 'none' || (action === 'rearm' && driver.mayOverwrite(entries, entries));
  return (current && inPlace ? adopt : launch)(snapshot, run, next, cause);
}

/** Restarts a unit that fails its liveness probe. It serves nobody, so this is a repair and no disturbance. */
function revive(snapshot: RunSnapshot, run: Run, next: Run): RunPlan | undefined {
  const { record, state, uptime } = snapshot;
  if (!record.vitals.probed?.unresponsive || state.job !== '' || snapshot.forbids('repair')) return undefined;
  const revival = revivalOf(record.vitals, uptime);
  if ('retryMs' in revival) return { run, ...revival };
  return { run, task: { type: 'restart', ...revival, run: requested(next, snapshot) } };
}

function planLaunched(snapshot: RunSnapshot, run: Run, fresh: Run, change: Change | undefined): RunPlan {
  const { state } = snapshot;
  const down = isDown(state);
  if (change) return change.staged && !down ? { run } : planChange(snapshot, run, { ...fresh, launched: true }, change);
  if (!run.launched || run.phase === 'idle') {
    if (down) return launch(snapshot, run, { ...fresh, launched: true }, 'it should be launched');
    return { run: { ...(run.phase === 'requested' ? run : running(run)), launched: true } };
  }
  if (run.phase === 'requested') return state.job ? { run } : retry(snapshot, run, 'its start was cut off', 'start');
  if (run.phase === 'ended' && run.ending.kind === 'NotStarted' && state.job === '')
    return retry(snapshot, run, 'it could not be started before', 'start');
  if (hasLostCount(snapshot.record, state) && state.job === '')
    return retry(snapshot, run, 'it has lost count of its ticks', 'repair');
  if (!down) return followReload(snapshot, run) ?? { run };
  if (run.phase === 'stopped') return retry(snapshot, run, 'it was stopped', 'repair');
  if (snapshot.nudged) return retry(snapshot, run, 'what it may have failed for has changed', 'start');
  const { maxFailures = 0 } = snapshot.record.assignment.spec;
  if (run.phase !== 'ended' || run.ending.kind === 'Skipped' || failuresOf(snapshot.record) >= maxFailures)
    return { run };
  const plan = retry(snapshot, run, 'it failed, and may be tried again', 'start');
  return plan.task ? { ...plan, task: { ...plan.task, vitals: restarted(snapshot.record.vitals) } } : plan;
}
