import { globalAssignmentName } from '../../unit/object-names.ts';
import { newSpec } from '../round/assignment-spec.ts';
import type { Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import { currentJobRecord, type Instance, newInstance } from '../state/instance.ts';
import { isGone } from '../state/machine-view.ts';
import type { Feasibility } from './feasibility.ts';
import { evict } from './moves.ts';
import { neighbourFailure, resourceFailure } from './neighbours.ts';
import { featureFailure, selectorFailure } from './selectors.ts';
import { updateInPlace } from './updates.ts';

/** Puts a global unit on every live machine that passes its rules, cordoned or not, and takes it off the others. */
export function placeGlobal(round: Round, feasibility: Feasibility, unitPlan: UnitPlan): void {
  const { unit, names, instances } = unitPlan;
  for (const instance of instances) {
    reconsider(round, feasibility, unitPlan, instance);
    updateInPlace(round, instance);
  }
  if (unit.spec.suspend) return;
  for (const [name, rules] of names) {
    const taken = new Map([...round.state.assignmentsOfInstance(name)].map((view) => [view.spec.machine, view]));
    for (const machine of round.machines()) {
      const present = taken.get(machine.name);
      if (present?.spec.global && !present.retired) continue;
      if (!machine.live || machine.facts.leaving || selectorFailure(rules, machine)) continue;
      const instance = newInstance(round.state, unit, name, rules, undefined);
      const repelled = neighbourFailure(instance, machine);
      const obstacle = present
        ? 'still has its old copy'
        : (featureFailure(unitPlan.rollout, machine) ?? resourceFailure([instance], machine))?.one;
      unitPlan.wantsRoom ||= Boolean(repelled ?? obstacle);
      if (repelled) continue;
      instances.push(instance);
      if (obstacle) {
        instance.pending = { reason: 'Unschedulable', message: `${machine.name} ${obstacle}` };
        continue;
      }
      const spec = newSpec(unitPlan, instance, machine.name, unit.onMachineLoss);
      instance.current = round.create(globalAssignmentName(name, machine.name), spec, 'it is global');
      instance.machine = machine;
      instance.pending = unitPlan.dependency;
    }
  }
}

function reconsider(round: Round, feasibility: Feasibility, unitPlan: UnitPlan, instance: Instance): void {
  const { machine, unit } = instance;
  if (!machine || (unit.spec.suspend && !isGone(machine)) || (currentJobRecord(instance) && !isGone(machine))) return;
  const broken = feasibility.brokenRule({ instance, targets: [], fixedTargets: [], missing: undefined });
  const failure = broken ?? (machine.live ? resourceFailure([instance], machine) : undefined);
  if (!failure) return;
  unitPlan.wantsRoom = true;
  if (broken) removeInTurn(round, instance, unitPlan.budget.mayRemove(instance), `${machine.name} ${failure.one}`);
  else {
    instance.misplaced = true;
    instance.pending = { reason: 'Unschedulable', message: `${machine.name} ${failure.one}` };
  }
}

/** Takes a copy off its machine, at the pace of a rollout: the cause may be a mistyped selector. */
export function removeInTurn(round: Round, instance: Instance, itsTurn: boolean, why: string): void {
  if ((instance.machine && isGone(instance.machine)) || itsTurn) {
    round.planOf(instance).budget.remove(instance);
    evict(round, instance, why);
  } else {
    instance.misplaced = true;
    instance.pending = { reason: 'RollingOut', message: `waits its turn to stop (maxUnavailable): ${why}` };
  }
}
