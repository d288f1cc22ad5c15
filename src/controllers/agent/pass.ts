import { messageOf } from '../../runtime/context.ts';
import { type JobType, Refusal } from '../../systemd/systemd.ts';
import { isForeign, isOverridden, type Resident, whoHasName } from './admission.ts';
import { fileFacts, residents, runFacts } from './facts.ts';
import type { Written } from './installer.ts';
import { inStartOrder, isTriggered, residentOf } from './neighbours.ts';
import { type FilePlan, planFiles } from './plan-files.ts';
import { planRun } from './plan-run.ts';
import { ended, progress } from './progress.ts';
import { nameOf, type Run, type UnitRecord } from './records.ts';
import { judge } from './report.ts';
import { failed, pending, STOPPING, UNLOADED } from './verdict.ts';
import type { PassParts, Visit } from './visit.ts';

const UNCONFIRMED = pending('WaitingForStore', 'nothing is stopped until the store confirms its identity');
const UNCONFIRMED_RETRY_MS = 1000;

/** Takes a batch of units one step on: stops, removals and all files, then one reload, then the starts. */
export class Pass {
  readonly #parts: PassParts;
  readonly #signal: AbortSignal;
  readonly #written = new Map<Visit, Written>();
  readonly #requests: Promise<void>[] = [];
  #confirmation: Promise<boolean> | undefined;
  /** Whether links changed that systemd has not read. No start waits for that. */
  relinked = false;

  constructor(parts: PassParts, signal: AbortSignal) {
    this.#parts = parts;
    this.#signal = signal;
  }

