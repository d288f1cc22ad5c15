import type { AssignmentSpec } from '../../crd/assignment.ts';
import { revisionSpecOf } from '../rollout/supplies.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { MachineView } from '../state/machine-view.ts';
import { selectorFailure } from './selectors.ts';

/**
 * Whether to believe a host that says it runs this. A machine with pinned metadata is not believed where those would
 * have kept the instance away: an Assignment would hand it the instance's files and secrets.
 */
export function isCredible(state: ClusterState, machine: MachineView, spec: AssignmentSpec): boolean {
  if (!machine.facts.pinned) return true;
  const unit = state.units.get(spec.unit);
  // The store has lost the Unit, and a Revision that it still has may be anybody's.
  if (!unit?.valid) return !state.revisions.get(spec.revision);
  const { unitName } = unit.compiled;
  const isOwnRevision = (revisionSpecOf(state, unit, spec.revision)?.unitName ?? unitName) === unitName;
  return isOwnRevision && unit === state.ownerOf(spec.unitName) && admits(state, machine, spec.unitName);
}

/** By the instance's own rules, and by those of all that it must share a machine with. */
function admits(state: ClusterState, machine: MachineView, instance: string): boolean {
  const group = new Set([instance]);
  for (const member of group) {
    const unit = state.ownerOf(member);
    const rules = unit?.valid ? unit.compiled.instances.get(member) : undefined;
    if (!rules || selectorFailure(rules, machine)) return false;
    for (const peer of rules.machineOf) group.add(peer);
  }
  return true;
}
