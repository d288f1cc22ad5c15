import {
  type Assignment,
  AssignmentKind,
  type AssignmentStatus,
  currentStatus,
  isRetired,
} from '../../crd/assignment.ts';
import { timestamp } from '../../crd/conditions.ts';
import { isActive } from '../../crd/health.ts';
import { sameJson } from '../../crd/json.ts';
import { type Lease, LeaseKind, machineLeaseName, machineOfLease } from '../../crd/lease.ts';
import { MachineKind } from '../../crd/machine.ts';
import { hasReason } from '../../crd/reasons.ts';
import { API_VERSION, decode, type Kind, type Resource, readStatus } from '../../crd/resource.ts';
import { RevisionKind } from '../../crd/revision.ts';
import { UnitKind } from '../../crd/unit.ts';
import { type Plan, planRound } from '../plan.ts';
import type { Action } from '../round/actions.ts';
import { ClusterState } from '../state/cluster-state.ts';
import { isJobRun } from '../state/instance.ts';
import { isDisplaced, machineFacts } from '../state/machine-view.ts';
import type { MachineReport } from '../status/machine.ts';
import { nextUnitStatus } from '../status/merge.ts';
import type { UnitReport } from '../status/unit.ts';

/** Far beyond any rollout; it only keeps a bug from hanging a preview. */
const MAX_ROUNDS = 200_000;

/** What is Ready in the store is taken to have outlasted any `minReadySeconds`, as it has in a cluster at rest. */
const LONG_AGO = -86_400_000;

/** The real planner, run to its end against agents that do at once and without fail whatever they are asked. */
export class DryRun {
  readonly state = new ClusterState();
  readonly reports = new Map<string, UnitReport>();
  readonly actions: Action[] = [];
  readonly #machines = new Map<string, Resource>();
  readonly #leases = new Map<string, Lease>();
  readonly #date: Date;
  readonly #timestamp: string;
  readonly #unanswered: Plan[] = [];
  #now = 0;
  #serial = 0;

