import { BATCH } from '../../crd/annotations.ts';
import { machineLeaseName, machineOfLease } from '../../crd/lease.ts';
import { revisionName } from '../../crd/revision.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Clock } from '../../runtime/clock.ts';
import { ClusterState } from '../../scheduler/state/cluster-state.ts';
import { machineFacts } from '../../scheduler/state/machine-view.ts';

/** How long after a batch's latest Unit the scheduler stops waiting for the rest. */
const BATCH_PATIENCE_MS = 3000;

interface Batch {
  readonly units: Set<string>;
  readonly size: number;
  giveUpAt: number;
}

/** Carries changes from the caches into the scheduler's state. They wait here while a plan is being written. */
export class Feed {
  readonly state = new ClusterState();
  readonly #caches: Caches;
  readonly #clock: Clock;
  readonly #units = new Set<string>();
  readonly #machines = new Set<string>();
  readonly #assignments = new Set<string>();
  readonly #revisions = new Set<string>();
  readonly #batches = new Map<string, Batch>();
  #primed = false;

  constructor(caches: Caches, clock: Clock, onChange: () => void) {
    this.#caches = caches;
    this.#clock = clock;
    const noteIn =
      (names: Set<string>) =>
      (name: string): void => {
        names.add(name);
        onChange();
      };
    caches.units.onChange(noteIn(this.#units));
    caches.machines.onChange(noteIn(this.#machines));
    caches.assignments.onChange(noteIn(this.#assignments));
    caches.revisions.onChange(noteIn(this.#revisions));
    caches.leases.onChange((lease) => {
      const machine = machineOfLease(lease);
      if (machine !== undefined) noteIn(this.#machines)(machine);
    });
  }

  /** Replaces what a plan assumed of this Assignment by what the cache holds. */
  recheck(assignment: string): void {
    this.#assignments.add(assignment);
  }

  /** Returns when to flush again, if Units are being held back for the rest of their batch. */
  flush(): number | undefined {
    const { machines, leases, assignments, units } = this.#caches;
    const now = this.#clock.now();
    for (const name of drain(this.#machines)) {
      this.state.setMachine(name, machineFacts(machines.entry(name), leases.get(machineLeaseName(name))), now);
    }
    for (const name of drain(this.#assignments)) this.state.setAssignment(name, assignments.get(name), now);
    for (const name of drain(this.#revisions)) this.#takeRevision(name);
    for (const name of drain(this.#units)) if (!this.#holdBack(name, now)) this.state.setUnit(name, units.entry(name));
    this.#primed = true;

    let next: number | undefined;
    for (const [id, batch] of this.#batches) {
      if (batch.units.size < batch.size && now < batch.giveUpAt) {
        next = Math.min(batch.giveUpAt, next ?? Infinity);
        continue;
      }
      this.#batches.delete(id);
      for (const name of batch.units) this.state.setUnit(name, units.entry(name));
    }
    return next;
  }

  #takeRevision(name: string): void {
    const revision = this.#caches.revisions.get(name);
    if (revision && revisionName(revision.spec) === name) this.state.revisions.add(name);
    else if (this.state.revisions.delete(name)) {
      for (const unit of this.state.units.values())
        if (unit.valid && unit.compiled.revisionName === name) this.state.touch(unit.name);
    }
  }

  #holdBack(name: string, now: number): boolean {
    const id = this.#caches.units.entry(name)?.object.metadata.annotations?.[BATCH];
    const size = Number(id?.split('/')[1]);
    if (!this.#primed || id === undefined || !(size > 1)) return false;
    if (id === this.state.units.get(name)?.object.metadata.annotations?.[BATCH]) return false;
    // What already runs under this name would look abandoned while its Unit is held back.
    if (!this.state.units.get(name) && this.state.assignmentsOfUnit(name).size > 0) return false;
    const batch = this.#batches.get(id) ?? { units: new Set<string>(), size, giveUpAt: 0 };
    if (!batch.units.has(name)) batch.giveUpAt = now + BATCH_PATIENCE_MS;
    batch.units.add(name);
    this.#batches.set(id, batch);
    return true;
  }
}

function drain(names: Set<string>): string[] {
  const all = [...names];
  names.clear();
  return all;
}
