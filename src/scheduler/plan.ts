import { compareText } from '../crd/json.ts';
import type { RevisionSpec } from '../crd/revision.ts';
import type { Action } from './actions.ts';
import { Finder, type Member } from './finder.ts';
import { placeGlobal, removeInTurn } from './globals.ts';
import { connectedGroups } from './groups.ts';
import { currentRecord, type Note } from './instance.ts';
import { type MachineReport, reportMachine } from './machine-report.ts';
import { settle } from './placement.ts';
import { rebalance } from './rebalance.ts';
import { buildRoster, type Moment, type Roster } from './roster.ts';
import { Round } from './round.ts';
import type { ClusterState } from './state/cluster-state.ts';
import type { MachineView } from './state/machine-view.ts';
import { sweep } from './sweep.ts';
import { reportInvalid, reportUnit, type UnitReport } from './unit-report.ts';
import { updateInPlace } from './updates.ts';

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
  const finder = new Finder(round);
  const scope = state.takeScope(moment.now);
  for (const name of scope) sweep(round, name);

  const units = scope.flatMap((name) => state.units.get(name) ?? []);
  const valid = units
    .filter((unit) => unit.valid)
    .sort((a, b) => compareText(a.compiled.unitName, b.compiled.unitName));
  const rosters = valid.map((unit) => buildRoster(state, unit, moment));
  for (const roster of rosters) round.rosters.set(roster.unit.name, roster);
  for (const roster of rosters) dropSurplus(round, roster);

  // In a contest for a machine, global units come first, then instances that run nowhere, then those that move.
  for (const roster of rosters) {
    const { unit, instances } = roster;
    if (unit.compiled.rules.global) placeGlobal(round, finder, roster);
    else for (const instance of instances) if (currentRecord(instance)) updateInPlace(round, instance);
  }
  const groups = connectedGroups(round);
  const runsNowhere = (group: readonly Member[]): boolean => group.some(({ instance }) => !instance.holder);
  const ordered = [...groups.filter(runsNowhere), ...groups.filter((group) => !runsNowhere(group))];
  const settlements = ordered.flatMap((group) => settle(round, finder, group));
  const balanced = new Set(rebalance(round, finder, settlements));

  const actions = round.finish();
  const reports = [
    ...rosters.map((roster) => conclude(round, roster)),
    ...units.flatMap((unit) => (unit.valid ? [] : reportInvalid(unit))),
  ];
  for (const name of scope) {
    if (!round.rosters.has(name))
      state.setOutlook(name, { wantsRoom: false, wakeAt: round.wakeAt.get(name), notes: new Map() });
  }
  return {
    revisions: missingRevisions(state, rosters),
    actions,
    units: reports,
    machines: reportMachines(state, balanced),
  };
}

function dropSurplus(round: Round, roster: Roster): void {
  if (roster.unit.spec.suspend) return;
  for (const placed of roster.duplicates) round.retire(placed, 'the instance has another Assignment');
  const why = roster.unit.compiled.rules.global ? 'the Unit is now global' : 'the Unit is no longer global';
  for (const stray of roster.strays) removeInTurn(round, stray, roster.pace.mayMakeWay(stray), why);
}

/** Reports on a Unit, and notes what should bring it back to the planner. */
function conclude(round: Round, roster: Roster): UnitReport {
  const { state, moment } = round;
  const { unit, instances, pace, rollout, setbacks, wantsRoom } = roster;
  const report = reportUnit(state, roster);
  const notes = new Map<string, Note>();
  for (const { name, note } of instances) if (note) notes.set(name, note);
  if (report.health.state !== 'ready' || notes.size > 0) round.wake(unit.name, pace.nextAvailableAt);
  round.wake(unit.name, rollout.deadline);
  for (const { until } of setbacks.avoided.values())
    round.wake(unit.name, moment.now + Date.parse(until) - moment.date.getTime());
  state.setOutlook(unit.name, { wantsRoom, wakeAt: round.wakeAt.get(unit.name), notes });
  return report;
}

function missingRevisions(state: ClusterState, rosters: readonly Roster[]): Map<string, RevisionSpec> {
  const missing = new Map<string, RevisionSpec>();
  for (const { unit, instances } of rosters) {
    const { revisionName, revision } = unit.compiled;
    if (!state.revisions.has(revisionName) && instances.some(({ holder }) => holder?.spec.revision === revisionName)) {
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