  constructor(objects: readonly Resource[], date: Date) {
    this.#date = date;
    this.#timestamp = timestamp(date);
    this.state.secrets.assumed = true;
    this.state.configMaps.assumed = true;
    for (const object of objects) if (object.kind === 'Revision') this.put(object);
    for (const object of objects) if (object.kind !== 'Revision') this.put(object);
    // What the agents have been asked already, they will do.
    for (const { name, assignment } of [...this.state.assignments()]) {
      if (this.state.unreadable.has(name)) continue;
      if (!currentStatus(assignment) || assignment.status?.outcome === 'Pending')
        this.state.setAssignment(name, this.#answer(assignment), 0);
    }
  }

  put(object: Resource): void {
    const { name } = object.metadata;
    if (object.kind === 'Unit') this.state.setUnit(name, decode(UnitKind, object));
    if (object.kind === 'Revision') this.state.addRevision(name, ifValid(RevisionKind, object)?.spec);
    if (object.kind === 'Assignment') this.state.setStored(name, decode(AssignmentKind, object), LONG_AGO);
    if (object.kind === 'Machine') this.#machines.set(name, object);
    const lease = object.kind === 'Lease' ? ifValid(LeaseKind, object) : undefined;
    if (lease) this.#leases.set(name, lease);
    const machine = object.kind === 'Machine' ? name : lease && machineOfLease(name);
    if (machine !== undefined) this.#viewMachine(machine);
  }

  delete({ kind, metadata: { name } }: Resource): void {
    if (kind === 'Unit') {
      this.state.setUnit(name, undefined);
      this.reports.delete(name);
    }
    if (kind === 'Machine' && this.#machines.delete(name)) this.#viewMachine(name);
  }

  /**
   * Plans until nothing is left to do but wait for something outside. A `brief` run may leave its last rounds
   * unanswered: the placements are then final, but the reports do not say Ready yet.
   */
  run(brief = false): void {
    this.#answerAll();
    for (let rounds = 0; rounds < MAX_ROUNDS; rounds++) {
      const due = this.state.nextPlanAt(this.#now);
      if (due === Infinity) return;
      this.#now = Math.max(this.#now, due);
      const plan = planRound(this.state, { now: this.#now, date: this.#date }, false);
      for (const [name, spec] of plan.revisions) this.state.addRevision(name, spec);
      for (const action of plan.actions) this.actions.push(action);
      for (const report of plan.units) this.reports.set(report.name, report);
      this.#unanswered.push(plan);
      if (!brief || !this.#needsNoAnswer(plan)) this.#answerAll();
    }
    throw new Error('the plan does not come to rest');
  }

  #answerAll(): void {
    for (const { actions, units, machines } of this.#unanswered.splice(0)) {
      for (const action of actions) this.#perform(action);
      for (const report of units) this.#publish(report);
      for (const report of machines) this.#publishBindings(report);
    }
  }

  /** Whether it only placed instances, nothing waits for them to start, and at most a backlog is left to plan. */
  #needsNoAnswer({ actions, units }: Plan): boolean {
    const { state } = this;
    const isAwaited = (name: string): boolean => {
      const unit = state.units.get(name);
      return unit !== undefined && !state.units.dependentsOf(unit).next().done;
    };
    if (!actions.every(({ type, spec }) => type === 'create' && spec.succeeds === undefined)) return false;
    if (!units.every(({ name, pending }) => pending.length === 0 && !isAwaited(name))) return false;
    // They would only look again whether their instances are Ready, and an answer has them do that in any case.
    for (const unit of new Set(actions.map(({ spec }) => spec.unit))) state.dirty.setAlarm(unit, undefined);
    return state.nextPlanAt(this.#now) === Infinity || state.dirty.hasOnlyBacklog;
  }

  #viewMachine(name: string): void {
    const machine = this.#machines.get(name);
    const facts = machineFacts(machine && decode(MachineKind, machine), this.#leases.get(machineLeaseName(name)));
    this.state.setMachine(name, facts, this.#now);
  }

  #perform(action: Action): void {
    const { name, spec } = action;
    if (action.type === 'delete') {
      this.state.setAssignment(name, undefined, this.#now);
      return;
    }
    const before = action.type === 'update' ? action.current : undefined;
    const metadata = before?.metadata ?? {
      name,
      uid: `planned-${++this.#serial}`,
      resourceVersion: '0',
      creationTimestamp: this.#timestamp,
      generation: 0,
    };
    const generation = (before?.metadata.generation ?? 0) + 1;
    const stored: Assignment = {
      apiVersion: API_VERSION,
      kind: 'Assignment',
      metadata: { ...metadata, generation },
      spec,
      status: before?.status,
    };
    this.state.setAssignment(name, this.#answer(stored, before?.spec.desiredState === 'loaded'), this.#now);
  }

  /** The Assignment once a live machine's agent has carried it out. */
  #answer(assignment: Assignment, wasLoaded = false): Assignment {
    const { spec, metadata, status: before } = assignment;
    const machine = this.state.machine(spec.machine);
    // A host that has only taken the name does not start it.
    if (!machine.live || (isDisplaced(assignment, machine) && !isRetired(assignment))) return assignment;
    const unit = this.state.units.get(spec.unit);
    const ran =
      unit?.valid && isJobRun(unit) && spec.desiredState === 'launched' && spec.revision === unit.compiled.revisionName;
    const status: AssignmentStatus = {
      observedGeneration: metadata.generation ?? 1,
      bootID: machine.facts.bootID ?? '',
      outcome: spec.desiredState === 'inactive' ? 'Unloaded' : 'Ready',
      revision: spec.staged && before?.restart === spec.restart ? before?.revision : spec.revision,
      restart: spec.restart,
      reload: spec.reload,
      stop: spec.stop,
      ports: before?.ports,
      bound: spec.binding?.since !== undefined || undefined,
      // A trigger's service stays one, and so has a rollout.
      reason: spec.desiredState === 'loaded' && wasLoaded && isTriggered(before) ? 'Idle' : undefined,
      runRequest: spec.run === undefined ? undefined : { token: spec.run, state: 'Succeeded' },
      job: ran ? { digest: unit.compiled.digest, restart: spec.restart, state: 'Succeeded' } : before?.job,
    };
    return { ...assignment, status };
  }

  #publishBindings({ name, bindings }: MachineReport): void {
    const object = this.#machines.get(name);
    const stored = object && readStatus(MachineKind, object);
    if (object && !sameJson(bindings, stored?.bindings ?? [])) this.put({ ...object, status: { ...stored, bindings } });
  }

  #publish(report: UnitReport): void {
    const object = this.state.units.get(report.name)?.object;
    if (!object) return;
    const stored = readStatus(UnitKind, object);
    // Machines to avoid run out by the wall clock, which stands still here.
    const scheduling = { ...report.status.scheduling, avoid: undefined, setbacks: undefined };
    const status = nextUnitStatus(stored, { ...report, status: { ...report.status, scheduling } }, this.#date);
    if (!sameJson(status, stored)) this.put({ ...object, status });
  }
}

function isTriggered(status: AssignmentStatus | undefined): boolean {
  return status !== undefined && (hasReason(status, 'Idle', 'Triggered') || isActive(status));
}

function ifValid<Spec, Status>(kind: Kind<Spec, Status>, object: Resource): Resource<Spec, Status> | undefined {
  const decoded = decode(kind, object);
  return decoded.valid ? decoded.object : undefined;
}
