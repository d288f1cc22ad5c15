import { globalAssignmentName } from '../unit/object-names.ts';
import { newSpec } from './assignment-spec.ts';
import type { Finder } from './finder.ts';
import { currentRecord, type Instance } from './instance.ts';
import { vacate } from './moves.ts';
import { neighbourMisfit, resourceMisfit } from './neighbours.ts';
import { newInstance, type Roster } from './roster.ts';
import type { Round } from './round.ts';
import { selectorMisfit } from './selectors.ts';
import { isGone } from './sweep.ts';
import { updateInPlace } from './updates.ts';

/** Puts a global unit on every live machine that passes its rules, cordoned or not, and takes it off the others. */
export function placeGlobal(round: Round, finder: Finder, roster: Roster): void {
  const { unit, names, instances } = roster;
  for (const instance of instances) {
    reconsider(round, finder, roster, instance);
    updateInPlace(round, instance);
  }
  if (unit.spec.suspend) return;
  for (const [name, rules] of names) {
    const taken = new Map([...round.state.assignmentsOfInstance(name)].map((placed) => [placed.spec.machine, placed]));
    for (const machine of round.machines()) {
      const present = taken.get(machine.name);
      if (present?.spec.global && !present.retired) continue;
      if (!machine.live || machine.facts.leaving || selectorMisfit(rules, machine)) continue;
      const instance = newInstance(round.state, unit, name, rules, undefined);
      const repelled = neighbourMisfit(instance, machine);
      const obstacle = present ? 'still has its old copy' : resourceMisfit([instance], machine)?.one;
      roster.wantsRoom ||= Boolean(repelled ?? obstacle);
      if (repelled) continue;
      instances.push(instance);
      if (obstacle) {
        instance.note = { reason: 'Unschedulable', message: `${machine.name} ${obstacle}` };
        continue;
      }
      const spec = newSpec(roster, instance, machine.name, unit.onMachineLoss);
      instance.holder = round.create(globalAssignmentName(name, machine.name), spec, 'it is global');
      instance.machine = machine;
      instance.note = roster.dependency;
    }
  }
}

function reconsider(round: Round, finder: Finder, roster: Roster, instance: Instance): void {
  const { machine, unit } = instance;
  if (!machine || (unit.spec.suspend && !isGone(machine)) || (currentRecord(instance) && !isGone(machine))) return;
  const broken = finder.brokenRule({ instance, targets: [], fixtures: [], missing: undefined });
  const misfit = broken ?? (machine.live ? resourceMisfit([instance], machine) : undefined);
  if (!misfit) return;
  roster.wantsRoom = true;
  if (broken) removeInTurn(round, instance, roster.pace.mayRemove(instance), `${machine.name} ${misfit.one}`);
  else {
    instance.misplaced = true;
    instance.note = { reason: 'Unschedulable', message: `${machine.name} ${misfit.one}` };
  }
}

/** Takes a copy off its machine, at the pace of a rollout: the cause may be a mistyped selector. */
export function removeInTurn(round: Round, instance: Instance, itsTurn: boolean, why: string): void {
  if ((instance.machine && isGone(instance.machine)) || itsTurn) {
    round.rosterOf(instance).pace.remove(instance);
    vacate(round, instance, why);
  } else {
    instance.misplaced = true;
    instance.note = { reason: 'RollingOut', message: `waits its turn to stop (maxUnavailable): ${why}` };
  }
}
