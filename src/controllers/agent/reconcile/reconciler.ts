import { type Assignment, isRetired } from '../../../crd/assignment.ts';
import { isDropIn } from '../../../crd/drop-in.ts';
import { messageOf } from '../../../crd/errors.ts';
import { hasReason } from '../../../crd/reasons.ts';
import { byAge } from '../../../crd/resource.ts';
import { backoff, runTogether, sleep, untilAborted } from '../../../runtime/wait.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import { UnfitManager } from '../../../systemd/systemd.ts';
import { FENCE_UNIT, gracePath } from '../fence/fence-unit.ts';
import { follows } from '../files/plan.ts';
import { triggeredBy } from '../run/ordering.ts';
import { mayBeMendedBy, mayHaveCollided } from '../run/second-chances.ts';
import { prefetch } from '../sources/prefetch.ts';
import { nameProblem } from '../state/admission.ts';
import { failed, pending, UNLOADED } from '../state/reasons.ts';
import { isFenced, nameOf, type UnitRecord } from '../state/records.ts';
import { DirtyUnits } from './dirty-units.ts';
import { DropIns } from './drop-ins.ts';
import { releaseOrphans } from './orphans.ts';
import { Pass } from './pass.ts';
import { reportOthers, reportOutage, reportSync } from './report.ts';
import type { PassParts, UnitSync } from './unit-sync.ts';

export interface ReconcilerParts extends PassParts {
  readonly afterPass: () => void;
}

const RESYNC_MS = 60_000;
/** Editors write in several steps, and the agent's own writes need no pass of their own. */
const DRIFT_DELAY_MS = 250;
/** For what may end without a signal, such as the host's claim to a name. */
const UNSIGNALLED_MS = 5000;
const PORT_RETRY_MS = 1000;
/** Links only tell other units about this one, so one reload serves all that come in a row. */
const RELINK_DELAY_MS = 1000;

/** In a burst, units then share a pass's calls to systemd and its writes to the store. A lone unit does not wait. */
const REST_MS = 100;

const PASS = 'units';
const ORPHANS = 'the host files of former units';
const RELINK = 'daemon-reload';
const UNREADABLE = 'its record on the host cannot be read, so it is left alone';

/** Collects the units that need a look, and runs one pass at a time over all of them. */
export class Reconciler {
  readonly #parts: ReconcilerParts;
  readonly #queue: WorkQueue;
  readonly #dirty: DirtyUnits;
  readonly #dropIns: DropIns;
  /** Units whose files must be compared with their record, and those where they differed. */
  readonly #suspect = new Set<string>();
  readonly #drifted = new Set<string>();
  readonly #nudged = new Set<string>();
  readonly #troubles = new Map<string, { readonly message: string; readonly count: number }>();
  /** A Unit that was deleted has no status of its own in which to say so. */
  readonly #slowStops = new Map<string, string>();
  #systemdProblem: string | undefined;
  /** Whether to call systemd even with no unit to ask about, to learn whether it is there. */
  #probe = true;
  #reloadAt: number | undefined;
  #restUntil = Number.NEGATIVE_INFINITY;
  #couldFence = false;
  #fenceProblem: string | undefined;
  #giveUp = (_error: UnfitManager): void => {};

  constructor(parts: ReconcilerParts) {
    this.#parts = parts;
    this.#dropIns = new DropIns(parts);
    this.#queue = new WorkQueue('agent', parts.context, 1, (_, signal) => this.#reconcile(signal));
    this.#dirty = new DirtyUnits(parts.context.clock, () => this.#queue.add(PASS));
  }

  /** Trouble with systemd or the host, if there is any. */
  get problem(): string | undefined {
    const [unreadable] = this.#parts.records.unreadable;
    const [[name, trouble] = []] = this.#troubles;
    const [slowStop] = this.#slowStops.values();
    return (
      this.#systemdProblem ??
      (trouble && `${name}: ${trouble.message}`) ??
      this.#parts.fence.problem ??
      slowStop ??
      (unreadable && `${unreadable}: ${UNREADABLE}`)
    );
  }

