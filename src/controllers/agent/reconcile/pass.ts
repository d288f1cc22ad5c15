import { messageOf } from '../../../crd/errors.ts';
import { sameJson } from '../../../crd/json.ts';
import { isUp } from '../../../systemd/systemd.ts';
import type { Written } from '../files/installer.ts';
import { replacingLostPort } from '../files/lost-port.ts';
import { type FilePlan, planFiles } from '../files/plan.ts';
import type { Neighbours } from '../run/neighbours.ts';
import { observeRun } from '../run/observe.ts';
import { inStartOrder } from '../run/ordering.ts';
import { planRun } from '../run/plan.ts';
import { observeTicks, ticksAfterEdit } from '../run/ticks.ts';
import { nextChangeMs, observeVitals, probeTarget, vitalsAfter } from '../run/vitals.ts';
import { isForeign, isOverridden, type Resident, residentOf, whoHasName } from '../state/admission.ts';
import { failed, STOPPING, UNCONFIRMED, UNLOADED } from '../state/reasons.ts';
import { isLaunched, nameOf, type TrackedRecord, type UnitRecord } from '../state/records.ts';
import { deriveStatus, slowStop } from '../status/derive.ts';
import { Dispatcher } from './dispatcher.ts';
import { reloadForEndpoints, writeEndpoints } from './endpoints.ts';
import { RENEW_MS } from './holds.ts';
import { PortSurvey } from './port-survey.ts';
import { fileSnapshot, neighboursOf, residents, runSnapshot } from './snapshot.ts';
import { lookAgainIn, type PassParts, UNCONFIRMED_RETRY_MS, type UnitSync } from './unit-sync.ts';

/** Whether it is to run on, under another revision. Its record follows only once the files can. */
function isRevised({ assignment: before }: UnitRecord, { assignment: { spec } }: UnitRecord): boolean {
  return isLaunched(spec) && spec.revision !== before.spec.revision;
}

/** Takes a batch of units one step on: stops, removals and all files, then one reload, then the starts. */
export class Pass {
  readonly #parts: PassParts;
  readonly #signal: AbortSignal;
  readonly #written = new Map<UnitSync, Written>();
  #dispatcher: Dispatcher;
  #confirmation: Promise<boolean> | undefined;
  /** Whether links changed that systemd has not read. No start waits for that. */
  relinked = false;

  constructor(parts: PassParts, signal: AbortSignal) {
    this.#parts = parts;
    this.#signal = signal;
    this.#dispatcher = new Dispatcher(parts, neighboursOf(parts), signal);
  }

