import { isHeld, machineLeaseName, machineOfLease } from '../../crd/lease.ts';
import { revisionName } from '../../crd/revision.ts';
import type { Steps } from '../../crd/steps.ts';
import { ClusterState } from '../../planner/state/cluster-state.ts';
import { drain } from '../../planner/state/collections.ts';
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
  #hasLoss = false;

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
      if (machine === undefined) return;
      const stored = caches.leases.get(lease);
      this.#hasLoss ||= stored !== undefined && !isHeld(stored);
      noteIn(this.#machines)(machine);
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

  /** Whether a machine has been lost since the last flush. */
  get hasLoss(): boolean {
    return this.#hasLoss;
  }

  /**
   * When it ends, the state is as the caches are, whatever came during its pauses. Returns when to flush again, if
   * changes are being held back for the rest of their batch.
   */
  *flush(): Steps<number | undefined> {
    do yield* this.#takeChanges();
    while ([this.#machines, this.#assignments, this.#revisions, this.#units].some(({ size }) => size > 0));
    this.#hasLoss = false;
    return this.#batches.nextDeadline;
  }

  /** It reads the clock anew after each pause: a fence is counted from when its machine's loss is taken in. */
  *#takeChanges(): Steps {
    const clock = this.#clock;
    const { assignments, units } = this.#caches;
    // All at once, so that no Unit is taken without the Revisions that came before it.
    const [machines, stored, revisions, changed] = [
      drain(this.#machines),
      drain(this.#assignments),
      drain(this.#revisions),
      drain(this.#units),
    ];
    const present = changed.filter((name) => units.entry(name));
    const deleted = changed.filter((name) => !units.entry(name));
    for (const name of machines) yield this.#offer('Machine', name, clock.now());
    for (const name of stored) yield this.state.setStored(name, assignments.entry(name), clock.now());
    yield* this.#takeRevisions(revisions);
    // Deletions last, so that they find their batch open.
    for (const name of [...present, ...deleted]) yield this.#offer('Unit', name, clock.now());
    this.#primed = true;
    for (const [kind, name] of this.#batches.release(clock.now())) yield this.#take(kind, name, clock.now());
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
    return !this.state.units.get(name) && this.state.countAssignmentsOf(name) > 0;
  }

  #take(kind: Member, name: string, now: number): void {
    const { machines, leases, units } = this.#caches;
    if (kind === 'Unit') this.state.setUnit(name, units.entry(name));
    else this.state.setMachine(name, machineFacts(machines.entry(name), leases.get(machineLeaseName(name))), now);
    this.#batches.passed(kind, name, (kind === 'Unit' ? units : machines).entry(name)?.object);
  }

  *#takeRevisions(names: readonly string[]): Steps {
    const gone = new Set<string>();
    for (const name of names) {
      const revision = this.#caches.revisions.get(name);
      if (revision && revisionName(revision.spec) === name) yield this.state.addRevision(name, revision.spec);
      else if (this.state.revisions.delete(name)) gone.add(name);
    }
    for (const unit of gone.size > 0 ? this.state.units.values() : [])
      if (unit.valid && gone.has(unit.compiled.revisionName)) this.state.touch(unit.name);
  }
}