  get systemdProblem(): string | undefined {
    return this.#systemdProblem;
  }

  wake(name: string): void {
    this.#dirty.wake([name]);
  }

  wakeAll(): void {
    const { records, assignments } = this.#parts;
    this.#dirty.wake([...records.names(), ...assignments.all().map(({ spec }) => spec.unitName)]);
    this.#queue.add(PASS);
  }

  /** Compares the unit's files with its record soon. */
  inspect(name: string): void {
    if (!this.#parts.records.get(name)) return;
    this.#suspect.add(name);
    this.#queue.addAfter(PASS, DRIFT_DELAY_MS);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { systemd, files, folders } = this.#parts.host;
    const subscriptions = [
      systemd.onChange((name) => this.#unitChanged(name)),
      files.watch(folders.runtimeUnits, (entry) => this.inspect(entry.replace(/\.d$/, ''))),
      files.watch(folders.persistentUnits, (entry) => this.inspect(entry.replace(/\.d$/, ''))),
    ];
    const unfit = new Promise<never>((_, reject) => {
      this.#giveUp = reject;
    });
    try {
      await runTogether(signal, [
        (each) => this.#queue.run(each),
        (each) => this.#resync(each),
        (each) => Promise.race([unfit, untilAborted(each)]),
      ]);
    } finally {
      for (const cancel of subscriptions) cancel();
      this.#dirty.stop();
      this.#parts.prober.stop();
      this.#parts.hostFiles.stop();
    }
  }

  async #resync(signal: AbortSignal): Promise<void> {
    const { records, assignments, revisions, duplicates, supplies, context } = this.#parts;
    for (;;) {
      for (const name of records.names()) this.#suspect.add(name);
      for (const cache of [revisions, duplicates]) cache.retain(assignments.all());
      supplies.retain();
      for (const record of records.all()) {
        const own = assignments.own(record);
        if (own && follows(record, own)) supplies.replenish(own, record);
      }
      this.#unitChanged(undefined);
      await sleep(context.clock, RESYNC_MS, signal);
    }
  }

  /** Without a name, any unit may have changed. */
  #unitChanged(name: string | undefined): void {
    if (name === undefined || name === FENCE_UNIT) {
      this.#parts.fence.helperChanged();
      this.#couldFence = false;
      this.#queue.add(PASS);
    }
    if (name === undefined) {
      this.#probe = true;
      this.wakeAll();
    } else this.#dirty.wake([...(this.#parts.records.get(name) ? [name] : []), ...this.#dropIns.of(name)]);
  }

