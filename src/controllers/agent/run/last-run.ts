/** The record of a job's or a triggered service's last run. */

import type { AssignmentStatus } from '../../../crd/assignment.ts';
import { timestamp } from '../../../crd/conditions.ts';
import type { RunRecord } from '../../../crd/runs.ts';
import type { RunEnd } from '../../../systemd/systemd.ts';
import type { UnitRecord } from '../state/records.ts';
import type { Vitals } from '../state/vitals.ts';
import { CUT_OFF, causeOf } from './cause.ts';

const ANSWERS = { Succeeded: 'the job succeeded', Skipped: 'a Condition skipped the job', Failed: undefined };

/** For a job: takes back from the store what a reboot took from the host. */
export function withStoredRuns(vitals: Vitals, record: UnitRecord, stored: AssignmentStatus | undefined): Vitals {
  const lastSuccessTime = vitals.lastSuccessTime ?? stored?.lastSuccessTime;
  return { ...vitals, lastSuccessTime, lastRun: knownRun(vitals.lastRun, record, stored) };
}

function knownRun(
  own: RunRecord | undefined,
  { run, vitals }: UnitRecord,
  stored: AssignmentStatus | undefined,
): RunRecord | undefined {
  // A launched job's result is its own run's, and no earlier one's.
  if (run.phase === 'claimed') return undefined;
  if (vitals && run.phase !== 'idle') return own;
  const lastRun = own ?? stored?.lastRun;
  const startTime =
    stored?.bootID === run.bootID || stored?.job?.state === 'Started' ? undefined : stored?.runningSince;
  const cutOff = startTime !== undefined && (lastRun?.startTime ?? '') < startTime;
  return cutOff ? { result: 'Failed', startTime, message: CUT_OFF, triggered: true } : lastRun;
}

export function withEnd(vitals: Vitals, record: UnitRecord, end: RunEnd): Vitals {
  const result = end.result === 'success' ? 'Succeeded' : end.result === 'skipped' ? 'Skipped' : 'Failed';
  const { message, exitStatus } = causeOf(end);
  const lastRun: RunRecord = {
    result,
    startTime: timeOf(end.startedAt),
    endTime: timeOf(end.endedAt),
    ...(result === 'Failed' && { message, exitStatus }),
    triggered: wasTriggered(record, end) || undefined,
  };
  const { request } = vitals;
  const answer = { state: result === 'Failed' ? result : 'Succeeded', message: ANSWERS[result] ?? message } as const;
  const answered = request?.asked && !end.restarted;
  return {
    ...vitals,
    lastRun,
    lastSuccessTime: result === 'Succeeded' ? lastRun.endTime : vitals.lastSuccessTime,
    request: answered ? { token: request.token, ...answer, exitStatus: lastRun.exitStatus } : request,
  };
}

/** An end from before the unit had vitals may be that of a launch which has been stopped since. */
function wasTriggered({ run, vitals }: UnitRecord, { id, startedAt }: RunEnd): boolean {
  if (!run.launched) return vitals !== undefined;
  return run.phase === 'ended' && id !== run.invocation && startedAt !== undefined;
}

export function timeOf(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : timestamp(new Date(ms));
}
