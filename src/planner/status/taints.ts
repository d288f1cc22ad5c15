import { instanceHealth } from '../../crd/health.ts';
import { compareText } from '../../crd/json.ts';
import type { MachineStatus } from '../../crd/machine.ts';
import { hasReason } from '../../crd/reasons.ts';
import { globalAssignmentName } from '../../unit/object-names.ts';
import { selectorFailure } from '../placement/selectors.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { MachineView } from '../state/machine-view.ts';

/** A taint is cleared once a Unit that names it serves on the machine, and none that is meant for it has yet to. */
export function clearedTaints(state: ClusterState, machine: MachineView): MachineStatus['cleared'] {
  const { hasNode, bootID } = machine.facts;
  if (!hasNode || !machine.live || bootID === undefined) return undefined;
  const cleared = new Map<string, boolean>();
  for (const [name, taint] of state.units.taintRemovers) {
    const unit = state.units.get(name);
    if (!unit?.valid) cleared.set(taint, false);
    if (!unit?.valid || unit.desiredState !== 'launched') continue;
    for (const [instance, rules] of unit.compiled.instances) {
      if (selectorFailure(rules, machine)) continue;
      const view = state.assignment(globalAssignmentName(instance, machine.name));
      const found = view?.spec.desiredState === 'launched' ? instanceHealth(view.assignment, bootID).state : undefined;
      // A drop-in whose unit does not run has shown nothing.
      const serves = found === 'Ready' && !(unit.trial && hasReason(view?.assignment.status, 'Idle'));
      if (found !== 'Skipped') cleared.set(taint, serves && cleared.get(taint) !== false);
    }
  }
  const taints = [...cleared].flatMap(([taint, done]) => (done ? taint : [])).sort(compareText);
  return taints.length > 0 ? { bootID, taints } : undefined;
}
