/** Notes in a Unit's census which instances a round has left at rest. */

import { isJob } from '../../unit/workload.ts';
import { managedRequirements } from '../rollout/dependencies.ts';
import { maxUnavailableOf } from '../rollout/disruption-budget.ts';
import { isUpdated } from '../rollout/rollout.ts';
import { hasCrashed } from '../rollout/trial.ts';
import { Census } from '../state/census.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { countOf, type Instance, isReady, isSkipped, owesAnswer, seatOf } from '../state/instance.ts';
import { isRegular } from '../state/roster.ts';
import { usableRevision } from './assignment-spec.ts';
import type { Round } from './round.ts';
import type { UnitPlan } from './unit-plan.ts';

/** Two, so that whatever asks whether there is more than one gets the right answer. */
const SMALLEST_SAMPLE = 2;

/**
 * Returns false if an instance that stood for others did not stay at rest. They may have the same to do, so the round
 * does not know where the Unit stands, and the next plans all of it.
 */
export function noteRest(round: Round, unitPlan: UnitPlan): boolean {
  const { state } = round;
  const { unit, instances, part, rollout } = unitPlan;
  if (!part && (instances.length <= SMALLEST_SAMPLE || !mayHaveCensus(state, unitPlan))) return true;
  const requiredBy = managedRequirements(state, unit);
  // What it requires and does not follow may leave its machine without waking it.
  const followsAll = ({ name, rules }: Instance): boolean =>
    requiredBy(name).every((other) => rules.machineOf.includes(other));
  const resting = new Set(instances.filter((each) => isAtRest(round, unitPlan, each) && followsAll(each)));
  if (instances.some((each) => each.weight > 1 && !resting.has(each))) {
    state.touch(unit.name);
    return false;
  }
  const census = part?.census ?? (resting.size > SMALLEST_SAMPLE ? new Census(unit) : undefined);
  const views = census ? [...state.sampleOfUnit(unit.name)] : [];
  if (!census || views.some(({ spec }) => census.seatOf(spec) === undefined)) return true;

  // One more than may be updated at once, so that the last finds the budget spent.
  const rolling = maxUnavailableOf(unit, countOf(instances)) + 1;
  for (const seat of part?.seats ?? []) census.vacate(seat);
  for (const instance of instances) {
    const { current, machine } = instance;
    const sample = isUpdated(instance) && !('failure' in rollout) ? SMALLEST_SAMPLE : rolling;
    if (current && machine && resting.has(instance)) census.rest(seatOf(instance), current, machine, sample);
    else if (machine || !census.global) census.wake(seatOf(instance));
  }
  for (const machine of unitPlan.unserved) census.wake(machine);
  if (!part) state.censuses.set(unit.name, census);
  for (const view of views) if (view.retired) state.wake(view);
  return true;
}

/** Each run of a job has a record of its own. A global template would have several instances in one seat. */
function mayHaveCensus({ units }: ClusterState, unitPlan: UnitPlan): boolean {
  const { name, compiled } = unitPlan.unit;
  if (isJob(compiled) || units.hasRival(name) || !isRegular(unitPlan)) return false;
  return !compiled.rules.global || compiled.instances.size === 1;
}

/** Whether only a change to it, its machine or its group can set it apart from those that are like it. */
function isAtRest(round: Round, { unit, budget, rollout }: UnitPlan, instance: Instance): boolean {
  const { current, machine, rules, pending, misplaced, predecessor, leftovers, transit } = instance;
  if (!current || current.retired || round.hasActionFor(current) || current.assignment.status?.lastRun) return false;
  if (pending || misplaced || predecessor || transit || leftovers.length > 0) return false;
  if (!machine?.live || machine.contested || !rules.machineOf.every((target) => machine.runs(target))) return false;
  const { draining, leaving, reboot, hold } = machine.facts;
  if (draining || leaving || reboot || hold || current.spec.desiredState !== unit.desiredState) return false;
  // A signature may cover some of the instances' names and not others.
  if (usableRevision(round.state, instance, rollout.revision) !== rollout.revision) return false;
  if (isSkipped(instance)) return !owesAnswer(instance);
  return isReady(instance) && !hasCrashed(instance) && budget.isAvailable(instance) && budget.stands(instance);
}
