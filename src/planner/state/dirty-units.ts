import TinyQueue from 'tinyqueue';
import type { UnitReason } from '../../crd/reasons.ts';
import { drain } from './collections.ts';
import { MultiMap } from './multimap.ts';

/** What the last plan of a Unit left open, and so what brings it back to the planner. */
export interface Requeue {
  /** Room or a machine coming free could help it. */
  readonly wantsRoom: boolean;
  /** When time alone will change its plan. */
  readonly wakeAt: number | undefined;
  /** That time is a step of a failover. */
  readonly urgent?: boolean;
  /** Other Units whose progress could help it. */
  readonly awaits?: ReadonlySet<string>;
  /** Why each instance waits. */
  readonly pendingReasons: ReadonlyMap<string, { readonly reason: UnitReason; readonly message: string }>;
}

/** What a round needs to know in order to choose its Units. */
export interface Costs {
  /** Roughly, how many instances its plan has. */
  weightOf(unit: string): number;
  /** The Units that must be planned with it. */
  companionsOf(unit: string): Iterable<string>;
  /** Negative if the first has the earlier claim on machines. */
  compare(a: string, b: string): number;
}

/** In instances. */
export interface RoundLimits {
  /**
   * Changes that come together are planned together up to this size. More go to the backlog, of which a round takes as
   * much again, give or take a Unit.
   */
  readonly wave: number;
  /** The same, in a round that deals with a lost machine. It takes nothing from the backlog. */
  readonly besideFailover: number;
}

const LIMITS: RoundLimits = { wave: 20_000, besideFailover: 1000 };

/** Reports are worth a plan of this size at once, as that of a Unit at rest is, and of so many instances more for each. */
const SMALL_PLAN = 32;
const INSTANCES_PER_REPORT = 2;
const SWEEP_REST = { msEach: 0.2, maxMs: 15_000 };

/** The Units whose plans may be out of date, and which of them the next round takes. */
export class DirtyUnits {
  limits = LIMITS;
  /** Until then, agents' reports count in every plan but cause none. */
  reportsWaitUntil = -Infinity;
  roomChanged = false;
  readonly #changed = new Set<string>();
  /** Units of which only Assignments' statuses have changed, and how many since their last plans. */
  readonly #reported = new Set<string>();
  readonly #reports = new Map<string, number>();
  /** Those of them whose plans are large for so few reports. They wait for more, or for the next sweep. */
  readonly #deferred = new Set<string>();
  #sweepAt = -Infinity;
  /** Units whose specs have changed since they were last planned, and those that wait for all of them to be. */
  readonly #edited = new Set<string>();
  readonly #awaitingEdits = new Set<string>();
  /** Oldest first. */
  readonly #backlog = new Set<string>();
  /** Those that have something on a lost machine. They go first. */
  readonly #urgent = new Set<string>();
  readonly #postponed = new Map<string, number>();
  readonly #requeues = new Map<string, Requeue>();
  readonly #wantRoom = new Set<string>();
  readonly #awaitedBy = new MultiMap<string>();
  readonly #wakeAt = new Map<string, number>();
  readonly #urgentAt = new Map<string, number>();
  /** With entries that `#wakeAt` no longer bears out. */
  readonly #alarms = new TinyQueue<{ readonly at: number; readonly unit: string }>([], (a, b) => a.at - b.at);

  get hasBacklog(): boolean {
    return this.#backlog.size > 0;
  }

  get hasOnlyBacklog(): boolean {
    return this.hasBacklog && this.#changed.size + this.#reported.size + this.#deferred.size === 0 && !this.roomChanged;
  }

