/** Takes away the copies that a Unit no longer wants. */

import { hasReason } from '../../crd/reasons.ts';
import { areTwins } from '../../unit/rename.ts';
import type { Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import { whyFrozen } from '../state/frozen.ts';
import { type Instance, isDown, isUnstarted } from '../state/instance.ts';
import { isGone, type MachineView } from '../state/machine-view.ts';
import { chargeRemoval } from './departure.ts';

import { awaitFollower } from './followers.ts';
import { evict } from './moves.ts';
import { isUnproven, tryOnOldCopy } from './narrowing.ts';
import { neighbourFailure, resourceFailure } from './neighbours.ts';
import { takeTurnToStop, WAITS_TO_STOP } from './removal-pace.ts';
import { featureFailure, selectorFailure } from './selectors.ts';

/** Call it once the global units are placed: a new copy that is starting holds up the next removal. */
export function dropStrays(round: Round, unitPlan: UnitPlan): void {
  const { unit, strays, instances, names, budget, rollout } = unitPlan;
  if (unit.spec.suspend || strays.length === 0) return;
  const flip = unit.compiled.rules.global ? 'the Unit is now global' : 'the Unit is no longer global';
  const renaming =
    rollout.state !== 'stopped' &&
    (instances.some(({ successor }) => successor) || 'failure' in rollout || rollout.canaries);
  const homeless = new Map<string, boolean>();
  const keeps = (stray: Instance): boolean => {
    if (!names.has(stray.name) || strays.length === 1) return false;
    if (!homeless.has(stray.name)) homeless.set(stray.name, !couldRunSomewhere(round, stray));
    return homeless.get(stray.name) === true;
  };
  const kept = new Set(strays.filter(keeps));
  const trial = strays.length > 1 && kept.size === 0 ? tryOnOldCopy(round, unitPlan) : undefined;
  const held = isUnproven(unitPlan, trial ? [trial] : []);
  // Instances that wait for the old copies' room must not hold up their removal.
  let spare =
    !unit.compiled.rules.global && budget.isAtRest && strays.every((each) => isDown(each) || budget.stands(each))
      ? [...instances, ...strays].filter((each) => budget.stands(each)).length > instances.length - budget.max
      : false;
  // The copy that has proved the revision goes last, or another would have to prove it again.
  for (const stray of [...strays.filter((each) => each !== trial), ...(trial ? [trial] : [])]) {
    const frozen = whyFrozen(round.state, stray.current);
    if (frozen) {
      stray.pending = frozen;
      if (!names.has(stray.name)) makeWayForRename(round, instances);
    } else if (unit.desiredState === 'loaded' && stray.current?.spec.desiredState === 'launched') {
      // A stop waits for no rollout.
      if (takeTurnToStop(round, stray.current)) evict(round, stray, 'the Unit is stopped');
      else stray.pending = WAITS_TO_STOP;
    } else if (!names.has(stray.name)) {
      const itsTurn = isDown(stray) || isUnstarted(stray) || hasTwin(stray) || (!renaming && budget.mayRemove(stray));
      removeInTurn(round, stray, itsTurn, 'the Unit has no such instance');
    } else if (kept.has(stray)) keepForWantOfMatch(round, stray, flip);
    else {
      const waits = held && (stray === trial || !isDown(stray));
      removeInTurn(round, stray, !waits && (spare || budget.mayRemove(stray)), flip);
    }
    spare &&= stray.current !== undefined;
  }
}

/** Whether the instance is on its machine under its present name too. The agent runs only one of the two. */
function hasTwin({ name, unit, machine }: Instance): boolean {
  return [...(machine?.occupants ?? [])].some(
    ({ retired, spec }) => !retired && unit.compiled.instances.has(spec.unitName) && areTwins(spec.unitName, name),
  );
}

/** A restored store has the instance under the name that it had before. Both names must not run side by side. */
function makeWayForRename(round: Round, instances: readonly Instance[]): void {
  const unstarted = instances.find(
    ({ current, machine, successor }) =>
      !successor && machine?.live && hasReason(current?.assignment.status, 'Recovering'),
  );
  if (unstarted) evict(round, unstarted, 'it runs under another name');
}

/**
 * What a rename leaves over goes last, unless an instance lacks a place, which it may be holding. Call it once the
 * instances are placed.
 */
export function freeRoomForRename(round: Round, { unit, strays, instances, names, budget, rollout }: UnitPlan): void {
  const [stray] = strays.filter(({ name, current }) => current && !names.has(name));
  if (!stray || unit.spec.suspend || 'failure' in rollout || budget.isRemoving) return;
  if (!instances.some(({ pending }) => pending?.reason === 'Unschedulable' && !pending.harmless)) return;
  const others = [...instances, ...strays].filter((each) => each !== stray && budget.stands(each));
  if (others.length < Math.max(1, instances.length - budget.max)) return;
  stray.pending = undefined;
  removeInTurn(round, stray, true, 'the Unit has no such instance');
}

/** Whether the copy that is to replace a stray will find a machine once the strays are gone. */
function couldRunSomewhere(round: Round, stray: Instance): boolean {
  const { unit, rules } = stray;
  const suits = (machine: MachineView): boolean =>
    machine.live &&
    !selectorFailure(rules, machine) &&
    !featureFailure(round.planOf(stray).rollout, machine) &&
    !neighbourFailure(stray, machine, ({ spec }) => spec.unit === unit.name);
  // Where another copy of it is, that one will make room.
  const hasRoom = (machine: MachineView): boolean => {
    const current = [...machine.occupants].find(({ spec }) => spec.unit === unit.name);
    return !resourceFailure([{ ...stray, machine, current }], machine);
  };
  return (
    rules.machineOf.every((target) => round.state.ownerOf(target)) &&
    round.state.machineIndex.candidatesFor(rules).some((machine) => suits(machine) && hasRoom(machine))
  );
}

/** Takes a copy off its machine, at the pace of a rollout. */
export function removeInTurn(round: Round, instance: Instance, itsTurn: boolean, why: string): void {
  const frozen = whyFrozen(round.state, instance.current);
  const forced = !frozen && instance.machine !== undefined && isGone(instance.machine);
  const hindrance =
    frozen ?? (itsTurn && !forced ? (awaitFollower(round, instance) ?? chargeRemoval(round, [instance])) : undefined);
  if (forced || (itsTurn && !hindrance)) {
    round.planOf(instance).budget.remove(instance);
    evict(round, instance, why);
  } else {
    instance.misplaced = true;
    instance.pending = hindrance ?? {
      reason: 'RollingOut',
      message: `waits its turn to stop (maxUnavailable): ${why}`,
    };
  }
}

/** Rules that leave a Unit nowhere to run are most likely mistyped, and removing it in turn would only be slower. */
export function keepForWantOfMatch(round: Round, instance: Instance, why: string): void {
  removeInTurn(round, instance, false, why);
  if (!instance.current) return;
  round.planOf(instance).wantsRoom = true;
  const message = `runs on although ${why}, because no machine passes the new rules; mend them, or unload the Unit`;
  instance.pending = { reason: 'Unschedulable', message };
}