  async #reconcile(signal: AbortSignal): Promise<number | undefined> {
    const { limiter, guard, afterPass, context } = this.#parts;
    const restMs = this.#restUntil - context.clock.now();
    if (restMs > 0) return restMs;
    await this.#findDrift(signal);
    await this.#releaseOrphans(signal);
    await this.#tendFence(signal);
    const names = this.#dirty.take(limiter.call());
    try {
      await this.#runPass(this.#selectForPass(names), signal);
      await this.#tendFence(signal);
      await this.#reloadIfDue(signal);
      this.#systemdProblem = undefined;
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof UnfitManager) this.#giveUp(error);
      this.#dirty.putBack(names);
      this.#probe = true;
      this.#systemdProblem = `cannot reach systemd: ${messageOf(error)}`;
      for (const name of names) reportOutage(this.#parts, name, this.#systemdProblem);
      throw error;
    } finally {
      afterPass();
    }
    const reloadMs = this.#reloadAt === undefined ? undefined : this.#reloadAt - context.clock.now();
    const waits = [limiter.nextCallMs, reloadMs, guard.quietMs || undefined].filter((ms) => ms !== undefined);
    return waits.length > 0 ? Math.min(...waits) : undefined;
  }

  async #findDrift(signal: AbortSignal): Promise<void> {
    const { records, installer } = this.#parts;
    for (const name of [...this.#suspect]) {
      this.#suspect.delete(name);
      const record = records.get(name);
      // What cannot be read is written again, and that reports the cause.
      if (record && (await installer.hasDrifted(record, signal).catch(() => true))) {
        this.#drifted.add(name);
        this.wake(name);
      } else this.#drifted.delete(name);
    }
  }

  async #releaseOrphans(signal: AbortSignal): Promise<void> {
    try {
      await releaseOrphans(this.#parts, signal);
      this.#troubles.delete(ORPHANS);
    } catch (error) {
      this.#queue.addAfter(PASS, this.#noteTrouble(ORPHANS, messageOf(error)));
    }
  }

  async #tendFence(signal: AbortSignal): Promise<void> {
    const { fence, records, assignments, permissions, host, isLeaving } = this.#parts;
    const isBound = (record: UnitRecord): boolean =>
      (isFenced(record.assignment) || !record.settled) &&
      record.paths.includes(gracePath(host.folders, nameOf(record)));
    const needed =
      records.all().some(isBound) ||
      (!isLeaving() && assignments.all().some((each) => isFenced(each) && !isRetired(each)));
    fence.retain((name) => records.get(name));
    await permissions.renewFence();
    try {
      // An unreadable record may be of a unit that is bound to the helper.
      if (needed || records.unreadable.size === 0) await fence.tend(needed, signal);
      this.#troubles.delete(FENCE_UNIT);
    } catch (error) {
      this.#queue.addAfter(PASS, this.#noteTrouble(FENCE_UNIT, messageOf(error)));
    }
    const mayFence = needed && permissions.mayFence;
    if ((mayFence && !this.#couldFence) || fence.problem !== this.#fenceProblem) this.#dirty.wakeBlocked();
    this.#fenceProblem = fence.problem;
    this.#couldFence = mayFence;
  }

  /** Settles the names that need no word with systemd, and orders the rest: who was here first goes first. */
  #selectForPass(names: ReadonlySet<string>): string[] {
    const { records, assignments, permissions, isLeaving } = this.#parts;
    const known = [...names].filter((name) => records.get(name));
    const newcomers: Assignment[] = [];
    for (const name of permissions.authority === 'none' ? [] : names) {
      if (records.get(name)) continue;
      const assignment = assignments.inCharge(name, undefined);
      const problem = nameProblem(name);
      if (records.unreadable.has(name)) {
        reportOthers(this.#parts, name, pending('UnreadableRecord', UNREADABLE));
      } else if (!assignment || problem || isLeaving()) {
        this.#troubles.delete(name);
        reportOthers(this.#parts, name, failed('InvalidAssignment', problem ?? ''));
      } else if (prefetch(this.#parts, assignment)) {
        reportOthers(this.#parts, name, pending('Admitting', 'it is being read from the store'));
      } else newcomers.push(assignment);
    }
    const wasHere = ({ status }: Assignment): number => Number(status?.revision !== undefined);
    newcomers.sort((a, b) => wasHere(b) - wasHere(a) || byAge(a, b));
    return [...known, ...newcomers.map(({ spec }) => spec.unitName)];
  }

  async #runPass(names: readonly string[], signal: AbortSignal): Promise<void> {
    const { host, records, context } = this.#parts;
    if (names.length === 0 && !this.#probe) return;
    this.#probe = false;
    const units = names.filter((name) => !isDropIn(name));
    const syncs = [...(await host.systemd.states(units, signal))].map(
      ([name, state]): UnitSync => ({
        name,
        state,
        drifted: this.#drifted.has(name),
        nudged: this.#nudged.delete(name),
      }),
    );
    const { changes } = records;
    const before = units.flatMap((name) => records.get(name) ?? []);
    const pass = new Pass(this.#parts, signal);
    await pass.run(syncs);
    const dropIns = await this.#dropIns.run(names.filter(isDropIn), this.#drifted, signal);
    signal.throwIfAborted();
    this.#restUntil = context.clock.now() + REST_MS;
    if (pass.relinked) this.#reloadAt = context.clock.now() + RELINK_DELAY_MS;
    for (const sync of [...syncs, ...dropIns]) {
      reportSync(this.#parts, sync);
      this.#followUp(sync);
    }
    this.#nudge(new Set(syncs.filter(({ rewritten }) => rewritten).map(({ name }) => name)));
    this.#makeWay(before.filter((record) => record.stopping && !records.get(nameOf(record))));
    if (records.changes !== changes) this.#dirty.wakeBlocked();
  }

  #followUp({ name, trouble, status, rewritten, queued, asked, blocked, nudged, retryMs }: UnitSync): void {
    if (blocked) this.#dirty.block(name);
    if (blocked && nudged) this.#nudged.add(name);
    if (rewritten) this.#drifted.delete(name);
    if (hasReason(status, 'SlowStop', 'CannotStop')) this.#slowStops.set(name, `${name} ${status?.message}`);
    else this.#slowStops.delete(name);
    if (trouble !== undefined) {
      this.#dirty.wakeAfter(name, this.#noteTrouble(name, trouble));
      return;
    }
    this.#troubles.delete(name);
    // A job's end is signalled. A change of files is not, nor that a name has come free for the next Assignment.
    if ((rewritten && !queued && !asked) || status === UNLOADED) this.wake(name);
    else if (retryMs !== undefined) this.#dirty.wakeAfter(name, retryMs);
    else if (hasReason(status, 'NameTaken', 'WaitingForLoad', 'WaitingForStop'))
      this.#dirty.wakeAfter(name, UNSIGNALLED_MS);
    else if (hasReason(status, 'WaitingForPort')) this.#dirty.wakeAfter(name, PORT_RETRY_MS);
  }

  /** Returns the pause before the next attempt. */
  #noteTrouble(name: string, message: string): number {
    const { log, random } = this.#parts.context;
    const count = (this.#troubles.get(name)?.count ?? 0) + 1;
    this.#troubles.set(name, { message, count });
    log.warn({ unit: name, error: message, failures: count }, 'a task failed; retrying');
    return backoff(count, random, UNSIGNALLED_MS);
  }

  /** Lets units try again at once that lacked one of those just installed, and tells them of a new trigger. */
  #nudge(installed: ReadonlySet<string>): void {
    if (installed.size === 0) return;
    for (const record of this.#parts.records.all()) {
      const triggered = installed.has(nameOf(record)) ? triggeredBy(record) : undefined;
      if (triggered && this.#parts.records.get(triggered)) this.wake(triggered);
      if (mayBeMendedBy(record, installed)) this.#tryAgain(nameOf(record));
    }
  }

  #makeWay(removed: readonly UnitRecord[]): void {
    for (const record of removed.length > 0 ? this.#parts.records.all() : [])
      if (record.run.ending && removed.some((other) => mayHaveCollided(record, other))) this.#tryAgain(nameOf(record));
  }

  #tryAgain(name: string): void {
    this.#nudged.add(name);
    this.wake(name);
  }

  async #reloadIfDue(signal: AbortSignal): Promise<void> {
    const { context, host } = this.#parts;
    if (this.#reloadAt === undefined || context.clock.now() < this.#reloadAt) return;
    context.log.info({}, 'reloading systemd, for [Install] links');
    try {
      await host.systemd.daemonReload(signal);
      this.#reloadAt = undefined;
      this.#troubles.delete(RELINK);
    } catch (error) {
      // systemd refuses while /run is nearly full, which must hold up no unit.
      this.#reloadAt = context.clock.now() + this.#noteTrouble(RELINK, messageOf(error));
    }
  }
}
