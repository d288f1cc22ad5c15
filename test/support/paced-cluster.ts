import { type Assignment, AssignmentKind, type AssignmentStatus, currentStatus } from '../../src/crd/assignment.ts';
import { FEATURES } from '../../src/crd/features.ts';
import { sameJson } from '../../src/crd/json.ts';
import { MachineKind } from '../../src/crd/machine.ts';
import { API_VERSION, type Draft, decode } from '../../src/crd/resource.ts';
import { UnitKind, type UnitSpec } from '../../src/crd/unit.ts';
import { planRound } from '../../src/planner/plan.ts';
import type { Action } from '../../src/planner/round/actions.ts';
import { ClusterState } from '../../src/planner/state/cluster-state.ts';
import { machineFacts } from '../../src/planner/state/machine-view.ts';
import { nextUnitStatus } from '../../src/planner/status/merge.ts';
import type { UnitReport } from '../../src/planner/status/unit.ts';
import { changeOf } from '../../src/unit/change.ts';
import { isJob, parseWorkload } from '../../src/unit/workload.ts';
import { type MachineOptions, machineObjects, stored } from './planned-cluster.ts';

const BLANK = Object.fromEntries(Object.keys(AssignmentKind.spec.shape).map((field) => [field, undefined]));
const STEP_MS = 250;
const EPOCH = Date.parse('2030-01-01T00:00:00Z');

/** A service that stays up. The version `bad` fails instead. */
export const version = (name: string | number, more = ''): string =>
  `[Service]\nExecStart=/bin/serve ${name}\nExecReload=/bin/true\n${more}`;

/** What a scripted agent last did for an Assignment. */
interface Process {
  readonly spec: Assignment['spec'];
  up: boolean;
}

/**
 * The planner at its real pace, on a virtual clock. Its agents take a step to stop and another to start, so every
 * disturbance shows. A start fails if the content says `bad`, and a reload if a file does.
 */
export class PacedCluster {
  state = new ClusterState();
  now = 0;
  /** How much time passes after each change. */
  runMs = 60_000;
  readonly actions: Action[] = [];
  /** As `start web@1.service on a`, in order. */
  readonly events: string[] = [];
  /** Changes a report before it is stored. Returning undefined keeps the agent silent. */
  tamper = (status: AssignmentStatus, _: Assignment): AssignmentStatus | undefined => status;
  /** Called after every step. */
  onStep = (): void => {};
  /** Called before every round. */
  onRound = (): void => {};
  /** How many rounds may follow each other before the agents act. */
  roundsPerStep = 1;
  readonly #units = new Map();
  readonly #bindings = new Map();
  readonly #machines = new Map<string, MachineOptions>();
  readonly #revisions = new Map();
  readonly #assignments = new Map<string, Assignment>();
  readonly #processes = new Map<string, Process>();
  readonly #reports = new Map<string, UnitReport>();
  #history: Process[][] = [];
  #serial = 0;

  constructor(machines: Record<string, MachineOptions> = { a: {}, b: {}, c: {} }) {
    for (const [name, options] of Object.entries(machines)) this.#setMachine(name, options);
  }

  apply(...drafts: Draft[]) {
    for (const each of drafts) this.#setUnit(stored(each, this.#units.get(each.metadata.name)?.status));
    return this.run();
  }

