import type { Assignment, AssignmentSpec } from '../../crd/assignment.ts';
import { sameJson } from '../../crd/json.ts';
import { API_VERSION } from '../../crd/resource.ts';
import { type AssignmentView, viewAssignment } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instance } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import type { Moment } from '../state/moment.ts';
import { type Action, withChanges } from './actions.ts';
import { rosterOf } from './muster.ts';
import { startUnitPlan, type UnitPlan } from './unit-plan.ts';

/** One pass of planning. It collects the actions, and makes each count at once for the decisions after it. */
export class Round {
  readonly state: ClusterState;
  readonly moment: Moment;
  readonly paced: boolean;
  readonly unitPlans = new Map<string, UnitPlan>();
  readonly wakeAt = new Map<string, number>();
  /** Units that wait to give up an Assignment on a lost machine. */
  readonly failingOver = new Set<string>();
  /** By Unit, how many more stops its `paceDelete` allows. */
  readonly stopsLeft = new Map<string, number>();
  /** Instances that a host says it runs, and that must get no other place before it is decided whether they stay. */
  readonly adopting = new Set<string>();
  readonly #bystanders = new Map<string, UnitPlan>();
  readonly #actions = new Map<string, Action>();
  readonly #reservations: AssignmentView[] = [];

  constructor(state: ClusterState, moment: Moment, paced: boolean) {
    this.state = state;
    this.moment = moment;
    this.paced = paced;
  }

  planOf({ unit }: Instance): UnitPlan {
    const unitPlan = this.unitPlans.get(unit.name);
    if (!unitPlan) throw new Error(`the Unit ${unit.name} is not part of this round`);
    return unitPlan;
  }

  /** Any valid Unit's plan. For one that is not part of this round, only its budget is of use. */
  consult(name: string): UnitPlan | undefined {
    const known = this.unitPlans.get(name) ?? this.#bystanders.get(name);
    const unit = this.state.units.get(name);
    if (known || !unit?.valid) return known;
    const unitPlan = startUnitPlan(this.state, unit, rosterOf(this.state, unit), this.moment);
    this.#bystanders.set(name, unitPlan);
    return unitPlan;
  }

  wake(unit: string, at: number | undefined): void {
    if (at !== undefined && at < (this.wakeAt.get(unit) ?? Infinity)) this.wakeAt.set(unit, at);
  }

  hasActionFor({ name }: AssignmentView): boolean {
    return this.#actions.has(name);
  }

  create(name: string, spec: AssignmentSpec, reason: string): AssignmentView | undefined {
    this.#actions.set(name, { type: 'create', name, spec, reason });
    return this.state.assume(name, unstored(name, spec), this.moment.now);
  }

  /** Changes the given fields and keeps all others. Does nothing if they are so already. */
  update(view: AssignmentView, changes: Partial<AssignmentSpec>, reason: string, movesTo?: string): AssignmentView {
    const { name, assignment: current } = view;
    if (alreadyHas(current.spec, changes) || this.#actions.has(name)) return view;
    const spec = withChanges(current.spec, changes);
    this.#actions.set(name, { type: 'update', name, spec, reason, current, movesTo });
    const metadata = { ...current.metadata, generation: (current.metadata.generation ?? 0) + 1 };
    return this.state.assume(name, { ...current, metadata, spec }, this.moment.now) ?? view;
  }

  retire(view: AssignmentView, reason: string): AssignmentView {
    return this.update(view, { desiredState: 'inactive', suspended: undefined }, reason);
  }

  /** Unlike the other actions, a deletion counts only once it is stored: its name and room are not free before. */
  delete({ name, spec, assignment: current }: AssignmentView, reason: string, revocation?: string): void {
    this.#actions.set(name, { type: 'delete', name, spec, reason, current, revocation });
  }

  /** Holds room, for this round, for an instance that can arrive only after its old copy has stopped. */
  reserve(machine: MachineView, spec: AssignmentSpec): void {
    const reservation = viewAssignment(unstored('', spec), undefined, this.moment.now);
    machine.add(reservation);
    this.#reservations.push(reservation);
  }

  finish(): Action[] {
    for (const reservation of this.#reservations) this.state.machine(reservation.spec.machine).remove(reservation);
    return [...this.#actions.values()];
  }
}

function unstored(name: string, spec: AssignmentSpec): Assignment {
  const metadata = { name, uid: '', resourceVersion: '', generation: 1, creationTimestamp: '' };
  return { apiVersion: API_VERSION, kind: 'Assignment', metadata, spec, status: undefined };
}

/** Asked for every instance of a Unit each time one of them reports, so it copies nothing. */
export function alreadyHas(
  spec: Readonly<Record<string, unknown>>,
  fields: Readonly<Record<string, unknown>>,
): boolean {
  for (const key in fields) if (!sameJson(fields[key], spec[key])) return false;
  return true;
}