  async run(syncs: readonly UnitSync[]): Promise<void> {
    const recorded = (): UnitRecord[] => syncs.flatMap(({ name }) => this.#parts.records.get(name) ?? []);
    const wereHeld = new Set(recorded().flatMap((record) => (record.stopping?.held ? nameOf(record) : [])));
    for (const sync of syncs) await this.#attempt(sync, () => this.#observe(sync));
    for (const sync of syncs) await this.#attempt(sync, () => writeEndpoints(this.#parts, sync));
    const survey = new PortSurvey(this.#parts);
    await survey.take(syncs, this.#signal);

    // Nothing is awaited between the audit and the plans, so both see the same Assignments.
    const audited = this.#parts.permissions.audit(recorded());
    const plans = this.#planFiles(syncs, survey);
    await audited;
    for (const [sync, plan] of plans) await this.#attempt(sync, () => this.#applyFiles(sync, plan));
    await this.#dispatcher.finish();
    await this.#settle();

    // The files have changed who is tied to whom.
    const neighbours = neighboursOf(this.#parts);
    this.#dispatcher = new Dispatcher(this.#parts, neighbours, this.#signal);
    const byName = new Map(syncs.map((sync) => [sync.name, sync]));
    for (const record of inStartOrder(recorded())) {
      const sync = byName.get(nameOf(record));
      if (sync) await this.#attempt(sync, () => this.#applyRun(sync, record, neighbours));
    }
    for (const sync of syncs) await this.#attempt(sync, () => reloadForEndpoints(this.#parts, sync, this.#dispatcher));
    await this.#dispatcher.finish();
    for (const sync of syncs) await this.#attempt(sync, () => this.#tendHold(sync, wereHeld.has(sync.name)));
    for (const { name, delists, queued, state } of syncs)
      if (!delists && !queued && state.job === '') this.#parts.delisting.cancel(name);
  }

  async #attempt(sync: UnitSync, step: () => Promise<unknown>): Promise<void> {
    if (sync.trouble !== undefined || this.#signal.aborted) return;
    try {
      await step();
    } catch (error) {
      sync.trouble = messageOf(error);
    }
  }

  async #observe(sync: UnitSync): Promise<void> {
    const { records, host, limiter, installer } = this.#parts;
    const { name, state } = sync;
    if (state.job === '') limiter.release(name);
    const record = records.get(name);
    if (!record || isForeign(record, state, host.folders)) return;
    const run = observeRun(record, state, sync.drifted, { bootID: host.bootID, uptime: host.uptime() });
    const ticks = observeTicks(record, state, host.bootID);
    if (run === record.run && ticks === record.ticks) return;
    const next = { ...record, run, ticks };
    await records.save(next);
    if (ticks !== record.ticks) sync.drifted ||= await installer.hasDrifted(next, this.#signal);
  }

  /** Each unit that is admitted counts against those after it. */
  #planFiles(syncs: readonly UnitSync[], survey: PortSurvey): [UnitSync, FilePlan][] {
    let present: Resident[] | undefined;
    const others = (): Resident[] => {
      present ??= residents(this.#parts);
      return present;
    };
    const neighbours = neighboursOf(this.#parts);
    return syncs.map((sync) => {
      const snapshot = fileSnapshot(this.#parts, sync, others, neighbours, survey);
      const plan = replacingLostPort(snapshot, planFiles(snapshot));
      sync.assignment = snapshot.assignment;
      if (!snapshot.record && plan.record) present?.push(...residentOf(plan.record, snapshot.assignment));
      return [sync, plan];
    });
  }

  async #applyFiles(sync: UnitSync, { record, task, destructive, status, hold, requires }: FilePlan): Promise<void> {
    const { records, installer, host } = this.#parts;
    if (destructive && !(await this.#confirmed(sync))) return;
    sync.status = status;
    sync.held = hold;
    sync.blocked = status !== undefined && status !== UNLOADED && status !== STOPPING;
    if (task && task.type !== 'stop' && task.type !== 'restart') this.#log(sync, task.type, task.reason);
    if (!record) {
      this.#parts.prober.follow(sync.name);
      if (task) await records.forget(sync.name);
    } else if (task?.type === 'install') {
      const before = records.get(sync.name) ?? record;
      if (isUp(sync.state) && isRevised(before, record))
        await installer.checkRoom(record.assignment.spec, record.revision);
      await this.#dispatcher.dropFormerService(before, record);
      this.#written.set(sync, await installer.install(this.#withTicks(before, record), this.#signal));
    } else if (task?.type === 'uninstall') {
      const ourFailure = sync.state.activeState === 'failed' && !isForeign(record, sync.state, host.folders);
      if (ourFailure) await host.systemd.resetFailed(sync.name, this.#signal);
      this.#written.set(sync, await installer.uninstall(record, this.#signal));
    } else {
      await records.save(record);
      if (task?.type !== 'stop' && task?.type !== 'restart') return;
      if (task.type === 'restart') await this.#checkRoom(sync);
      const cleared = await this.#dispatcher.clear(sync, record, { ...task, type: task.type, hold, requires });
      if (cleared) await this.#dispatcher.send(sync, record, record, cleared);
      sync.held &&= cleared !== undefined;
      sync.spokenFor = true;
    }
  }

  async #checkRoom({ assignment }: UnitSync): Promise<void> {
    const next = assignment && this.#parts.revisions.workload(assignment);
    if (next && !('outcome' in next)) await this.#parts.installer.checkRoom(assignment.spec, next.revision);
  }

  #withTicks(record: UnitRecord, next: UnitRecord): UnitRecord {
    const { host } = this.#parts;
    if (!record.ticks) return next;
    const stoppedAt = host.time() - (record.stopping ? host.uptime() - record.stopping.at : 0);
    return { ...next, ticks: ticksAfterEdit(record, next, stoppedAt) };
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

  async #applyRun(sync: UnitSync, known: UnitRecord, neighbours: Neighbours): Promise<void> {
    const { records, host, prober } = this.#parts;
    const { name, state } = sync;
    if (!sync.rewritten && isOverridden(known, state, host.folders)) {
      prober.follow(name);
      sync.status ??= failed('NameTaken', whoHasName(name, state));
      return;
    }
    const record = this.#withVitals(sync, known);
    const plan =
      sync.held || sync.spokenFor ? { run: record.run } : planRun(runSnapshot(this.#parts, sync, record, neighbours));
    if (plan.destructive && !(await this.#confirmed(sync))) return;
    const cleared = plan.task && (await this.#dispatcher.clear(sync, record, plan.task));
    const task = cleared && plan.task;
    const ends = task !== undefined && task.type !== 'reload';
    // A unit that ran before may be at its start limit.
    const ranBefore = state.invocationID !== '' || state.activeState === 'failed';
    const reset = plan.pardoned || (ends && task.type !== 'stop' && ranBefore);
    if (reset) await host.systemd.resetFailed(name, this.#signal);
    const { run, vitals = record.vitals } = task ?? plan;
    const current = {
      ...record,
      run,
      vitals: vitalsAfter({ ...record, run, vitals }, { reset, asked: ends }),
    };
    // Only its Assignment tells whether a unit that has yet to start is new to this machine.
    const isUnheardOf = !known.vitals && !known.run.launched && !sync.assignment;
    if (cleared) await this.#dispatcher.send(sync, record, current, cleared);
    else if (run !== known.run || (!isUnheardOf && !sameJson(current.vitals, known.vitals)))
      await records.save(current);
    prober.follow(name, probeTarget(current));
    sync.queued = plan.task !== undefined && !cleared && !sync.obstacle;
    sync.asked = cleared !== undefined;
    sync.nudged &&= !task;
    sync.rewritten ||= plan.pardoned === true;
    lookAgainIn(sync, plan.retryMs);
    lookAgainIn(sync, nextChangeMs(current.vitals, host.uptime()));
    sync.blocked ||= plan.waiting !== undefined;
    sync.status ??= deriveStatus(current, state, plan, () => neighbours.isTriggered(name));
    sync.status = sync.obstacle ?? sync.status;
    if (sync.status.outcome === 'Pending') sync.status = slowStop(current.vitals, state) ?? sync.status;
  }

  #withVitals({ name, state }: UnitSync, record: UnitRecord): TrackedRecord {
    const { assignments, prober, host } = this.#parts;
    const probed = prober.findings(name, state.invocationID);
    const assignment = assignments.own(record);
    return { ...record, vitals: observeVitals({ record, state, assignment, probed, uptime: host.uptime() }) };
  }

  /** Only now, so that a unit starts from its new files, and with what those require. */
  async #tendHold(sync: UnitSync, wasHeld: boolean): Promise<void> {
    const { holds, records } = this.#parts;
    const { name } = sync;
    const record = records.get(name);
    if (sync.held) {
      lookAgainIn(sync, RENEW_MS);
      return holds.keep(name, record?.stopping?.held ?? [name], this.#signal);
    }
    if (sync.queued && holds.has(name)) return;
    if (wasHeld || holds.has(name)) await holds.release(name, this.#signal);
    if (!record?.stopping?.held) return;
    // One that is let go because its change must wait has not escaped. So it is stopped again before its files change.
    const forFiles = sync.blocked || sync.status === UNCONFIRMED ? undefined : record.stopping.forFiles;
    await records.save({ ...record, stopping: { ...record.stopping, held: undefined, forFiles } });
  }

  async #confirmed(sync: UnitSync): Promise<boolean> {
    this.#confirmation ??= this.#parts.permissions.confirmStore(this.#signal);
    if (await this.#confirmation) return true;
    sync.status = UNCONFIRMED;
    sync.retryMs = UNCONFIRMED_RETRY_MS;
    return false;
  }

  #log({ name }: UnitSync, task: string, reason: string): void {
    this.#parts.context.log.info({ unit: name, task, reason }, 'running a task');
  }
}
