/** Keeps a unit's vitals up to date with what systemd and the probes say. */

import type { Assignment } from '../../../crd/assignment.ts';
import { isActive } from '../../../crd/health.ts';
import { numbered } from '../../../crd/port.ts';
import { awaitsRetry, type RunEnd, type UnitState } from '../../../systemd/systemd.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import type { TrackedRecord, UnitRecord } from '../state/records.ts';
import type { Cause, Probed, Vitals } from '../state/vitals.ts';
import { causeOf } from './cause.ts';
import { withEnd, withStoredRuns } from './last-run.ts';

/** A crash that comes this long after the one before is the first again. */
const STREAK_MS = 300_000;
/** Crashes are past once the unit has gone twice their last interval without one, and at least this long. */
const SETTLE_MS = 10_000;
/** A restart that takes longer is no hiccup. */
const PAUSE_MS = 5000;
/** The least time from one crash to a restart for liveness. It doubles with each crash in a row. */
const LIVENESS_PAUSE_MS = { first: 5000, longest: 160_000 };
export const SLOW_STOP_MS = 30_000;

export interface Observation {
  readonly record: UnitRecord;
  readonly state: UnitState;
  readonly assignment: Assignment | undefined;
  /** The probes' latest findings, if they are about this invocation. */
  readonly probed: Probed | undefined;
  readonly uptime: number;
}

export function observeVitals({ record, state, assignment, probed, uptime }: Observation): Vitals {
  const job = isJob(parseWorkload(record.revision));
  let vitals = vitalsOf({ ...record, vitals: record.vitals ?? firstVitals(record, state, assignment) });
  if (job) vitals = withStoredRuns(vitals, record, assignment?.status);
  for (const end of unseenEnds(vitals, state)) {
    const crashed = end.restarted && end.result !== 'success' && end.result !== 'skipped';
    if (crashed) vitals = withCrash(vitals, causeOf(end), uptime);
    if (job || !record.run.launched) vitals = withEnd(vitals, record, end);
  }
  const added = state.restarts - (state.restarts >= vitals.seenRestarts ? vitals.seenRestarts : 0);
  const active = isActive(state);
  const { digest, restart, phase, ending } = record.run;
  const version = [digest, restart].join();
  // It ran as it is now, so no change is to blame for the Condition.
  const lapsed = (ending?.kind ?? vitals.lastRun?.result) === 'Skipped' && vitals.activeAs === version;
  const stopping = state.activeState === 'deactivating' || state.job === 'stop';
  const since = vitals.stopping?.since ?? uptime;
  return {
    ...vitals,
    probed: active && vitals.probing ? (probed ?? probedOf(vitals, state, uptime)) : undefined,
    restarts: vitals.restarts + added,
    seenRestarts: state.restarts,
    seenEnd: state.ends.at(-1)?.id ?? vitals.seenEnd,
    seenRun: state.ends.findLast(({ startedAt }) => startedAt !== undefined)?.id ?? vitals.seenRun,
    crashes: vitals.crashes && aged(vitals.crashes, state, uptime),
    untried: vitals.untried && !active,
    activeAs: active && phase !== 'requested' ? version : lapsed ? undefined : vitals.activeAs,
    stopping: stopping ? { since, slow: uptime - since >= SLOW_STOP_MS } : undefined,
  };
}

/** Once a plan is carried out. A `reset` clears systemd's count, and what is `asked` to stop is probed no longer. */
export function vitalsAfter(record: TrackedRecord, { reset, asked }: Record<'reset' | 'asked', boolean>): Vitals {
  const vitals = vitalsOf(record);
  return { ...vitals, seenRestarts: reset ? 0 : vitals.seenRestarts, probed: asked ? undefined : vitals.probed };
}

/** The record's vitals, begun afresh if it has gone on to another run. */
function vitalsOf({ run, revision, vitals }: TrackedRecord): Vitals {
  const of = [run.bootID, run.digest, run.restart, run.launched, run.secretsVersion ?? []].flat().join();
  if (vitals.of === of) return vitals;
  const workload = parseWorkload(revision);
  const { ports, readinessProbe, livenessProbe } = revision;
  const probing = readinessProbe || livenessProbe ? { ports, readinessProbe, livenessProbe } : undefined;
  return {
    ...vitals,
    of,
    probing: run.digest === workload.digest ? probing : vitals.probing,
    ports: run.digest === workload.digest ? ports : vitals.ports,
    restarts: 0,
    crashes: undefined,
    // A job's failure stands until a run succeeds, but a service gets a new chance with each change.
    lastRun: isJob(workload) ? vitals.lastRun : undefined,
  };
}

