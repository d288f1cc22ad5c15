import { currentStatus } from '../../crd/assignment.ts';
import { compareText } from '../../crd/json.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import { isReleased } from '../state/machine-view.ts';

/** Covers the host's polling of its deadline, the kill itself, and clocks that run at slightly different rates. */
const FENCE_MARGIN_MS = 1500;

/** Retires the Assignments of a Unit that nothing wants any more, and deletes retired ones that have surely stopped. */
export function collectGarbage(round: Round, unitName: string): void {
  const { state } = round;
  const unit = state.units.get(unitName);
  const doomed: [AssignmentView, string][] = [];
  for (const view of state.assignmentsOfUnit(unitName)) {
    const owner = view.retired ? undefined : state.ownerOf(view.spec.unitName);
    if (owner && (!owner.valid || owner.desiredState !== 'inactive')) continue;
    if (!view.retired && unit?.valid && unit.spec.suspend) continue;
    doomed.push([
      view,
      owner ? 'the Unit is inactive' : unit ? 'the Unit has no such instance' : 'the Unit was deleted',
    ]);
  }
  for (const [view, reason] of doomed.sort(([a], [b]) => compareText(a.name, b.name))) {
    if (view.retired) deleteIfStopped(round, view);
    else round.retire(view, reason);
  }
}

function deleteIfStopped(round: Round, view: AssignmentView): void {
  const { spec } = view;
  const machine = round.state.machine(spec.machine);
  if (currentStatus(view.assignment)?.outcome === 'Unloaded') {
    round.delete(view, 'its agent has unloaded it');
    return;
  }
  if (!machine.lost || (spec.onMachineLoss === 'wait' && view.takesRoom && !isReleased(view, machine))) return;
  const killedAt =
    spec.fenceGraceSeconds === undefined ? 0 : machine.lostSince + spec.fenceGraceSeconds * 1000 + FENCE_MARGIN_MS;
  if (round.moment.now < killedAt) round.wake(spec.unit, killedAt);
  else round.delete(view, `${machine.name} is lost`, machine.facts.revocation);
}
