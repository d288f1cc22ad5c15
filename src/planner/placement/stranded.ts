/** What becomes of the members that are left without a machine. */
import { fileBehind } from '../../unit/quadlet.ts';
import { dataElsewhere } from '../round/binding.ts';
import type { Round } from '../round/round.ts';
import type { Instance, PendingReason } from '../state/instance.ts';
import { isGone } from '../state/machine-view.ts';
import { anchorOf, homesOf } from './choice.ts';
import type { Feasibility } from './feasibility.ts';
import { type Member, targetsOf } from './groups.ts';
import { inwardConflict } from './inward.ts';
import { chargeDeparture, evict, handOver } from './moves.ts';
import { updateInPlace } from './updates.ts';

/** Says why a core has no place, and takes it off a machine where it breaks a rule. */
export function strand(
  round: Round,
  feasibility: Feasibility,
  core: readonly Member[],
  wanted: readonly Member[] | undefined,
): void {
  const confined = wanted && whyConfined(feasibility, wanted);
  const message = confined?.message ?? whyStranded(round, feasibility, core, wanted);
  const placed = core.filter(({ instance }) => instance.current);
  const absentTarget = ({ instance }: Member): string | undefined =>
    instance.rules.machineOf.find((name) => !instance.machine?.runs(name) && !isOnlyAwaited(instance, name));
  const broken =
    placed.some((member) => feasibility.brokenRule(member) ?? absentTarget(member)) ||
    inwardConflict(
      round.state.globs,
      (wanted ?? core).map(({ instance }) => instance),
    );
  // A follower goes when its target has gone. Any other removal may come from a typo, so it keeps to the pace.
  const mayGo = (member: Member): boolean => {
    const { current, machine } = member.instance;
    const leftBehind = current?.spec.machineOf?.includes(absentTarget(member) ?? '');
    return (
      leftBehind || (machine && isGone(machine)) || round.planOf(member.instance).budget.mayRemove(member.instance)
    );
  };
  const remove =
    broken &&
    !anchorOf(round, placed) &&
    placed.every(mayGo) &&
    !chargeDeparture(
      round,
      placed.map(({ instance }) => instance),
    );
  for (const { instance } of core) {
    const unitPlan = round.planOf(instance);
    unitPlan.wantsRoom = true;
    if (remove && instance.current) {
      unitPlan.budget.remove(instance);
      evict(round, instance, message);
    }
    instance.misplaced = instance.current !== undefined;
    const stays = instance.machine ? `stays on ${instance.machine.name} for now, but ` : '';
    instance.pending = { reason: confined?.reason ?? 'Unschedulable', message: stays + message };
    updateInPlace(round, instance);
  }
  handOver(
    round,
    placed.map(({ instance }) => instance).filter(({ current }) => current),
  );
}

/** A Quadlet file that only the new revision names is nothing that the running one lacks. */
function isOnlyAwaited({ unit, current }: Instance, name: string): boolean {
  return fileBehind(name, unit.compiled.entries) !== undefined && !current?.spec.machineOf?.includes(name);
}

/** Only for an instance that has no place: one that has is explained as the anchor of its group. */
function whyConfined(feasibility: Feasibility, wanted: readonly Member[]): PendingReason | undefined {
  const confined = feasibility.confinement(wanted.filter(({ instance }) => !instance.current));
  if (!confined?.home) return confined?.pending;
  const failure = feasibility.failureOn(wanted, confined.home);
  return dataElsewhere(confined.instance, confined.home.name, failure?.one ?? 'is not where the rest of its group is');
}

function whyStranded(
  round: Round,
  feasibility: Feasibility,
  core: readonly Member[],
  wanted: readonly Member[] | undefined,
): string {
  const lacking = core.find((member) => member.missing);
  if (lacking) {
    const file = fileBehind(lacking.missing, lacking.instance.unit.compiled.entries);
    return `${file ? 'it' : 'MachineOf'} names ${file ?? lacking.missing}, which does not exist or is inactive`;
  }
  if (!wanted) {
    const targets = targetsOf(core);
    return `MachineOf names ${(targets.find(({ instance }) => instance.pending) ?? targets[0])?.instance.name}, which has no place`;
  }
  const inward = inwardConflict(
    round.state.globs,
    wanted.map(({ instance }) => instance),
  );
  if (inward) return inward;
  const others = wanted.slice(0, Math.min(3, wanted.length - core.length)).map(({ instance }) => instance.name);
  const together = others.length > 0 ? `together with ${others.join(', ')}: ` : '';
  const anchor = anchorOf(round, wanted);
  const home = anchor?.machine ?? homesOf(wanted).find((machine) => feasibility.failureOn(wanted, machine)?.passing);
  if (!home) return together + feasibility.explain(wanted);
  return `${together}its group is held on ${home.name}, which ${feasibility.failureOn(wanted, home)?.one ?? 'is not where the rest is held'}`;
}
