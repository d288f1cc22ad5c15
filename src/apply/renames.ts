/** What the two specs alone tell of a rename that cannot be carried out. The leader judges by what runs. */
import { type Draft, keyOf } from '../crd/resource.ts';
import { UnitKind, type UnitSpec } from '../crd/unit.ts';
import { type CompiledUnit, compileUnit } from '../unit/compile.ts';
import { renameProblem } from '../unit/rename.ts';
import type { Change } from './changes.ts';
import { problemOf } from './merge-object.ts';

export interface BadRename {
  /** The new systemd name. */
  readonly unit: string;
  readonly reason: string;
}

export function badRename({ action, before, after }: Change): BadRename | undefined {
  if (action !== 'configured' || after.kind !== 'Unit') return undefined;
  const [from, to] = [placed(before), placed(after)];
  if (!from || !to) return undefined;
  for (const former of from.instances.keys()) {
    const problem = renameProblem(former, from.rules.global, to, to.spec);
    if (problem) return { unit: to.unitName, reason: `${keyOf(after)}: ${problem}` };
  }
  return undefined;
}

/** Nothing for a Unit that is invalid or on no machine. */
function placed(object: Draft): (CompiledUnit & { readonly spec: UnitSpec }) | undefined {
  if (problemOf(object)) return undefined;
  const spec = UnitKind.spec.parse(object.spec);
  return spec.desiredState === 'inactive' ? undefined : { ...compileUnit({ ...object, spec }), spec };
}
