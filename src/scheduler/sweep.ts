import { RELEASE } from '../crd/annotations.ts';
import { currentStatus } from '../crd/assignment.ts';
import { compareText } from '../crd/json.ts';
import type { Round } from './round.ts';
import type { MachineView } from './state/machine-view.ts';
import type { Placed } from './state/placed.ts';

/** Covers the host's polling of its deadline, the kill itself, and clocks that run at slightly different rates. */
const FENCE_MARGIN_MS = 1500;

/** Retires the Assignments of a Unit that nothing wants any more, and deletes retired ones that have surely stopped. */
export function sweep(round: Round, unitName: string): void {
  const { state } = round;
  const unit = state.units.get(unitName);
  const doomed: [Placed, string][] = [];
  for (const placed of state.assignmentsOfUnit(unitName)) {
    const owner = placed.retired ? undefined : state.ownerOf(placed.spec.unitName);
    if (owner && (!owner.valid || owner.desiredState !== 'inactive')) continue;
    if (!placed.retired && unit?.valid && unit.spec.suspend) continue;
    doomed.push([
      placed,
      owner ? 'the Unit is inactive' : unit ? 'the Unit has no such instance' : 'the Unit was deleted',
    ]);
  }
  for (const [placed, reason] of doomed.sort(([a], [b]) => compareText(a.name, b.name))) {
    if (placed.retired) deleteIfStopped(round, placed);
    else round.retire(placed, reason);
  }
}

function deleteIfStopped(round: Round, placed: Placed): void {
  const { spec } = placed;
  const machine = round.state.machine(spec.machine);
  if (currentStatus(placed.assignment)?.outcome === 'Unloaded') {
    round.delete(placed, 'its agent has unloaded it');
    return;
  }
  if (!machine.lost || (spec.onMachineLoss === 'wait' && placed.takesRoom && !isReleased(placed, machine))) return;
  const killedAt =
    spec.fenceGraceSeconds === undefined ? 0 : machine.lostSince + spec.fenceGraceSeconds * 1000 + FENCE_MARGIN_MS;
  if (round.moment.now < killedAt) round.wake(spec.unit, killedAt);
  else round.delete(placed, `${machine.name} is lost`, machine.facts.revocation);
}

/** Whether an operator has let a `wait` instance go: by releasing it, or by deleting its Machine or having it leave. */
export function isReleased({ assignment }: Placed, machine: MachineView): boolean {
  return assignment.metadata.annotations?.[RELEASE] !== undefined || isGone(machine);
}

/** Whether nothing can stay on it, even for lack of another place. */
export function isGone({ facts, lost }: MachineView): boolean {
  return facts.leaving || (lost && !facts.exists);
}
