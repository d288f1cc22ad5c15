import { FENCE_UNIT } from '../../src/controllers/agent/fence/fence-unit.ts';
import type { Clock } from '../../src/runtime/clock.ts';
import {
  HOLD_MS,
  type JobType,
  Refusal,
  type Relation,
  type Relative,
  type RunEnd,
  type UnitEvent,
} from '../../src/systemd/systemd.ts';
import { isTemplate } from '../../src/unit/name.ts';
import { lastValue } from '../../src/unit/syntax.ts';
import { triggeredUnit } from '../../src/unit/traits.ts';
import type { FakeFiles } from './fake-files.ts';
import { nextElapse, stampPath } from './fake-timer.ts';
import { type Behaviour, behaviourOf, type FakeUnit, loadDefinition } from './fake-unit.ts';

export interface FakeProcess {
  readonly unit: string;
  /** The unit file that it was started from. */
  readonly content: string;
  readonly invocationID: string;
}

export interface FakeSystemdOptions {
  /** Overrides what the unit's ExecStart suggests (see `behaviourOf`). Asked at each start. */
  behave?: (unit: string, content: string) => Behaviour | undefined;
  /** Defaults for units that say nothing else; 5 ms each. */
  startMs?: number;
  stopMs?: number;
  /** A process begins or ends. The fence's helper is none. */
  onStart?: (process: FakeProcess) => void;
  onStop?: (process: FakeProcess) => void;
  onReload?: (process: FakeProcess) => void;
  onTick?: (timer: string) => void;
}

type Tie = 'requires' | 'bindsTo' | 'partOf' | 'conflicts';

const FENCE = '/run/flotilla/fence';
const START_LIMIT = 5;
const REFUSALS: Record<string, string> = {
  'not-found': 'NoSuchUnit',
  masked: 'UnitMasked',
  'bad-setting': 'BadUnitSetting',
};

const isUp = ({ activeState }: FakeUnit) => activeState !== 'inactive' && activeState !== 'failed';

/**
 * A service manager on an injected clock. Like the real one it keeps a unit's text until a reload, and forgets a unit
 * that is inactive. The fence's shell script is played by `#watchDeadline` and `#reap`.
 */
export class FakeSystemd {
  readonly #clock: Clock;
  readonly #files: FakeFiles;
  readonly #uptime: () => number;
  readonly #options: FakeSystemdOptions;
  readonly #units = new Map<string, FakeUnit>();
  readonly #waiting = new Set<FakeUnit>();
  readonly #holds = new Set<{ holder: string; names: readonly string[] }>();
  readonly #lastRuns = new Map<string, number>();
  #invocations = 0;
  readonly observers = new Set<(unit: FakeUnit, event?: UnitEvent) => void>();
  readonly endObservers = new Set<(name: string, end: RunEnd) => void>();
  /** The invocations that have been stopped with SIGSTOP, and so answer nothing. */
  readonly frozen = new Set<string>();
  readonly processes = new Map<string, FakeProcess>();
  /** Ports on which a program of the host's own listens. */
  readonly squatted = new Set<number>();
  reloads = 0;

