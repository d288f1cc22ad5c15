import { UNIT_DEFAULTS } from '../../crd/unit.ts';
import { isJob } from '../../unit/workload.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { copiesOf, healthOf, type Instance, isDown, isJobRun, isSkipped, servesRejected } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

export function maxUnavailableOf({ spec }: ValidUnit, instances: number): number {
  const { maxUnavailable: max = UNIT_DEFAULTS.maxUnavailable } = spec.update ?? {};
  return Math.max(1, typeof max === 'number' ? max : Math.floor((Number.parseInt(max, 10) * instances) / 100));
}

/** One Unit's disruption budget for one round. Updates, moves and removals all draw on it. */
export class DisruptionBudget {
  /** When an instance that is Ready will have been so for long enough. */
  nextAvailableAt: number | undefined;
  readonly #now: number;
  readonly #max: number;
  readonly #minReadyMs: number;
  /** Instances that have a place, or are between two, and cannot be relied on. */
  readonly #unavailable = new Set<Instance>();
  readonly #overlapping = new Set<Instance>();
  /** Instances with no place at all. They hold up no update or move, but no more may join them. */
  #stranded = 0;
  #removing = 0;

  constructor(state: ClusterState, unit: ValidUnit, instances: readonly Instance[], now: number) {
    const { minReadySeconds = UNIT_DEFAULTS.minReadySeconds } = unit.spec.update ?? {};
    const { global } = unit.compiled.rules;
    const counted = global ? instances.filter((instance) => !isSkipped(instance)) : instances;
    this.#now = now;
    this.#max = maxUnavailableOf(unit, counted.length);
    this.#minReadyMs = unit.desiredState === 'launched' && !isJobRun(unit) ? minReadySeconds * 1000 : 0;
    // A timer's job proves itself only at its next tick, and no change interrupts it.
    const isTriggeredJob = unit.desiredState === 'loaded' && isJob(unit.compiled);
    const stands = (copy: Instance): boolean =>
      this.isAvailable(copy) || servesRejected(copy) || (isTriggeredJob && healthOf(copy)?.converged === true);
    for (const instance of counted) {
      if (instance.predecessor) this.#overlapping.add(instance);
      if (!instance.current && instance.leftovers.length === 0) this.#stranded++;
      else if (copiesOf(state, instance).some(stands)) continue;
      else if (!global || instance.machine?.live) this.#unavailable.add(instance);
    }
    for (const { retired, spec } of state.assignmentsOfUnit(unit.name)) {
      if (retired && state.machine(spec.machine).live) this.#removing++;
    }
    // A removal is over once the stop is confirmed and as much time has passed as an update would take.
    const departed = state.lastDeparture(unit.name);
    if (departed !== undefined && !this.#hasLasted(departed)) this.#removing++;
  }

  /** Ready, and for `minReadySeconds`. */
  isAvailable(instance: Instance): boolean {
    const since = instance.current?.readySince ?? this.#now;
    const health = healthOf(instance, { readyMs: this.#now - since, minReadyMs: this.#minReadyMs });
    // Asked for its own sake too: it notes when to look again.
    return health?.state === 'Ready' && (health.available || this.#hasLasted(since));
  }

  /** Since when it has had to become available: from its change or, if it has been so since, from its last break. */
  awaitedSince({ current }: Instance): number {
    const proven = (current?.longestReadyMs ?? -1) >= this.#minReadyMs;
    return (proven ? current?.brokenAt : current?.triedSince) ?? this.#now;
  }

  mayDisturb(instance: Instance): boolean {
    return isDown(instance) || this.#othersUnavailable(instance) < this.#max;
  }

  disturb(instance: Instance): void {
    this.#unavailable.add(instance);
  }

  /** A move that overlaps takes nothing down, so only their number at one time is limited. */
  mayOverlap(instance: Instance): boolean {
    return isDown(instance) || this.#overlapping.size < this.#max;
  }

  overlap(instance: Instance): void {
    this.#overlapping.add(instance);
  }

  /** Whether it may be taken off its machine although it has nowhere to go. */
  mayRemove(instance: Instance): boolean {
    return isDown(instance) || this.#othersUnavailable(instance) + this.#stranded + this.#removing < this.#max;
  }

  /** Whether a copy may go whose replacement is waiting for just that, and so cannot be asked to be available first. */
  mayMakeWay(instance: Instance): boolean {
    return isDown(instance) || this.#removing < this.#max;
  }

  remove(instance: Instance): void {
    this.#unavailable.delete(instance);
    this.#removing++;
  }

  #othersUnavailable(instance: Instance): number {
    return this.#unavailable.size - (this.#unavailable.has(instance) ? 1 : 0);
  }

  #hasLasted(since: number): boolean {
    const at = since + this.#minReadyMs;
    if (at > this.#now) this.nextAvailableAt = Math.min(at, this.nextAvailableAt ?? at);
    return at <= this.#now;
  }
}
