import { AssignmentKind, type AssignmentSpec, type AssignmentStatus } from '../crd/assignment.ts';
import { LeaseKind, type LeaseSpec } from '../crd/lease.ts';
import { MachineKind, type MachineSpec, type MachineStatus } from '../crd/machine.ts';
import { RevisionKind, type RevisionSpec } from '../crd/revision.ts';
import { UnitKind, type UnitSpec, type UnitStatus } from '../crd/unit.ts';
import type { Store } from '../store/store.ts';
import type { Context } from './context.ts';
import { Informer } from './informer.ts';
import { runTogether, type Task } from './wait.ts';

/** The whole cluster, cached once for all of the leader's controllers. */
export class Caches {
  readonly store: Store;
  readonly units: Informer<UnitSpec, UnitStatus>;
  readonly revisions: Informer<RevisionSpec, unknown>;
  readonly assignments: Informer<AssignmentSpec, AssignmentStatus>;
  readonly machines: Informer<MachineSpec, MachineStatus>;
  readonly leases: Informer<LeaseSpec, unknown>;
  readonly #all: readonly Pick<Informer<unknown, unknown>, 'synced' | 'onSync' | 'run'>[];

  /** `confirmStore` keeps the listing of a replaced store from being mixed with what is known of the old one. */
  constructor(store: Store, context: Context, confirmStore?: Task) {
    this.store = store;
    this.units = new Informer(store, UnitKind, context, {}, confirmStore);
    this.revisions = new Informer(store, RevisionKind, context, {}, confirmStore);
    this.assignments = new Informer(store, AssignmentKind, context, {}, confirmStore);
    this.machines = new Informer(store, MachineKind, context, {}, confirmStore);
    this.leases = new Informer(store, LeaseKind, context, {}, confirmStore);
    this.#all = [this.units, this.revisions, this.assignments, this.machines, this.leases];
  }

  /** Nothing may be decided while this is false: what is missing from a cache may well exist. */
  get synced(): boolean {
    return this.#all.every(({ synced }) => synced);
  }

  onSync(listener: () => void): void {
    for (const informer of this.#all) informer.onSync(listener);
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(
      signal,
      this.#all.map((informer) => (running: AbortSignal) => informer.run(running)),
    );
  }
}
