/** Tells a scale-down from an edit that replaces instances. The status remembers, so a new leader can tell too. */
import type { Scheduling } from '../../crd/unit.ts';
import { isTemplate, splitUnitName } from '../../unit/name.ts';
import type { Roster } from '../state/roster.ts';
import type { ValidUnit } from '../state/unit-view.ts';

/** The Unit's names that it has gained since it last had none to give up. */
export function newNamesOf({ compiled, status }: ValidUnit): Set<string> {
  const kept = status?.scheduling?.kept;
  if (!kept) return new Set();
  const known = new Set(kept.instances ?? Array.from({ length: kept.size }, (_, index) => String(index + 1)));
  return new Set([...compiled.instances.keys()].filter((name) => !known.has(instanceOf(name))));
}

/** The fewest instances that it has asked for since then, when each had so many copies. */
export function smallestSizeOf({ compiled: { instances }, status }: ValidUnit, formerCopies = 1): number {
  return Math.min(instances.size, formerCopies * (status?.scheduling?.kept?.size ?? Infinity));
}

/** As the status should hold it next. */
export function keptOf(unit: ValidUnit, { instances, strays, surplus }: Roster): Scheduling['kept'] {
  if (!isTemplate(unit.compiled.unitName)) return undefined;
  if (surplus.length === 0 && strays.length === 0 && !instances.some(({ successor }) => successor))
    return {
      size: unit.compiled.instances.size,
      instances: unit.spec.replicas === undefined ? listOf(unit) : undefined,
    };
  const names = [...unit.compiled.instances.keys()];
  const fresh = newNamesOf(unit);
  return { size: smallestSizeOf(unit), instances: names.filter((name) => !fresh.has(name)).map(instanceOf) };
}

const lists = new WeakMap<ValidUnit['compiled'], string[]>();

/** Every plan asks, however few instances it has. */
function listOf({ compiled }: ValidUnit): string[] {
  const list = lists.get(compiled) ?? [...compiled.instances.keys()].map(instanceOf);
  lists.set(compiled, list);
  return list;
}

function instanceOf(name: string): string {
  return splitUnitName(name).instance ?? '';
}
