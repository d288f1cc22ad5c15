import { setMaxListeners } from 'node:events';
import PQueue from 'p-queue';
import { messageOf } from '../crd/errors.ts';
import { isRecord } from '../crd/json.ts';
import type { Clock } from '../runtime/clock.ts';
import { scoped, untilAborted } from '../runtime/wait.ts';
import { isTemplate, patternOf, splitUnitName, templateOf } from '../unit/name.ts';
import { Bus, type Call, type Signal, unwrap } from './bus.ts';
import { COMMAND_SETTINGS, failedCommand } from './commands.ts';
import { holdsOf, newHold } from './holds.ts';
import { isPreparingForShutdown, rebootThroughLogind } from './logind.ts';
import type { Manager } from './manager.ts';
import {
  isUp,
  type JobType,
  Refusal,
  type Relation,
  type Relative,
  type Systemd,
  type Traits,
  type UnitState,
  type Usage,
} from './systemd.ts';
import { askable, templateState } from './templates.ts';
import { encodeProperties, type Properties, type TransientEnd, type Transients } from './transient.ts';
import { KEPT, type Row, RUN_TIMES, TIMER_TIMES, UnitLog } from './unit-log.ts';

const SYSTEMD = 'org.freedesktop.systemd1';
const ROOT = '/org/freedesktop/systemd1';
const BROKER = 'org.freedesktop.DBus';
const MANAGER = { destination: SYSTEMD, path: ROOT, interface: `${SYSTEMD}.Manager` };

const MATCHES = [
  `sender='${SYSTEMD}',member='PropertiesChanged',path_namespace='${ROOT}/unit'`,
  `sender='${SYSTEMD}',member='JobRemoved'`,
  `sender='${SYSTEMD}',member='Reloading'`,
  `sender='${BROKER}',member='NameOwnerChanged',arg0='${SYSTEMD}'`,
];

const CALL_TIMEOUT_MS = 25_000;
const RELOAD_TIMEOUT_MS = 90_000;
/** The system bus allows a connection 128 unanswered calls. */
const MAX_CALLS = 64;
/** Each unfinished job of a client costs systemd one of its 512 match rules; with none left it drops off the bus. */
const MAX_JOBS = 256;

const JOB_METHODS = { start: 'StartUnit', stop: 'StopUnit', restart: 'RestartUnit', reload: 'ReloadUnit' } as const;
const SERVICE_RESULT = ['ExecMainCode', 'ExecMainStatus', 'NRestarts'];
const TYPES_WITH_RESULT = ['service', 'socket', 'timer', 'path', 'mount', 'automount', 'swap'];
const TYPES_WITH_CGROUP = ['service', 'socket', 'mount', 'swap', 'slice'];
const UNKNOWN = 2n ** 64n - 1n;

/** systemd over D-Bus. It connects when first needed, and again after any failure. */
export class DBusSystemd implements Systemd, Transients {
  readonly #socketPath: string;
  readonly #clock: Clock;
  readonly #vet: (manager: Manager) => void;
  readonly #calls = new PQueue({ concurrency: MAX_CALLS });
  readonly #listeners = new Set<(name: string | undefined) => void>();
  readonly #logs = new Map<string, UnitLog>();
  /** Units for which this connection asked for a job that has not ended. */
  readonly #unfinished = new Set<string>();
  /** Who waits for the start of each transient unit. No result means that the connection was lost. */
  readonly #awaited = new Map<string, (result?: string) => void>();
  #connection: { readonly bus: Bus; readonly ready: Promise<unknown> } | undefined;

  /** `vet` sees the manager at the start of each connection. What it throws, every call rejects with. */
  constructor(socketPath: string, clock: Clock, vet: (manager: Manager) => void) {
    this.#vet = vet;
    this.#socketPath = socketPath;
    this.#clock = clock;
  }

