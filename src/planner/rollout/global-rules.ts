import { canonicalJson, sha256 } from '../../crd/json.ts';
import type { ValidUnit } from '../state/unit-view.ts';

export function digestOfRules({ compiled }: ValidUnit): string {
  return sha256(canonicalJson(compiled.rules)).slice(0, 12);
}

/** Whether a copy of this global unit has passed its present rules. If none does later, the machines have changed. */
export function hasMatched(unit: ValidUnit): boolean {
  return unit.status?.scheduling?.matchedRules === digestOfRules(unit);
}
