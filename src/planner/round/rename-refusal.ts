import { renameProblem } from '../../unit/rename.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { hasFormerName } from './former-names.ts';

/** Why nothing of this Unit's edit is carried out, judged by what runs. */
export function renameRefusal(state: ClusterState, unit: ValidUnit): string | undefined {
  for (const view of state.sampleOfUnit(unit.name)) {
    if (view.retired || !hasFormerName(state, unit, view)) continue;
    const problem = renameProblem(view.spec.unitName, view.spec.global ?? false, unit.compiled, unit.spec);
    if (problem) return problem;
  }
  return undefined;
}
