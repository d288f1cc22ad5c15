/** Edits of `unitName` of which nothing is carried out, because no new copy would replace an old one. */
import type { ClusterState } from '../state/cluster-state.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { hasFormerName, isOfTemplate } from './former-names.ts';

export function renameRefusal(state: ClusterState, unit: ValidUnit): string | undefined {
  const { compiled, spec } = unit;
  const unsized = compiled.instances.size === 0 && spec.replicas === undefined && spec.instances === undefined;
  for (const view of state.assignmentsOfUnit(unit.name)) {
    const { unitName, global = false } = view.spec;
    const flips = global !== compiled.rules.global;
    if (view.retired || !(flips || unsized) || !hasFormerName(state, unit, view) || isOfTemplate(unit, unitName))
      continue;
    return unsized
      ? `${unitName} cannot become ${compiled.unitName}, which has no instances; set replicas or instances, or replicas: 0 to stop it`
      : `${unitName} cannot change its name and placement.global at once; change one, and then the other`;
  }
  return undefined;
}
