import type { Assignment, AssignmentSpec, AssignmentStatus } from '../../crd/assignment.ts';
import { FEATURES } from '../../crd/features.ts';
import { compareText, sameJson } from '../../crd/json.ts';
import type { UnitReason } from '../../crd/reasons.ts';
import type { Decoded } from '../../crd/resource.ts';
import type { RevisionSpec } from '../../crd/revision.ts';
import type { UnitSpec, UnitStatus } from '../../crd/unit.ts';
import { matchesAny } from '../../unit/glob.ts';
import { conflictBetween } from '../../unit/rules.ts';
import { type AssignmentView, viewAssignment } from './assignment-view.ts';
import { Bindings } from './bindings.ts';
import { ConfigMapIndex } from './config-maps.ts';
import { type MachineFacts, MachineView } from './machine-view.ts';
import { MultiMap } from './multimap.ts';
import { type RevisionView, viewRevision } from './revision-view.ts';
import { salvage, UNKNOWN } from './salvage.ts';
import { SecretIndex } from './secret-index.ts';
import { TakenAlong } from './taken-along.ts';
import { compareAge, UnitIndex } from './unit-index.ts';
import { isUp, serves, type UnitView, viewUnit } from './unit-view.ts';

/** What the last plan of a Unit left open, and so what brings it back to the planner. */
export interface Requeue {
  /** Room or a machine coming free could help it. */
  readonly wantsRoom: boolean;
  /** When time alone will change its plan. */
  readonly wakeAt: number | undefined;
  /** Other Units whose progress could help it. */
  readonly awaits?: ReadonlySet<string>;
  /** Why each instance waits. */
  readonly pendingReasons: ReadonlyMap<string, { readonly reason: UnitReason; readonly message: string }>;
}

/**
 * The cluster, indexed, and which Units' plans may be out of date. Planning only those is what makes one more unit
 * cost the same in a large cluster as in an empty one. Times are on the caller's monotonic clock.
 */
export class ClusterState {
  readonly units = new UnitIndex();
  readonly revisions = new Map<string, RevisionView>();
  readonly takenAlong = new TakenAlong();
  readonly machines = new Map<string, MachineView>();
  readonly bindings = new Bindings();
  readonly secrets = new SecretIndex();
  readonly configMaps = new ConfigMapIndex();
  /** Machines whose agent distrusts the store. */
  readonly heldMachines = new Set<MachineView>();
  /** Assignments that were deleted without having been retired, as they last were. */
  readonly vanished = new Map<string, AssignmentSpec>();
  /** What is wrong with each Assignment that cannot be read. */
  readonly unreadable = new Map<string, string>();
  /** When time alone will let an adoption go on. */
  adoptionDueAt = Infinity;
  /** The same for a reboot that waits for other instances to prove themselves. */
  rebootDueAt = Infinity;
  /** Machines that are being drained or rebalanced, or whose status may be out of date. */
  readonly busyMachines = new Set<MachineView>();
  /** Until then, agents' reports count in every plan but cause none. */
  reportsWaitUntil = -Infinity;
  readonly #assignments = new Map<string, AssignmentView>();
  readonly #byUnit = new MultiMap<AssignmentView>();
  readonly #byInstance = new MultiMap<AssignmentView>();
  readonly #departures = new Map<string, number>();
  readonly #requeues = new Map<string, Requeue>();
  readonly #dirty = new Set<string>();
  /** Units of which only an Assignment's status has changed. */
  readonly #reported = new Set<string>();
  readonly #postponed = new Map<string, number>();
  /** Features that a newer leader has put into Revisions, and that this one lacks. */
  readonly #unsupported = new Set<string>();
  #roomChanged = false;

  /** Call it before `setUnit`, which asks what the Revisions need. */
  addRevision(name: string, spec: RevisionSpec | undefined): void {
    const revision = viewRevision(spec);
    this.revisions.set(name, revision);
    for (const feature of revision.features) if (!FEATURES.includes(feature)) this.#unsupported.add(feature);
  }

