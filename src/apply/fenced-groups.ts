/** Units that get a fence only from their MachineOf group, which no check of one Unit can see. */
import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { inTurn, type Steps } from '../crd/steps.ts';
import { UnitKind, type UnitSpec } from '../crd/unit.ts';
import { type CompiledUnit, compileUnit } from '../unit/compile.ts';
import { certainLeak } from '../unit/containment.ts';
import { UnitError } from '../unit/error.ts';

interface Member {
  readonly key: string;
  readonly spec: UnitSpec;
  readonly compiled: CompiledUnit;
}

/** A Unit that defeats its group's fence `after`, and did not `before`. Its agent would refuse to start it. */
export function* newLeak(before: readonly Draft[], after: readonly Draft[]): Steps<string | undefined> {
  const found = yield* leaks(after);
  const known = found.size > 0 ? yield* leaks(before) : found;
  return [...found].find(([key]) => !known.has(key))?.[1];
}

function* leaks(objects: readonly Draft[]): Steps<Map<string, string>> {
  const found = new Map<string, string>();
  const units = objects.filter(({ kind }) => kind === 'Unit');
  if (!units.some((unit) => specOf(unit).onMachineLoss === 'fence')) return found;
  const members = (yield* inTurn(units, memberOf)).flat();
  // Few Units have a leak, and the groups of a million instances take seconds to find.
  if (!members.some(({ spec, compiled }) => !spec.persistent && certainLeak(compiled))) return found;
  for (const group of groupsOf(members)) {
    yield;
    const fenced = group.find(({ spec }) => spec.onMachineLoss === 'fence');
    if (!fenced || group.some(({ spec }) => spec.onMachineLoss === 'wait')) continue;
    for (const { key, spec, compiled } of group) {
      const leak = !spec.persistent && certainLeak(compiled);
      const fence = `the fence that MachineOf gives it from ${fenced.key}`;
      if (leak) found.set(key, `${key}: spec.content: line ${leak.line}: ${leak.cause}, which defeats ${fence}`);
    }
  }
  return found;
}

/** An invalid, inactive or global Unit is in no group. */
function memberOf(unit: Draft): Member[] {
  const spec = UnitKind.spec.safeParse(specOf(unit)).data;
  if (!spec || spec.desiredState === 'inactive') return [];
  try {
    const compiled = compileUnit({ metadata: unit.metadata, spec });
    return compiled.rules.global ? [] : [{ key: keyOf(unit), spec, compiled }];
  } catch (error) {
    if (error instanceof UnitError) return [];
    throw error;
  }
}

/** The Units of each set of instances that MachineOf joins, in either direction. */
function groupsOf(members: readonly Member[]): Member[][] {
  const owners = new Map(members.flatMap((each) => [...each.compiled.instances.keys()].map((name) => [name, each])));
  const neighbours = new Map<string, Set<string>>();
  const link = (from: string, to: string): unknown => neighbours.set(from, (neighbours.get(from) ?? new Set()).add(to));
  for (const [name, { machineOf }] of members.flatMap(({ compiled }) => [...compiled.instances])) {
    for (const target of machineOf.filter((each) => owners.has(each))) {
      link(name, target);
      link(target, name);
    }
  }
  const groups: Member[][] = [];
  for (const start of neighbours.keys()) {
    const names = new Set([start]);
    for (const name of names) {
      for (const next of neighbours.get(name) ?? []) names.add(next);
      neighbours.delete(name);
    }
    groups.push([...names].flatMap((name) => owners.get(name) ?? []));
  }
  return groups;
}
