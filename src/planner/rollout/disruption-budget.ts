import { UNIT_DEFAULTS } from '../../crd/unit.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { type Instance, isDown, isJobRun, isReady, servesRejected } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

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
    const { maxUnavailable = UNIT_DEFAULTS.maxUnavailable, minReadySeconds = UNIT_DEFAULTS.minReadySeconds } =
      unit.spec.update ?? {};
    const { global } = unit.compiled.rules;
    this.#now = now;
    this.#max = Math.max(
      1,
      typeof maxUnavailable === 'number'
        ? maxUnavailable
        : Math.floor((Number.parseInt(maxUnavailable, 10) * instances.length) / 100),
    );
    this.#minReadyMs = unit.desiredState === 'launched' && !isJobRun(unit) ? minReadySeconds * 1000 : 0;
    for (const instance of instances) {
      const { predecessor: old } = instance;
      if (old) this.#overlapping.add(instance);
      const copies = old
        ? [instance, { ...instance, current: old, machine: state.machine(old.spec.machine) }]
        : [instance];
      if (!instance.current && instance.leftovers.length === 0) this.#stranded++;
      else if (copies.some((copy) => this.isAvailable(copy) || servesRejected(copy))) continue;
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
    if (!isReady(instance)) return false;
    return this.#minReadyMs === 0 || this.#hasLasted(instance.current?.readySince ?? this.#now);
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
