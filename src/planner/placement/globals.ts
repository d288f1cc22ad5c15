import { currentStatus } from '../../crd/assignment.ts';
import { hasReason } from '../../crd/reasons.ts';
import type { Steps } from '../../crd/steps.ts';
import { globalAssignmentName } from '../../unit/object-names.ts';
import { digestOfRules, hasMatched } from '../rollout/global-rules.ts';
import { assign, newSpec } from '../round/assignment-spec.ts';
import type { Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import { currentJobRecord, type Instance, isDown, isUnstarted, newInstance } from '../state/instance.ts';
import { inNameOrder } from '../state/machine-index.ts';
import { isGone } from '../state/machine-view.ts';
import type { Feasibility } from './feasibility.ts';
import type { FilterFailure } from './filter-failure.ts';
import { isUnproven } from './narrowing.ts';
import { neighbourFailure, resourceFailure } from './neighbours.ts';
import { keepForWantOfMatch, removeInTurn } from './removals.ts';
import { featureFailure, selectorFailure, taintFailure } from './selectors.ts';
import { updateInPlace } from './updates.ts';

/** Puts a global unit on every live machine that passes its rules, cordoned or not, and takes it off the others. */
export function* placeGlobal(round: Round, feasibility: Feasibility, unitPlan: UnitPlan): Steps {
  const { unit, instances, budget, rollout } = unitPlan;
  const copies = [...instances];
  const brokenRule = (instance: Instance): FilterFailure | undefined =>
    feasibility.brokenRule({ instance, targets: [], fixedTargets: [], missing: undefined });
  // New copies first: one that replaces a renamed copy must count before the next is stopped.
  if (!unit.spec.suspend) yield* addCopies(round, unitPlan);
  const matches = instances.some((each) => each.current && each.machine?.live && !brokenRule(each));
  const edited = !hasMatched(unit);
  const mistyped = !matches && edited && copies.length > 1;

  // The copies that stay have the first claim on the budget, for they are to prove a new revision.
  const leaving = new Map<Instance, FilterFailure>();
  for (const instance of copies) {
    const broken = isSettled(instance) ? undefined : brokenRule(instance);
    if (broken) leaving.set(instance, broken);
    else {
      checkRoom(unitPlan, instance);
      updateInPlace(round, instance);
    }
    yield;
  }
  const held = edited && matches && leaving.size > 0 && isUnproven(unitPlan, instances);
  // An earlier canary has the first claim on the new revision, which it would never take.
  const blocksCanary = ({ current }: Instance): boolean =>
    rollout.canaries !== undefined &&
    ![rollout.lastGoodRevision, unit.compiled.revisionName].includes(current?.spec.revision);
  for (const [instance, broken] of leaving) {
    const why = `${instance.machine?.name} ${broken.one}`;
    const waits = held && !isDown(instance) && !blocksCanary(instance);
    unitPlan.wantsRoom = true;
    if (mistyped) keepForWantOfMatch(round, instance, why);
    else removeInTurn(round, instance, !waits && budget.mayRemove(instance), why);
    updateInPlace(round, instance);
    yield;
  }
  const inForce = copies.length === 0 || (matches && ![...leaving.keys()].some(({ current }) => current));
  unitPlan.matchedRules = inForce ? digestOfRules(unit) : unit.status?.scheduling?.matchedRules;
}

/** Whether the rules have no say in where it is. */
function isSettled(instance: Instance): boolean {
  const { unit, current, machine } = instance;
  if (!machine || current?.retired) return true;
  return !isGone(machine) && Boolean(unit.spec.suspend || currentJobRecord(instance));
}

function checkRoom(unitPlan: UnitPlan, instance: Instance): void {
  const { machine } = instance;
  const failure = machine?.live && !isSettled(instance) ? resourceFailure([instance], machine) : undefined;
  if (!failure) return;
  unitPlan.wantsRoom = true;
  instance.misplaced = true;
  instance.pending = { reason: 'Unschedulable', message: `${machine?.name} ${failure.one}` };
}

function* addCopies(round: Round, unitPlan: UnitPlan): Steps {
  const { state } = round;
  const { unit, names, instances, rollout, budget, part, unserved } = unitPlan;
  const seats = part && inNameOrder([...part.seats].flatMap((seat) => state.machines.get(seat) ?? []));
  const promised = new Set(
    instances.flatMap(({ successor, machine }) => (successor ? `${successor.name}/${machine?.name}` : [])),
  );
  const proven = rollout.lastGoodRevision === unit.compiled.revisionName && hasMatched(unit);
  const joins = proven && instances.length > 0 && !instances.some(isUnstarted);
  // Two Units that each remove a taint must not keep each other away.
  const startup = unit.spec.removesTaint ? [...state.units.taintRemovers.values()] : [];
  for (const [name, rules] of names) {
    const tolerations = [...(rules.tolerations ?? []), ...startup.map((key) => ({ key, operator: 'Exists' }) as const)];
    for (const machine of seats ?? state.machineIndex.candidatesFor(rules)) {
      const present = [...machine.copies.get(name)].at(-1);
      if ((present?.spec.global && !present.retired) || promised.has(`${name}/${machine.name}`)) continue;
      if (!machine.live || machine.facts.leaving || selectorFailure(rules, machine)) continue;
      yield;
      unserved.add(machine.name);
      if (!present && taintFailure({ tolerations }, machine, 'NoSchedule')) continue;
      // Its host has put the drop-in back, and waits for this.
      if (present?.spec.trial && hasReason(currentStatus(present.assignment), 'CannotStop'))
        round.delete(present, 'its removal was undone, and it is wanted again');
      const instance = newInstance(state, unit, name, rules, undefined);
      const repelled = neighbourFailure(instance, machine);
      const obstacle = present
        ? 'still has its old copy'
        : (featureFailure(rollout, machine) ?? resourceFailure([instance], machine))?.one;
      unitPlan.wantsRoom ||= Boolean(repelled ?? obstacle);
      if (repelled) continue;
      instances.push(instance);
      if (obstacle) {
        instance.pending = { reason: 'Unschedulable', message: `${machine.name} ${obstacle}` };
        continue;
      }
      const spec = newSpec(round, instance, machine, unit.onMachineLoss, joins);
      assign(round, instance, globalAssignmentName(name, machine.name), spec, 'it is global');
      unserved.delete(machine.name);
      budget.disturb(instance);
      instance.pending ??= unitPlan.dependency;
    }
  }
}
