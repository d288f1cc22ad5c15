/** Which Unit has which systemd name. The objects may be invalid, so nothing here trusts their specs. */
import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { isTemplate, splitUnitName, templateOf } from '../unit/name.ts';
import { unitNameOf } from '../unit/object-names.ts';

/** The stored Units by their systemd names. */
export type Holders = ReadonlyMap<string, readonly Draft[]>;

export function systemdNameOf(object: Draft): string | undefined {
  if (object.kind !== 'Unit') return undefined;
  const { unitName, dropIn } = specOf(object);
  return unitNameOf({ ...object, spec: { unitName: typeof unitName === 'string' ? unitName : undefined, dropIn } });
}

export function bySystemdName<T extends Draft>(objects: readonly T[]): Map<string, T[]> {
  const holders = new Map<string, T[]>();
  for (const object of objects) {
    const unitName = systemdNameOf(object);
    if (unitName !== undefined) holders.set(unitName, [...(holders.get(unitName) ?? []), object]);
  }
  return holders;
}

/** A name that two Units claim `after`, one of them newly. That one would be stored and never run. */
export function newClash(before: readonly Draft[], after: readonly Draft[]): string | undefined {
  const earlier = new Map(before.map((object) => [keyOf(object), object]));
  for (const [name, claimants] of clashes(after)) {
    const newcomer = claimants.find((each) => !claims(earlier.get(keyOf(each)), name));
    const rival = claimants.find((each) => each !== newcomer);
    if (newcomer && rival) return `${keyOf(newcomer)}: the systemd name ${name} is taken by ${keyOf(rival)}`;
  }
  return undefined;
}

/** Each systemd name that several of these Units claim. */
export function* clashes<T extends Draft>(objects: readonly T[]): Generator<[name: string, claimants: T[]]> {
  const holders = bySystemdName(objects);
  for (const [name, named] of holders) {
    const templates = holders.get(templateOf(name) ?? '')?.filter((each) => hasInstance(each, name)) ?? [];
    if (named.length + templates.length > 1) yield [name, [...named, ...templates]];
  }
}

/** Whether an edit may give the Unit a systemd name that it did not have. */
export function claimsMore(before: Draft, after: Draft): boolean {
  if (systemdNameOf(before) !== systemdNameOf(after)) return true;
  const [was, now] = [specOf(before), specOf(after)];
  const listed = new Set(Array.isArray(was.instances) ? was.instances : []);
  const added = Array.isArray(now.instances) && now.instances.some((each) => !listed.has(each));
  return added || Number(now.replicas ?? 0) > Number(was.replicas ?? 0);
}

function claims(object: Draft | undefined, name: string): boolean {
  return object !== undefined && (systemdNameOf(object) === name || hasInstance(object, name));
}

function hasInstance(template: Draft, name: string): boolean {
  return !isTemplate(name) && systemdNameOf(template) === templateOf(name) && listsInstance(template, name);
}

/** Whether a template's `replicas` or `instances` include the instance with this systemd name. */
export function listsInstance(template: Draft, name: string): boolean {
  const { instance = '' } = splitUnitName(name);
  const { replicas, instances } = specOf(template);
  const numbered = /^[1-9][0-9]*$/.test(instance) && Number(instance) <= Number(replicas);
  return numbered || (Array.isArray(instances) && instances.includes(instance));
}
