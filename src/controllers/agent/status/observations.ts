/** The facts that stand in a unit's status whatever its outcome. */

import { isActive } from '../../../crd/health.ts';
import { numbered } from '../../../crd/port.ts';
import { ifUsed } from '../../../crd/workload.ts';
import { isBetweenRestarts, isUp, type UnitState } from '../../../systemd/systemd.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { leakOf } from '../fence/refusals.ts';
import { timeOf } from '../run/last-run.ts';
import type { StatusUpdate } from '../state/reasons.ts';
import { failuresOf, isFenced, isLeftToMembers, type UnitRecord } from '../state/records.ts';
import { reportOfTicks } from '../state/ticks.ts';
import { isWell } from '../state/vitals.ts';

/** Units that belong together arrive one by one, so the first starts that lack one are no failure yet. */
export const PATIENT_ATTEMPTS = 3;

type Facts = Omit<StatusUpdate, 'outcome'>;

export function observations(record: UnitRecord, state: UnitState, ignoredLines: readonly string[] | undefined): Facts {
  const { run, vitals } = record;
  const { loadState, activeState, subState } = state;
  const leak = isFenced(record.assignment) ? leakOf(parseWorkload(record.revision)) : undefined;
  const ports = numbered(vitals ? vitals.ports : record.revision.ports, record.ports);
  const troubles = [leak, ...Object.values(vitals?.probed?.trouble ?? {})].filter((each) => each !== undefined);
  return {
    revision: run.revision,
    restart: run.restart,
    reload: run.reloading && !run.reloading.failure ? undefined : run.reload,
    stop:
      run.stop?.invocation === state.invocationID && isUp(state) && !isLeftToMembers(record, state)
        ? undefined
        : run.stop?.token,
    // A job has whichever are on the host when it runs.
    secretsVersion: isJob(parseWorkload(record.revision)) ? undefined : run.secretsVersion,
    ports: ifUsed(Object.fromEntries(ports.map(({ name, port }) => [name, port]))),
    loadState,
    activeState,
    subState,
    serving: vitals && isActive(state) ? isWell(vitals) : undefined,
    failures: countFailures(record) || undefined,
    restarts: vitals?.restarts || undefined,
    lastCrash: vitals?.crashes?.cause.message,
    nextElapse: timeOf(state.nextElapse),
    // Without the key, the stored ones stay.
    ...((ignoredLines || troubles.length > 0) && { warnings: ifUsed([...troubles, ...(ignoredLines ?? [])]) }),
    ...(record.ticks && reportOfTicks(record.ticks)),
    ...jobRecord(record),
    ...runs(record, state),
  };
}

function countFailures(record: UnitRecord): number {
  const { run, assignment } = record;
  if (run.ending?.kind !== 'NotStarted') return failuresOf(record);
  // Capped, or a unit that can never start would cost a write with every attempt.
  return Math.max(run.failures, Math.min(run.attempts - PATIENT_ATTEMPTS, assignment.spec.maxFailures ?? 1));
}

/** Without the key, the stored record stays. It is cleared only for a unit that is no longer a job. */
function jobRecord({ run, revision }: UnitRecord): Pick<Facts, 'job'> {
  if (!isJob(parseWorkload(revision))) return { job: undefined };
  if (!run.launched) return {};
  const kind = run.phase === 'ended' ? run.ending.kind : undefined;
  const state =
    !kind || kind === 'NotStarted' ? 'Started' : kind === 'Succeeded' || kind === 'Skipped' ? 'Succeeded' : 'Failed';
  return { job: { digest: run.digest, restart: run.restart, state } };
}

function runs({ revision, vitals }: UnitRecord, state: UnitState): Facts {
  if (!vitals) return {};
  const { lastRun, lastSuccessTime, request } = vitals;
  const running = isJob(parseWorkload(revision)) && !isBetweenRestarts(state);
  return {
    lastRun,
    lastSuccessTime,
    runningSince: running ? timeOf(state.startedAt) : undefined,
    ...(request && {
      runRequest: {
        token: request.token,
        state: request.state,
        message: request.message,
        exitStatus: request.exitStatus,
      },
    }),
  };
}
