/** Retires the instances that a template no longer lists: at once, unless new ones are to take over from them. */

import type { Steps } from '../../crd/steps.ts';
import { isJob } from '../../unit/workload.ts';
import { maxUnavailableOf } from '../rollout/disruption-budget.ts';
import { newNamesOf, smallestSizeOf } from '../rollout/kept-instances.ts';
import type { Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import { whyFrozen } from '../state/frozen.ts';
import {
  failureOf,
  healthOf,
  type Instance,
  isBetweenNames,
  isDormant,
  isDown,
  isSkipped,
  newInstance,
} from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import { neighbourFailure, resourceFailure } from './neighbours.ts';
import { takeTurnToStop, WAITS_TO_STOP } from './removal-pace.ts';
import { removeInTurn } from './removals.ts';
import { featureFailure, schedulableFailure, selectorFailure } from './selectors.ts';

const WHY = 'the Unit has no such instance';

/** Call it before anything is placed. Returns those that are left to `dropReplaced`. */
export function dropSurplus(round: Round, { unit, duplicates, surplus, budget }: UnitPlan): Instance[] {
  if (unit.spec.suspend) return [];
  for (const view of duplicates)
    if (!whyFrozen(round.state, view)) round.retire(view, 'the instance has another Assignment');
  const replaces = round.paced && surplus.length > 0 && newNamesOf(unit).size > 0;
  const replaced: Instance[] = [];
  for (const instance of surplus) {
    const frozen = whyFrozen(round.state, instance.current);
    if (frozen) instance.pending = frozen;
    else if (replaces && wouldBeMissed(instance)) replaced.push(instance);
    else if (instance.current && takeTurnToStop(round, instance.current)) {
      round.retire(instance.current, WHY);
      budget.remove(instance);
    } else instance.pending = WAITS_TO_STOP;
  }
  return replaced;
}

function wouldBeMissed(instance: Instance): boolean {
  const { unit, current } = instance;
  if (!current || isDown(instance) || isJob(unit.compiled)) return false;
  if (unit.desiredState === 'launched') return !isDormant(current);
  const stopped = current.spec.desiredState === 'launched' || (unit.stop && unit.stop !== current.spec.stopSeen);
  return !stopped && healthOf(instance)?.serving === true;
}

/** Call it once the Unit's instances are placed and updated, so that it counts what that has disturbed. */
export function* dropReplaced(round: Round, unitPlan: UnitPlan, replaced: readonly Instance[]): Steps {
  if (replaced.length === 0) return;
  const { unit, instances, strays, budget } = unitPlan;
  const fresh = newNamesOf(unit);
  const newcomers = instances.filter((each) => fresh.has((each.successor ?? each).name) && !isSkipped(each));
  const blocked = yield* blockedMachines(round, unitPlan, replaced, fresh);
  const inTheWay = new Set(replaced.filter(({ machine }) => machine && blocked.has(machine)));
  const relieved = inTheWay.size === 0 && newcomers.length > 0 && newcomers.every((each) => budget.stands(each));
  const size = sizeToKeep(round, unitPlan, replaced);
  const standing = [...instances, ...strays, ...replaced].filter((each) => budget.stands(each));
  // A revert cannot give a new name the old revision, whose signature does not cover it. So the old name must last.
  const irreversible = unit.spec.update?.onFailure === 'revert' && unit.spec.signature !== undefined;
  let spare = standing.length - (size - (irreversible ? 0 : maxUnavailableOf(unit, size)));
  // Others are down for reasons of their own, and waiting would not bring the newcomer any closer.
  // One that merely has no place is not among them: it holds up any further removal.
  const excused = instances.filter((each) => isSkipped(each) || isDownOnItsOwn(each, fresh)).length;
  let stuck = spare + excused > 0 && isAtStandstill(unitPlan, fresh, replaced);

  for (const instance of new Set([...inTheWay, ...replaced])) {
    const { current } = instance;
    const itsTurn = relieved || spare > 0 || (stuck && inTheWay.has(instance));
    if (itsTurn && current && !takeTurnToStop(round, current)) instance.pending = WAITS_TO_STOP;
    else removeInTurn(round, instance, itsTurn, WHY);
    if (instance.current) continue;
    spare--;
    stuck = false;
  }
  round.wake(unit.name, budget.nextAvailableAt);
}

/** The fewest copies that the Unit has asked for since its names began to change. */
function sizeToKeep({ state }: Round, { unit, instances }: UnitPlan, replaced: readonly Instance[]): number {
  const countLive = (machines: readonly (MachineView | undefined)[]): number =>
    new Set(machines.filter((machine) => machine?.live)).size;
  if (unit.compiled.rules.global)
    return smallestSizeOf(unit) * countLive([...instances, ...replaced].map(({ machine }) => machine));
  if (!replaced.some(({ current }) => current?.spec.global)) return smallestSizeOf(unit);
  // A machine whose old copy is stopping counts too, or each removal would allow the next.
  return smallestSizeOf(
    unit,
    countLive([...state.assignmentsOfUnit(unit.name)].map(({ spec }) => state.machine(spec.machine))),
  );
}

function isDownOnItsOwn(instance: Instance, fresh: ReadonlySet<string>): boolean {
  return !fresh.has((instance.successor ?? instance).name) && Boolean(failureOf(instance) ?? instance.machine?.lost);
}

function isAtStandstill(
  { instances, rollout, budget }: UnitPlan,
  fresh: ReadonlySet<string>,
  replaced: readonly Instance[],
): boolean {
  const rests = (each: Instance): boolean =>
    (!each.current && each.leftovers.length === 0 && !isBetweenNames(each)) ||
    budget.stands(each) ||
    isSkipped(each) ||
    isDownOnItsOwn(each, fresh);
  return !('failure' in rollout) && !budget.isRemoving && [...instances, ...replaced].every(rests);
}

/** The machines of these instances on which a newcomer that has no place would find one, were the surplus gone. */
function* blockedMachines(
  { state }: Round,
  { unit, names, instances, surplus, rollout }: UnitPlan,
  replaced: readonly Instance[],
  fresh: ReadonlySet<string>,
): Steps<Set<MachineView>> {
  const { global } = unit.compiled.rules;
  const placed = new Set(instances.flatMap((each) => (each.current ? (each.successor ?? each).name : [])));
  const unplaced = [...names].filter(([name]) => fresh.has(name) && (global || !placed.has(name)));
  const going = new Set<AssignmentView | undefined>(surplus.map(({ current }) => current));
  const blocked = new Set<MachineView>();
  for (const machine of new Set(unplaced.length > 0 ? replaced.map((each) => each.machine) : [])) {
    if (!machine?.live || featureFailure(rollout, machine) || (!global && schedulableFailure(machine))) continue;
    const leaving = [...machine.occupants].filter((view) => going.has(view));
    const waiting = global ? unplaced.filter(([name]) => !machine.runs(name)) : unplaced;
    for (const view of leaving) machine.remove(view);
    const fits = waiting.some(([name, rules]) => {
      const newcomer = newInstance(state, unit, name, rules, undefined);
      const failure =
        selectorFailure(rules, machine) ?? neighbourFailure(newcomer, machine) ?? resourceFailure([newcomer], machine);
      return !failure && rules.machineOf.every((target) => machine.runs(target));
    });
    for (const view of leaving) machine.add(view);
    if (fits) blocked.add(machine);
    yield;
  }
  return blocked;
}
