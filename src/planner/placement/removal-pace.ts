import type { AssignmentSpec } from '../../crd/assignment.ts';
import { instanceHealth, reportedState } from '../../crd/health.ts';
import { hasReason } from '../../crd/reasons.ts';
import { shareOf } from '../rollout/disruption-budget.ts';
import { removalPaceOf } from '../round/assignment-spec.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import { isAwayOnTrial, isDormant, type PendingReason } from '../state/instance.ts';

type Pace = NonNullable<AssignmentSpec['removalPace']>;

export const WAITS_TO_STOP: PendingReason = { reason: 'Stopping', message: 'waits its turn to stop (paceDelete)' };

/** Whether `paceDelete` lets this Assignment stop now. If so, the caller must stop it. */
export function takeTurnToStop(round: Round, view: AssignmentView): boolean {
  const { state, stopsLeft } = round;
  const { spec, assignment, takesRoom } = view;
  const unit = state.units.get(spec.unit);
  const pace = unit?.valid ? removalPaceOf(unit) : spec.removalPace;
  const { live, facts } = state.machine(spec.machine);
  // The boot would undo a drop-in's removal.
  if (spec.trial && spec.desiredState === 'launched' && facts.reboot && round.paced) return false;
  if (!pace || !round.paced) return true;
  // A drop-in's removal restarts its unit, whatever the drop-in last said of that.
  const isFree = spec.trial
    ? spec.desiredState === 'loaded'
    : isDormant(view) || instanceHealth(assignment, facts.bootID).down;
  if (!live || !takesRoom || isFree) return true;
  const left = stopsLeft.get(spec.unit) ?? allowance(round, spec.unit, pace);
  stopsLeft.set(spec.unit, left - 1);
  return left > 0;
}

/** A stop on a machine that is not live holds up no other, and nor does one that is past the deadline. */
function allowance(round: Round, unit: string, { maxUnavailable, deadlineSeconds }: Pace): number {
  let left = shareOf(maxUnavailable, round.state.countAssignmentsOf(unit));
  for (const view of round.state.sampleOfUnit(unit)) {
    const givenUpAt = view.triedSince + deadlineSeconds * 1000;
    const machine = round.state.machine(view.spec.machine);
    if (!isStopping(view) || !(machine.live || isAwayOnTrial(view, machine))) continue;
    if (givenUpAt > round.moment.now) round.wake(unit, givenUpAt);
    // What one host could not do without, the next may need too.
    else if (!view.spec.trial || !hasReason(view.assignment.status, 'CannotStop')) continue;
    left--;
  }
  return left;
}

function isStopping(view: AssignmentView): boolean {
  const state = reportedState(view.assignment);
  return state === 'Stopping' || (state === 'Pending' && view.spec.desiredState === 'loaded');
}
