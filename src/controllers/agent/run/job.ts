/** A job runs once for each revision and request. The store knows of a run before it starts. */
import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { answersRestart, jobRecordFor } from '../../../crd/job.ts';
import type { Change } from '../../../unit/change.ts';
import { claimed, type Ending, ended, type Run } from '../state/run.ts';
import { INTERRUPTED, SUCCEEDED } from './observe.ts';
import { nextRequest } from './request.ts';
import { launch, type RunPlan, type RunSnapshot, retry } from './tasks.ts';

export function planJob(snapshot: RunSnapshot, run: Run, fresh: Run, change: Change | undefined): RunPlan {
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

export function planRequest(snapshot: RunSnapshot, run: Run): RunPlan {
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
