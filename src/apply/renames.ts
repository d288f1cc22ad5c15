/** What the two specs alone tell of a rename that cannot be carried out. The leader judges by what runs. */
import { type Draft, keyOf } from '../crd/resource.ts';
import { UnitKind, type UnitSpec } from '../crd/unit.ts';
import { type CompiledUnit, compileUnit } from '../unit/compile.ts';
import { templateOf } from '../unit/name.ts';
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
  const { unitName: unit, instances, rules, spec } = to;
  const former = [...from.instances.keys()].find((name) => !instances.has(name) && templateOf(name) !== unit);
  if (!former) return undefined;
  const bad = (why: string): BadRename => ({ unit, reason: `${keyOf(after)}: ${former} ${why}` });
  if (from.rules.global !== rules.global) {
    return bad('cannot change its name and placement.global at once; change one, and then the other');
  }
  if (instances.size > 0 || spec.replicas !== undefined || from.unitName === unit) return undefined;
  return bad(`cannot become ${unit}, which has neither replicas nor instances; set one of them`);
}

/** Nothing for a Unit that is invalid or on no machine. */
function placed(object: Draft): (CompiledUnit & { readonly spec: UnitSpec }) | undefined {
  if (problemOf(object)) return undefined;
  const spec = UnitKind.spec.parse(object.spec);
  return spec.desiredState === 'inactive' ? undefined : { ...compileUnit({ ...object, spec }), spec };
}
