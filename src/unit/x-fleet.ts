import type { Placement } from '../crd/unit.ts';
import { contentError, quote, suggestion } from './error.ts';
import { isValidGlob } from './glob.ts';
import { type Entry, parseBoolean } from './syntax.ts';

const SECTION = 'X-Fleet';
/** The section, and its misspellings. */
const MEANT = /^\s*(x[-_ ]?)?flee?t\s*$/i;

export const OPTIONS = ['MachineID', 'MachineMetadata', 'MachineOf', 'Conflicts', 'Replaces', 'Global'] as const;

export const OLD_SPELLINGS = new Map([
  ['X-ConditionMachineID', 'MachineID'],
  ['X-ConditionMachineBootID', 'MachineID'],
  ['X-ConditionMachineMetadata', 'MachineMetadata'],
  ['X-ConditionMachineOf', 'MachineOf'],
  ['X-Conflicts', 'Conflicts'],
]);

/** Reads the [X-Fleet] section into the form of `spec.placement`. Specifiers stay unexpanded. */
export function readXFleet(entries: readonly Entry[]): Placement {
  if (!entries.some(({ section }) => MEANT.test(section))) return {};
  const byOption = new Map<string, Entry[]>(OPTIONS.map((option) => [option, []]));
  for (const entry of entries) {
    if (entry.section === SECTION) {
      const found = byOption.get(OLD_SPELLINGS.get(entry.key) ?? entry.key);
      const hint = found ? '' : suggestion(entry.key, [...OPTIONS, ...OLD_SPELLINGS.keys()]);
      if (!found) throw contentError(entry.line, `[${SECTION}] has no option ${quote(entry.key)}${hint}`);
      found.push(entry);
    } else if (MEANT.test(entry.section)) {
      throw contentError(entry.line, `the section [${entry.section}] would be ignored; did you mean [${SECTION}]?`);
    }
  }
  const option = (name: string): Entry[] => byOption.get(name) ?? [];
  return {
    machineID: option('MachineID').flatMap(values)[0],
    machineMetadata: metadata(option('MachineMetadata')),
    machineOf: option('MachineOf').flatMap(values),
    conflicts: option('Conflicts').flatMap(globs),
    replaces: option('Replaces').flatMap(globs),
    global: option('Global').map(flag).at(-1),
  };
}

function values({ key, value, line }: Entry): string[] {
  const found = value.match(/"[^"]*"(?=[ \t]|$)|[^ \t]+/g) ?? [];
  const unquoted = found.map((word) => /^"([^"]*)"$/.exec(word)?.[1] ?? word);
  const stray = unquoted.find((word) => word.includes('"'));
  if (stray !== undefined)
    throw contentError(line, `${key}: put quotes around a whole value, not inside ${quote(stray)}`);
  return unquoted.filter(Boolean);
}

function globs(entry: Entry): string[] {
  const patterns = values(entry).flatMap((value) => value.split(' ').filter(Boolean));
  const bad = patterns.find((pattern) => !isValidGlob(pattern));
  if (bad !== undefined) throw contentError(entry.line, `${entry.key}: ${quote(bad)} is not a valid glob`);
  return patterns;
}

function metadata(entries: readonly Entry[]): Record<string, string[]> {
  const wanted = new Map<string, string[]>();
  for (const entry of entries) {
    for (const pair of values(entry)) {
      const [, key, value] = /^([^=]+)=([^=]+)$/.exec(pair) ?? [];
      if (key === undefined || value === undefined) {
        throw contentError(entry.line, `${entry.key}: ${quote(pair)} is not key=value; quote a pair that holds spaces`);
      }
      const known = wanted.get(key);
      if (known) known.push(value);
      else wanted.set(key, [value]);
    }
  }
  return Object.fromEntries(wanted);
}

function flag(entry: Entry): boolean {
  const parsed = parseBoolean(values(entry).join(' '));
  if (parsed === undefined)
    throw contentError(entry.line, `${entry.key}: ${quote(entry.value)} is neither true nor false`);
  return parsed;
}
