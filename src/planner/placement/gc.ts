import { currentStatus } from '../../crd/assignment.ts';
import { compareText } from '../../crd/json.ts';
import { hasFormerName } from '../round/former-names.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import { whyFrozen } from '../state/frozen.ts';
import { isAwayOnTrial } from '../state/instance.ts';
import { entryOf, isReleased } from '../state/machine-view.ts';
import { takeTurnToStop } from './removal-pace.ts';

/** Covers the host's polling of its deadline, the kill itself, and clocks that run at slightly different rates. */
const FENCE_MARGIN_MS = 1500;

/**
 * Retires the Assignments of a Unit that is deleted or inactive. Returns those that were retired before, for
 * `deleteStopped`. What a Unit has been scaled down by, or is renaming, is for its own plan to deal with.
 */
export function retireUnwanted(round: Round, unitName: string): AssignmentView[] {
  const { state } = round;
  const unit = state.units.get(unitName);
  const retired: AssignmentView[] = [];
  const doomed: [AssignmentView, string][] = [];
  for (const view of state.sampleOfUnit(unitName)) {
    if (whyFrozen(state, view) && (!view.retired || state.unreadable.has(view.name))) continue;
    if (view.retired) retired.push(view);
    if (view.retired || (unit?.valid && (unit.spec.suspend || hasFormerName(state, unit, view)))) continue;
    const owner = state.ownerOf(view.spec.unitName);
    if (owner && (!owner.valid || owner.desiredState !== 'inactive')) continue;
    doomed.push([view, owner || unit ? 'the Unit is inactive' : 'the Unit was deleted']);
  }
  for (const [view, reason] of doomed.sort(([a], [b]) => compareText(a.name, b.name))) {
    if (takeTurnToStop(round, view)) round.retire(view, reason);
  }
  return retired.sort((a, b) => compareText(a.name, b.name));
}

/** Deletes the retired Assignments that have surely stopped, once what they hand on is stored. */
export function deleteStopped(round: Round, retired: readonly AssignmentView[]): void {
  for (const view of retired) {
    const { spec, metadata } = view.assignment;
    if (!round.unitPlans.get(spec.unit)?.transit.unstored.has(metadata.uid)) deleteIfStopped(round, view);
  }
}

function deleteIfStopped(round: Round, view: AssignmentView): void {
  const { spec } = view;
  const machine = round.state.machine(spec.machine);
  if (entryOf(view, machine) && !machine.ledgerIsStored) return;
  if (currentStatus(view.assignment)?.outcome === 'Unloaded') {
    round.delete(view, 'its agent has unloaded it');
    return;
  }
  if (!machine.lost || (spec.onMachineLoss === 'wait' && view.takesRoom && !isReleased(view, machine))) return;
  const killedAt =
    spec.fenceGraceSeconds === undefined ? 0 : machine.lostSince + spec.fenceGraceSeconds * 1000 + FENCE_MARGIN_MS;
  // If the removal of a drop-in has cut the host off, its undo brings it back.
  const undoneAt = isAwayOnTrial(view, machine) ? view.triedSince + (spec.removalPace?.deadlineSeconds ?? 0) * 1000 : 0;
  const dueAt = Math.max(killedAt, undoneAt);
  if (round.moment.now < dueAt) {
    round.wake(spec.unit, dueAt);
    round.failingOver.add(spec.unit);
  } else round.delete(view, `${machine.name} is lost`, machine.facts.revocation);
}
