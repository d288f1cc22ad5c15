import { messageOf } from '../../../crd/errors.ts';
import { sameJson } from '../../../crd/json.ts';
import { type JobType, Refusal } from '../../../systemd/systemd.ts';
import type { Written } from '../files/installer.ts';
import { type FilePlan, planFiles } from '../files/plan.ts';
import { observeRun } from '../run/observe.ts';
import { inStartOrder, isTriggered } from '../run/ordering.ts';
import { planRun } from '../run/plan.ts';
import { nextChangeMs, observeVitals, vitalsAfter } from '../run/vitals.ts';
import { isForeign, isOverridden, type Resident, residentOf, whoHasName } from '../state/admission.ts';
import { failed, pending, STOPPING, UNLOADED } from '../state/reasons.ts';
import { nameOf, type TrackedRecord, type UnitRecord } from '../state/records.ts';
import { ended, type Run } from '../state/run.ts';
import { deriveStatus, slowStop } from '../status/derive.ts';
import { fileSnapshot, residents, runSnapshot } from './snapshot.ts';
import type { PassParts, UnitSync } from './unit-sync.ts';

const UNCONFIRMED = pending('WaitingForStore', 'nothing is stopped until the store confirms its identity');
const UNCONFIRMED_RETRY_MS = 1000;

/** Takes a batch of units one step on: stops, removals and all files, then one reload, then the starts. */
export class Pass {
  readonly #parts: PassParts;
  readonly #signal: AbortSignal;
  readonly #written = new Map<UnitSync, Written>();
  readonly #requests: Promise<void>[] = [];
  #confirmation: Promise<boolean> | undefined;
  /** Whether links changed that systemd has not read. No start waits for that. */
  relinked = false;

  constructor(parts: PassParts, signal: AbortSignal) {
    this.#parts = parts;
    this.#signal = signal;
  }

