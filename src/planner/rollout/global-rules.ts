import { canonicalJson, sha256 } from '../../crd/json.ts';
import type { ValidUnit } from '../state/unit-view.ts';

export function digestOfRules({ compiled }: ValidUnit): string {
  return sha256(canonicalJson(compiled.rules)).slice(0, 12);
}

/** Whether this global unit's copies have come to pass its present rules. If one does not later, the machines have changed. */
export function hasMatched(unit: ValidUnit): boolean {
  return unit.status?.scheduling?.matchedRules === digestOfRules(unit);
}
