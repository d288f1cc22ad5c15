import { LIMITS } from '../crd/limits.ts';
import type { Toleration } from '../crd/taint.ts';
import type { MatchExpression, Placement } from '../crd/unit.ts';
import { quote, UnitError } from './error.ts';
import { compileGlobs, escapeGlob, isValidGlob, matchesAny } from './glob.ts';
import { expandSpecifiers, isTemplate, unitNameProblem, withUnitSuffix } from './name.ts';

/** Placement rules from [X-Fleet] and `spec.placement` together, with nothing left optional. */
export interface Rules {
  readonly machineID: string | undefined;
  readonly machineMetadata: Readonly<Record<string, readonly string[]>>;
  readonly matchExpressions: readonly MatchExpression[];
  readonly machineOf: readonly string[];
  readonly conflicts: readonly string[];
  readonly replaces: readonly string[];
  readonly global: boolean;
  readonly spreadBy: readonly string[];
  /** Absent while there are none, so that the digest of the rules is as it was. */
  readonly tolerations?: readonly Toleration[];
}

const refuse = (problem: string): UnitError => new UnitError('placement rules', problem);

export function mergeRules(xFleet: Placement, placement: Placement = {}): Rules {
  if (xFleet.machineID && placement.machineID && xFleet.machineID !== placement.machineID) {
    throw refuse(
      `[X-Fleet] names the machine ${quote(xFleet.machineID)}, but spec.placement ${quote(placement.machineID)}`,
    );
  }
  const metadata = new Map<string, string[]>();
  for (const [key, values] of [xFleet, placement].flatMap((source) => Object.entries(source.machineMetadata ?? {}))) {
    metadata.set(key, union(metadata.get(key), values));
  }
  return {
    machineID: xFleet.machineID || placement.machineID || undefined,
    machineMetadata: Object.fromEntries(metadata),
    matchExpressions: placement.matchExpressions ?? [],
    machineOf: union(xFleet.machineOf, placement.machineOf),
    conflicts: union(xFleet.conflicts, placement.conflicts),
    replaces: union(xFleet.replaces, placement.replaces),
    global: Boolean(xFleet.global || placement.global),
    spreadBy: union(placement.spreadBy),
  };
}

function union(a: readonly string[] = [], b: readonly string[] = []): string[] {
  return [...new Set([...a, ...b])];
}

/** The rules of one instance, with specifiers expanded. A list without specifiers is shared, not copied. */
export function resolveRules(rules: Rules, unitName: string): Rules {
  const expand = (text: string): string => expandSpecifiers(text, unitName);
  const expandGlobs = (globs: readonly string[]): readonly string[] =>
    globs.some(hasSpecifier) ? globs.map((glob) => expandSpecifiers(glob, unitName, escapeGlob)) : globs;
  const metadata = Object.entries(rules.machineMetadata);
  const targets = rules.machineOf.map((name) => withUnitSuffix(expand(name)));
  return {
    ...rules,
    machineID: rules.machineID && expand(rules.machineID),
    machineMetadata: metadata.some(([key, values]) => hasSpecifier(key) || values.some(hasSpecifier))
      ? Object.fromEntries(metadata.map(([key, values]) => [expand(key), values.map(expand)]))
      : rules.machineMetadata,
    matchExpressions: rules.matchExpressions.some(({ values }) => values?.some(hasSpecifier))
      ? rules.matchExpressions.map((each) => ({ ...each, values: each.values?.map(expand) }))
      : rules.matchExpressions,
    // A unit is always on its own machine.
    machineOf: targets.includes(unitName) ? targets.filter((name) => name !== unitName) : targets,
    conflicts: expandGlobs(rules.conflicts),
    replaces: expandGlobs(rules.replaces),
  };
}

function hasSpecifier(text: string): boolean {
  return text.includes('%');
}

