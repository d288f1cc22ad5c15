import { type Assignment, isRetired } from '../../crd/assignment.ts';
import { messageOf } from '../../runtime/context.ts';
import { backoff, runTogether, sleep } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import { nameProblem } from './admission.ts';
import { byAge } from './assignments.ts';
import type { Fence } from './fence.ts';
import { FENCE_UNIT, gracePath } from './fence-unit.ts';
import { neededBy } from './neighbours.ts';
import { Pass, type PassParts, type Visit } from './pass.ts';
import { follows } from './plan-files.ts';
import { isFenced, nameOf } from './records.ts';
import { observations } from './report.ts';
import { failed, pending, UNLOADED, type Verdict } from './verdict.ts';

export interface ReconcilerParts extends PassParts {
  readonly fence: Fence;
  readonly afterPass: () => void;
}

const RESYNC_MS = 60_000;
/** Editors write in several steps, and the agent's own writes need no second look of their own. */
const DRIFT_DELAY_MS = 250;
/** The host may give up a name without any signal. */
const REFUSED_RETRY_MS = 5000;
/** Links only tell other units about this one, so one reload serves all that come in a row. */
const RELINK_DELAY_MS = 1000;

const PASS = 'units';

/** Collects the units that need a look, and runs one pass at a time over all of them. */
export class Reconciler {
  readonly #parts: ReconcilerParts;
  readonly #queue: WorkQueue;
  #dirty = new Set<string>();
  /** Units whose files must be compared with their record. */
  readonly #suspect = new Set<string>();
  readonly #drifted = new Set<string>();
  readonly #blocked = new Set<string>();
  readonly #nudged = new Set<string>();
  readonly #timers = new Map<string, () => void>();
  readonly #troubles = new Map<string, { readonly message: string; readonly count: number }>();
  #systemdTrouble: string | undefined;
  /** Whether to call systemd even with no unit to ask about, to learn whether it is there. */
  #probe = true;
  #reloadAt: number | undefined;
  #couldFence = false;

  constructor(parts: ReconcilerParts) {
    this.#parts = parts;
    this.#queue = new WorkQueue('agent', parts.context, 1, (_, signal) => this.#reconcile(signal));
  }

  /** Trouble with systemd or the host, if there is any. */
  get problem(): string | undefined {
    const [unreadable] = this.#parts.records.unreadable;
    const [[name, trouble] = []] = this.#troubles;
    return (
      this.#systemdTrouble ??
      (trouble && `${name}: ${trouble.message}`) ??
      (unreadable && `cannot read the record of ${unreadable}, so that unit is left alone`)
    );
  }

  get systemdProblem(): string | undefined {
    return this.#systemdTrouble;
  }

  /** Compares the unit's files with its record in the next pass. */
  inspect(name: string): void {
    this.#suspect.add(name);
  }

  wake(name: string): void {
    this.#dirty.add(name);
    this.#queue.add(PASS);
  }