  edit(name: string, fields: Partial<UnitSpec>, annotations = {}) {
    const { metadata, spec } = this.#units.get(name);
    const merged = { ...metadata, annotations: { ...metadata.annotations, ...annotations } };
    return this.apply({ ...this.#units.get(name), metadata: merged, spec: { ...spec, ...fields } });
  }

  /** Leaves the generation as it is. */
  annotate(name: string, key: string, value: string) {
    const { metadata, ...unit } = this.#units.get(name);
    this.#setUnit({ ...unit, metadata: { ...metadata, annotations: { ...metadata.annotations, [key]: value } } });
    return this.run();
  }

  delete(name: string) {
    this.#units.delete(name);
    this.state.setUnit(name, undefined);
    return this.run();
  }

  machine(name: string, options: MachineOptions = {}) {
    this.#setMachine(name, options);
    return this.run();
  }

  /** Releases the bindings that no Assignment has. */
  releaseUnused() {
    const used = ({ instance, since }) =>
      [...this.#assignments.values()].some(({ spec }) => spec.unitName === instance && spec.binding?.since === since);
    for (const [name, bindings] of this.#bindings) {
      const released = bindings.filter((each) => !used(each)).map((each) => ({ ...each, released: true }));
      this.#setMachine(name, { ...this.#machines.get(name), bindings: released });
    }
    return this.run();
  }

  /** Forgets all that is not stored. */
  changeLeader() {
    this.state = new ClusterState();
    for (const [name, spec] of this.#revisions) this.state.addRevision(name, spec);
    for (const [name, options] of this.#machines) this.#setMachine(name, options);
    for (const [name, assignment] of this.#assignments) this.state.setAssignment(name, assignment, this.now);
    for (const unit of this.#units.values()) this.#setUnit(unit);
  }

  /** Starts the units that are only loaded, as their triggers would. */
  trigger() {
    for (const [name, process] of this.#processes) {
      if (process.spec.desiredState !== 'loaded') continue;
      process.up = true;
      this.#report(this.#assignments.get(name), { outcome: 'Ready' });
    }
    return this.run();
  }

  /** Lets time pass. `events`, `actions` and the counts are about the latest run. */
  run(ms = this.runMs) {
    this.events.length = 0;
    this.actions.length = 0;
    this.#history = [];
    for (const end = this.now + ms; this.now < end; this.now += STEP_MS) {
      this.#history.push(this.#running());
      for (let round = 0; round < this.roundsPerStep && this.state.nextPlanAt(this.now) <= this.now; round++)
        this.#plan();
      for (const assignment of [...this.#assignments.values()]) this.#act(assignment);
      this.onStep();
    }
    return this;
  }

  /** How many of a Unit's instances were up, step by step. */
  counts(unit: string): number[] {
    return this.#history.map((all) => all.filter(({ spec }) => spec.unit === unit).length);
  }

  fewest(unit: string): number {
    return Math.min(...this.counts(unit));
  }

  /** The most instances that came or went within one step. */
  largestStep(unit: string): number {
    return Math.max(...this.counts(unit).map((count, index, all) => Math.abs(count - (all[index - 1] ?? count))));
  }

  /** What is up, as `web@1.service on a`. */
  get where(): string[] {
    return this.#running()
      .map(({ spec }) => `${spec.unitName} on ${spec.machine}`)
      .sort();
  }

  /** The version of each instance that is up. */
  versions(unit: string): string[] {
    const own = this.#running().filter(({ spec }) => spec.unit === unit);
    return own.map(({ spec }) => /serve (\S+)/.exec(this.#revisions.get(spec.revision).content)[1]).sort();
  }

  /** With every field, so that a test can ask for one to be undefined. */
  specs(unit: string) {
    return [...this.#assignments.values()].flatMap(({ spec }) => (spec.unit === unit ? { ...BLANK, ...spec } : []));
  }

  /** As `ready Running: 3/3 running`. */
  health(unit: string): string {
    const { state, reason, message } = this.#reports.get(unit).health;
    return `${state} ${reason}: ${message}`;
  }

  warnings(unit: string): string[] | undefined {
    return this.#units.get(unit).status.warnings;
  }

  status(unit: string) {
    return this.#units.get(unit)?.status;
  }

  scheduling(unit: string) {
    return this.#units.get(unit).status.scheduling;
  }

  #running(): Process[] {
    return [...this.#processes.values()].filter(({ up, spec }) => up && !this.#machines.get(spec.machine).lost);
  }

  #setUnit(unit) {
    this.#units.set(unit.metadata.name, unit);
    this.state.setUnit(unit.metadata.name, decode(UnitKind, unit));
  }

  #setMachine(name: string, options: MachineOptions) {
    this.#machines.set(name, options);
    const defaults = { agent: { features: FEATURES }, metadata: { host: name } };
    const [machine, lease] = machineObjects(name, { ...defaults, ...options });
    const status = { ...machine.status, bindings: this.#bindings.get(name) };
    this.state.setMachine(name, machineFacts(decode(MachineKind, { ...machine, status }), lease), this.now);
  }

  #store(name: string, assignment: Assignment | undefined) {
    if (assignment) this.#assignments.set(name, assignment);
    else for (const map of [this.#assignments, this.#processes]) map.delete(name);
    this.state.setAssignment(name, assignment, this.now);
  }

  #plan() {
    this.onRound();
    const date = new Date(EPOCH + this.now);
    const plan = planRound(this.state, { now: this.now, date });
    for (const [name, spec] of plan.revisions) {
      this.#revisions.set(name, spec);
      this.state.addRevision(name, spec);
    }
    for (const action of plan.actions) {
      const { name, spec, type } = action;
      const { metadata = { name, uid: `uid-${++this.#serial}`, generation: 0 }, status } = action.current ?? {};
      const next = { ...metadata, generation: metadata.generation + 1 };
      const object = { apiVersion: API_VERSION, kind: 'Assignment', metadata: next, spec, status };
      this.#store(name, type === 'delete' ? undefined : object);
      this.actions.push(action);
    }
    for (const { name, bindings } of plan.machines) {
      if (sameJson(bindings, this.#bindings.get(name) ?? [])) continue;
      this.#bindings.set(name, bindings);
      this.#setMachine(name, this.#machines.get(name));
    }
    for (const report of plan.units) {
      this.#reports.set(report.name, report);
      const unit = this.#units.get(report.name);
      const status = nextUnitStatus(unit.status, report, date);
      if (!sameJson(status, unit.status)) this.#setUnit({ ...unit, status });
    }
  }

  #act(assignment: Assignment) {
    const { spec, metadata } = assignment;
    const status = currentStatus(assignment);
    if (this.#machines.get(spec.machine).lost || (status && status.outcome !== 'Pending')) return;
    const before = this.#processes.get(metadata.name);
    const process = { spec, up: before?.up ?? false };
    this.#processes.set(metadata.name, process);
    const note = (what: string) => this.events.push(`${what} ${spec.unitName} on ${spec.machine}`);
    const workload = parseWorkload(this.#revisions.get(spec.revision));
    const ran = before && { ...before.spec, ...parseWorkload(this.#revisions.get(before.spec.revision)) };
    const change = ran && changeOf(ran, spec, workload);
    const action = change?.staged ? undefined : change?.action;
    const stops =
      spec.desiredState === 'inactive' ||
      (spec.desiredState === 'loaded' && (before?.spec.desiredState === 'launched' || spec.stop !== before?.spec.stop));

    if (process.up && (stops || action === 'restart')) {
      process.up = false;
      note('stop');
      return this.#report(assignment, { outcome: 'Pending', reason: stops ? 'Stopping' : 'Starting' });
    }
    if (spec.desiredState === 'inactive') return this.#report(assignment, { outcome: 'Unloaded' });
    const ended = action !== 'rerun' && assignment.status?.job;
    if (!process.up && !ended && (spec.desiredState === 'launched' || status?.reason === 'Starting')) {
      note('start');
      if (workload.revision.content.includes('bad'))
        return this.#report(assignment, { outcome: 'Failed', reason: 'Failed', message: 'it exited' });
      const job = isJob(workload) ? { digest: workload.digest, restart: spec.restart, state: 'Succeeded' } : undefined;
      process.up = !job;
      return this.#report(assignment, { outcome: 'Ready', job });
    }
    if (process.up && action === 'reload') {
      note('reload');
      if (Object.values(workload.revision.files ?? {}).includes('bad'))
        return this.#report(assignment, { outcome: 'Failed', reason: 'ReloadFailed', message: 'its reload failed' });
    }
    const idle = !process.up && spec.desiredState === 'loaded' && workload.revision.content.includes('triggered');
    return this.#report(assignment, { outcome: 'Ready', reason: idle ? 'Idle' : undefined });
  }

  #report(assignment: Assignment, fields) {
    const { spec, metadata, status: before } = assignment;
    const { name, generation: observedGeneration } = metadata;
    const { restart, reload, stop } = spec;
    const status = this.tamper(
      {
        observedGeneration,
        bootID: 'boot',
        activeState: this.#processes.get(name).up ? 'active' : 'inactive',
        revision: spec.staged ? before?.revision : spec.revision,
        job: before?.job,
        restart,
        ...(this.state.machine(spec.machine).knowsChanges && { reload, stop }),
        ...fields,
      },
      assignment,
    );
    if (status) this.#store(name, { ...assignment, status });
  }
}
