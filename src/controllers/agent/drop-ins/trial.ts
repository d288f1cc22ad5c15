/** Follows a change of a drop-in until it is kept or undone. */
import { DROP_IN_UPDATE, type TrialTerms } from '../../../crd/drop-in.ts';
import { isActive } from '../../../crd/health.ts';
import type { UndoState } from '../../../systemd/host.ts';
import { awaitsRetry, isDown } from '../../../systemd/systemd.ts';
import { causeOfEnd, causeOfNoStart } from '../run/cause.ts';
import { SKIPPED } from '../run/observe.ts';
import { pending } from '../state/reasons.ts';
import type { TrackedRecord, Trial, UnitRecord } from '../state/records.ts';
import { ofProbes } from '../status/derive.ts';
import { purposeOf, REMOVAL, type Step, type Task } from './step.ts';
import { isRestartable, loadFailure, type Target } from './target.ts';

export interface TrialSnapshot {
  readonly record: TrackedRecord;
  readonly trial: Trial;
  readonly target: Target;
  readonly path: string;
  readonly undo: UndoState;
  /** Something else is wanted by now. */
  readonly overtaken: boolean;
  readonly rebooted: boolean;
  readonly uptime: number;
}

/** The undo's end is not signalled. */
const POLL_MS = 250;

export function termsOf({ assignment: { spec } }: UnitRecord): TrialTerms {
  const { minReadySeconds, progressDeadlineSeconds: deadlineSeconds } = DROP_IN_UPDATE;
  return spec.trial ?? { minReadySeconds, deadlineSeconds };
}

export function followTrial(snapshot: TrialSnapshot): Step {
  const { record, trial, target, undo, uptime } = snapshot;
  const step = (changes: Partial<Trial>, type: Task | undefined, message: string, retryMs?: number): Step => ({
    record: { ...record, trial: { ...trial, ...changes } },
    ...(type && { task: { type, reason: message } }),
    status: pending('OnTrial', message),
    retryMs,
  });
  const fail = (failure: string): Step =>
    step({ failure }, 'undo', `the change is being undone${failure && `: ${failure}`}`);

  if (undo === 'fired') return step({}, undefined, 'the change is being undone', POLL_MS);
  if (undo === 'done' || (undo === 'none' && trial.failure !== undefined)) return ended(snapshot);
  // Only a commit disarms it.
  if (undo === 'none' && trial.phase === 'asked') return committed(record);
  if (trial.failure !== undefined) return fail(trial.failure);
  if (snapshot.overtaken) return fail('');
  if (snapshot.rebooted) return fail(undo === 'none' ? '' : REBOOTED);

  const { minReadySeconds, deadlineSeconds } = termsOf(record);
  const leftMs = trial.at + deadlineSeconds * 1000 - uptime;
  if (trial.phase === 'begun')
    return leftMs > 0
      ? step({}, 'apply', 'its files are being written')
      : fail('its files could not be written in time');
  const failure = trial.judged ? (loadFailure(target) ?? failureOf(snapshot)) : undefined;
  if (failure) return fail(failure);
  if (trial.phase === 'written' || (isUnanswered(snapshot) && leftMs > 0)) {
    const job = trial.phase === 'asked' ? trial.job : jobFor(trial, target);
    const at = trial.phase === 'asked' ? trial.at : uptime;
    const asked = step({ phase: 'asked', job, at }, 'ask', `${target.name} takes the change`);
    const run = { ...record.run, invocation: target.state.invocationID };
    return { ...asked, record: asked.record && { ...asked.record, run } };
  }

  const awaited = trial.judged ? awaitedOf(snapshot) : undefined;
  if (awaited && leftMs > 0) return step({ servingSince: undefined }, undefined, awaited, leftMs);
  if (awaited) return fail(`${target.name} did not serve within ${deadlineSeconds} s: ${awaited}`);
  const { servingSince = uptime } = trial;
  const provenInMs = trial.judged ? servingSince + minReadySeconds * 1000 - uptime : 0;
  if (provenInMs > 0)
    return step({ servingSince }, undefined, `${target.name} must serve for ${minReadySeconds} s`, provenInMs);
  return leftMs + minReadySeconds * 1000 + GRACE_MS > 0
    ? committed(record)
    : fail('the agent could not reach the store after it');
}

