import type { AssignmentSpec } from '../../crd/assignment.ts';
import type { Rules } from '../../unit/rules.ts';
import { revisionSpecOf } from '../rollout/supplies.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { MachineView } from '../state/machine-view.ts';
import { selectorFailure } from './selectors.ts';

/**
 * Whether to believe a host that says it runs this, since an Assignment would hand it the instance's files and secrets.
 * One that joined through a server is believed only where the scheduler could have put the instance. If its metadata is
 * its own to choose, that proves nothing, and an operator's acceptance of its hold settles the rest.
 */
export function isCredible(state: ClusterState, machine: MachineView, spec: AssignmentSpec): boolean {
  const { joined, pinned, hold } = machine.facts;
  if (!pinned && (!joined || hold?.accepted)) return true;
  const unit = state.units.get(spec.unit);
  // The store has lost the Unit, and a Revision that it still has may be anybody's.
  if (!unit?.valid) return !state.revisions.get(spec.revision);
  const { unitName, rules } = unit.compiled;
  if ((revisionSpecOf(state, unit, spec.revision)?.unitName ?? unitName) !== unitName) return false;
  if (Boolean(spec.global) !== rules.global) return false;
  // A restored Unit may have fewer replicas than run. Rules with specifiers say nothing about the others.
  const hasPlainRules = !rules.machineOf.some((name) => name.includes('%'));
  const own = unit.compiled.instances.get(spec.unitName) ?? (hasPlainRules ? rules : undefined);
  return (
    own !== undefined &&
    groupRules(state, own).every(
      (each) => !selectorFailure(pinned ? each : { ...each, machineMetadata: {}, matchExpressions: [] }, machine),
    )
  );
}

/** An instance's rules, and those of all that it must share a machine with. */
function groupRules(state: ClusterState, own: Rules): Rules[] {
  const all = [own];
  const peers = new Set(own.machineOf);
  for (const peer of peers) {
    const unit = state.ownerOf(peer);
    const rules = unit?.valid ? (unit.compiled.instances.get(peer) ?? unit.compiled.rules) : undefined;
    if (rules) all.push(rules);
    for (const next of rules?.machineOf ?? []) peers.add(next);
  }
  return all;
}
