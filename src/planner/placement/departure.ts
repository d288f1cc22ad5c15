import type { Round } from '../round/round.ts';
import { type Instance, isDown, type PendingReason } from '../state/instance.ts';
import { chargeCollateral } from './collateral.ts';

const AWAITS_EDITS: PendingReason = {
  reason: 'RollingOut',
  message: 'stays until the rest of a large change is planned',
};

/**
 * Why these instances may not be taken off their machines now. If they may, it charges what that takes along. While part
 * of an apply is unplanned, that part may yet meet the rule that they break, or take the room that they are to move to.
 */
export function chargeRemoval(round: Round, instances: readonly Instance[]): PendingReason | undefined {
  const serving = instances.find((instance) => instance.machine?.live && !isDown(instance));
  if (serving && round.state.dirty.awaitsEdits(serving.unit.name)) return AWAITS_EDITS;
  return chargeCollateral(round, 'removal', instances);
}
