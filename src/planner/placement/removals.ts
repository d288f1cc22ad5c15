/** Takes away the copies that a Unit no longer wants. */
import { maxUnavailableOf } from '../rollout/disruption-budget.ts';
import type { Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import { type Instance, isDown } from '../state/instance.ts';
import { isGone, type MachineView } from '../state/machine-view.ts';
import { chargeCollateral } from './collateral.ts';

import { evict } from './moves.ts';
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
  const mayAllGo = strays.length <= maxUnavailableOf(unit, strays.length);
  for (const stray of strays) {
    if (unit.desiredState === 'loaded' && stray.current?.spec.desiredState === 'launched') {
      // A stop waits for no rollout.
      if (takeTurnToStop(round, stray.current)) evict(round, stray, 'the Unit is stopped');
      else stray.pending = WAITS_TO_STOP;
    } else if (!names.has(stray.name)) {
      const itsTurn = isDown(stray) || (!renaming && budget.mayRemove(stray));
      removeInTurn(round, stray, itsTurn, 'the Unit has no such instance');
    } else if (mayAllGo || couldRunSomewhere(round, stray)) removeInTurn(round, stray, budget.mayRemove(stray), flip);
    else keepForWantOfMatch(round, stray, flip);
  }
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
    round.machines().some((machine) => suits(machine) && hasRoom(machine))
  );
}

/** Takes a copy off its machine, at the pace of a rollout. */
export function removeInTurn(round: Round, instance: Instance, itsTurn: boolean, why: string): void {
  const forced = instance.machine !== undefined && isGone(instance.machine);
  const hindrance = itsTurn && !forced ? chargeCollateral(round, 'removal', [instance]) : undefined;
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