  setUnit(name: string, entry: Decoded<UnitSpec, UnitStatus> | undefined): void {
    const previous = this.units.get(name);
    const borrowed = entry?.valid
      ? this.configMaps.borrow(entry.object.spec, entry.object.status, this.revisions)
      : undefined;
    const next = entry && viewUnit(entry, previous, this.#unsupported, borrowed);
    const respecified = !(previous?.valid && next?.valid && previous.compiled === next.compiled);
    if (respecified && previous?.valid) this.#touch(this.units.entangledWith(previous));
    if (respecified || isUp(previous) !== isUp(next) || serves(previous) !== serves(next)) {
      for (const unit of [previous, next]) {
        // Its own dependsOn may close or open a cycle, which every Unit in it reports.
        if (respecified && unit?.valid && unit.spec.dependsOn) this.#touch(this.units.allDependentsOf(unit));
        else if (unit) this.#touch(this.units.dependentsOf(unit));
      }
    }
    if (respecified && this.units.taintRemovers.has(name)) this.touchMachines();
    this.units.set(name, next);
    if (respecified || !sameMemory(previous, next)) this.#dirty.add(name);
    if (!next) this.#departures.delete(name);
  }

  setMachine(name: string, facts: MachineFacts, now: number): void {
    const machine = this.machine(name);
    const before = machine.facts;
    if (!sameJson(before, facts)) {
      if (before.revocation !== facts.revocation) machine.lostSince = now;
      if (before.hold?.token !== facts.hold?.token) machine.heldSince = now;
      machine.facts = facts;
      this.heldMachines[facts.hold ? 'add' : 'delete'](machine);
      this.bindings.invalidate(machine);
    }
    if (!sameJson({ ...before, memory: facts.memory }, facts)) {
      this.touchOccupants(machine);
      this.#touch(this.units.globals);
      this.busyMachines.add(machine);
      this.#roomChanged = true;
    }
    if (!facts.exists && !machine.lost && machine.occupants.size === 0) this.machines.delete(name);
  }

  /** Takes in what the store has under an Assignment's name. One that cannot be read is not an absent one. */
  setStored(name: string, entry: Decoded<AssignmentSpec, AssignmentStatus> | undefined, now: number): void {
    const problem = entry && !entry.valid ? entry.problem : undefined;
    const changed = problem !== this.unreadable.get(name);
    if (problem === undefined) this.unreadable.delete(name);
    else this.unreadable.set(name, problem);
    this.setAssignment(
      name,
      entry && (entry.valid ? entry.object : salvage(entry.object, this.#assignments.get(name)?.spec)),
      now,
    );
    // It may not say whose it is.
    if (changed) for (const unit of this.units.values()) this.#dirty.add(unit.name);
  }

  setAssignment(name: string, assignment: Assignment | undefined, now: number): void {
    const previous = this.#assignments.get(name);
    if (previous?.assignment === assignment) return;
    if (assignment) this.vanished.delete(name);
    else if (previous?.assignment.metadata.uid && !previous.retired && previous.spec.revision !== UNKNOWN)
      this.vanished.set(name, previous.spec);
    const outdated = sameJson(previous?.spec, assignment?.spec) ? this.#reported : this.#dirty;
    for (const spec of [previous?.spec, assignment?.spec]) if (spec) outdated.add(spec.unit);
    if (previous && !assignment) {
      this.#touch(this.units.claimants(previous.spec.unitName).map((unit) => unit.name));
      this.#touch(this.units.followersOf(previous.spec.unitName));
      if (this.units.get(previous.spec.unit)) this.#departures.set(previous.spec.unit, now);
    }
    for (const spec of [previous?.spec, assignment?.spec])
      if (spec?.binding) this.bindings.invalidate(this.machine(spec.machine));
    for (const { spec } of this.takenAlong.observe(name, assignment, now)) outdated.add(spec.unit);
    this.assume(name, assignment, now);
  }

  /** Takes in an Assignment that a plan is about to write, so that the rest of the plan counts it. */
  assume(name: string, assignment: Assignment | undefined, now: number): AssignmentView | undefined {
    const previous = this.#assignments.get(name);
    const next = assignment && viewAssignment(assignment, previous, now);
    if (previous) this.#index(previous, false);
    const newRules = next && !(previous?.spec.machine === next.spec.machine && sameRepulsion(previous, next));
    if (newRules) this.#findContests(next);
    if (next) this.#index(next, true);
    if (previous && mayFreeRoom(previous, next)) this.#roomChanged = true;
    return next;
  }

  machine(name: string): MachineView {
    let machine = this.machines.get(name);
    if (!machine) {
      machine = new MachineView(name);
      this.machines.set(name, machine);
    }
    return machine;
  }

  assignment(name: string): AssignmentView | undefined {
    return this.#assignments.get(name);
  }

  assignments(): Iterable<AssignmentView> {
    return this.#assignments.values();
  }

  assignmentsOfUnit(name: string): ReadonlySet<AssignmentView> {
    return this.#byUnit.get(name);
  }

  assignmentsOfInstance(unitName: string): ReadonlySet<AssignmentView> {
    return this.#byInstance.get(unitName);
  }

  /** When an Assignment of this Unit was last seen to go. */
  lastDeparture(unit: string): number | undefined {
    return this.#departures.get(unit);
  }

  /**
   * The Unit that a systemd name belongs to: the oldest claimant. Creation times have whole seconds, so among equals
   * the one that already runs it stays. A Unit that has become invalid keeps what it runs.
   */
  ownerOf(unitName: string): UnitView | undefined {
    const claimants = this.units.claimants(unitName);
    const [oldest] = claimants;
    for (const { spec, retired } of this.#byInstance.get(unitName)) {
      if (retired) continue;
      const running = this.units.get(spec.unit);
      if (running && !running.valid) return running;
      if (running && oldest && claimants.includes(running) && compareAge(running, oldest) === 0) return running;
    }
    return oldest;
  }

  requeue(unit: string): Requeue | undefined {
    return this.#requeues.get(unit);
  }

  setRequeue(unit: string, requeue: Requeue | undefined): void {
    if (requeue && (requeue.wantsRoom || requeue.wakeAt !== undefined || requeue.pendingReasons.size > 0))
      this.#requeues.set(unit, requeue);
    else this.#requeues.delete(unit);
  }

  touch(unit: string): void {
    this.#dirty.add(unit);
  }

  /** Plans this Unit again at that time, and not on its own account before: its writes fail. */
  postpone(unit: string, until: number): void {
    this.#postponed.set(unit, until);
  }

  isPostponed(unit: string): boolean {
    return this.#postponed.has(unit);
  }

  touchMachines(): void {
    for (const machine of this.machines.values()) this.busyMachines.add(machine);
  }

  touchOccupants(machine: MachineView): void {
    for (const { spec } of machine.occupants) this.#dirty.add(spec.unit);
  }

  /** When the next plan is due: now, later, or (Infinity) not until something changes. */
  nextPlanAt(now: number): number {
    if (this.#roomChanged || this.bindings.isOutdated) return now;
    for (const name of this.#dirty) if (!this.#postponed.has(name)) return now;
    let next = this.#reported.size > 0 ? Math.max(now, this.reportsWaitUntil) : Infinity;
    next = Math.min(next, this.adoptionDueAt, this.rebootDueAt);
    for (const until of this.#postponed.values()) next = Math.min(next, until);
    for (const [name, { wakeAt = Infinity }] of this.#requeues)
      if (!this.#postponed.has(name)) next = Math.min(next, wakeAt);
    return next;
  }

  /** Call it before a round decides anything. */
  refreshBindings(): void {
    const { instances, machines } = this.bindings.refresh();
    for (const machine of machines) this.busyMachines.add(machine);
    for (const instance of instances) this.touchInstance(instance);
  }

  touchInstance(unitName: string): void {
    for (const unit of this.units.claimants(unitName)) this.#dirty.add(unit.name);
    for (const { spec } of this.#byInstance.get(unitName)) this.#dirty.add(spec.unit);
  }

  /** The Units to plan now, in name order: those that are out of date, and all that are entangled with them. */
  takeScope(now: number): string[] {
    if (now >= this.reportsWaitUntil) {
      this.#touch(this.#reported);
      this.#reported.clear();
    }
    for (const [name, { wantsRoom, wakeAt, awaits = [] }] of this.#requeues) {
      for (const other of awaits) if (this.#dirty.has(other)) this.#dirty.add(name);
      if ((wantsRoom && this.#roomChanged) || (wakeAt !== undefined && wakeAt <= now)) this.#dirty.add(name);
    }
    for (const machine of this.busyMachines) if (machine.facts.rebalance !== undefined) this.touchOccupants(machine);
    for (const [name, until] of this.#postponed) {
      if (until > now) this.#dirty.delete(name);
      else {
        this.#postponed.delete(name);
        this.#dirty.add(name);
      }
    }
    // A set's iterator also visits what is added on the way.
    for (const name of this.#dirty) {
      const unit = this.units.get(name);
      if (unit?.valid) this.#touch(this.units.entangledWith(unit));
      for (const { spec } of this.#byUnit.get(name)) {
        if (unit?.valid && unit.compiled.instances.has(spec.unitName)) continue;
        this.#touch(this.units.claimants(spec.unitName).map((claimant) => claimant.name));
      }
    }
    const scope = [...this.#dirty].sort(compareText);
    for (const name of scope) this.secrets.forget(name);
    this.#dirty.clear();
    this.#roomChanged = false;
    return scope;
  }

  #touch(units: Iterable<string>): void {
    for (const unit of units) this.#dirty.add(unit);
  }

  #findContests(newcomer: AssignmentView): void {
    const machine = this.machine(newcomer.spec.machine);
    for (const other of machine.rivalsOf(newcomer.spec.unitName, newcomer.spec)) {
      if (!clash(newcomer, other)) continue;
      machine.contested = true;
      this.#dirty.add(other.spec.unit);
    }
  }

  #index(view: AssignmentView, present: boolean): void {
    const { name, spec } = view;
    const verb = present ? 'add' : 'delete';
    this.#byUnit[verb](spec.unit, view);
    this.#byInstance[verb](spec.unitName, view);
    this.machine(spec.machine)[present ? 'add' : 'remove'](view);
    if (present) this.#assignments.set(name, view);
    else this.#assignments.delete(name);
  }
}

function clash({ spec: a }: AssignmentView, { spec: b }: AssignmentView): boolean {
  if (conflictBetween(a.unitName, a, b)) return true;
  return a.unitName !== b.unitName && (matchesAny(a.replaces, b.unitName) || matchesAny(b.replaces, a.unitName));
}

/** Whether two versions of a Unit with one spec agree in all else that a plan reads. Most status writes do. */
function sameMemory(previous: UnitView | undefined, next: UnitView | undefined): boolean {
  const memory = (unit: UnitView | undefined): unknown => {
    const { failedRollout, avoid, lastGoodRevision, inTransit } = unit?.status?.scheduling ?? {};
    return [
      unit?.restart,
      unit?.run,
      unit?.requests,
      inTransit,
      failedRollout,
      avoid,
      unit?.valid && lastGoodRevision === unit.compiled.revisionName ? undefined : lastGoodRevision,
    ];
  };
  return sameJson(memory(previous), memory(next));
}

function sameRepulsion({ spec: a }: AssignmentView, { spec: b }: AssignmentView): boolean {
  return sameJson(a.conflicts, b.conflicts) && sameJson(a.replaces, b.replaces);
}

function mayFreeRoom(previous: AssignmentView, next: AssignmentView | undefined): boolean {
  return (
    !next ||
    next.retired !== previous.retired ||
    next.takesRoom !== previous.takesRoom ||
    next.spec.machine !== previous.spec.machine ||
    !sameJson(previous.spec.resources, next.spec.resources) ||
    !sameJson(previous.ports, next.ports) ||
    !sameJson(previous.spec.paths, next.spec.paths) ||
    !sameRepulsion(previous, next)
  );
}
