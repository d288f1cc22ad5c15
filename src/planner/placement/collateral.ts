/** A restart reaches other instances through systemd, and so draws on their Units' budgets too. */
import { instanceHealth } from '../../crd/health.ts';
import { restartsWith } from '../../unit/ties.ts';
import { triggeredUnit } from '../../unit/traits.ts';
import type { Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { type Instance, isDormant, type PendingReason } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import { MultiMap } from '../state/multimap.ts';
import { workloadOf } from '../state/revision-view.ts';

/** Charges what a restart of this instance takes along. If that cannot be spared, it charges nothing and says why. */
export function chargeCollateral(round: Round, instance: Instance): PendingReason | undefined {
  const { current, machine } = instance;
  if (!current || !machine || isDormant(current)) return undefined;
  const victims = takenAlong(round, machine, instance.name).filter((view) => isServing(view, machine));
  const charges = new Map<UnitPlan, Instance[]>();
  for (const view of victims) {
    const unitPlan = round.consult(view.spec.unit);
    const victim = unitPlan && instanceOf(unitPlan, view);
    if (victim) charges.set(unitPlan, [...(charges.get(unitPlan) ?? []), victim]);
  }
  const own = round.planOf(instance);
  if (isServing(current, machine)) charges.get(own)?.push(instance);

  for (const [{ unit, budget }, group] of charges) {
    const tooMany = group.length > budget.max;
    if (!tooMany && (!round.paced || budget.mayDisturbAll(group))) continue;
    own.awaits.add(unit.name);
    round.wake(own.unit.name, budget.nextAvailableAt);
    const harm = `its restart on ${machine.name} takes along`;
    if (!tooMany)
      return {
        reason: 'RollingOut',
        message: `waits for the maxUnavailable of ${unit.name}: ${harm} ${group[0]?.name}`,
      };
    const cure = `raise its maxUnavailable to ${group.length}, spread it over more machines, or untie it from ${instance.name}`;
    return { reason: 'WouldDisrupt', message: `${harm} ${group.length} instances of the Unit ${unit.name}; ${cure}` };
  }
  for (const [{ budget }, group] of charges) for (const victim of group) budget.disturb(victim);
  if (victims.length > 0) round.state.takenAlong.add(current.name, victims);
  return undefined;
}

function isServing(view: AssignmentView, { facts }: MachineView): boolean {
  return view.takesRoom && !isDormant(view) && instanceHealth(view.assignment, facts.bootID).serving;
}

const instancesByAssignment = new WeakMap<UnitPlan, Map<string | undefined, Instance>>();

function instanceOf(unitPlan: UnitPlan, { name }: AssignmentView): Instance | undefined {
  const index =
    instancesByAssignment.get(unitPlan) ?? new Map(unitPlan.instances.map((each) => [each.current?.name, each]));
  instancesByAssignment.set(unitPlan, index);
  return index.get(name);
}

const tiesByRound = new WeakMap<Round, Map<MachineView, MultiMap<AssignmentView>>>();

function takenAlong(round: Round, machine: MachineView, unitName: string): AssignmentView[] {
  const known = tiesByRound.get(round) ?? new Map<MachineView, MultiMap<AssignmentView>>();
  const ties = known.get(machine) ?? tiesOn(round.state, machine);
  tiesByRound.set(round, known.set(machine, ties));
  const found = new Set(ties.get(unitName));
  for (const { spec } of found) for (const next of ties.get(spec.unitName)) found.add(next);
  return [...found].filter(({ spec }) => spec.unitName !== unitName);
}

/** For each unit's name, the Assignments that go down with it. The files that are on the host decide, not the specs. */
function tiesOn({ revisions }: ClusterState, machine: MachineView): MultiMap<AssignmentView> {
  const ties = new MultiMap<AssignmentView>();
  const present = new Map([...machine.occupants].flatMap((view) => (view.retired ? [] : [[view.spec.unitName, view]])));
  for (const [name, view] of present) {
    for (const revision of new Set([view.spec.revision, view.assignment.status?.revision])) {
      const workload = workloadOf(revisions.get(revision ?? ''));
      if (!workload) continue;
      for (const other of restartsWith(workload, name)) ties.add(other, view);
      const service = name.endsWith('.socket') && present.get(triggeredUnit(name, workload.entries) ?? '');
      if (service) ties.add(name, service);
    }
  }
  return ties;
}
