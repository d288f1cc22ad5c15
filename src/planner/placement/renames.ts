/** An instance takes a new name by stopping under the old one. Its successor is placed once that is sure. */
import { haltOf } from '../rollout/rollout.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import {
  currentJobRecord,
  type Instance,
  isJobUnderway,
  isTriggeredJobUnderway,
  isUnstarted,
  type PendingReason,
} from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import { answersUnitRestart } from '../state/restart-token.ts';
import { chargeRemoval } from './departure.ts';
import { waitForLeftover } from './moves.ts';
import { neighbourFailure } from './neighbours.ts';
import { featureFailure, selectorFailure } from './selectors.ts';

type Successor = NonNullable<Instance['successor']>;

/** Retires it for its successor if its turn has come. Returns whether it is retired. */
export function renameInTurn(round: Round, instance: Instance): boolean {
  const { current, machine, successor } = instance;
  if (!current || !machine || !successor) return false;
  if (!current.retired) {
    const { budget, rollout } = round.planOf(instance);
    if (!isDue(round, instance, machine)) return false;
    const refusal = obstacle(round, instance, successor, current, machine);
    const itsTurn = !round.paced || isUnstarted(instance) || budget.mayDisturb(instance);
    const hindrance = refusal ?? (itsTurn ? chargeRemoval(round, [instance]) : undefined);
    instance.pending ??= hindrance;
    if (hindrance || !itsTurn) return false;
    budget.disturb(instance);
    rollout.canaries?.add(instance);
    const retirement = { desiredState: 'inactive', renamedTo: successor.name } as const;
    instance.current = round.update(current, retirement, `it becomes ${successor.name}`);
  }
  const message = `stops before it becomes ${successor.name}`;
  instance.pending = machine.lost ? waitForLeftover(round, current) : { reason: 'RollingOut', message };
  return true;
}

function isDue(round: Round, instance: Instance, machine: MachineView): boolean {
  const { unit, misplaced, predecessor } = instance;
  const { rollout, dependency } = round.planOf(instance);
  instance.pending ??= dependency;
  if (dependency || haltOf(rollout) || rollout.canaries?.admits(instance) === false) return false;
  // The record of a job never moves, so it would wait for its lost machine for ever.
  const abandoned = machine.lost && unit.onMachineLoss !== 'wait' && currentJobRecord(instance) !== undefined;
  if (!(machine.live || abandoned) || misplaced || predecessor || instance.leftovers.length > 0) return false;
  return !isJobUnderway(instance) && !isTriggeredJobUnderway(instance);
}

function obstacle(
  round: Round,
  instance: Instance,
  successor: Successor,
  { spec }: AssignmentView,
  machine: MachineView,
): PendingReason | undefined {
  const { name, unit } = instance;
  const unitPlan = round.planOf(instance);
  const manual = unit.spec.update?.strategy === 'manual' && spec.desiredState === 'launched';
  if (manual && answersUnitRestart(unit, spec.restart))
    return { reason: 'RestartPending', message: `becomes ${successor.name} at the next restart` };

  const refused = (why: string): PendingReason => ({
    reason: 'RenameRefused',
    message: `cannot become ${successor.name}: ${why}`,
  });
  for (const follower of round.state.units.followersOf(name)) {
    if (follower === unit.name || ![...machine.occupants].some((each) => each.spec.unit === follower)) continue;
    unitPlan.awaits.add(follower);
    return refused(`the Unit ${follower} follows the old name by MachineOf; give it the new one`);
  }

  if (unit.onMachineLoss !== 'wait' && !spec.global) return undefined;
  const home = spec.global ? undefined : round.state.bindings.homeOf(successor.name)?.machine;
  if (home && home !== machine) {
    unitPlan.wantsRoom = true;
    return refused(`that name has data on ${home.name}; release it first`);
  }
  const failure =
    selectorFailure(successor.rules, machine) ??
    featureFailure(unitPlan.rollout, machine) ??
    neighbourFailure({ ...instance, ...successor }, machine, (other) => other.spec.unitName === name);
  unitPlan.wantsRoom ||= failure !== undefined;
  return failure && refused(`it must stay on ${machine.name}, which ${failure.one}`);
}
