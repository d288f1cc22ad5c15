import type { Steps } from '../../crd/steps.ts';
import type { Round } from '../round/round.ts';
import { isGone } from '../state/machine-view.ts';

/** Nobody has stopped the unit of an Assignment that was deleted by hand, so it must not start elsewhere. */
export function* restoreVanished(round: Round): Steps {
  const { state } = round;
  for (const [name, spec] of state.vanished) {
    yield;
    const replaced = [...state.assignmentsOfInstance(spec.unitName)].some(
      (view) => !view.retired && (!spec.global || view.spec.machine === spec.machine),
    );
    const machine = state.machine(spec.machine);
    const wanted = state.units.get(spec.unit) && machine.facts.exists && !isGone(machine);
    if (replaced || !wanted || round.adopting.has(spec.unitName)) state.vanished.delete(name);
    else {
      round.create(name, spec, 'its Assignment was deleted while it ran');
      state.touchInstance(spec.unitName);
    }
  }
}
