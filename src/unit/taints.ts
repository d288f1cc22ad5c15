import { isBuiltIn } from '../crd/taint.ts';
import type { UnitSpec } from '../crd/unit.ts';
import { UnitError } from './error.ts';
import type { Rules } from './rules.ts';

/** Throws a UnitError. A unit tolerates the taint that it is there to remove. */
export function withTolerations({ placement, removesTaint }: UnitSpec, rules: Rules): Rules {
  const declared = placement?.tolerations ?? [];
  for (const [index, { key, operator, value }] of declared.entries()) {
    const field = `spec.placement.tolerations.${index}`;
    if (operator === 'Exists' && value) throw new UnitError(field, 'Exists takes no value');
    if (operator !== 'Exists' && !key) throw new UnitError(field, 'needs a key, or operator: Exists');
  }
  if (removesTaint && !rules.global) throw new UnitError('spec.removesTaint', 'needs a global unit');
  if (removesTaint && isBuiltIn(removesTaint))
    throw new UnitError('spec.removesTaint', 'names a taint that Kubernetes sets and removes itself');
  const tolerations = [...declared, ...(removesTaint ? [{ key: removesTaint, operator: 'Exists' } as const] : [])];
  return tolerations.length > 0 ? { ...rules, tolerations } : rules;
}

export function tolerationWarnings({ placement }: UnitSpec): string[] {
  const timed = placement?.tolerations?.find(
    ({ key = '', tolerationSeconds }) => tolerationSeconds !== undefined && !isBuiltIn(key),
  );
  return timed ? ['tolerationSeconds is ignored: a toleration never runs out'] : [];
}