  wakeAll(): void {
    const { records, assignments } = this.#parts;
    for (const name of records.names()) this.#dirty.add(name);
    for (const { spec } of assignments.all()) this.#dirty.add(spec.unitName);
    this.#queue.add(PASS);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { host, fence, records } = this.#parts;
    const subscriptions = [
      host.systemd.onChange((name) => {
        if (name === undefined || name === FENCE_UNIT) fence.helperChanged();
        this.#probe ||= name === undefined;
        if (name === undefined) this.wakeAll();
        else if (name === FENCE_UNIT) this.#queue.add(PASS);
        else if (records.get(name)) this.wake(name);
      }),
      ...[host.folders.runtimeUnits, host.folders.persistentUnits].map((folder) =>
        host.files.watch(folder, (entry) => this.#fileChanged(entry.replace(/\.d$/, ''))),
      ),
    ];
    try {
      await runTogether(signal, [(each) => this.#queue.run(each), (each) => this.#resync(each)]);
    } finally {
      for (const cancel of [...subscriptions, ...this.#timers.values()]) cancel();
    }
  }

  async #resync(signal: AbortSignal): Promise<void> {
    const { records, lookups, fence, context } = this.#parts;
    for (;;) {
      for (const name of records.names()) this.#suspect.add(name);
      lookups.prune(false);
      fence.helperChanged();
      this.wakeAll();
      await sleep(context.clock, RESYNC_MS, signal);
    }
  }

  #fileChanged(name: string): void {
    if (!this.#parts.records.get(name)) return;
    this.#suspect.add(name);
    this.#queue.addAfter(PASS, DRIFT_DELAY_MS);
  }

  async #reconcile(signal: AbortSignal): Promise<number | undefined> {
    const { slots, standing, trust, afterPass, context } = this.#parts;
    await this.#findDrift();
    const names = new Set([...slots.call(), ...this.#dirty]);
    this.#dirty = new Set();
    try {
      await standing.renewFence();
      await this.#tendFence(names, signal);
      await this.#visit(this.#worthVisiting(names), signal);
      await standing.renewFence();
      await this.#tendFence(this.#dirty, signal);
      if (this.#dirty.size > 0) this.#queue.add(PASS);
      await this.#reloadIfDue(signal);
      this.#systemdTrouble = undefined;
    } catch (error) {
      for (const name of names) this.#dirty.add(name);
      if (!signal.aborted) this.#unreachable(names, messageOf(error));
      throw error;
    } finally {
      if (!signal.aborted) afterPass();
    }
    const reloadMs = this.#reloadAt === undefined ? undefined : this.#reloadAt - context.clock.now();
    const waits = [slots.nextCallMs, reloadMs, trust.quietMs || undefined].filter((ms) => ms !== undefined);
    return waits.length > 0 ? Math.min(...waits) : undefined;
  }

  async #findDrift(): Promise<void> {
    const { records, installer } = this.#parts;
    for (const name of [...this.#suspect]) {
      this.#suspect.delete(name);
      const record = records.get(name);
      // What cannot be read is written again, and that reports the cause.
      if (record && (await installer.hasDrifted(record).catch(() => true))) {
        this.#drifted.add(name);
        this.#dirty.add(name);
      } else this.#drifted.delete(name);
    }
  }

  /** Adds the units that wait for the fence to `names` once they may go on. */
  async #tendFence(names: Set<string>, signal: AbortSignal): Promise<void> {
    const { fence, records, assignments, standing, host } = this.#parts;
    // An unreadable record may be of a unit that is bound to the helper.
    const needed =
      (!this.#parts.isLeaving() && assignments.all().some((each) => isFenced(each) && !isRetired(each))) ||
      records.all().some((record) => record.paths.includes(gracePath(host.folders, nameOf(record))));
    try {
      if (needed || records.unreadable.size === 0) await fence.tend(needed, signal);
      this.#troubles.delete(FENCE_UNIT);
    } catch (error) {
      this.#troubles.set(FENCE_UNIT, { message: messageOf(error), count: 1 });
      this.#queue.addAfter(PASS, 1000);
    }
    const mayFence = needed && standing.mayFence;
    if (mayFence && !this.#couldFence) for (const name of this.#blocked) names.add(name);
    this.#couldFence = mayFence;
  }

  /** Settles the names that need no word with systemd, and orders the rest: who was here first goes first. */
  #worthVisiting(names: ReadonlySet<string>): string[] {
    const { records, assignments, statuses, standing, lookups, isLeaving } = this.#parts;
    const known: string[] = [];
    const newcomers: Assignment[] = [];
    for (const name of names) {
      this.#blocked.delete(name);
      const assignment = assignments.inCharge(name, undefined);
      const problem = nameProblem(name);
      if (records.get(name)) known.push(name);
      else if (standing.authority === 'none') continue;
      else if (records.unreadable.has(name)) {
        for (const each of assignments.of(name)) statuses.report(each, pending('UnreadableRecord', this.problem ?? ''));
      } else if (!assignment || problem || isLeaving()) {
        this.#troubles.delete(name);
        this.#reportOthers(name, undefined, failed('InvalidAssignment', problem ?? ''));
      } else if (lookups.isUnderway(assignment))
        statuses.report(assignment, pending('Admitting', 'it is being read from the store'));
      else newcomers.push(assignment);
    }
    const wasHere = ({ status }: Assignment): number => Number(status?.revision !== undefined);
    newcomers.sort((a, b) => wasHere(b) - wasHere(a) || byAge(a, b));
    return [...known, ...newcomers.map(({ spec }) => spec.unitName)];
  }

  async #visit(names: readonly string[], signal: AbortSignal): Promise<void> {
    const { host, records, context } = this.#parts;
    if (names.length === 0 && !this.#probe) return;
    const states = await host.systemd.states(names, signal);
    this.#probe = false;
    const visits = [...states].map(
      ([name, state]): Visit => ({ name, state, drifted: this.#drifted.has(name), nudged: this.#nudged.delete(name) }),
    );
    const changes = records.changes;
    const pass = new Pass(this.#parts, signal);
    await pass.run(visits);
    signal.throwIfAborted();
    if (pass.relinked) this.#reloadAt = context.clock.now() + RELINK_DELAY_MS;
    for (const visit of visits) this.#conclude(visit);
    this.#nudge(new Set(visits.filter((visit) => visit.rewritten).map(({ name }) => name)));
    if (records.changes !== changes) for (const name of this.#blocked) this.wake(name);
  }

  #conclude(visit: Visit): void {
    const { records, context } = this.#parts;
    const { name, trouble } = visit;
    let { retryMs } = visit;
    if (trouble === undefined) this.#troubles.delete(name);
    else {
      const count = (this.#troubles.get(name)?.count ?? 0) + 1;
      this.#troubles.set(name, { message: trouble, count });
      context.log.warn({ unit: name, error: trouble, failures: count }, 'a task failed; retrying');
      retryMs = backoff(count, context.random, 5000);
    }
    if (visit.blocked) this.#blocked.add(name);
    if (visit.nudged && visit.blocked) this.#nudged.add(name);
    if (visit.verdict?.reason === 'NameTaken') retryMs ??= REFUSED_RETRY_MS;
    // A job's end is signalled; a change of files is not.
    const stale = trouble === undefined && visit.rewritten;
    if (
      stale ||
      (visit.verdict === UNLOADED && this.#parts.assignments.inCharge(name, undefined) && !this.#parts.isLeaving())
    )
      this.wake(name);
    if (stale) this.#drifted.delete(name);
    this.#timers.get(name)?.();
    this.#timers.delete(name);
    if (retryMs !== undefined)
      this.#timers.set(
        name,
        context.clock.after(retryMs, () => this.wake(name)),
      );

    const verdict = trouble === undefined ? visit.verdict : pending('HostError', trouble);
    const record = records.get(name);
    const { assignment } = visit;
    if (assignment && verdict && !(stale && verdict.outcome !== 'Pending')) {
      const own = record?.assignment.uid === assignment.metadata.uid;
      const bound = !record || (isFenced(record.assignment) && record.settled);
      const facts = record && own ? observations(record, visit.state) : {};
      const premature = verdict === UNLOADED && !isRetired(assignment) && !this.#parts.isLeaving();
      if (!premature)
        this.#parts.statuses.report(
          assignment,
          { ...facts, ...verdict },
          bound || !isFenced(assignment) || isRetired(assignment),
        );
    }
    if (this.#parts.standing.authority !== 'none') {
      this.#reportOthers(
        name,
        assignment,
        pending('WaitingForStop', `waits for the earlier ${name} on this machine to stop`),
      );
    }
  }

  /** Reports on the Assignments of this name that are not in charge of it. */
  #reportOthers(name: string, inCharge: Assignment | undefined, ifLive: Verdict): void {
    const { assignments, statuses, records, isLeaving } = this.#parts;
    const record = records.get(name);
    // While a unit runs here that no Assignment accounts for, nobody may be told that it has stopped.
    const accounted = !record || assignments.own(record) !== undefined;
    for (const each of assignments.of(name)) {
      if (each.metadata.uid === inCharge?.metadata.uid || each.metadata.uid === record?.assignment.uid) continue;
      statuses.report(each, (isRetired(each) || isLeaving()) && accounted ? UNLOADED : ifLive);
    }
  }

  /** Lets units try again at once that lacked one of those just installed. */
  #nudge(installed: ReadonlySet<string>): void {
    if (installed.size === 0) return;
    for (const record of this.#parts.records.all()) {
      if (record.run.ending?.kind !== 'NotStarted' || !neededBy(record).some((name) => installed.has(name))) continue;
      this.#nudged.add(nameOf(record));
      this.wake(nameOf(record));
    }
  }

  async #reloadIfDue(signal: AbortSignal): Promise<void> {
    const { context, host } = this.#parts;
    if (this.#reloadAt === undefined || context.clock.now() < this.#reloadAt) return;
    context.log.info({}, 'reloading systemd, for [Install] links');
    await host.systemd.reload(signal);
    this.#reloadAt = undefined;
  }

  /** What was true of a unit before stays its status: it runs on without the bus. */
  #unreachable(names: ReadonlySet<string>, message: string): void {
    const { assignments, statuses, records } = this.#parts;
    this.#probe = true;
    this.#systemdTrouble = `cannot reach systemd: ${message}`;
    for (const assignment of [...names].flatMap((name) => assignments.of(name))) {
      const record = records.get(assignment.spec.unitName);
      if (record && follows(record, assignment)) continue;
      const verdict = {
        ...pending('SystemdUnavailable', this.#systemdTrouble),
        revision: record?.run.revision,
        restart: record?.run.restart,
      };
      statuses.report(assignment, verdict, !record || !isFenced(assignment) || isFenced(record.assignment));
    }
  }
}
