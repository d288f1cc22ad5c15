import { isRetired } from '../../../crd/assignment.ts';
import { isDropIn, targetOf, undoAfterSeconds } from '../../../crd/drop-in.ts';
import { messageOf } from '../../../crd/errors.ts';
import { sameJson } from '../../../crd/json.ts';
import type { UndoOrder } from '../../../systemd/host.ts';
import { isDown, Refusal, type UnitState } from '../../../systemd/systemd.ts';
import { templateOf } from '../../../unit/name.ts';
import { planDropIn } from '../drop-ins/plan.ts';
import { purposeOf, type Step } from '../drop-ins/step.ts';
import { isRestartable, type Target } from '../drop-ins/target.ts';
import { followTrial, termsOf } from '../drop-ins/trial.ts';
import { desiring, planFiles } from '../files/plan.ts';
import { nextChangeMs, observeVitals, probeTarget, vitalsAfter } from '../run/vitals.ts';
import type { Action } from '../state/authority.ts';
import { dropInPath } from '../state/owned-files.ts';
import { type StatusUpdate, UNCONFIRMED } from '../state/reasons.ts';
import { nameOf, type TrackedRecord, type UnitRecord } from '../state/records.ts';
import { PortSurvey } from './port-survey.ts';
import { fileSnapshot, neighboursOf, residents } from './snapshot.ts';
import { lookAgainIn, type PassParts, UNCONFIRMED_RETRY_MS, type UnitSync } from './unit-sync.ts';

/** A drop-in has no state of its own. */
function stateless(name: string): UnitState {
  const times = { startedAt: undefined, nextElapse: undefined };
  const run = { invocationID: '', result: 'success', exit: undefined, restarts: 0, lastEvent: undefined, ends: [] };
  return {
    id: name,
    loadState: 'not-found',
    activeState: 'inactive',
    subState: 'dead',
    job: '',
    fragmentPath: '',
    ...run,
    ...times,
  };
}

/** Takes each of a host's drop-ins one step on. They are few, and one's trial bears on the rest, so a pass takes them all. */
export class DropIns {
  readonly #parts: PassParts;
  #names: readonly string[] | undefined;

  constructor(parts: PassParts) {
    this.#parts = parts;
  }

  /** Those that a change of this unit bears on. */
  of(unitName: string): string[] {
    this.#names ??= this.#parts.records.names().filter(isDropIn);
    return this.#names.filter((name) => targetOf(name) === unitName);
  }