  add(unit: string): void {
    if (!this.#postponed.has(unit)) this.#changed.add(unit);
  }

  addEdited(unit: string): void {
    if (!this.#postponed.has(unit)) this.#edited.add(unit);
    this.add(unit);
  }

  /** Whether the last round that was taken has left edits for later ones. If so, the Unit is planned again after those. */
  awaitsEdits(unit: string): boolean {
    if (this.#edited.size > 0) this.#awaitingEdits.add(unit);
    return this.#edited.size > 0;
  }

  addReported(unit: string): void {
    this.#reported.add(unit);
    this.#reports.set(unit, (this.#reports.get(unit) ?? 0) + 1);
  }

  addUrgent(unit: string): void {
    if (!this.#postponed.has(unit)) this.#urgent.add(unit);
    this.add(unit);
  }

  /** Plans this Unit again at that time, and not on its own account before: its writes fail. */
  postpone(unit: string, until: number): void {
    this.#postponed.set(unit, until);
    for (const names of [this.#changed, this.#backlog, this.#urgent, this.#edited]) names.delete(unit);
    if (this.#edited.size === 0) for (const other of drain(this.#awaitingEdits)) this.add(other);
  }

  isPostponed(unit: string): boolean {
    return this.#postponed.has(unit);
  }

  requeue(unit: string): Requeue | undefined {
    return this.#requeues.get(unit);
  }

  setRequeue(unit: string, requeue: Requeue): void {
    const { wantsRoom, wakeAt, urgent, awaits = [], pendingReasons } = requeue;
    const isOpen = wantsRoom || wakeAt !== undefined || pendingReasons.size > 0;
    for (const other of this.#requeues.get(unit)?.awaits ?? []) this.#awaitedBy.delete(other, unit);
    for (const other of isOpen ? awaits : []) this.#awaitedBy.add(other, unit);
    this.#wantRoom[wantsRoom ? 'add' : 'delete'](unit);
    put(this.#requeues, unit, isOpen ? requeue : undefined);
    this.setAlarm(unit, wakeAt, urgent);
  }

  setAlarm(unit: string, at: number | undefined, urgent = false): void {
    if (at !== undefined && at !== this.#wakeAt.get(unit)) this.#alarms.push({ at, unit });
    put(this.#wakeAt, unit, at);
    put(this.#urgentAt, unit, urgent ? at : undefined);
  }

  /** When the next round is due: now, later, or (Infinity) not until something changes. */
  dueAt(now: number): number {
    if (this.roomChanged || this.#changed.size > 0 || this.hasBacklog) return now;
    const readyAt = this.#reported.size > 0 ? now : this.#deferred.size > 0 ? this.#sweepAt : Infinity;
    const reportsAt = Math.max(now, readyAt, this.reportsWaitUntil);
    return Math.min(reportsAt, this.#nextAlarm()?.at ?? Infinity, earliest(this.#postponed));
  }

  /** When the next step of a failover is due. */
  get urgentAt(): number {
    return this.#urgent.size > 0 ? -Infinity : earliest(this.#urgentAt);
  }

  /** The Units of the next round. With `everything`, it has no limit unless a machine was lost. */
  take(now: number, costs: Costs, everything: boolean): Set<string> {
    const waves = this.#takeWaves(now, costs);
    const { wave, besideFailover } = this.limits;
    const scope = new Set<string>();
    extend(scope, this.#urgent, wave, costs);
    const failover = scope.size > 0;
    const unbounded = everything && !failover;
    for (const units of waves) {
      const more = new Set(scope);
      const limit = unbounded ? Infinity : failover ? besideFailover : wave;
      if (extend(more, units, limit, costs) <= limit) for (const unit of more) scope.add(unit);
      else for (const unit of units.sort(costs.compare)) this.#backlog.add(unit);
    }
    if (!failover) extend(scope, this.#backlog, unbounded ? Infinity : wave, costs);
    for (const unit of scope) this.#strike(unit, scope);
    for (const unit of this.#edited.size === 0 ? drain(this.#awaitingEdits) : []) if (!scope.has(unit)) this.add(unit);
    return scope;
  }

  #strike(unit: string, scope: ReadonlySet<string>): void {
    for (const names of [this.#backlog, this.#urgent, this.#edited, this.#reports]) names.delete(unit);
    // Its reports have been in no wave, which would have brought along those that await them.
    for (const other of this.#deferred.delete(unit) ? this.#awaitedBy.get(unit) : [])
      if (!scope.has(other)) this.add(other);
  }

  /** The Units that have come due since the last round, in waves that may each be too large. */
  #takeWaves(now: number, costs: Costs): string[][] {
    for (const [unit, until] of this.#postponed) if (until <= now && this.#postponed.delete(unit)) this.add(unit);
    for (let alarm = this.#nextAlarm(); alarm && alarm.at <= now; alarm = this.#nextAlarm()) {
      this.#wakeAt.delete(alarm.unit);
      if (this.#urgentAt.delete(alarm.unit)) this.addUrgent(alarm.unit);
      else this.add(alarm.unit);
    }
    const reported = now >= this.reportsWaitUntil ? this.#takeReported(now, costs) : [];
    const hopeful = this.roomChanged ? [...this.#wantRoom] : [];
    this.roomChanged = false;
    return [drain(this.#changed), reported, hopeful].map((units) =>
      [...units, ...units.flatMap((unit) => [...this.#awaitedBy.get(unit)])].filter((unit) => !this.isPostponed(unit)),
    );
  }

  /** While a whole cluster starts, every Unit has news all the time, and to plan each for its every report would never end. */
  #takeReported(now: number, { weightOf }: Costs): string[] {
    const due: string[] = [];
    for (const unit of drain(this.#reported)) {
      if (weightOf(unit) <= SMALL_PLAN + INSTANCES_PER_REPORT * (this.#reports.get(unit) ?? 0)) due.push(unit);
      else this.#deferred.add(unit);
    }
    if (now < this.#sweepAt) return due;
    const swept = drain(this.#deferred);
    const weight = swept.reduce((sum, unit) => sum + weightOf(unit), 0);
    if (weight > this.limits.wave) this.#sweepAt = now + Math.min(weight * SWEEP_REST.msEach, SWEEP_REST.maxMs);
    return [...due, ...swept];
  }

  #nextAlarm(): { readonly at: number; readonly unit: string } | undefined {
    for (let alarm = this.#alarms.peek(); alarm; alarm = this.#alarms.peek()) {
      if (this.#wakeAt.get(alarm.unit) === alarm.at) return alarm;
      this.#alarms.pop();
    }
    return undefined;
  }
}

/** Adds Units, each with its companions, until they weigh more than the limit. Returns their weight. */
function extend(scope: Set<string>, units: Iterable<string>, limit: number, costs: Costs): number {
  let weight = 0;
  for (const first of units) {
    if (weight > limit) break;
    const open = [first];
    for (let unit = open.pop(); unit !== undefined; unit = open.pop()) {
      if (scope.has(unit)) continue;
      scope.add(unit);
      weight += costs.weightOf(unit);
      for (const companion of costs.companionsOf(unit)) open.push(companion);
    }
  }
  return weight;
}

function put<Value>(map: Map<string, Value>, key: string, value: Value | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}

function earliest(times: ReadonlyMap<string, number>): number {
  let first = Infinity;
  for (const time of times.values()) first = Math.min(first, time);
  return first;
}
