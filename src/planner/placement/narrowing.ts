/** An edit that takes copies away and brings a new revision must not leave only copies on which that revision fails. */
import { isJob } from '../../unit/workload.ts';
import { isUpdated } from '../rollout/rollout.ts';
import type { Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import { type Instance, isDown, isSkipped } from '../state/instance.ts';
import { neighbourFailure, resourceFailure } from './neighbours.ts';
import { featureFailure, selectorFailure } from './selectors.ts';
import { updateInPlace } from './updates.ts';

/** Whether removals must wait: the rollout has failed, or none of these copies has borne out the spec's revision yet. */
export function isUnproven({ unit, rollout, budget }: UnitPlan, copies: readonly Instance[]): boolean {
  if ('failure' in rollout) return true;
  if (rollout.state !== 'progressing' || rollout.lastGoodRevision === unit.compiled.revisionName) return false;
  const candidates = copies.filter((each) => each.current && each.machine?.live && !isSkipped(each));
  return candidates.length > 0 && !candidates.some((each) => isUpdated(each) && budget.isAvailable(each));
}

/** No copy stays when a Unit stops being global, so one of the old ones tries the revision. Returns that one. */
export function tryOnOldCopy(round: Round, unitPlan: UnitPlan): Instance | undefined {
  const { unit, strays, names, instances, rollout } = unitPlan;
  const { revisionName, rules } = unit.compiled;
  if (rules.global || isJob(unit.compiled) || rollout.state === 'stopped') return undefined;
  if (rollout.lastGoodRevision === revisionName || instances.some(({ current }) => current)) return undefined;
  const suits = (stray: Instance): boolean => {
    const { machine } = stray;
    if (!machine?.live || !stray.current || !names.has(stray.name) || isSkipped(stray)) return false;
    const failure =
      featureFailure(rollout, machine) ?? neighbourFailure(stray, machine) ?? resourceFailure([stray], machine);
    return !failure;
  };
  const able = strays.filter(suits);
  const trial =
    able.find(isUpdated) ??
    able.find(isDown) ??
    able.find((each) => each.machine && !selectorFailure(each.rules, each.machine)) ??
    able[0];
  if (trial) updateInPlace(round, trial);
  return trial;
}
