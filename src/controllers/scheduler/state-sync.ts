import { machineLeaseName, machineOfLease } from '../../crd/lease.ts';
import { revisionName } from '../../crd/revision.ts';
import { ClusterState } from '../../planner/state/cluster-state.ts';
import type { KnownConfigMaps } from '../../planner/state/config-maps.ts';
import { machineFacts } from '../../planner/state/machine-view.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Batches, type Member } from './batches.ts';

/** Carries changes from the caches into the scheduler's state. They wait here while a plan is being written. */
export class StateSync {
  readonly state = new ClusterState();
  readonly #caches: Caches;
  readonly #clock: Clock;
  readonly #units = new Set<string>();
  readonly #machines = new Set<string>();
  readonly #assignments = new Set<string>();
  readonly #revisions = new Set<string>();
  readonly #batches = new Batches();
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

  /** The Units that borrow from them are looked at anew. */
  setConfigMaps(known: KnownConfigMaps): void {
    this.state.configMaps.known = known;
    for (const { name, borrowed } of this.state.units.values()) if (borrowed) this.#units.add(name);
  }

  /** Returns when to flush again, if changes are being held back for the rest of their batch. */
  flush(): number | undefined {
    const { assignments, units } = this.#caches;
    const now = this.#clock.now();
    for (const name of drain(this.#machines)) this.#offer('Machine', name, now);
    for (const name of drain(this.#assignments)) this.state.setStored(name, assignments.entry(name), now);
    for (const name of drain(this.#revisions)) this.#takeRevision(name);
    const changed = drain(this.#units);
    // Deletions last, so that they find their batch open.
    for (const name of changed) if (units.entry(name)) this.#offer('Unit', name, now);
    for (const name of changed) if (!units.entry(name)) this.#offer('Unit', name, now);
    this.#primed = true;
    for (const [kind, name] of this.#batches.release(now)) this.#take(kind, name, now);
    return this.#batches.nextDeadline;
  }

  #offer(kind: Member, name: string, now: number): void {
    const { machines, units } = this.#caches;
    const object = (kind === 'Unit' ? units : machines).entry(name)?.object;
    const held = this.#primed && this.#batches.hold(kind, name, object, now);
    if (!held || this.#cannotWait(kind, name)) this.#take(kind, name, now);
  }

  /** A machine that returns must count at once, and what runs under a Unit that the state lacks would look abandoned. */
  #cannotWait(kind: Member, name: string): boolean {
    if (kind === 'Machine') return !this.state.machine(name).live;
    return !this.state.units.get(name) && this.state.assignmentsOfUnit(name).size > 0;
  }

  #take(kind: Member, name: string, now: number): void {
    const { machines, leases, units } = this.#caches;
    if (kind === 'Unit') this.state.setUnit(name, units.entry(name));
    else this.state.setMachine(name, machineFacts(machines.entry(name), leases.get(machineLeaseName(name))), now);
    this.#batches.passed(kind, name, (kind === 'Unit' ? units : machines).entry(name)?.object);
  }

  #takeRevision(name: string): void {
    const revision = this.#caches.revisions.get(name);
    if (revision && revisionName(revision.spec) === name) this.state.addRevision(name, revision.spec);
    else if (this.state.revisions.delete(name)) {
      for (const unit of this.state.units.values())
        if (unit.valid && unit.compiled.revisionName === name) this.state.touch(unit.name);
    }
  }
}

function drain(names: Set<string>): string[] {
  const all = [...names];
  names.clear();
  return all;
}
