/** Carries out the tasks of one pass: looks at what each would reach, notes it in the record, then asks systemd. */

import { messageOf } from '../../../crd/errors.ts';
import { isActive } from '../../../crd/health.ts';
import { answersRestart } from '../../../crd/job.ts';
import { isUp, Refusal } from '../../../systemd/systemd.ts';
import { isSlice, isTimer } from '../../../unit/name.ts';
import { holdsData } from '../../../unit/ties.ts';
import { conflictWith, type Neighbours } from '../run/neighbours.ts';
import { triggeredBy } from '../run/ordering.ts';
import type { Task } from '../run/tasks.ts';
import { type TimerStart, ticksForStart } from '../run/ticks.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import type { UnitRecord } from '../state/records.ts';
import { ended } from '../state/run.ts';
import { hasFailedToStop, nextAttemptAt } from '../state/stopping.ts';
import { Jobs, NO_REACH, type Reach } from './jobs.ts';
import { lookAgainIn, type PassParts, purposeOf, type UnitSync } from './unit-sync.ts';

/** No signal tells of the host's own units. */
const POLL_MS = 2000;

const LEAVING = pending('LeavingEndpoints', 'it has left the endpoints, and stops after shutdownDelaySeconds');

/** A task that nothing stands in the way of. */
export interface Cleared extends Task {
  readonly reach: Reach;
}

export class Dispatcher {
  readonly #parts: PassParts;
  readonly #signal: AbortSignal;
  readonly #jobs: Jobs;
  readonly #requests: Promise<void>[] = [];

  constructor(parts: PassParts, neighbours: Neighbours, signal: AbortSignal) {
    this.#parts = parts;
    this.#signal = signal;
    this.#jobs = new Jobs(parts.host.systemd, neighbours, signal);
  }

  /** The task, if it may be sent now. Otherwise the unit has its place in line, or says what it waits for. */
  async clear(sync: UnitSync, record: UnitRecord, task: Task): Promise<Cleared | undefined> {
    const { limiter, host } = this.#parts;
    const { name, state } = sync;
    const wait = (status: StatusUpdate, ms: number): undefined => {
      sync.obstacle = status;
      limiter.release(name);
      lookAgainIn(sync, ms);
    };
    const stops = task.type === 'stop' || task.type === 'restart';
    const stuck = stops && hasFailedToStop(record.stopping, state) ? record.stopping : undefined;
    if (stuck && (stuck.attempts > 1 || state.lastEvent === 'failed')) sync.obstacle = cannotStop(name);
    const pauseMs = stuck ? nextAttemptAt(stuck) - host.uptime() : 0;
    if (pauseMs > 0) return sync.obstacle ? wait(sync.obstacle, pauseMs) : void lookAgainIn(sync, pauseMs);
    if (!limiter.take(name, task.type === 'stop')) return undefined;

    const rival =
      task.type === 'start' && !isUp(state) ? await this.#jobs.rivalOf(name, task.repair === true) : undefined;
    if (rival) return wait(pending('Conflict', conflictWith(rival)), POLL_MS);
    const missing = await this.#jobs.missingOf(task.requires ?? []);
    if (missing)
      return wait(
        pending('CannotStart', `its new revision requires ${missing}, which is not on this machine`),
        POLL_MS,
      );
    const reach = await this.#reachOf(sync, record, task);
    if (reach.blocker && !isSlice(name))
      return wait(pending('CannotStop', `cannot be stopped: ${reach.blocker} needs it`), POLL_MS);
    const delayMs = this.#delist(sync, record, task, reach);
    if (delayMs > 0) return wait(LEAVING, delayMs);
    // Restarting the users of a busy mount once more would only keep them from their work.
    const spare = stuck && task.type === 'restart' && holdsData(name);
    return { ...task, reach: spare ? { along: [], spares: true } : reach };
  }