  async run(syncs: readonly UnitSync[]): Promise<void> {
    const recorded = (): UnitRecord[] => syncs.flatMap(({ name }) => this.#parts.records.get(name) ?? []);
    for (const sync of syncs) await this.#attempt(sync, () => this.#observe(sync));

    // Nothing is awaited between the audit and the plans, so both see the same Assignments.
    const audited = this.#parts.permissions.audit(recorded());
    const plans = this.#planFiles(syncs);
    await audited;
    for (const [sync, plan] of plans) await this.#attempt(sync, () => this.#applyFiles(sync, plan));
    await this.#settle();

    const byName = new Map(syncs.map((sync) => [sync.name, sync]));
    for (const record of inStartOrder(recorded())) {
      const sync = byName.get(nameOf(record));
      if (sync) await this.#attempt(sync, () => this.#applyRun(sync, record));
    }
    await Promise.all(this.#requests);
  }

  async #attempt(sync: UnitSync, step: () => Promise<unknown>): Promise<void> {
    if (sync.trouble !== undefined || this.#signal.aborted) return;
    try {
      await step();
    } catch (error) {
      sync.trouble = messageOf(error);
    }
  }

  async #observe({ name, state, drifted }: UnitSync): Promise<void> {
    const { records, host, limiter } = this.#parts;
    if (state.job === '') limiter.release(name);
    const record = records.get(name);
    if (!record || isForeign(record, state, host.folders)) return;
    await this.#saveRun(record, observeRun(record, state, drifted, { bootID: host.bootID, uptime: host.uptime() }));
  }

  /** Each unit that is admitted counts against those after it. */
  #planFiles(syncs: readonly UnitSync[]): [UnitSync, FilePlan][] {
    let present: Resident[] | undefined;
    const others = (): Resident[] => {
      present ??= residents(this.#parts);
      return present;
    };
    return syncs.map((sync) => {
      const snapshot = fileSnapshot(this.#parts, sync, others);
      const plan = planFiles(snapshot);
      sync.assignment = snapshot.assignment;
      if (!snapshot.record && plan.record) present?.push(...residentOf(plan.record, snapshot.assignment));
      return [sync, plan];
    });
  }

  async #applyFiles(sync: UnitSync, { record, task, destructive, status }: FilePlan): Promise<void> {
    const { records, installer, limiter, host } = this.#parts;
    if (destructive && !(await this.#confirmed(sync))) return;
    sync.status = status;
    sync.blocked = status !== undefined && status !== UNLOADED && status !== STOPPING;
    if (task && task.type !== 'stop') this.#log(sync, task.type, task.reason);
    if (!record) {
      this.#parts.prober.follow(sync.name);
      if (task) await records.forget(sync.name);
    } else if (task?.type === 'install') {
      this.#written.set(sync, await installer.install(record, this.#signal));
    } else if (task?.type === 'uninstall') {
      const ourFailure = sync.state.activeState === 'failed' && !isForeign(record, sync.state, host.folders);
      if (ourFailure) await host.systemd.resetFailed(sync.name, this.#signal);
      this.#written.set(sync, await installer.uninstall(record));
    } else {
      await records.save(record);
      if (task && limiter.take(sync.name, true)) this.#request(sync, 'stop', task.reason);
    }
  }

  /** Has systemd read what was written, with one reload if it needs any. */
  async #settle(): Promise<void> {
    const { host, records, context, guard } = this.#parts;
    const written = [...this.#written];
    const redefined = written.filter(([, each]) => each.redefined).map(([sync]) => sync);
    const names = redefined.map(({ name }) => name);
    this.relinked = written.some(([, each]) => each.relinked);
    try {
      if (await host.systemd.remembersAny(names, this.#signal)) {
        context.log.info({ changed: names.length }, 'reloading systemd');
        await host.systemd.daemonReload(this.#signal);
        this.relinked = false;
      }
    } catch (error) {
      for (const sync of redefined) sync.trouble = messageOf(error);
    }
    // A unit that outlives a boot needs the memory of its store to do so too.
    if (written.some(([, { record }]) => records.isDurable(record))) await guard.flush();
    for (const [sync, { record }] of written) {
      await this.#attempt(sync, () => records.save(record));
      sync.rewritten = sync.trouble === undefined;
    }
  }

  async #applyRun(sync: UnitSync, known: UnitRecord): Promise<void> {
    const { records, limiter, host, prober } = this.#parts;
    const { name, state } = sync;
    if (!sync.rewritten && isOverridden(known, state, host.folders)) {
      prober.follow(name);
      sync.status ??= failed('NameTaken', whoHasName(name, state));
      return;
    }
    const record = this.#withVitals(sync, known);
    const plan = planRun(runSnapshot(this.#parts, sync, record));
    if (plan.destructive && !(await this.#confirmed(sync))) return;
    const task = plan.task && limiter.take(name, plan.task.type === 'stop') ? plan.task : undefined;
    // A unit that ran before may be at its start limit.
    const ranBefore = state.invocationID !== '' || state.activeState === 'failed';
    const reset = plan.pardoned || (task !== undefined && task.type !== 'stop' && ranBefore);
    if (reset) await host.systemd.resetFailed(name, this.#signal);
    const { run, vitals = record.vitals } = task ?? plan;
    const current = {
      ...record,
      run,
      vitals: vitalsAfter({ ...record, run, vitals }, { reset, asked: task !== undefined }),
    };
    if (run !== known.run || !sameJson(current.vitals, known.vitals)) await records.save(current);
    prober.follow(name, current.vitals);
    if (task) this.#request(sync, task.type, task.reason);
    sync.queued = plan.task !== undefined;
    sync.nudged &&= !task;
    sync.rewritten ||= plan.pardoned === true;
    const waits = [sync.retryMs, plan.retryMs, nextChangeMs(current.vitals, host.uptime())].filter(
      (ms) => ms !== undefined,
    );
    sync.retryMs = waits.length > 0 ? Math.min(...waits) : undefined;
    sync.blocked ||= plan.waiting !== undefined;
    sync.status ??= deriveStatus(current, state, plan, () => isTriggered(name, records.all()));
    if (sync.status.outcome === 'Pending') sync.status = slowStop(current.vitals, state) ?? sync.status;
  }

  #withVitals({ name, state }: UnitSync, record: UnitRecord): TrackedRecord {
    const { assignments, prober, host } = this.#parts;
    const probed = prober.findings(name, state.invocationID);
    const assignment = assignments.own(record);
    return { ...record, vitals: observeVitals({ record, state, assignment, probed, uptime: host.uptime() }) };
  }

  /** Requests go out in order, without waiting for each other's answers. */
  #request(sync: UnitSync, type: JobType, reason: string): void {
    this.#log(sync, type, reason);
    this.#requests.push(this.#attempt(sync, () => this.#enqueue(sync, type)));
  }

  async #enqueue(sync: UnitSync, type: JobType): Promise<void> {
    const { host, records, limiter } = this.#parts;
    try {
      await host.systemd.enqueue(type, sync.name, this.#signal);
    } catch (error) {
      limiter.release(sync.name);
      const record = records.get(sync.name);
      if (!(error instanceof Refusal) || type === 'stop' || !record) throw error;
      const { run, vitals } = record;
      const { message } = error;
      if (vitals?.request?.asked) {
        const request = { token: vitals.request.token, state: 'Failed', message } as const;
        await records.save({ ...record, vitals: { ...vitals, request } });
      } else await this.#saveRun(record, ended(run, { kind: 'NotStarted', message }, host.uptime()));
      sync.retryMs = 0;
    }
  }

  async #confirmed(sync: UnitSync): Promise<boolean> {
    this.#confirmation ??= this.#parts.permissions.confirmStore(this.#signal);
    if (await this.#confirmation) return true;
    sync.status = UNCONFIRMED;
    sync.retryMs = UNCONFIRMED_RETRY_MS;
    return false;
  }

  async #saveRun(record: UnitRecord, run: Run): Promise<void> {
    if (run !== record.run) await this.#parts.records.save({ ...record, run });
  }

  #log({ name }: UnitSync, task: string, reason: string): void {
    this.#parts.context.log.info({ unit: name, task, reason }, 'running a task');
  }
}