  constructor(clock: Clock, files: FakeFiles, uptime: () => number, options: FakeSystemdOptions) {
    this.#clock = clock;
    this.#files = files;
    this.#uptime = uptime;
    this.#options = options;
    files.watch(FENCE, () => this.#watchDeadline());
  }

  inMemory(name: string) {
    return this.#units.get(name);
  }

  unit(name: string): FakeUnit {
    const known = this.#units.get(name);
    if (known?.definition.loadState === 'not-found') known.definition = loadDefinition(this.#files, name);
    if (known) return known;
    const definition = loadDefinition(this.#files, name);
    if (definition.id !== name) return this.unit(definition.id);
    const idle = { activeState: 'inactive', subState: 'dead', invocationID: '', result: 'success', restarts: 0 };
    return { name, definition, ...idle, exit: undefined, behaviour: {}, cancel: () => {} };
  }

  enqueue(type: JobType, name: string, scope?: 'alone') {
    const unit = this.unit(name);
    if (type === 'stop' && !isUp(unit) && unit.definition.loadState === 'not-found') {
      throw new Refusal('NoSuchUnit', `Unit ${name} not loaded.`);
    }
    if (type === 'reload') return this.#reload(unit);
    const { loadState } = unit.definition;
    if (type !== 'stop' && loadState !== 'loaded')
      throw new Refusal(REFUSALS[loadState], `Unit ${name} ${loadState.replace('-', ' ')}.`);
    const pulled = type === 'stop' || scope ? [] : [...this.#pulledIn(unit, true, new Map()).values()];
    for (const other of pulled) {
      for (const rival of this.relatives(other.name, ['Conflicts', 'ConflictedBy']))
        if (rival.up) this.#install(this.unit(rival.name), 'stop');
      if (other.name !== name && other.activeState !== 'active') this.#install(other, 'start');
    }
    this.#install(unit, type, scope);
    this.#dispatch();
  }

  relatives(name: string, relations: readonly Relation[]): Relative[] {
    const unit = this.unit(name);
    const { requires, bindsTo, wants, conflicts } = unit.definition;
    const reverse = (kind: Tie) => this.#dependents(unit, kind).map((other) => other.name);
    const names: Partial<Record<Relation, readonly string[]>> = {
      Requires: requires.filter((other) => !bindsTo.includes(other)),
      BindsTo: bindsTo,
      Wants: wants,
      Conflicts: conflicts,
      RequiredBy: reverse('requires').filter((other) => !reverse('bindsTo').includes(other)),
      BoundBy: reverse('bindsTo'),
      ConsistsOf: reverse('partOf'),
      ConflictedBy: reverse('conflicts'),
    };
    return relations.flatMap((relation) =>
      (names[relation] ?? []).map((other) => ({ name: other, relation, up: isUp(this.unit(other)) })),
    );
  }

  holdStarts(holder: string, names: readonly string[]) {
    const hold = { holder, names };
    this.#holds.add(hold);
    this.#clock.after(HOLD_MS, () => this.#holds.delete(hold) && this.#dispatch());
  }

  releaseStarts(holder: string) {
    for (const hold of this.#holds) if (hold.holder === holder) this.#holds.delete(hold);
    this.#dispatch();
  }

  /** A client's connection to a socket. Returns whether anything listens. */
  connect(name: string) {
    const { activeState, definition } = this.unit(name);
    const service = this.unit(triggeredUnit(name, definition.entries) ?? '');
    if (activeState === 'active' && !isUp(service) && service.definition.loadState === 'loaded')
      this.enqueue('start', service.name);
    return activeState === 'active';
  }

  #reload(unit: FakeUnit) {
    const { name, definition } = unit;
    if (name.endsWith('.service') && !lastValue(definition.entries, 'Service', 'ExecReload'))
      throw new Refusal('JobTypeNotApplicable', `Job type reload is not applicable for unit ${name}.`);
    const job = { type: 'reload', running: true } as const;
    unit.job = job;
    this.#units.set(name, unit);
    const works = unit.activeState === 'active' && !behaviourOf(definition, this.#files, 'ExecReload').exit?.status;
    this.#clock.after(5, () => {
      const process = this.processes.get(name);
      if (unit.job !== job || this.#units.get(name) !== unit) return;
      if (works && process) this.#options.onReload?.(process);
      this.#finish(unit, works ? 'done' : 'failed');
    });
  }

  resetFailed(name: string) {
    const unit = this.#units.get(name);
    if (!unit) return;
    unit.restarts = 0;
    if (unit.activeState === 'failed') this.#set(Object.assign(unit, { result: 'success' }), 'inactive', 'dead');
  }

  daemonReload() {
    this.reloads++;
    for (const unit of this.#units.values()) unit.definition = loadDefinition(this.#files, unit.name);
    for (const unit of this.#units.values()) {
      if (!unit.timer || unit.subState !== 'waiting') continue;
      unit.timer.countsFrom = this.#clock.date().getTime();
      this.#arm(unit);
    }
    for (const unit of [...this.#units.values()]) {
      const unbound = unit.definition.bindsTo.some((other) => !isUp(this.unit(other)) && !this.unit(other).job);
      if (unbound && unit.activeState === 'active' && !unit.job) this.#install(unit, 'stop');
    }
    this.#dispatch();
  }

  /** Ends a unit's process: with an exit status, or else by SIGKILL. */
  endProcess(name: string, status?: number) {
    const unit = this.#units.get(name);
    if (unit && this.processes.has(name)) this.#exited(unit, { status: status ?? 9, killed: status === undefined });
  }

  freeze(name: string) {
    const process = this.processes.get(name);
    if (process) this.frozen.add(process.invocationID);
  }

  /** What listens on a port of the loopback. */
  listener(port: number) {
    return [...this.#units.values()].find(
      ({ name, activeState, behaviour }) =>
        activeState === 'active' && behaviour.listens?.port === port && this.processes.has(name),
    );
  }

  boundPorts() {
    const own = [...this.processes.keys()].flatMap((name) => this.#units.get(name)?.behaviour.listens?.port ?? []);
    return new Set([...own, ...this.squatted]);
  }

  /** The end that a unit's state still shows. */
  endOf({ invocationID: id, result, exit, startedAt, subState, definition }: FakeUnit): RunEnd {
    const command =
      result === 'success' ? undefined : `ExecStart=${lastValue(definition.entries, 'Service', 'ExecStart')}`;
    const endedAt = this.#clock.date().getTime();
    return { id, result, exit, command, restarted: subState === 'auto-restart', startedAt, endedAt };
  }

  powerOff() {
    for (const unit of this.#units.values()) {
      unit.cancel();
      this.#dropProcess(unit);
    }
    this.#units.clear();
    this.#waiting.clear();
    this.#holds.clear();
    this.#lastRuns.clear();
  }

  #pulledIn(unit: FakeUnit, required: boolean, found: Map<string, FakeUnit>) {
    const { loadState, requires, wants } = unit.definition;
    if (found.has(unit.name) || (loadState !== 'loaded' && !required)) return found;
    if (loadState !== 'loaded')
      throw new Refusal(REFUSALS[loadState], `Unit ${unit.name} ${loadState.replace('-', ' ')}.`);
    found.set(unit.name, unit);
    for (const other of [...requires, ...wants]) this.#pulledIn(this.unit(other), requires.includes(other), found);
    return found;
  }

  #dependents({ name }: FakeUnit, kind: Tie) {
    return [...this.#units.values()].filter((other) => other.definition[kind].includes(name));
  }

  #install(unit: FakeUnit, type: JobType, scope?: 'alone') {
    if (unit.job?.type === type || (unit.job?.type === 'restart' && type === 'start')) return;
    this.#units.set(unit.name, unit);
    unit.job = { type, running: false };
    this.#waiting.add(unit);
    if (type === 'start' || scope) return;
    for (const other of [...this.#dependents(unit, 'requires'), ...this.#dependents(unit, 'partOf')])
      if (isUp(other) || (other.job && type === 'stop')) this.#install(other, type);
  }

  #dispatch() {
    for (const unit of this.#waiting) {
      const { job, definition, activeState } = unit;
      const held =
        activeState === 'deactivating' ||
        [...this.#holds].some(({ names }) => names.includes(unit.name)) ||
        [...definition.after, unit.name.replace(/\.service$/, '.socket')].some(
          (other) => other !== unit.name && this.#units.get(other)?.job,
        );
      if (job?.type === 'start' && held) continue;
      this.#waiting.delete(unit);
      if (!job) continue;
      job.running = true;
      if (job.type !== 'start') this.#stop(unit);
      else if (activeState === 'active') this.#finish(unit, 'done');
      else if (!this.processes.has(unit.name)) this.#start(unit);
    }
  }

  #start(unit: FakeUnit) {
    const { name, definition } = unit;
    const setting = (section: string, key: string) => lastValue(definition.entries, section, key);
    const condition = setting('Unit', 'ConditionPathExists');
    if (condition && this.#files.peek(condition) === undefined) return this.#finish(unit, 'skipped');
    const triggered = triggeredUnit(name, definition.entries);
    const service = triggered && !isTemplate(triggered) ? this.unit(triggered) : undefined;
    if (service && (service.definition.loadState !== 'loaded' || (name.endsWith('.socket') && isUp(service))))
      return this.#finish(unit, 'failed');
    this.#lastRuns.set(name, this.#clock.date().getTime());
    Object.assign(unit, {
      invocationID: `${this.#clock.now()}-${++this.#invocations}`,
      result: 'success',
      exit: undefined,
      startedAt: this.#clock.date().getTime(),
    });
    if (name === FENCE_UNIT) return this.#startFence(unit);

    const process = { unit: name, content: definition.content, invocationID: unit.invocationID };
    unit.behaviour = { ...behaviourOf(definition, this.#files), ...this.#options.behave?.(name, definition.content) };
    if (this.squatted.has(unit.behaviour.listens?.port)) unit.behaviour = { exit: { afterMs: 10, status: 98 } };
    this.processes.set(name, process);
    this.#options.onStart?.(process);
    this.#set(unit, 'activating', 'start');
    const { startMs = this.#options.startMs ?? 5, exit } = unit.behaviour;
    const runToEnd = () => exit && this.#later(unit, exit.afterMs, () => this.endProcess(name, exit.status));
    if (setting('Service', 'Type') === 'oneshot') return void runToEnd();
    this.#later(unit, startMs, () => {
      runToEnd();
      if (name.endsWith('.timer')) {
        const now = this.#clock.date().getTime();
        const stamp = setting('Timer', 'Persistent')
          ? Number(this.#files.peek(stampPath(name))) || undefined
          : undefined;
        unit.timer = { armedAt: now, countsFrom: now, stamp };
        this.#arm(unit);
      } else this.#set(unit, 'active', name.endsWith('.service') ? 'running' : 'waiting');
      this.#finish(unit, 'done');
    });
  }

  #arm(unit: FakeUnit) {
    const { name, definition, timer } = unit;
    const triggered = triggeredUnit(name, definition.entries);
    const now = this.#clock.date().getTime();
    unit.nextElapse = nextElapse(definition.entries, timer, this.#lastRuns.get(triggered), now);
    this.#later(unit, Math.max(0, (unit.nextElapse ?? Infinity) - now), () => {
      try {
        this.enqueue('start', triggered);
      } catch {
        return this.#down(Object.assign(unit, { result: 'resources' }), true);
      }
      timer.lastTrigger = Math.max(this.#clock.date().getTime(), unit.nextElapse);
      if (lastValue(definition.entries, 'Timer', 'Persistent'))
        void this.#files.write(stampPath(name), String(timer.lastTrigger));
      this.#options.onTick?.(name);
      this.#arm(unit);
    });
    this.#set(unit, 'active', unit.nextElapse === undefined ? 'elapsed' : 'waiting');
  }

  #stop(unit: FakeUnit) {
    if (unit.activeState === 'deactivating') return;
    if (!this.processes.has(unit.name)) return this.#down(unit, unit.activeState === 'failed');
    const midway =
      unit.activeState === 'activating' && lastValue(unit.definition.entries, 'Service', 'Type') === 'oneshot';
    this.#set(unit, 'deactivating', 'stop');
    this.#later(unit, unit.behaviour.stopMs ?? this.#options.stopMs ?? 5, () => {
      Object.assign(unit, { exit: { status: 15, killed: true }, result: midway ? 'signal' : 'success' });
      this.#down(unit, midway);
    });
  }

  #exited(unit: FakeUnit, exit: { status: number; killed: boolean }) {
    const setting = (key: string) => lastValue(unit.definition.entries, 'Service', key);
    const bad = exit.status !== 0;
    Object.assign(unit, { exit, result: !bad ? 'success' : exit.killed ? 'signal' : 'exit-code' });
    const wantsRestart = setting('Restart') === 'always' || (bad && setting('Restart') === 'on-failure');
    const restartMs = Number(setting('RestartSec') ?? 0.1) * 1000;
    if (!bad && setting('RemainAfterExit') === 'yes' && unit.activeState !== 'deactivating') {
      this.#dropProcess(unit);
      this.#set(unit, 'active', 'exited');
      this.#finish(unit, 'done');
    } else if (wantsRestart && (unit.job?.type ?? 'start') === 'start' && !this.#isAtStartLimit(unit, restartMs)) {
      this.#dropProcess(unit);
      this.#set(unit, 'activating', 'auto-restart');
      if (unit.job) this.#finish(unit, bad ? 'failed' : 'done');
      this.#later(unit, restartMs, () => {
        unit.restarts++;
        this.enqueue('start', unit.name);
      });
    } else this.#down(unit, bad);
  }

  /** Five starts within 10 s, if the runs are all like the last. */
  #isAtStartLimit({ restarts, startedAt = 0, definition }: FakeUnit, restartMs: number) {
    const cycleMs = this.#clock.date().getTime() - startedAt + restartMs;
    const unlimited = lastValue(definition.entries, 'Unit', 'StartLimitIntervalSec') === '0';
    return !unlimited && restarts >= START_LIMIT - 1 && cycleMs <= 2000;
  }

  #down(unit: FakeUnit, failed: boolean) {
    unit.cancel();
    this.#dropProcess(unit);
    const { job } = unit;
    this.#set(unit, failed ? 'failed' : 'inactive', failed ? 'failed' : 'dead', job ? undefined : 'done');
    if (job?.type === 'restart') {
      unit.job = { type: 'start', running: false };
      this.#waiting.add(unit);
    } else if (job?.type === 'stop') {
      this.#finish(unit, 'stopped');
    } else if (job?.running) {
      this.#finish(unit, failed ? 'failed' : 'done');
    }
    if (!unit.job) for (const other of this.#dependents(unit, 'bindsTo')) if (isUp(other)) this.#install(other, 'stop');
    const fence = this.#units.get(FENCE_UNIT);
    if (fence?.activeState === 'deactivating' && !this.#fenced().some(isUp)) this.#down(fence, false);
    this.#dispatch();
  }

  #finish(unit: FakeUnit, event: UnitEvent) {
    unit.job = undefined;
    if (event === 'skipped' || event === 'dependency') {
      const start = { id: `start-${++this.#invocations}`, result: event, restarted: false };
      for (const observer of this.endObservers)
        observer(unit.name, { ...start, endedAt: this.#clock.date().getTime() });
    }
    // A restart that comes to no run leaves the unit down.
    if (unit.subState === 'auto-restart' && (event === 'skipped' || event === 'dependency'))
      Object.assign(unit, { activeState: 'inactive', subState: 'dead' });
    this.#set(unit, unit.activeState, unit.subState, event);
    if ((event === 'failed' || event === 'dependency') && unit.activeState !== 'active') {
      for (const other of this.#dependents(unit, 'requires'))
        if (other.job?.type === 'start' && !other.job.running) this.#finish(other, 'dependency');
    }
    this.#dispatch();
  }

  #startFence(unit: FakeUnit) {
    const expired = this.#deadline() <= this.#uptime();
    this.#set(unit, expired ? 'failed' : 'active', expired ? 'failed' : 'running');
    this.#watchDeadline();
    this.#finish(unit, expired ? 'failed' : 'done');
  }

  #watchDeadline() {
    const unit = this.#units.get(FENCE_UNIT);
    if (unit?.activeState === 'active') this.#later(unit, this.#deadline() - this.#uptime(), () => this.#reap(unit));
  }

  #reap(fence: FakeUnit) {
    const fenced = this.#fenced().filter(isUp);
    if (fenced.length === 0) return this.#down(fence, false);
    this.#set(fence, 'deactivating', 'stop-post');
    const graces = fenced.map(({ name }) => [name, Number(this.#files.peek(`${FENCE}/units/${name}`))] as const);
    const timers = graces.map(([name, grace]) => this.#clock.after(grace * 800, () => this.endProcess(name)));
    fence.cancel = () => timers.forEach((cancel) => void cancel());
    for (const unit of this.#dependents(fence, 'bindsTo')) if (isUp(unit)) this.#install(unit, 'stop');
    this.#dispatch();
  }

  #fenced() {
    return [...this.#units.values()].filter(({ name }) => this.#files.peek(`${FENCE}/units/${name}`));
  }

  #deadline() {
    return Number(this.#files.peek(`${FENCE}/deadline`) ?? 0) * 10;
  }

  #later(unit: FakeUnit, ms: number, action: () => void) {
    unit.cancel();
    unit.cancel = Number.isFinite(ms) ? this.#clock.after(ms, action) : () => {};
  }

  #dropProcess({ name }: FakeUnit) {
    const process = this.processes.get(name);
    this.processes.delete(name);
    if (process) this.#options.onStop?.(process);
  }

  #set(unit: FakeUnit, activeState: string, subState: string, event?: UnitEvent) {
    const wasRunning = isUp(unit) && unit.subState !== 'auto-restart';
    Object.assign(unit, { activeState, subState });
    if (wasRunning && (!isUp(unit) || subState === 'auto-restart'))
      for (const observer of this.endObservers) observer(unit.name, this.endOf(unit));
    for (const observer of this.observers) observer(unit, event);
    if (activeState === 'inactive' && !unit.job) this.#units.delete(unit.name);
  }
}