  async run(due: readonly string[], drifted: ReadonlySet<string>, signal: AbortSignal): Promise<UnitSync[]> {
    if (due.length === 0) return [];
    const { records, host, permissions } = this.#parts;
    const names = [...new Set([...records.names().filter(isDropIn), ...due])];
    this.#names = names;
    const states = await host.systemd.states([...new Set(names.map(targetOf))], signal);
    await permissions.audit(names.flatMap((name) => records.get(name) ?? []));
    const syncs: UnitSync[] = [];
    // A trial that ends in this pass has still had its part in the states.
    const tried = this.#onTrial();
    for (const name of names) {
      const state = states.get(targetOf(name)) ?? stateless(name);
      const sync: UnitSync = { name, state, drifted: drifted.has(name), nudged: false };
      const other = [tried, this.#onTrial()].find((each) => each !== undefined && each !== name);
      await this.#sync(sync, other, signal).catch((error: unknown) => {
        sync.trouble = messageOf(error);
      });
      const record = records.get(name);
      syncs.push(record?.run.launched || record?.trial ? sync : { ...sync, state: stateless(name) });
    }
    return syncs;
  }

  #onTrial(): string | undefined {
    return this.#names?.find((name) => this.#parts.records.get(name)?.trial);
  }

  async #sync(sync: UnitSync, other: string | undefined, signal: AbortSignal): Promise<void> {
    const { records, host, prober, guard } = this.#parts;
    const { name, state } = sync;
    const unit = targetOf(name);
    const managed = [unit, templateOf(unit) ?? unit].some((each) => records.get(each));
    const target = { name: unit, state, managed, ...(await host.systemd.traits(unit, signal)) };
    const step = await this.#plan(sync, target, other);
    sync.status = step.status;
    sync.blocked = step.status.outcome !== 'Ready';
    lookAgainIn(sync, step.retryMs);
    // A record that outlives a boot needs the memory of its store to do so too.
    if (step.record && !records.get(name)) await guard.flush();
    if (step.task) await this.#perform(sync, step, step.task, target, signal);
    else if (step.record && !sameJson(step.record, records.get(name))) await records.save(step.record);

    const { run, vitals } = records.get(name) ?? {};
    const probed = step.record && run?.launched && vitals ? probeTarget({ ...step.record, vitals }) : undefined;
    prober.follow(name, probed);
    if (vitals) lookAgainIn(sync, nextChangeMs(vitals, host.uptime()));
  }

  async #plan(sync: UnitSync, target: Target, other: string | undefined): Promise<Step> {
    const parts = this.#parts;
    const { records, host, permissions } = parts;
    const { name } = sync;
    const path = dropInPath(name, host.folders);
    const known = records.get(name);
    const present = (await host.files.read(path)) !== undefined;
    const undo = known?.trial ? await host.undo.state() : 'none';

    // Nothing is awaited from here on, so the plan sees one moment.
    const uptime = host.uptime();
    const track = (record: UnitRecord): TrackedRecord => this.#withVitals(record, sync.state, other !== undefined);
    const record = known && track(known);
    const bare = { ...sync, state: stateless(name), drifted: false };
    const snapshot = fileSnapshot(parts, bare, () => residents(parts), neighboursOf(parts), new PortSurvey(parts));
    const { assignment } = snapshot;
    sync.assignment = assignment;
    // It is still on the host, so a new Assignment takes it as it is.
    const wantedAgain =
      record?.assignment.spec.desiredState === 'inactive' && assignment && !isRetired(assignment) && !snapshot.leaving;
    const plan = planFiles({ ...snapshot, record: wantedAgain ? desiring(record, 'loaded') : record });
    const next = plan.record && (record ? { ...plan.record, vitals: record.vitals } : track(plan.record));
    const forbids = (action: Action): StatusUpdate | undefined => next && permissions.forbids(next, action);

    if (!record?.trial) {
      const wanted = { ...plan, record: next };
      return planDropIn({ record, wanted, target, path, present, drifted: sync.drifted, other, forbids, uptime });
    }
    const overtaken = snapshot.authority === 'full' && purposeOf(next) !== purposeOf(record);
    const rebooted = known?.run.bootID !== host.bootID;
    const followed =
      next && purposeOf(next) === purposeOf(record)
        ? { ...record, assignment: next.assignment, seen: next.seen }
        : record;
    return followTrial({ record: followed, trial: record.trial, target, path, undo, overtaken, rebooted, uptime });
  }

  /** Crashes during another's trial are not this one's. */
  #withVitals(known: UnitRecord, state: UnitState, excused: boolean): TrackedRecord {
    const { host, prober } = this.#parts;
    const record = known.trial ? known : { ...known, run: { ...known.run, bootID: host.bootID } };
    const probed = prober.findings(nameOf(record), state.invocationID);
    const vitals = observeVitals({ record, state, assignment: undefined, probed, uptime: host.uptime() });
    const counts = excused || !(record.run.launched || record.trial) ? { crashes: undefined, restarts: 0 } : {};
    return { ...record, vitals: { ...vitals, ...counts, lastRun: undefined, lastSuccessTime: undefined } };
  }

  async #perform(
    sync: UnitSync,
    { record }: Step,
    task: NonNullable<Step['task']>,
    target: Target,
    signal: AbortSignal,
  ): Promise<void> {
    const { records, host, hostFiles, permissions, context } = this.#parts;
    const { type, reason } = task;
    // A change is kept only if the agent still has its way to the store.
    if ((type === 'begin' || type === 'commit') && !(await permissions.confirmStore(signal))) {
      sync.status = type === 'begin' ? UNCONFIRMED : sync.status;
      return lookAgainIn(sync, UNCONFIRMED_RETRY_MS);
    }
    context.log.info({ unit: sync.name, task: type, reason }, 'running a task');
    sync.rewritten = true;
    if (!record) return records.forget(sync.name);
    switch (type) {
      case 'write':
        await hostFiles.sync(hostFiles.setOf(record), signal);
        await host.systemd.daemonReload(signal);
        return records.save(record);
      case 'begin':
        await host.undo.clear(signal);
        return records.save(record);
      case 'apply':
        await this.#arm(record, isRestartable(target) ? 'start' : 'none', signal);
        return this.#apply(record, signal);
      case 'ask':
        await this.#arm(record, record.trial?.job ?? 'none', signal);
        return this.#ask(record, target, signal);
      case 'undo':
        await records.save(record);
        return host.undo.fire(signal);
      case 'commit':
        if (!(await host.undo.disarm())) return;
        await records.save(record);
        return host.undo.clear(signal);
      case 'end':
        // The undo has done this. Now the agent knows which files it has; one that it cannot have shows as drift.
        await hostFiles.sync(hostFiles.setOf(record), signal).catch(() => signal.throwIfAborted());
        await records.save({ ...record, vitals: { ...record.vitals, crashes: undefined, restarts: 0 } });
        return host.undo.clear(signal);
      default:
        await records.save({ ...record, vitals: vitalsAfter(record, { reset: true, asked: true }) });
        await host.systemd.resetFailed(target.name, signal);
        return host.systemd.enqueue('restart', target.name, signal, 'alone');
    }
  }

  #arm(record: UnitRecord, job: UndoOrder['job'], signal: AbortSignal): Promise<void> {
    const { host, hostFiles } = this.#parts;
    const set = hostFiles.setOf({ ...record, ...record.trial?.previous });
    const afterSeconds = undoAfterSeconds(termsOf(record));
    return host.undo.arm({ set, unit: targetOf(nameOf(record)), job, afterSeconds }, signal);
  }

  async #apply(record: UnitRecord, signal: AbortSignal): Promise<void> {
    const { host, hostFiles, records } = this.#parts;
    const failure = await hostFiles.sync(hostFiles.setOf(record), signal).then(() => undefined, messageOf);
    signal.throwIfAborted();
    if (failure === undefined) await host.systemd.daemonReload(signal);
    await records.save({ ...record, trial: record.trial && { ...record.trial, phase: 'written', failure } });
  }

  /** The start brings in what the drop-in has added to the unit's needs. The restart takes no other unit along. */
  async #ask(record: TrackedRecord, { name, state }: Target, signal: AbortSignal): Promise<void> {
    const { host, records } = this.#parts;
    const { trial } = record;
    const restarts = trial?.job === 'restart';
    const vitals = { ...vitalsAfter(record, { reset: restarts, asked: restarts }), crashes: undefined, restarts: 0 };
    await records.save({ ...record, vitals });
    try {
      if (trial?.job === 'reload') await host.systemd.enqueue('reload', name, signal, 'alone');
      if (!restarts) return;
      await host.systemd.resetFailed(name, signal);
      await host.systemd.enqueue('start', name, signal);
      if (!isDown(state)) await host.systemd.enqueue('restart', name, signal, 'alone');
    } catch (error) {
      if (!(error instanceof Refusal) || !trial) throw error;
      if (trial.judged) await records.save({ ...record, vitals, trial: { ...trial, failure: error.message } });
    }
  }
}
