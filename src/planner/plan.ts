import { compareText } from '../crd/json.ts';
import type { RevisionSpec } from '../crd/revision.ts';
import { Feasibility, type Member } from './placement/feasibility.ts';
import { collectGarbage } from './placement/gc.ts';
import { placeGlobal, removeInTurn } from './placement/globals.ts';
import { connectedGroups } from './placement/groups.ts';
import { placeGroup } from './placement/placement.ts';
import { rebalance } from './placement/rebalance.ts';
import { updateInPlace } from './placement/updates.ts';
import type { Action } from './round/actions.ts';
import { Round } from './round/round.ts';
import { startUnitPlan, type UnitPlan } from './round/unit-plan.ts';
import type { ClusterState } from './state/cluster-state.ts';
import { currentJobRecord, type PendingReason } from './state/instance.ts';
import type { MachineView } from './state/machine-view.ts';
import type { Moment } from './state/moment.ts';
import { type MachineReport, reportMachine } from './status/machine.ts';
import { reportInvalid, reportUnit, type UnitReport } from './status/unit.ts';

export interface Plan {
  /** Revisions to store before any Assignment names them. */
  readonly revisions: ReadonlyMap<string, RevisionSpec>;
  readonly actions: readonly Action[];
  readonly units: readonly UnitReport[];
  readonly machines: readonly MachineReport[];
}

/**
 * The next step for every Unit whose plan is out of date. It does no I/O and reads no clock, and the same state gives
 * the same plan. The state then assumes the plan's writes; the caller tells it how each one really ended.
 *
 * Without `paced`, in-place updates all happen at once: for a preview, which wants only the outcome.
 */
export function planRound(state: ClusterState, moment: Moment, paced = true): Plan {
  const round = new Round(state, moment, paced);
  const feasibility = new Feasibility(round);
  const scope = state.takeScope(moment.now);
  for (const name of scope) collectGarbage(round, name);

  const units = scope.flatMap((name) => state.units.get(name) ?? []);
  const valid = units
    .filter((unit) => unit.valid)
    .sort((a, b) => compareText(a.compiled.unitName, b.compiled.unitName));
  const unitPlans = valid.map((unit) => startUnitPlan(state, unit, moment));
  for (const unitPlan of unitPlans) round.unitPlans.set(unitPlan.unit.name, unitPlan);
  for (const unitPlan of unitPlans) dropSurplus(round, unitPlan);

  // In a contest for a machine, global units come first, then instances that run nowhere, then those that move.
  for (const unitPlan of unitPlans) {
    const { unit, instances } = unitPlan;
    if (unit.compiled.rules.global) placeGlobal(round, feasibility, unitPlan);
    else for (const instance of instances) if (currentJobRecord(instance)) updateInPlace(round, instance);
  }
  const groups = connectedGroups(round);
  const runsNowhere = (group: readonly Member[]): boolean => group.some(({ instance }) => !instance.current);
  const ordered = [...groups.filter(runsNowhere), ...groups.filter((group) => !runsNowhere(group))];
  const placements = ordered.flatMap((group) => placeGroup(round, feasibility, group));
  const balanced = new Set(rebalance(round, feasibility, placements));

  const actions = round.finish();
  const reports = [
    ...unitPlans.map((unitPlan) => conclude(round, unitPlan)),
    ...units.flatMap((unit) => (unit.valid ? [] : reportInvalid(unit))),
  ];
  for (const name of scope) {
    if (!round.unitPlans.has(name))
      state.setRequeue(name, { wantsRoom: false, wakeAt: round.wakeAt.get(name), pendingReasons: new Map() });
  }
  return {
    revisions: missingRevisions(state, unitPlans),
    actions,
    units: reports,
    machines: reportMachines(state, balanced),
  };
}

function dropSurplus(round: Round, unitPlan: UnitPlan): void {
  if (unitPlan.unit.spec.suspend) return;
  for (const view of unitPlan.duplicates) round.retire(view, 'the instance has another Assignment');
  const why = unitPlan.unit.compiled.rules.global ? 'the Unit is now global' : 'the Unit is no longer global';
  for (const stray of unitPlan.strays) removeInTurn(round, stray, unitPlan.budget.mayMakeWay(stray), why);
}

/** Reports on a Unit, and notes what should bring it back to the planner. */
function conclude(round: Round, unitPlan: UnitPlan): UnitReport {
  const { state, moment } = round;
  const { unit, instances, budget, rollout, reschedule, wantsRoom } = unitPlan;
  const report = reportUnit(state, unitPlan);
  const pendingReasons = new Map<string, PendingReason>();
  for (const { name, pending } of instances) if (pending) pendingReasons.set(name, pending);
  if (report.health.state !== 'ready' || pendingReasons.size > 0) round.wake(unit.name, budget.nextAvailableAt);
  if (rollout.state === 'progressing') round.wake(unit.name, rollout.deadline);
  for (const { until } of reschedule.avoided.values())
    round.wake(unit.name, moment.now + Date.parse(until) - moment.date.getTime());
  state.setRequeue(unit.name, { wantsRoom, wakeAt: round.wakeAt.get(unit.name), pendingReasons });
  return report;
}

function missingRevisions(state: ClusterState, unitPlans: readonly UnitPlan[]): Map<string, RevisionSpec> {
  const missing = new Map<string, RevisionSpec>();
  for (const { unit, instances } of unitPlans) {
    const { revisionName, revision } = unit.compiled;
    if (
      !state.revisions.has(revisionName) &&
      instances.some(({ current }) => current?.spec.revision === revisionName)
    ) {
      missing.set(revisionName, revision);
    }
  }
  return missing;
}

function reportMachines(state: ClusterState, balanced: ReadonlySet<MachineView>): MachineReport[] {
  const machines = [...state.busyMachines].sort((a, b) => compareText(a.name, b.name));
  for (const machine of machines) {
    if (!machine.facts.draining && (machine.facts.rebalance === undefined || balanced.has(machine)))
      state.busyMachines.delete(machine);
  }
  return machines.map((machine) => reportMachine(state, machine, balanced.has(machine)));
}