const REBOOTED = 'the host rebooted before the change had proved itself';
/** For the last word with the store. It is less than the margin of the host's own undo. */
const GRACE_MS = 5000;

/** A unit that has started since the change began may have done so from the old files. */
function jobFor({ job }: Trial, target: Target): Trial['job'] {
  if (!isRestartable(target)) return 'none';
  return job === 'reload' && isActive(target.state) ? 'reload' : 'restart';
}

/** The agent, or its connection, may have ended before systemd had the job. */
function isUnanswered({ record, trial, target: { state } }: TrialSnapshot): boolean {
  if (trial.job === 'none' || !trial.judged || state.job !== '' || trial.servingSince !== undefined) return false;
  return trial.job === 'reload' ? state.lastEvent === undefined : state.invocationID === record.run.invocation;
}

function failureOf({ record, trial, target, path }: TrialSnapshot): string | undefined {
  const { name, state, onDemand, dropIns } = target;
  const { crashes, probed } = record.vitals;
  if (record.run.launched && !dropIns.includes(path)) return `systemd does not read ${path} for ${name}`;
  if (trial.phase !== 'asked' || trial.job === 'none') return undefined;
  if (crashes) return `${name} failed: ${crashes.cause.message}`;
  if (state.job !== '') return undefined;
  if (state.lastEvent === 'skipped') return `${name} did not start: ${SKIPPED.message}`;
  if (trial.job === 'reload' && state.lastEvent === 'failed') return `the reload of ${name} failed`;
  const unstarted = trial.job === 'restart' && state.invocationID === record.run.invocation;
  if (state.lastEvent === 'dependency' || (unstarted && state.lastEvent === 'failed'))
    return `${name} did not start: ${causeOfNoStart(state)}`;
  if (unstarted) return undefined;
  if (state.activeState === 'failed' || awaitsRetry(state)) return `${name} failed: ${causeOfEnd(state).message}`;
  if (isDown(state) && !onDemand) return `${name} has ended`;
  return probed?.unresponsive && record.run.launched ? `its liveness probe fails: ${probed.unresponsive}` : undefined;
}

/** A removal is judged without the probes, which may well test what the drop-in was for. */
function awaitedOf({ record, trial, target: { name, state } }: TrialSnapshot): string | undefined {
  if (trial.job === 'none') return undefined;
  if (isDown(state)) return state.invocationID === record.run.invocation ? `${name} has not started` : undefined;
  if (state.job !== '' || !isActive(state)) return `${name} is ${state.activeState} (${state.subState})`;
  return record.run.launched ? ofProbes(record.vitals)?.message : undefined;
}

function committed(record: TrackedRecord): Step {
  const reason = 'the change has proved itself';
  return {
    record: { ...record, trial: undefined },
    task: { type: 'commit', reason },
    status: pending('OnTrial', reason),
  };
}

/** The record goes back with the files. Only a removal stays noted as asked for, since its Assignment may vanish. */
function ended({ record, trial, path, rebooted }: TrialSnapshot): Step {
  const { previous, failure: message = rebooted ? REBOOTED : 'the agent was away or cut off until the time was up' } =
    trial;
  const purpose = purposeOf(record);
  const restored = {
    ...record,
    ...previous,
    assignment: purpose === REMOVAL && message ? record.assignment : previous.assignment,
    paths: previous.run.launched ? [path] : [],
    trial: undefined,
    undone: message ? { purpose, message } : undefined,
  };
  const reason = `the change is undone${message && `: ${message}`}`;
  return { record: restored, task: { type: 'end', reason }, status: pending('OnTrial', reason) };
}
