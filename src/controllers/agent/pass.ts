import { type Assignment, isRetired } from '../../crd/assignment.ts';
import { type Context, messageOf } from '../../runtime/context.ts';
import type { Host } from '../../systemd/host.ts';
import { isDown, type JobType, Refusal, type UnitState } from '../../systemd/systemd.ts';
import { conflict, isOverridden, type Resident, whoHasName } from './admission.ts';
import type { Assignments } from './assignments.ts';
import type { Installer, Written } from './installer.ts';
import type { JobSlots } from './job-slots.ts';
import type { Lookups } from './lookups.ts';
import { awaited, inStartOrder, isTriggered, residentOf } from './neighbours.ts';
import { type FilePlan, planFiles } from './plan-files.ts';
import { planRun, type RunPlan } from './plan-run.ts';
import { type Program, programOf } from './program.ts';
import { ended, progress } from './progress.ts';
import { nameOf, type Records, type Run, type UnitRecord } from './records.ts';
import { judge } from './report.ts';
import type { Standing } from './standing.ts';
import type { StatusWriter } from './status-writer.ts';
import type { Trust } from './trust.ts';
import { failed, pending, type Verdict } from './verdict.ts';

export interface PassParts {
  readonly context: Context;
  readonly host: Host;
  readonly records: Records;
  readonly installer: Installer;
  readonly assignments: Assignments;
  readonly lookups: Lookups;
  readonly standing: Standing;
  readonly statuses: StatusWriter;
  readonly trust: Trust;
  readonly slots: JobSlots;
  readonly isLeaving: () => boolean;
}

/** One unit's way through a pass. */
export interface Visit {
  readonly name: string;
  readonly state: UnitState;
  readonly drifted: boolean;
  nudged: boolean;
  /** The Assignment that the verdict is about. */
  assignment?: Assignment | undefined;
  verdict?: Verdict | undefined;
  /** Its files changed, so `state` is stale. */
  rewritten?: boolean;
  /** It waits for something that another unit's progress may bring. */
  blocked?: boolean;
  retryMs?: number | undefined;
  /** What went wrong on the host. It ends this unit's part in the pass, and no other's. */
  trouble?: string;
}

const UNCONFIRMED = pending('WaitingForStore', 'nothing is stopped until the store confirms its identity');
const UNCONFIRMED_RETRY_MS = 1000;

/** Takes a batch of units one step on: stops and removals, then all files, then one reload, then starts. */
export class Pass {
  readonly #parts: PassParts;
  readonly #signal: AbortSignal;
  #confirmation: Promise<boolean> | undefined;
  #residents: Resident[] | undefined;
  /** Whether links changed that systemd has not read. No start waits for that. */
  relinked = false;

  constructor(parts: PassParts, signal: AbortSignal) {
    this.#parts = parts;
    this.#signal = signal;
  }

