import type { AssignmentSpec } from '../../crd/assignment.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import { whyFrozen } from '../state/frozen.ts';
import { type Instance, isDormant, newInstance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { takeTurnToStop, WAITS_TO_STOP } from './removal-pace.ts';

type Stop = Partial<Pick<AssignmentSpec, 'desiredState' | 'run' | 'stop' | 'stopSeen'>>;

/**
 * What a user's stop asks of this Assignment now. Undefined if no stop is open. Each value of the annotation is noted
 * as seen, whether or not it stopped anything, so that it cannot stop something later.
 */
export function nextStop(round: Round, instance: Instance, current: AssignmentView): Stop | undefined {
  const { unit, machine } = instance;
  const { spec } = current;
  const launched = spec.desiredState === 'launched';
  const request = unit.stop === spec.stopSeen ? undefined : unit.stop;
  const seen = { stopSeen: request ?? spec.stopSeen };
  if (unit.desiredState !== 'loaded') return request !== undefined && !launched ? seen : undefined;
  if (!launched && request === undefined) return undefined;

  if (!launched && !machine?.knowsChanges) {
    if (isDormant(current)) return seen;
    const message = `${spec.machine} lacks an agent that can stop what a trigger has started`;
    instance.pending ??= { reason: 'UnsupportedFeature', message };
    return undefined;
  }
  if (!takeTurnToStop(round, current)) {
    instance.pending ??= WAITS_TO_STOP;
    return {};
  }
  // An older agent would find the token after its upgrade, and take it for new.
  const stop = machine?.knowsChanges ? (request ?? `generation ${unit.object.metadata.generation}`) : undefined;
  // A run that was never carried out must not be at some later stop.
  return { ...seen, stop, ...(launched && { desiredState: 'loaded', run: undefined }) };
}

/** A Unit whose edit is refused has no plan, but its user must still be able to stop it. */
export function stopRefused(round: Round, unit: ValidUnit): void {
  if (unit.desiredState !== 'loaded' || unit.spec.suspend) return;
  for (const view of [...round.state.assignmentsOfUnit(unit.name)].filter(({ retired }) => !retired)) {
    if (whyFrozen(round.state, view)) continue;
    const stop = nextStop(round, newInstance(round.state, unit, view.spec.unitName, unit.compiled.rules, view), view);
    if (stop) round.update(view, stop, 'a stop was requested');
  }
}