  async run(visits: readonly Visit[]): Promise<void> {
    const recorded = (): UnitRecord[] => visits.flatMap(({ name }) => this.#parts.records.get(name) ?? []);
    for (const visit of visits) await this.#attempt(visit, () => this.#observe(visit));

    // Nothing is awaited between the audit and the plans, so both see the same Assignments.
    const audited = this.#parts.standing.audit(recorded());
    const plans = this.#planFiles(visits);
    await audited;
    for (const [visit, plan] of plans) await this.#attempt(visit, () => this.#applyFiles(visit, plan));
    await this.#settle();

    const byName = new Map(visits.map((visit) => [visit.name, visit]));
    for (const record of inStartOrder(recorded())) {
      const visit = byName.get(nameOf(record));
      if (visit) await this.#attempt(visit, () => this.#applyRun(visit, record));
    }
    await Promise.all(this.#requests);
  }

  async #attempt(visit: Visit, step: () => Promise<unknown>): Promise<void> {
    if (visit.trouble !== undefined || this.#signal.aborted) return;
    try {
      await step();
    } catch (error) {
      visit.trouble = messageOf(error);
    }
  }

  async #observe({ name, state, drifted }: Visit): Promise<void> {
    const { records, host, slots } = this.#parts;
    if (state.job === '') slots.release(name);
    const record = records.get(name);
    if (!record || isForeign(record, state, host.folders)) return;
    await this.#saveRun(record, progress(record, state, drifted, { bootID: host.bootID, uptime: host.uptime() }));
  }

  /** Each unit that is admitted counts against those after it. */
  #planFiles(visits: readonly Visit[]): [Visit, FilePlan][] {
    let present: Resident[] | undefined;
    const others = (): Resident[] => {
      present ??= residents(this.#parts);
      return present;
    };
    return visits.map((visit) => {
      const facts = fileFacts(this.#parts, visit, others);
      const plan = planFiles(facts);
      visit.assignment = facts.assignment;
      if (!facts.record && plan.record) present?.push(...residentOf(plan.record, facts.assignment));
      return [visit, plan];
    });
  }

  async #applyFiles(visit: Visit, { record, task, destructive, verdict }: FilePlan): Promise<void> {
    const { records, installer, slots, host } = this.#parts;
    if (destructive && !(await this.#confirmed(visit))) return;
    visit.verdict = verdict;
    visit.blocked = verdict !== undefined && verdict !== UNLOADED && verdict !== STOPPING;
    if (task && task.type !== 'stop') this.#log(visit, task.type, task.reason);
    if (!record) {
      if (task) await records.forget(visit.name);
    } else if (task?.type === 'install') {
      this.#written.set(visit, await installer.install(record, this.#signal));
    } else if (task?.type === 'uninstall') {
      const ourFailure = visit.state.activeState === 'failed' && !isForeign(record, visit.state, host.folders);
      if (ourFailure) await host.systemd.resetFailed(visit.name, this.#signal);
      this.#written.set(visit, await installer.uninstall(record));
    } else {
      await records.save(record);
      if (task && slots.take(visit.name, true)) this.#request(visit, 'stop', task.reason);
    }
  }

  /** Has systemd read what was written, with one reload if it needs any. */
  async #settle(): Promise<void> {
    const { host, records, context, trust } = this.#parts;
    const written = [...this.#written];
    const redefined = written.filter(([, each]) => each.redefined).map(([visit]) => visit);
    const names = redefined.map(({ name }) => name);
    this.relinked = written.some(([, each]) => each.relinked);
    try {
      if (await host.systemd.remembersAny(names, this.#signal)) {
        context.log.info({ changed: names.length }, 'reloading systemd');
        await host.systemd.reload(this.#signal);
        this.relinked = false;
      }
    } catch (error) {
      for (const visit of redefined) visit.trouble = messageOf(error);
    }
    // A unit that outlives a boot needs the memory of its store to do so too.
    if (written.some(([, { record }]) => records.isDurable(record))) await trust.flush();
    for (const [visit, { record }] of written) {
      await this.#attempt(visit, () => records.save(record));
      visit.rewritten = visit.trouble === undefined;
    }
  }

  async #applyRun(visit: Visit, record: UnitRecord): Promise<void> {
    const { records, slots, host } = this.#parts;
    const { name, state } = visit;
    if (!visit.rewritten && isOverridden(record, state, host.folders)) {
      visit.verdict ??= failed('NameTaken', whoHasName(name, state));
      return;
    }
    const plan = planRun(runFacts(this.#parts, visit, record));
    if (plan.destructive && !(await this.#confirmed(visit))) return;
    const task = plan.task && slots.take(name, plan.task.type === 'stop') ? plan.task : undefined;
    // A unit that ran before may be at its start limit.
    const ranBefore = state.invocationID !== '' || state.activeState === 'failed';
    if (task && task.type !== 'stop' && ranBefore) await host.systemd.resetFailed(name, this.#signal);
    const current = await this.#saveRun(record, task?.run ?? plan.run);
    if (task) this.#request(visit, task.type, task.reason);
    visit.queued = plan.task !== undefined;
    visit.nudged &&= !task;
    visit.retryMs ??= plan.retryMs;
    visit.blocked ||= plan.waiting !== undefined;
    visit.verdict ??= judge(current, state, plan, () => isTriggered(name, records.all()));
  }

  /** Requests go out in order, without waiting for each other's answers. */
  #request(visit: Visit, type: JobType, reason: string): void {
    this.#log(visit, type, reason);
    this.#requests.push(this.#attempt(visit, () => this.#enqueue(visit, type)));
  }

  async #enqueue(visit: Visit, type: JobType): Promise<void> {
    const { host, records, slots } = this.#parts;
    try {
      await host.systemd.enqueue(type, visit.name, this.#signal);
    } catch (error) {
      slots.release(visit.name);
      const record = records.get(visit.name);
      if (!(error instanceof Refusal) || type === 'stop' || !record) throw error;
      await this.#saveRun(record, ended(record.run, { kind: 'NotStarted', message: error.message }, host.uptime()));
      visit.retryMs = 0;
    }
  }

  async #confirmed(visit: Visit): Promise<boolean> {
    this.#confirmation ??= this.#parts.standing.confirmStore(this.#signal);
    if (await this.#confirmation) return true;
    visit.verdict = UNCONFIRMED;
    visit.retryMs = UNCONFIRMED_RETRY_MS;
    return false;
  }

  async #saveRun(record: UnitRecord, run: Run): Promise<UnitRecord> {
    const next = run === record.run ? record : { ...record, run };
    await this.#parts.records.save(next);
    return next;
  }

  #log({ name }: Visit, task: string, reason: string): void {
    this.#parts.context.log.info({ unit: name, task, reason }, 'running a task');
  }
}