  /** A stop that the store has not asked for, such as a fence's, waits for nothing. */
  #delist(sync: UnitSync, record: UnitRecord, { type }: Task, { along }: Reach): number {
    const { delisting, records, permissions } = this.#parts;
    if (permissions.authority !== 'full') return 0;
    const own = (type === 'stop' || type === 'restart') && isActive(sync.state) ? [record] : [];
    const stopping = [...own, ...along.flatMap((name) => records.get(name) ?? [])];
    sync.delists ||= stopping.length > 0;
    return delisting.request(sync.name, stopping);
  }

  async #reachOf({ state }: UnitSync, record: UnitRecord, { type, repair }: Task): Promise<Reach> {
    if (type === 'reload') return NO_REACH;
    if (type !== 'start')
      return this.#jobs.reachOf(record, record.assignment.spec.desiredState === 'inactive' ? 'remove' : type);
    const isRetry =
      !repair &&
      record.run.ending !== undefined &&
      record.run.revision === record.assignment.spec.revision &&
      answersRestart(record.run, record.assignment.spec);
    if (isUp(state) || isRetry) return NO_REACH;
    return { along: await this.#jobs.serviceInTheWay(record, 'restart'), spares: false };
  }

  /** Saves `next` and queues the jobs. Plain requests go out in order, without waiting for each other's answers. */
  async send(sync: UnitSync, before: UnitRecord, next: UnitRecord, task: Cleared): Promise<void> {
    const { records, holds, limiter, context } = this.#parts;
    const { type, reason, reach, hold = false, repair = false } = task;
    const arms = isTimer(sync.name) && !hold && (type === 'restart' || (type === 'start' && !isUp(sync.state)));
    const afresh = !before.run.launched || !answersRestart(before.run, next.run);
    const armed = arms ? await this.#arm(sync, before, next, { afresh, repair }) : next;
    const goesOn = (!afresh && before.run.invocation !== '') || armed.ticks?.resumed === true;
    const record = type === 'stop' || type === 'restart' ? this.#noteStop(sync, armed, task) : armed;
    await records.save(record);
    if (reach.blocker) {
      limiter.release(sync.name);
      return lookAgainIn(sync, 0);
    }
    context.log.info(
      { unit: sync.name, task: type, reason, along: reach.along.length > 0 ? reach.along : undefined },
      'running a task',
    );
    if (hold) holds.made(sync.name);
    const request = this.#jobs
      .enqueue(type, record, reach, { hold, goesOn })
      .catch((error: unknown) => this.#refused(sync, task, error));
    this.#requests.push(
      request.catch((error: unknown) => {
        sync.trouble = messageOf(error);
      }),
    );
  }

  /** A socket that now starts another service must not bring back the one that it has taken down. */
  async dropFormerService(before: UnitRecord, next: UnitRecord): Promise<void> {
    const former = triggeredBy(before);
    if (!former || former === triggeredBy(next) || !before.stopping?.held?.includes(former)) return;
    if (!this.#parts.records.get(former)?.run.launched) await this.#jobs.cancel(former);
  }

  async finish(): Promise<void> {
    await Promise.all(this.#requests.splice(0));
  }

  #noteStop(sync: UnitSync, record: UnitRecord, { reach, hold }: Cleared): UnitRecord {
    const { host } = this.#parts;
    const at = host.uptime();
    const { attempts = 0, firstAt = at } = record.stopping ?? {};
    const held = hold ? [sync.name, ...reach.along] : undefined;
    const of = purposeOf(this.#parts, sync.assignment);
    return {
      ...record,
      stopping: { of, invocation: sync.state.invocationID, attempts: attempts + 1, firstAt, at, forFiles: hold, held },
    };
  }

  /** Writes the drop-in and the stamp with which a timer goes on where it left off. */
  async #arm(
    { name, state }: UnitSync,
    before: UnitRecord,
    next: UnitRecord,
    why: Pick<TimerStart, 'afresh' | 'repair'>,
  ): Promise<UnitRecord> {
    const { host, installer, assignments, records } = this.#parts;
    const ticks = ticksForStart({
      record: next,
      stored: assignments.own(next)?.status,
      ...why,
      edited: state.job === 'start' && before.run.digest !== next.run.digest,
      now: host.time(),
    });
    if (!ticks && !next.ticks) return next;
    // A first start is noted with its ticks. After a crash, the next would otherwise be taken for a user's, and drop them.
    const { record, redefined } = await installer.install(
      { ...(before.run.launched ? before : next), ticks },
      this.#signal,
    );
    if (redefined && (await host.systemd.remembersAny([name], this.#signal)))
      await host.systemd.daemonReload(this.#signal);
    await records.save(record);
    if (ticks) await host.stampTimer(name, Math.ceil(ticks.since), this.#signal);
    return { ...record, run: next.run, vitals: next.vitals };
  }

  async #refused(sync: UnitSync, { type, hold }: Cleared, error: unknown): Promise<void> {
    const { host, records, limiter } = this.#parts;
    limiter.release(sync.name);
    const record = records.get(sync.name);
    if (!(error instanceof Refusal) || type === 'stop' || hold || !record) throw error;
    // What is left of a changeover would start the new revision without what it requires.
    if (sync.state.job === 'start' && !isUp(sync.state)) await this.#jobs.cancel(sync.name);
    await records.save({ ...afterRefusal(record, type, error.message, host.uptime()), stopping: undefined });
    lookAgainIn(sync, 0);
  }
}

function afterRefusal(record: UnitRecord, type: Task['type'], message: string, at: number): UnitRecord {
  const { run, vitals } = record;
  if (type === 'reload' && run.reloading)
    return { ...record, run: { ...run, reloading: { ...run.reloading, asked: false, at, failure: message } } };
  if (!vitals?.request?.asked) return { ...record, run: ended(run, { kind: 'NotStarted', message }, at) };
  return { ...record, vitals: { ...vitals, request: { token: vitals.request.token, state: 'Failed', message } } };
}

function cannotStop(name: string): StatusUpdate {
  const cause = holdsData(name) ? 'it is busy, and is never forced' : 'its stop job fails';
  return pending('CannotStop', `cannot be stopped: ${cause}; its journal has the details`);
}
