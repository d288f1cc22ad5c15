/** Edits of `unitName` of which nothing is carried out, because no new copy would replace an old one. */
import { isDropIn } from '../crd/drop-in.ts';
import type { UnitSpec } from '../crd/unit.ts';
import type { CompiledUnit } from './compile.ts';
import { splitUnitName, templateOf } from './name.ts';

/** Why an instance of the name `former` cannot be handed over to what the Unit now is, if it cannot. */
export function renameProblem(
  former: string,
  wasGlobal: boolean,
  { unitName, instances, rules }: CompiledUnit,
  spec: UnitSpec,
): string | undefined {
  if (instances.has(former) || templateOf(former) === unitName) return undefined;
  // The old one would go first, and nothing brings it back if the new one fails.
  if (isDropIn(former) || isDropIn(unitName))
    return `${former} cannot become ${unitName}; add a Unit for the new one, and then delete this one`;
  if (instances.size === 0 && spec.replicas === undefined && spec.instances === undefined) {
    return `${former} cannot become ${unitName}, which has neither replicas nor instances; set one, or replicas: 0 to stop it`;
  }
  if (wasGlobal === rules.global) return undefined;
  return `${former} cannot change its name and placement.global at once; change one, and then the other`;
}

/** Whether two names of one Unit are the same instance, before and after a rename. */
export function areTwins(a: string, b: string): boolean {
  return a !== b && splitUnitName(a).instance === splitUnitName(b).instance;
}
