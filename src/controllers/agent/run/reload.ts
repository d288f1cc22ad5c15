/** Has a unit take on new files or options without a stop. */

import { isActive } from '../../../crd/health.ts';
import { canReload } from '../../../unit/drivers/service.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import { endpointsDigest } from '../state/endpoints.ts';
import { RELOADING } from '../state/reasons.ts';
import type { UnitRecord } from '../state/records.ts';
import { type Run, versionOf } from '../state/run.ts';
import type { RunPlan, RunSnapshot } from './tasks.ts';

type ReloadSnapshot = Pick<RunSnapshot, 'state' | 'uptime' | 'forbids'> & { readonly record: UnitRecord };

const PAUSE_MS = { first: 5000, longest: 300_000 };
/** A program that has only just started may not handle SIGHUP yet, and would die of it. */
const YOUTH_MS = 3000;

/** The run counts as the new revision's from the request on, so that going back after a failure is a reload too. */
export function planReload(snapshot: RunSnapshot, run: Run, reason: string): RunPlan {
  const { record } = snapshot;
  const workload = parseWorkload(record.revision);
  const takesRevision = run.fingerprint?.fixed === workload.fingerprint.fixed;
  const next = {
    ...run,
    ...(takesRevision && versionOf(workload)),
    reload: record.assignment.spec.reload,
    reloading: undefined,
  };
  return ask(snapshot, run, next, reason);
}

/** For endpoints that the process has not read yet. */
export function planEndpointsReload(snapshot: ReloadSnapshot): RunPlan | undefined {
  const { record, state, uptime } = snapshot;
  const { run, revision, vitals } = record;
  const isCurrent = run.endpoints === endpointsDigest(record) || !canReload(parseWorkload(revision).entries);
  if (isCurrent || !isActive(state) || run.reloading?.asked) return followReload(snapshot, run);
  const youthMs = vitals?.probed?.readiness === 'passing' ? 0 : (run.seenAt ?? 0) + YOUTH_MS - uptime;
  if (youthMs > 0) return { run, retryMs: youthMs };
  return ask(snapshot, run, { ...run, reloading: undefined }, 'its endpoints changed');
}

/** For a reload that is under way, has failed or was cut off. */
export function followReload(snapshot: ReloadSnapshot, run: Run): RunPlan | undefined {
  const { reloading } = run;
  if (!reloading || !isActive(snapshot.state)) return undefined;
  if (reloading.asked) return { run };
  const pauseMs = reloading.failure ? Math.min(PAUSE_MS.first * 2 ** (reloading.attempts - 1), PAUSE_MS.longest) : 0;
  const retryMs = reloading.at + pauseMs - snapshot.uptime;
  return retryMs > 0 ? { run, retryMs } : ask(snapshot, run, run, 'its reload has not succeeded');
}

function ask({ record, state, uptime, forbids }: ReloadSnapshot, run: Run, next: Run, reason: string): RunPlan {
  const waiting = forbids('disturb');
  if (waiting || state.job !== '') return { run, waiting: waiting ?? RELOADING };
  const reloading = { ...next.reloading, asked: true, attempts: (next.reloading?.attempts ?? 0) + 1, at: uptime };
  return {
    run,
    task: { type: 'reload', reason, run: { ...next, reloading, endpoints: endpointsDigest(record) } },
    destructive: true,
  };
}