/** What the prober needs to know, with a number for each port. */
export function probeTarget({ vitals: { probing, probed }, ports }: TrackedRecord): Pick<Vitals, 'probing' | 'probed'> {
  return { probed, probing: probing?.ports && ports ? { ...probing, ports: numbered(probing.ports, ports) } : probing };
}

function firstVitals({ run }: UnitRecord, state: UnitState, assignment: Assignment | undefined): Vitals {
  const { outcome, reason, revision } = assignment?.status ?? {};
  return {
    of: '',
    restarts: 0,
    // A unit that was running under an older agent brings its count along.
    seenRestarts: run.phase === 'running' ? 0 : state.restarts,
    untried: assignment !== undefined && revision === undefined && !run.launched,
    activeAs: outcome === 'Failed' && reason === 'ConditionNotMet' ? 'before the reboot' : undefined,
  };
}

function unseenEnds({ seenEnd, seenRun }: Vitals, { ends }: UnitState): readonly RunEnd[] {
  return ends.slice(ends.findIndex(({ id }) => id === seenEnd) + 1).filter(({ id }) => id !== seenRun);
}

/** For a unit that fails its liveness probe: its vitals after a restart, or how long that must wait. */
export function revivalOf(vitals: Vitals, uptime: number): { reason: string; vitals: Vitals } | { retryMs: number } {
  const { crashes, probed } = vitals;
  const { first, longest } = LIVENESS_PAUSE_MS;
  const dueAt = crashes ? crashes.at + Math.min(first * 2 ** (crashes.count - 1), longest) : uptime;
  if (uptime < dueAt) return { retryMs: dueAt - uptime };
  const message = `its liveness probe failed: ${probed?.unresponsive}`;
  return { reason: message, vitals: restarted(withCrash(vitals, { message }, uptime)) };
}

export function restarted(vitals: Vitals): Vitals {
  return { ...vitals, restarts: vitals.restarts + 1 };
}

function withCrash(vitals: Vitals, cause: Cause, uptime: number): Vitals {
  const { crashes } = vitals;
  const before = crashes && uptime - crashes.at < STREAK_MS ? crashes : undefined;
  const gapMs = before ? uptime - before.at : 0;
  return {
    ...vitals,
    crashes: { count: (before?.count ?? 0) + 1, at: uptime, gapMs, cause, recent: true, waiting: false },
  };
}

type Crashes = NonNullable<Vitals['crashes']>;

function settledAt({ at, gapMs }: Crashes): number {
  return at + Math.min(Math.max(SETTLE_MS, 2 * gapMs), STREAK_MS);
}

function aged(crashes: Crashes, state: UnitState, uptime: number): Crashes {
  const pausing = awaitsRetry(state);
  const over = uptime >= settledAt(crashes) && !pausing && state.activeState !== 'failed';
  // The command that failed can be read only during a pause, which may be seen later than the crash.
  const end = state.ends.at(-1);
  const cause = pausing && end?.command ? causeOf(end) : crashes.cause;
  return { ...crashes, cause, recent: crashes.recent && !over, waiting: pausing && uptime >= crashes.at + PAUSE_MS };
}

function probedOf({ probed }: Vitals, { invocationID }: UnitState, uptime: number): Probed {
  // What an earlier agent found of liveness may be long past, so it restarts nothing.
  return probed?.invocation === invocationID
    ? { ...probed, unresponsive: undefined }
    : { invocation: invocationID, since: uptime, readiness: 'unknown' };
}

/** When time alone changes them next. */
export function nextChangeMs({ crashes, stopping }: Vitals, uptime: number): number | undefined {
  const times = [
    ...(crashes?.recent ? [crashes.at + PAUSE_MS, settledAt(crashes)] : []),
    ...(stopping ? [stopping.since + SLOW_STOP_MS] : []),
  ].filter((time) => time > uptime);
  return times.length > 0 ? Math.min(...times) - uptime : undefined;
}