/** Refuses rules that cannot be read or that contradict each other, whichever instance they are for. */
export function checkRules(rules: Rules): void {
  const metadata = Object.entries(rules.machineMetadata).flatMap(([key, values]) => values.map((value) => key + value));
  const lists = {
    MachineOf: rules.machineOf,
    Conflicts: rules.conflicts,
    Replaces: rules.replaces,
    MachineMetadata: metadata,
  };
  for (const [option, values] of Object.entries(lists)) {
    if (values.length > LIMITS.rules)
      throw refuse(`${option} has ${values.length} values; the limit is ${LIMITS.rules}`);
  }
  for (const glob of [...rules.conflicts, ...rules.replaces]) {
    if (glob.length > LIMITS.nameLength) throw refuse(`${quote(glob)} is longer than ${LIMITS.nameLength} characters`);
    if (!isValidGlob(glob)) throw refuse(`${quote(glob)} is not a valid glob`);
    if (/[\s,]|%[^nNpi]/.test(glob)) {
      throw refuse(`${quote(glob)} can match no unit: give each glob on its own, with no specifier but %n %N %p %i`);
    }
  }
  if (rules.global && rules.machineID) throw refuse('Global cannot be used with MachineID');
  if (rules.global && rules.machineOf.length > 0) throw refuse('Global cannot be used with MachineOf');
  if (rules.global && rules.replaces.length > 0) throw refuse('Global cannot be used with Replaces');
  if (rules.conflicts.length > 0 && rules.replaces.length > 0) throw refuse('Conflicts cannot be used with Replaces');
  rules.matchExpressions.forEach(checkExpression);
}

/** Bounds the memory and time that resolving and checking every instance's rules takes. */
export function checkRuleVolume(rules: Rules, instances: readonly string[]): void {
  const longest = instances.reduce((a, b) => (b.length > a.length ? b : a), '');
  const resolved = resolveRules(rules, longest);
  const size = (value: unknown): number => JSON.stringify(value).length;
  const tooMuch = `too long for ${instances.length} ${instances.length === 1 ? 'instance' : 'instances'}`;
  if (size(resolved) * instances.length > LIMITS.ruleText) {
    throw refuse(`they are ${tooMuch}; the limit is ${LIMITS.ruleText} characters over all instances`);
  }
  const matching = size(resolved.machineOf) * size([resolved.conflicts, resolved.replaces]) * instances.length;
  if (matching > LIMITS.ruleMatching) {
    throw refuse(`MachineOf with Conflicts or Replaces is ${tooMuch}; their sizes multiply to over the limit`);
  }
}

/** Refuses what shows only once an instance's specifiers are expanded. */
export function checkResolvedRules({ machineOf, conflicts, replaces }: Rules): void {
  if (machineOf.length === 0) return;
  const repels = compileGlobs([...conflicts, ...replaces]);
  for (const target of machineOf) {
    const problem = unitNameProblem(target);
    if (problem) throw refuse(`MachineOf: ${problem}`);
    if (isTemplate(target))
      throw refuse(`MachineOf: ${quote(target)} is a template; name an instance, perhaps with %i`);
    if (repels(target)) throw refuse(`MachineOf: ${quote(target)} also matches this unit's Conflicts or Replaces`);
  }
}

function checkExpression({ operator, values = [] }: MatchExpression, index: number): void {
  const fail = (needs: string): never => {
    throw new UnitError(`spec.placement.matchExpressions.${index}`, `${operator} takes ${needs}`);
  };
  if (operator === 'In' || operator === 'NotIn') {
    if (values.length === 0) fail('at least one value');
  } else if (operator === 'Gt' || operator === 'Lt') {
    if (values.length !== 1 || toNumber(values[0]) === undefined) fail('exactly one number');
  } else if (values.length > 0) fail('no values');
}

export function toNumber(text: string | undefined): number | undefined {
  return text !== undefined && /^-?[0-9]+(\.[0-9]+)?$/.test(text) ? Number(text) : undefined;
}

/** The rules by which a unit keeps others off its machine. */
export interface Repulsion {
  readonly conflicts?: readonly string[] | undefined;
  readonly replaces?: readonly string[] | undefined;
}

/** Whose Conflicts keep these two units apart, if either's do. They bind both ways, and never a unit against itself. */
export function conflictBetween(
  name: string,
  rules: Repulsion,
  other: Repulsion & { readonly unitName: string },
): 'own' | 'other' | undefined {
  if (name === other.unitName) return undefined;
  if (matchesAny(rules.conflicts, other.unitName)) return 'own';
  return matchesAny(other.conflicts, name) ? 'other' : undefined;
}