  async states(names: readonly string[], signal: AbortSignal): Promise<Map<string, UnitState>> {
    const states = await this.#states(names.map(askable), signal);
    const stateOf = async (name: string): Promise<[string, UnitState][]> => {
      const state = states.get(askable(name));
      if (!state) return [];
      return [[name, isTemplate(name) ? templateState(name, state, await this.#instances(name, signal)) : state]];
    };
    return new Map((await Promise.all(names.map(stateOf))).flat());
  }

  /** Those that are up and have no file of their own. */
  async #instances(template: string, signal: AbortSignal): Promise<Row[]> {
    const rows = (await this.#matching([patternOf(template)], signal)).filter((row) => isUp(row));
    const paths = await Promise.all(rows.map(({ path }) => this.#get(path, 'Unit', 'FragmentPath', signal)));
    return rows.filter((_, index) => String(paths[index]).endsWith(`/${template}`));
  }

  async #states(names: readonly string[], signal: AbortSignal): Promise<Map<string, UnitState>> {
    // The jobs go on, but systemd stops tracking a client that has left. Now no request for a job is under way.
    if (this.#unfinished.size >= MAX_JOBS) this.#connection?.bus.close('too many jobs are unfinished');
    const asked = names.map((name) => ({ name, log: this.#log(name), signals: this.#log(name).signals }));
    const rows = await this.#list('ListUnitsByNames', 'as', [names], signal);
    const states = asked.map(async ({ name, log, signals }, index): Promise<[string, UnitState]> => {
      const row = rows[index];
      if (!row || rows.length !== names.length) throw new Error(`systemd did not list all of ${names.length} units`);
      if (log.signals === signals) log.listed(row);
      if (row.job === 'start' || row.job === 'restart') log.jobStarts(row.jobPath);
      if (row.loadState === 'not-found' && row.activeState === 'inactive' && row.job === '') {
        this.#logs.delete(name);
        return [name, new UnitLog().state(row)];
      }
      await this.#complete(log, row, signal);
      // For an end that came before this connection.
      if (log.signals === signals && row.job === '') log.noteEnd();
      await this.#blame(name, log, signal);
      return [name, log.state(row)];
    });
    return new Map(await Promise.all(states));
  }

  async remembersAny(names: readonly string[], signal: AbortSignal): Promise<boolean> {
    if (names.length === 0) return false;
    const rows = await this.#matching(names.map(patternOf), signal);
    for (const name of names) this.#logs.get(askable(name))?.forget('FragmentPath');
    return rows.some(({ loadState }) => loadState !== 'not-found');
  }

  async enqueue(type: JobType, name: string, signal: AbortSignal, scope?: 'alone'): Promise<void> {
    const body = (unit: string): string[] => [unit, scope === 'alone' ? 'ignore-requirements' : 'replace'];
    if (isTemplate(name)) {
      const rows = await this.#instances(name, signal);
      for (const { id } of rows) await this.#queueJob(id, JOB_METHODS[type], 'ss', body(id), signal).catch(unlessGone);
      return;
    }
    const log = this.#log(name);
    log.expectJob();
    const path = await this.#queueJob(name, JOB_METHODS[type], 'ss', body(name), signal);
    if (type !== 'stop') log.jobStarts(path);
  }

  async relatives(name: string, relations: readonly Relation[], signal: AbortSignal): Promise<Relative[]> {
    const read = async (relation: Relation): Promise<Omit<Relative, 'up'>[]> => {
      const names = await this.#get(pathOfUnit(askable(name)), 'Unit', relation, signal).catch((error: unknown) => {
        // It came with systemd 249.
        if (relation !== 'PropagatesStopTo') throw error;
        unlessUnknown(error);
      });
      return Array.isArray(names) ? names.map((other) => ({ name: String(other), relation })) : [];
    };
    const found = (await Promise.all(relations.map(read))).flat();
    if (found.length === 0) return [];
    const rows = await this.#list('ListUnitsByNames', 'as', [found.map((each) => each.name)], signal);
    const up = new Set(rows.filter((row) => isUp(row)).map(({ id }) => id));
    return found.map((each) => ({ ...each, up: up.has(each.name) }));
  }

  async traits(name: string, signal: AbortSignal): Promise<Traits> {
    const list = async (property: string): Promise<string[]> => {
      const values = await this.#get(pathOfUnit(askable(name)), 'Unit', property, signal);
      return Array.isArray(values) ? values.map(String) : [];
    };
    const [dropIns, triggers, type] = await Promise.all([
      list('DropInPaths'),
      list('TriggeredBy'),
      splitUnitName(name).type === 'service' && this.property(name, 'Type', signal),
    ]);
    return { dropIns, oneshot: type === 'oneshot', onDemand: type === 'dbus' || triggers.length > 0 };
  }

  /** logind waits for delay inhibitors, such as a kubelet's. The target does not, so it is only for a host without one. */
  async reboot(signal: AbortSignal): Promise<void> {
    if (!(await rebootThroughLogind(this.#socketPath, this.#clock)))
      await this.#manager('StartUnit', 'ss', ['reboot.target', 'replace-irreversibly'], signal);
  }

  async holdStarts(holder: string, names: readonly string[], signal: AbortSignal): Promise<void> {
    if (this.#unfinished.size >= 1.5 * MAX_JOBS) throw new Error('too many jobs are unfinished');
    const { name, properties } = newHold(holder, names);
    const body = [name, 'fail', encodeProperties(properties), []];
    await this.#queueJob(name, 'StartTransientUnit', 'ssa(sv)a(sa(sv))', body, signal);
  }

  async releaseStarts(holder: string, signal: AbortSignal): Promise<void> {
    for (const { id } of await this.#matching([holdsOf(holder)], signal))
      await this.#queueJob(id, 'StopUnit', 'ss', [id, 'ignore-dependencies'], signal).catch(unlessGone);
  }

  /** Returns the job's path. */
  async #queueJob(
    name: string,
    member: string,
    signature: string,
    body: unknown[],
    signal: AbortSignal,
  ): Promise<string> {
    this.#unfinished.add(name);
    try {
      return String((await this.#manager(member, signature, body, signal))[0]);
    } catch (error) {
      this.#unfinished.delete(name);
      throw error;
    }
  }

  async resetFailed(name: string, signal: AbortSignal): Promise<void> {
    await this.#manager('ResetFailedUnit', 's', [askable(name)], signal).catch(unlessGone);
    this.#logs.get(name)?.forget('NRestarts');
  }

  async usage(name: string, signal: AbortSignal): Promise<Usage> {
    const read = async (property: string, scale: number): Promise<number | undefined> => {
      const value = await this.property(name, property, signal);
      return typeof value === 'bigint' && value !== UNKNOWN ? Number(value) / scale : undefined;
    };
    if (!TYPES_WITH_CGROUP.includes(splitUnitName(name).type)) return { cpuSeconds: undefined, memoryBytes: undefined };
    const [cpuSeconds, memoryBytes] = await Promise.all([read('CPUUsageNSec', 1e9), read('MemoryCurrent', 1)]);
    return { cpuSeconds, memoryBytes };
  }

  property(name: string, property: string, signal: AbortSignal): Promise<unknown> {
    return this.#get(pathOfUnit(askable(name)), sectionOf(name), property, signal);
  }

  async startTransient(
    name: string,
    properties: Properties,
    companions: Readonly<Record<string, Properties>>,
    signal: AbortSignal,
  ): Promise<TransientEnd> {
    const log = this.#log(name);
    const others = Object.entries(companions).map(([other, each]) => [other, encodeProperties(each)]);
    const ended = new Promise<string | undefined>((resolve) => this.#awaited.set(name, resolve));
    this.#unfinished.add(name);
    try {
      const body = [name, 'fail', encodeProperties(properties), others];
      await this.#manager('StartTransientUnit', 'ssa(sv)a(sa(sv))', body, signal);
      const job = await scoped(signal, (waiting) => Promise.race([ended, untilAborted(waiting)]));
      if (!job) throw new Error('the connection to systemd was lost');
      return { job, result: log.end?.result, exit: log.end?.exit };
    } finally {
      for (const known of [this.#awaited, this.#logs, this.#unfinished]) known.delete(name);
    }
  }

  async daemonReload(signal: AbortSignal): Promise<void> {
    await Promise.allSettled([...this.#logs].map(([name, log]) => this.#blame(name, log, signal)));
    await this.#call({ ...MANAGER, member: 'Reload' }, signal, RELOAD_TIMEOUT_MS);
  }

  async isShuttingDown(signal: AbortSignal): Promise<boolean> {
    // Side by side, so that a logind which hangs costs an ordinary shutdown nothing.
    const preparing = isPreparingForShutdown(this.#socketPath, this.#clock);
    return (await this.#get(ROOT, 'Manager', 'SystemState', signal)) === 'stopping' || preparing;
  }

  onChange(listener: (name: string | undefined) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    this.#listeners.clear();
    this.#connection?.bus.close('the connection to systemd was closed');
  }

  /** Asks for what no signal has told. GetAll would cost ten times as much. */
  async #complete(log: UnitLog, row: Row, signal: AbortSignal): Promise<void> {
    const read = async (section: string, property: string): Promise<void> => {
      if (log.has(property)) return;
      const value = await this.#get(row.path, section, property, signal);
      if (!log.has(property)) log.set(property, value);
    };
    await Promise.all([read('Unit', 'FragmentPath'), read('Unit', 'InvocationID')]);
    const { type } = splitUnitName(row.id);
    const neverRan = row.activeState === 'inactive' && log.state(row).invocationID === '';
    if (neverRan || !TYPES_WITH_RESULT.includes(type)) return;
    const section = sectionOf(row.id);
    const own = ['Result', ...(type === 'service' ? SERVICE_RESULT : type === 'timer' ? TIMER_TIMES : [])];
    const times =
      type === 'timer'
        ? [...RUN_TIMES, 'StateChangeTimestampMonotonic']
        : row.activeState === 'active'
          ? []
          : RUN_TIMES;
    await Promise.all([...own.map((each) => read(section, each)), ...times.map((each) => read('Unit', each))]);
  }

  /** Finds the command that failed. No signal carries it, and systemd keeps it only until a start or reload. */
  async #blame(name: string, log: UnitLog, signal: AbortSignal): Promise<void> {
    const end = log.unexplained;
    if (!end) return;
    const settings = COMMAND_SETTINGS[splitUnitName(name).type] ?? [];
    const lists = await Promise.all(settings.map((setting) => this.property(name, setting, signal)));
    const culprit = failedCommand(settings, lists, end);
    if (culprit && log.end?.id === end.id) log.amend(end.id, culprit);
  }

  #log(name: string): UnitLog {
    const log = this.#logs.get(name) ?? new UnitLog();
    this.#logs.set(name, log);
    return log;
  }

  #onSignal({ member, path, body }: Signal): void {
    if (member === 'PropertiesChanged') {
      const name = unitNameAt(path);
      const [, changes] = body;
      if (isRecord(changes) && this.#logs.get(name)?.changed((key) => unwrap(changes[key]))) this.#notify(name);
    } else if (member === 'JobRemoved') {
      const [, job = '', name = '', result = ''] = body.map(String);
      const template = this.#unfinished.has(name) && !this.#logs.has(name) ? templateOf(name) : undefined;
      if (template) this.#notify(template);
      if (result !== 'canceled') this.#unfinished.delete(name);
      this.#logs.get(name)?.jobEnded(job, result, this.#clock.date().getTime());
      this.#awaited.get(name)?.(result);
      if (this.#logs.has(name)) this.#notify(name);
    } else if (member === 'Reloading') {
      for (const log of this.#logs.values()) log.forget('FragmentPath');
    } else if (member === 'NameOwnerChanged') {
      this.#connection?.bus.close('systemd left or rejoined the bus');
    }
  }

  #notify(name: string | undefined): void {
    for (const listener of this.#listeners) listener(name);
  }

  #connect(): { readonly bus: Bus; readonly ready: Promise<unknown> } {
    let subscribed = false;
    const onClose = (): void => {
      this.#connection = undefined;
      this.#logs.clear();
      this.#unfinished.clear();
      for (const resolve of this.#awaited.values()) resolve();
      if (subscribed) this.#notify(undefined);
    };
    const onSignal = (signal: Signal): void => this.#onSignal(signal);
    const bus = new Bus(this.#socketPath, this.#clock, { properties: KEPT, onSignal, onClose });
    const broker = { destination: BROKER, path: '/org/freedesktop/DBus', interface: BROKER };
    const calls = [
      ...MATCHES.map((match) => ({ ...broker, member: 'AddMatch', signature: 's', body: [`type='signal',${match}`] })),
      { ...MANAGER, member: 'Subscribe' },
    ];
    const ready = Promise.all([readManager(bus), ...calls.map((call) => bus.call(call, CALL_TIMEOUT_MS))])
      .then(([manager]) => {
        this.#vet(manager);
        subscribed = true;
      })
      .catch((error: unknown) => {
        bus.close('cannot subscribe to systemd');
        throw error;
      });
    return { bus, ready };
  }

  #call(call: Call, signal: AbortSignal, timeoutMs = CALL_TIMEOUT_MS): Promise<unknown[]> {
    this.#connection ??= this.#connect();
    // Bound to this connection: what a caller has learnt from one must not be mixed with answers from the next.
    const { bus, ready } = this.#connection;
    ready.catch(() => {});
    // One signal may stand behind any number of calls; each removes its listener.
    setMaxListeners(0, signal);
    return this.#calls.add(() => ready.then(() => bus.call(call, timeoutMs)), { signal });
  }

  #manager(member: string, signature: string, body: unknown[], signal: AbortSignal): Promise<unknown[]> {
    return this.#call({ ...MANAGER, member, signature, body }, signal);
  }

  async #get(path: string, section: string, property: string, signal: AbortSignal): Promise<unknown> {
    const [variant] = await this.#call(getCall(path, section, property), signal);
    return unwrap(variant);
  }

  /** Of the units in memory. */
  #matching(patterns: readonly string[], signal: AbortSignal): Promise<Row[]> {
    return this.#list('ListUnitsByPatterns', 'asas', [[], patterns], signal);
  }

  async #list(member: string, signature: string, body: unknown[], signal: AbortSignal): Promise<Row[]> {
    const [rows] = await this.#manager(member, signature, body, signal);
    return Array.isArray(rows) ? rows.map(toRow) : [];
  }
}

function getCall(path: string, section: string, property: string): Call {
  const body = [`${SYSTEMD}.${section}`, property];
  return { destination: SYSTEMD, path, interface: `${BROKER}.Properties`, member: 'Get', signature: 'ss', body };
}

async function readManager(bus: Bus): Promise<Manager> {
  const read = async (property: string): Promise<unknown> =>
    unwrap((await bus.call(getCall(ROOT, 'Manager', property), CALL_TIMEOUT_MS))[0]);
  const [version, softReboots] = await Promise.all([read('Version'), read('SoftRebootsCount').catch(unlessUnknown)]);
  return { version: String(version), softReboots: Number(softReboots ?? 0) };
}

function unlessUnknown(error: unknown): void {
  if (!/unknown .*property/i.test(messageOf(error))) throw error;
}

function unlessGone(error: unknown): void {
  if (!(error instanceof Refusal && error.code === 'NoSuchUnit')) throw error;
}

function toRow(fields: readonly unknown[]): Row {
  const text = (index: number): string => String(fields[index]);
  return {
    id: text(0),
    loadState: text(2),
    activeState: text(3),
    subState: text(4),
    path: text(6),
    job: text(8),
    jobPath: text(9),
  };
}

/** The interface that has the properties of the unit's type. */
function sectionOf(name: string): string {
  const { type } = splitUnitName(name);
  return type.charAt(0).toUpperCase() + type.slice(1);
}

function pathOfUnit(name: string): string {
  return `${ROOT}/unit/${name.replace(/^[0-9]|[^A-Za-z0-9]/g, (each) => `_${each.charCodeAt(0).toString(16)}`)}`;
}

function unitNameAt(objectPath: string): string {
  const label = objectPath.slice(objectPath.lastIndexOf('/') + 1);
  return label.replace(/_([0-9a-f]{2})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}
