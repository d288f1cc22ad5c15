/** What to do about a drop-in that is not on trial. `run.launched` says whether it is on the host. */
import { isActive } from '../../../crd/health.ts';
import { changeOf } from '../../../unit/change.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import { desiring, type FilePlan, requestsOf } from '../files/plan.ts';
import { revivalOf } from '../run/vitals.ts';
import type { Action } from '../state/authority.ts';
import { failed, pending, STOPPING, type StatusUpdate, UNLOADED } from '../state/reasons.ts';
import { isLaunched, type TrackedRecord } from '../state/records.ts';
import { idleRun } from '../state/run.ts';
import { READY } from '../status/derive.ts';
import { purposeOf, REMOVAL, type Step } from './step.ts';
import { healthOf, isRestartable, type Target, unfitness } from './target.ts';

export interface DropInSnapshot {
  readonly record: TrackedRecord | undefined;
  /** What its Assignment asks for, as it would be for a unit that has no process. */
  readonly wanted: FilePlan & { readonly record: TrackedRecord | undefined };
  readonly target: Target;
  readonly path: string;
  /** Whether anything is at that path. */
  readonly present: boolean;
  readonly drifted: boolean;
  /** The drop-in that is on trial on this host. */
  readonly other: string | undefined;
  readonly forbids: (action: Action) => StatusUpdate | undefined;
  readonly uptime: number;
}

/** For what ends without a signal. */
const POLL_MS = 2000;

export function planDropIn(snapshot: DropInSnapshot): Step {
  const { record, wanted, forbids } = snapshot;
  const { record: next, status } = wanted;
  if (!next)
    return {
      record: next,
      status: status ?? UNLOADED,
      ...(record && { task: { type: 'forget', reason: 'it is not on the host' } }),
    };
  const { spec } = next.assignment;
  const installed = record?.run.launched === true;
  if (spec.suspended) return { record: next, status: installed ? healthOf(next, snapshot.target) : READY };

  const change = installed ? changeOf(next.run, spec, parseWorkload(next.revision))?.action : undefined;
  if (installed === isLaunched(spec) && (change ?? 'none') === 'none') {
    // Without the store, what is wanted is only what the record says.
    const undone = status || forbids('disturb') ? next.undone : undefined;
    return atRest(snapshot, { ...asAsked(snapshot, next, installed), undone });
  }
  const stay = (why: StatusUpdate): Step => ({
    ...atRest(snapshot, record && { ...record, seen: next.seen }),
    status: why,
  });
  const undone = record?.undone?.purpose === purposeOf(next) ? record.undone : undefined;
  if (undone?.purpose === REMOVAL) return planUndoneRemoval(snapshot, next, undone.message);
  if (undone) return stay(failed('Undone', `the change was undone: ${undone.message}`));
  const obstacle = isLaunched(spec) ? unfitness(snapshot.target, snapshot.path) : undefined;
  if (obstacle) return { retryMs: POLL_MS, ...stay(obstacle) };
  const waiting = forbids('disturb') ?? waitForOther(snapshot);
  return waiting
    ? stay(waiting)
    : begin(snapshot, next, change === 'reload' && isLaunched(spec) ? 'reload' : 'restart');
}

/** The record once the host is as it asks. A unit that has been seen to run is missed if it stops. */
function asAsked({ target, path }: DropInSnapshot, next: TrackedRecord, launched: boolean): TrackedRecord {
  const { run, revision, assignment, paths } = next;
  const phase = launched && (run.phase === 'running' || isActive(target.state)) ? 'running' : 'idle';
  const fresh = idleRun(parseWorkload(revision), requestsOf(assignment.spec), run.bootID);
  return {
    ...next,
    settled: true,
    paths: !launched ? [] : paths.length > 0 ? paths : [path],
    run: { ...fresh, launched, phase, ending: undefined, invocation: run.invocation },
  };
}

function atRest(snapshot: DropInSnapshot, next: TrackedRecord | undefined): Step {
  const { record, wanted, target, drifted, uptime, forbids } = snapshot;
  if (!next?.run.launched) return { record: next, status: wanted.status ?? READY };
  const health = healthOf(next, target);
  // Whatever ails the unit meanwhile is the other's doing.
  const status = wanted.status ?? (health.outcome === 'Ready' ? undefined : waitForOther(snapshot)) ?? health;
  if (drifted || record?.run.revision !== next.run.revision) {
    const reason = drifted ? 'its files were changed or removed' : 'only its comments changed';
    return { record: next, status, task: { type: 'write', reason } };
  }
  if (!next.vitals.probed?.unresponsive || target.state.job !== '' || snapshot.other || forbids('repair'))
    return { record: next, status, retryMs: target.state.loadState === 'loaded' ? undefined : POLL_MS };
  const revival = revivalOf(next.vitals, uptime);
  if ('retryMs' in revival) return { record: next, status, ...revival };
  return { record: { ...next, vitals: revival.vitals }, status, task: { type: 'revive', reason: revival.reason } };
}

/** One at a time, so that it is plain which change is to blame. */
function waitForOther({ other }: DropInSnapshot): StatusUpdate | undefined {
  return other === undefined ? undefined : pending('WaitingForTrial', `waits for the trial of ${other}`);
}

function begin(snapshot: DropInSnapshot, next: TrackedRecord, job: 'restart' | 'reload'): Step {
  const { record, target, uptime } = snapshot;
  const launched = isLaunched(next.assignment.spec);
  const { assignment, revision, run } = record ?? desiring(next, 'loaded');
  const wasWell = !isRestartable(target) || isActive(target.state);
  const trial = {
    phase: 'begun',
    job,
    judged: launched || wasWell,
    at: uptime,
    previous: { assignment, revision, run },
  } as const;
  const reason = !launched ? 'it is to be removed' : record?.run.launched ? 'its Assignment changed' : 'newly assigned';
  return {
    record: { ...asAsked(snapshot, next, launched), trial, undone: undefined },
    task: { type: 'begin', reason },
    status: launched ? pending('OnTrial', 'its files are being written') : STOPPING,
  };
}

/** Trying again would be another outage. An operator who removes the file has settled the matter. */
function planUndoneRemoval(snapshot: DropInSnapshot, next: TrackedRecord, cause: string): Step {
  const { record, path, present } = snapshot;
  if (!present)
    return {
      record: asAsked(snapshot, next, false),
      task: { type: 'write', reason: 'it was removed by hand' },
      status: STOPPING,
    };
  const message = `its removal was undone: ${cause}; apply the Unit again, or remove ${path} by hand`;
  return {
    record: record && { ...record, assignment: next.assignment, seen: next.seen },
    status: pending('CannotStop', message),
    retryMs: POLL_MS,
  };
}
