/** Edits of `unitName` of which nothing is carried out, because no new copy would replace an old one. */
import type { UnitSpec } from '../crd/unit.ts';
import type { CompiledUnit } from './compile.ts';
import { templateOf } from './name.ts';

/** Why an instance of the name `former` cannot be handed over to what the Unit now is, if it cannot. */
export function renameProblem(
  former: string,
  wasGlobal: boolean,
  { unitName, instances, rules }: CompiledUnit,
  spec: UnitSpec,
): string | undefined {
  if (instances.has(former) || templateOf(former) === unitName) return undefined;
  if (instances.size === 0 && spec.replicas === undefined && spec.instances === undefined) {
    return `${former} cannot become ${unitName}, which has neither replicas nor instances; set one, or replicas: 0 to stop it`;
  }
  if (wasGlobal === rules.global) return undefined;
  return `${former} cannot change its name and placement.global at once; change one, and then the other`;
}
