import { sameJson } from '../../crd/json.ts';
import { templateOf } from '../../unit/name.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { whyFrozen } from '../state/frozen.ts';
import type { MachineView } from '../state/machine-view.ts';
import { wantedRestart } from '../state/restart-token.ts';
import { isOutranked } from './confinement.ts';
import { selectorFailure } from './selectors.ts';

/** For `accept-store --dry-run`, which the agent answers. */
export function noteAwaited(round: Round, machine: MachineView): void {
  const { state } = round;
  for (const view of [...machine.occupants]) {
    const { adopted, unitName } = view.spec;
    if (!adopted || view.retired || whyFrozen(state, view)?.reason !== 'Held') continue;
    // The manifests that are applied meanwhile may bring the host's own token back.
    const unit = state.ownerOf(unitName);
    const restart = unit?.valid ? wantedRestart(unit, unitName, machine.name, view.spec.restart) : undefined;
    if (restart !== view.spec.restart && restart !== undefined && adopted.restarted?.includes(restart)) {
      round.update(view, { restart }, 'its restart request is one that the host has carried out');
      state.touchInstance(unitName);
      continue;
    }
    const next = { ...adopted, awaits: awaitedBy(state, view) };
    if (sameJson(next, adopted)) continue;
    round.update(view, { adopted: next }, 'its Unit has changed during a hold');
    state.touchInstance(unitName);
  }
}

/** What its Unit and its Machine ask of an Assignment that a hold keeps as it is. */
function awaitedBy(state: ClusterState, view: AssignmentView): 'stop' | 'change' | undefined {
  const { spec } = view;
  const machine = state.machine(spec.machine);
  const unit = state.ownerOf(spec.unitName) ?? state.units.get(spec.unit);
  if (!unit || machine.facts.leaving || isOutranked(state, view)) return 'stop';
  if (!unit.valid || unit.spec.suspend) return undefined;
  const { compiled, desiredState } = unit;
  const rules = compiled.instances.get(spec.unitName);
  const scaledDown = !rules && templateOf(spec.unitName) === compiled.unitName;
  if (desiredState === 'inactive' || scaledDown || (desiredState === 'loaded' && spec.desiredState === 'launched'))
    return 'stop';
  if (!rules) return 'change';

  if (selectorFailure(rules, machine)) return rules.global ? 'stop' : 'change';
  const drained = machine.facts.draining && !rules.global && spec.onMachineLoss !== 'wait';
  const same =
    spec.revision === compiled.revisionName &&
    spec.desiredState === desiredState &&
    (wantedRestart(unit, spec.unitName, spec.machine, spec.restart) ?? spec.restart) === spec.restart &&
    Boolean(spec.persistent) === Boolean(unit.spec.persistent) &&
    Boolean(spec.global) === rules.global;
  return same && !drained ? undefined : 'change';
}