  async run(visits: readonly Visit[]): Promise<void> {
    const { records, standing } = this.#parts;
    for (const visit of visits) await this.#attempt(visit, () => this.#observe(visit));
    // Nothing is awaited between the audit and the plans, so both see the same Assignments.
    const audited = standing.audit(visits.flatMap(({ name }) => records.get(name) ?? []));
    const plans = visits.map((visit) => ({ visit, plan: this.#planFiles(visit) }));
    await audited;
    const written = new Map<Visit, Written>();
    for (const { visit, plan } of plans) await this.#attempt(visit, () => this.#applyFiles(visit, plan, written));
    await this.#settle(written);

    const byName = new Map(visits.map((visit) => [visit.name, visit]));
    const calls: Promise<void>[] = [];
    for (const record of inStartOrder(visits.flatMap(({ name }) => records.get(name) ?? []))) {
      const visit = byName.get(nameOf(record));
      if (visit) await this.#attempt(visit, () => this.#applyRun(visit, record, calls));
    }
    await Promise.all(calls);
  }

  async #attempt(visit: Visit, step: () => Promise<void>): Promise<void> {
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
    if (!record || this.#isForeign(record, state)) return;
    await this.#saveRun(record, progress(record, state, drifted, { bootID: host.bootID, uptime: host.uptime() }));
  }

  #planFiles(visit: Visit): FilePlan {
    const { records, assignments, standing, lookups, host, isLeaving } = this.#parts;
    const { name, state, drifted } = visit;
    const record = records.get(name);
    visit.assignment = assignments.inCharge(name, record);
    const plan = planFiles({
      record,
      assignment: visit.assignment,
      state,
      drifted,
      foreign: record !== undefined && this.#isForeign(record, state),
      authority: record && assignments.isInvalid(record) && !isLeaving() ? 'none' : standing.authority,
      leaving: isLeaving(),
      mayFence: standing.mayFence,
      seen: standing.seen,
      bootID: host.bootID,
      program: (assignment) => lookups.program(assignment),
      obstacle: (assignment, program) => this.#obstacle(assignment, program),
    });
    if (!record && plan.record) this.#residents?.push(...residentOf(plan.record, visit.assignment));
    return plan;
  }

  #obstacle(assignment: Assignment, program: Program): Verdict | undefined {
    const { records, assignments, lookups } = this.#parts;
    // A job that has had its run is only a record. Refused, it would be placed and run again.
    const job = assignment.status?.job;
    if (job?.digest === program.digest && (assignment.spec.restart ?? job.restart) === job.restart) return undefined;
    this.#residents ??= records
      .all()
      .flatMap((record) => residentOf(record, assignments.inCharge(nameOf(record), record)));
    return conflict(assignment.spec, this.#residents) ?? lookups.rival(assignment);
  }

  async #applyFiles(visit: Visit, plan: FilePlan, written: Map<Visit, Written>): Promise<void> {
    const { records, installer, context, host } = this.#parts;
    const { record, task } = plan;
    if (plan.destructive && !(await this.#confirmed(visit))) return;
    visit.verdict = plan.verdict;
    visit.blocked =
      plan.verdict !== undefined && plan.verdict.outcome !== 'Unloaded' && plan.verdict.reason !== 'Stopping';
    if (task && task.type !== 'stop' && task.type !== 'forget') this.#log(visit, task);
    if (!record) {
      if (!task) return;
      await records.forget(visit.name);
      context.log.info({ unit: visit.name, reason: task.reason }, 'unloaded');
    } else if (task?.type === 'install') {
      written.set(visit, await installer.install(record, this.#signal));
      visit.rewritten = true;
    } else if (task?.type === 'uninstall') {
      if (visit.state.activeState === 'failed' && !this.#isForeign(record, visit.state)) {
        await host.systemd.resetFailed(visit.name, this.#signal);
      }
      written.set(visit, await installer.uninstall(record));
      visit.rewritten = true;
    } else {
      await records.save(record);
      if (task && this.#parts.slots.take(visit.name, true)) await this.#enqueue(visit, 'stop', task.reason);
    }
  }

  /** Has systemd read what was written, with one reload if it needs any. */
  async #settle(written: ReadonlyMap<Visit, Written>): Promise<void> {
    const { host, records, context, trust } = this.#parts;
    const redefined = [...written].filter(([, each]) => each.redefined).map(([visit]) => visit);
    this.relinked = [...written.values()].some(({ relinked }) => relinked);
    try {
      if (
        await host.systemd.remembersAny(
          redefined.map(({ name }) => name),
          this.#signal,
        )
      ) {
        context.log.info({ changed: redefined.length }, 'reloading systemd');
        await host.systemd.reload(this.#signal);
        this.relinked = false;
      }
    } catch (error) {
      for (const visit of redefined) visit.trouble = messageOf(error);
    }
    for (const [visit, { record }] of written) await this.#attempt(visit, () => records.save(record));
    // A unit that outlives a boot needs the memory of its store to do so too.
    if ([...written.values()].some(({ record }) => records.isDurable(record))) await trust.flush();
  }

  async #applyRun(visit: Visit, record: UnitRecord, calls: Promise<void>[]): Promise<void> {
    const { records, slots } = this.#parts;
    const { name, state } = visit;
    if (record.assignment.spec.desiredState === 'inactive' && !this.#isStray(record)) return;
    if (!visit.rewritten && this.#isOverridden(record, state)) {
      visit.verdict ??= failed('NameTaken', whoHasName(name, state));
      return;
    }
    const plan = this.#planRun(visit, record);
    if (plan.destructive && !(await this.#confirmed(visit))) return;
    const { task } = plan;
    const starts = task !== undefined && slots.take(name, task.type === 'stop');
    const current = await this.#saveRun(record, starts ? task.run : plan.run);
    visit.retryMs ??= plan.retryMs;
    visit.blocked ||= plan.waiting !== undefined;
    const health = judge(current, state, () => isTriggered(name, records.all()));
    const queued = task && pending(task.type === 'stop' ? 'Stopping' : 'Starting', `its ${task.type} is queued`);
    const stillFailed =
      health.outcome === 'Failed' && (task?.run ?? plan.run).ending !== undefined && isCurrent(current);
    visit.verdict ??= stillFailed ? health : (plan.waiting ?? queued ?? health);
    if (!starts) return;
    visit.nudged = false;
    // A unit that ran before may be at its start limit. The reset is awaited here, to keep the starts in order.
    if (task.type !== 'stop' && (state.invocationID !== '' || state.activeState === 'failed')) {
      await this.#parts.host.systemd.resetFailed(name, this.#signal);
    }
    calls.push(this.#attempt(visit, () => this.#enqueue(visit, task.type, task.reason)));
  }

  #planRun(visit: Visit, record: UnitRecord): RunPlan {
    const { records, assignments, standing, statuses, host, isLeaving } = this.#parts;
    const own = assignments.own(record);
    const isArriving = (name: string): boolean => {
      const assignment = records.get(name) ? undefined : assignments.inCharge(name, undefined);
      return assignment !== undefined && (!statuses.latest(assignment) || this.#parts.lookups.isUnderway(assignment));
    };
    // The Assignment may have changed while files were written, and a rejected revision must not be started again.
    const overtaken =
      isLeaving() ||
      (own !== undefined && (isRetired(own) || own.metadata.generation !== visit.assignment?.metadata.generation));
    const judged =
      own?.spec.revision === programOf(record.revision).name ? this.#parts.lookups.program(own) : undefined;
    const veto = overtaken
      ? pending('Changing', 'its Assignment has just changed')
      : judged && 'outcome' in judged
        ? judged
        : undefined;
    return planRun({
      record,
      state: visit.state,
      uptime: host.uptime(),
      stored: own?.status,
      stray: this.#isStray(record),
      nudged: visit.nudged,
      forbids: (action) =>
        standing.forbids(record, action) ??
        veto ??
        (own || (action === 'repair' && standing.authority === 'held') ? undefined : UNCONFIRMED),
      awaits: () => awaited(record, { record: (name) => records.get(name), isArriving }),
    });
  }

  async #enqueue(visit: Visit, type: JobType, reason: string): Promise<void> {
    const { host, records, slots } = this.#parts;
    this.#log(visit, { type, reason });
    try {
      await host.systemd.enqueue(type, visit.name, this.#signal);
    } catch (error) {
      slots.release(visit.name);
      const record = records.get(visit.name);
      if (!(error instanceof Refusal) || type === 'stop' || !record) throw error;
      const ending = { kind: 'NotStarted', message: error.message } as const;
      await this.#saveRun(record, ended(record.run, ending, host.uptime()));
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

  #isStray(record: UnitRecord): boolean {
    return this.#parts.standing.authority === 'held' && this.#parts.standing.isStray(record);
  }

  #isOverridden(record: UnitRecord, state: UnitState): boolean {
    return isOverridden(nameOf(record), state, record.paths, this.#parts.host.folders);
  }

  /** A process that the agent started stays its own, even if the host's file has since taken over the name. */
  #isForeign(record: UnitRecord, state: UnitState): boolean {
    return this.#isOverridden(record, state) && (isDown(state) || state.invocationID !== record.run.invocation);
  }

  #log({ name }: Visit, { type, reason }: { type: string; reason: string }): void {
    this.#parts.context.log.info({ unit: name, task: type, reason }, 'running a task');
  }
}

/** Whether the run is of the revision and restart request on record. */
function isCurrent({ run, revision, assignment }: UnitRecord): boolean {
  return run.digest === programOf(revision).digest && run.restart === assignment.spec.restart;
}
