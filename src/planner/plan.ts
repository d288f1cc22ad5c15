import { compareText } from '../crd/json.ts';
import type { RevisionSpec } from '../crd/revision.ts';
import { adopt, type Progress } from './placement/adoption.ts';
import { Feasibility, type Member } from './placement/feasibility.ts';
import { deleteStopped, retireUnwanted } from './placement/gc.ts';
import { placeGlobal } from './placement/globals.ts';
import { connectedGroups } from './placement/groups.ts';
import { placeGroups } from './placement/placement.ts';
import { rebalance } from './placement/rebalance.ts';
import { dropStrays, freeRoomForRename } from './placement/removals.ts';
import { stopRefused } from './placement/stops.ts';
import { dropReplaced, dropSurplus } from './placement/surplus.ts';
import { updateInPlace } from './placement/updates.ts';
import type { Action } from './round/actions.ts';
import { renameRefusal } from './round/rename-refusal.ts';
import { Round } from './round/round.ts';
import { startUnitPlan, type UnitPlan } from './round/unit-plan.ts';
import type { ClusterState } from './state/cluster-state.ts';
import { currentJobRecord, type PendingReason } from './state/instance.ts';
import type { MachineView } from './state/machine-view.ts';
import type { Moment } from './state/moment.ts';
import { type MachineReport, reportMachine } from './status/machine.ts';
import { reportUnit, reportUnplanned, type UnitReport } from './status/unit.ts';

export interface Plan {
  /** Revisions to store, each before any Assignment names it. */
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
  state.refreshBindings();
  const adoptions = adopt(round);
  const scope = state.takeScope(moment.now);
  const retired = scope.flatMap((name) => retireUnwanted(round, name));

  const units = scope.flatMap((name) => state.units.get(name) ?? []);
  const problems = new Map(units.map((unit) => [unit, unit.valid ? renameRefusal(state, unit) : unit.problem]));
  const valid = units
    .flatMap((unit) => (unit.valid && problems.get(unit) === undefined ? unit : []))
    .sort((a, b) => compareText(a.compiled.unitName, b.compiled.unitName));
  const unitPlans = valid.map((unit) => startUnitPlan(state, unit, moment));
  for (const unitPlan of unitPlans) round.unitPlans.set(unitPlan.unit.name, unitPlan);
  deleteStopped(round, retired);
  for (const [unit, problem] of problems) if (unit.valid && problem !== undefined) stopRefused(round, unit);
  const replaced = new Map(unitPlans.map((unitPlan) => [unitPlan, dropSurplus(round, unitPlan)]));

  // In a contest for a machine, global units come first, then instances that run nowhere, then those that move.
  for (const unitPlan of unitPlans) {
    const { unit, instances } = unitPlan;
    if (unit.compiled.rules.global) placeGlobal(round, feasibility, unitPlan);
    else for (const instance of instances) if (currentJobRecord(instance)) updateInPlace(round, instance);
  }
  for (const unitPlan of unitPlans) dropStrays(round, unitPlan);
  const groups = connectedGroups(round);
  const ordered = groups.sort((a, b) => precedenceOf(state, a) - precedenceOf(state, b));
  const placements = placeGroups(round, feasibility, ordered);
  for (const [unitPlan, instances] of replaced) dropReplaced(round, unitPlan, instances);
  for (const unitPlan of unitPlans) freeRoomForRename(round, unitPlan);
  const balanced = new Set(rebalance(round, feasibility, placements));

  const actions = round.finish();
  if (scope.some((name) => state.units.taintRemovers.has(name))) state.touchMachines();
  const reports = [
    ...unitPlans.map((unitPlan) => conclude(round, unitPlan)),
    ...[...problems].flatMap(([unit, problem]) => (problem === undefined ? [] : reportUnplanned(unit, problem))),
  ];
  for (const name of scope) {
    if (!round.unitPlans.has(name))
      state.setRequeue(name, { wantsRoom: false, wakeAt: round.wakeAt.get(name), pendingReasons: new Map() });
  }
  return {
    revisions: missingRevisions(state, unitPlans),
    actions,
    units: reports,
    machines: reportMachines(round, balanced, adoptions),
  };
}

/** One that returns to its data, or has stopped for its new name, has the first claim on the room that it left. */
function precedenceOf({ bindings }: ClusterState, group: readonly Member[]): number {
  if (group.some(({ instance: { current, returnsTo, name } }) => !current && (returnsTo ?? bindings.homeOf(name))))
    return 0;
  return group.some(({ instance }) => !instance.current) ? 1 : 2;
}

/** Reports on a Unit, and notes what should bring it back to the planner. */
function conclude(round: Round, unitPlan: UnitPlan): UnitReport {
  const { state, moment } = round;
  const { unit, instances, budget, rollout, reschedule, wantsRoom, awaits } = unitPlan;
  const report = reportUnit(state, unitPlan, moment.date);
  const pendingReasons = new Map<string, PendingReason>();
  for (const { name, pending } of instances) if (pending) pendingReasons.set(name, pending);
  if (report.health.state !== 'ready' || pendingReasons.size > 0) round.wake(unit.name, budget.nextAvailableAt);
  if (rollout.state === 'progressing') round.wake(unit.name, rollout.deadline);
  for (const { until } of reschedule.avoided.values())
    round.wake(unit.name, moment.now + Date.parse(until) - moment.date.getTime());
  state.setRequeue(unit.name, { wantsRoom, awaits, wakeAt: round.wakeAt.get(unit.name), pendingReasons });
  return report;
}

/** Even one that no instance runs is stored, because the history names it. */
function missingRevisions(state: ClusterState, unitPlans: readonly UnitPlan[]): Map<string, RevisionSpec> {
  const missing = unitPlans.filter(({ unit }) => !state.revisions.has(unit.compiled.revisionName));
  return new Map(missing.map(({ unit: { compiled } }) => [compiled.revisionName, compiled.revision]));
}

function reportMachines(
  round: Round,
  balanced: ReadonlySet<MachineView>,
  adoptions: ReadonlyMap<MachineView, Progress>,
): MachineReport[] {
  const { state } = round;
  state.rebootDueAt = Infinity;
  const machines = [...new Set([...state.busyMachines, ...adoptions.keys()])].sort((a, b) =>
    compareText(a.name, b.name),
  );
  for (const machine of machines) {
    if (!machine.facts.draining && (machine.facts.rebalance === undefined || balanced.has(machine)))
      state.busyMachines.delete(machine);
  }
  return machines.map((machine) => reportMachine(round, machine, balanced.has(machine), adoptions.get(machine)));
}
