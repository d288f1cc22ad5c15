/** What becomes of a unit's [Install] section. */
import { quote } from './error.ts';
import { expandSpecifiers, instanceName, isTemplate, splitUnitName, unitNameProblem } from './name.ts';
import { type Entry, entriesOf } from './syntax.ts';

/** The settings by which another unit pulls this one in, each with the suffix of that unit's folder of links. */
export const PULLS = { WantedBy: 'wants', RequiredBy: 'requires', UpheldBy: 'upholds' } as const;

const TYPES_WITH_ALIASES = ['service', 'socket', 'target', 'device', 'timer', 'path'];
/** The agent does for these what the link would: it starts a launched unit after each boot. */
const BOOT_TARGETS = /^(multi-user|default|graphical|timers|sockets|paths)\.target$/;

interface Word {
  readonly line: number;
  readonly text: string;
}

/** Unlike a dependency, a list in [Install] is emptied by an empty assignment, and may have quotes. */
function wordsOf(entries: readonly Entry[], key: string): Word[] {
  const all = entriesOf(entries, 'Install', key);
  return all
    .slice(all.findLastIndex(({ value }) => value === '') + 1)
    .flatMap(({ line, value }) => value.split(/[ \t]+/).map((text) => ({ line, text })))
    .map(({ line, text }) => ({ line, text: text.replace(/^(["'])(.*)\1$/, '$2') }))
    .filter(({ text }) => text !== '');
}

/** The units that one instance names in WantedBy= or its like. */
export function pullersOf(entries: readonly Entry[], name: string, key: string): string[] {
  return wordsOf(entries, key)
    .map(({ text }) => expandSpecifiers(text, name))
    .filter((other) => !unitNameProblem(other) && other !== name);
}

export function aliasesOf(entries: readonly Entry[], name: string): string[] {
  const aliases = wordsOf(entries, 'Alias').map(({ text }) => aliasFor(name, text));
  return [...new Set(aliases)].filter((alias) => !aliasProblem(name, alias) && alias !== name);
}

/** An instance takes the same instance of an alias that is a template. */
function aliasFor(name: string, text: string): string {
  const alias = expandSpecifiers(text, name);
  return isTemplate(alias) ? instanceName(alias, splitUnitName(name).instance ?? '') : alias;
}

function aliasProblem(name: string, alias: string): string | undefined {
  const [own, other] = [splitUnitName(name), splitUnitName(alias)];
  if (!TYPES_WITH_ALIASES.includes(own.type)) return `a ${own.type} can have no alias`;
  const problem = nameProblem(alias);
  if (problem) return problem;
  if (own.type !== other.type) return `the alias of a ${own.type} must end in .${own.type}`;
  if (own.instance === other.instance) return undefined;
  return own.instance === undefined
    ? 'only a template can have an alias with "@"'
    : `the alias of a template must be one too, such as ${other.prefix}@.${own.type}`;
}

function nameProblem(name: string): string | undefined {
  return name.includes('%') ? 'only the specifiers %n, %N, %p and %i are expanded there' : unitNameProblem(name);
}

export interface Installed {
  readonly entries: readonly Entry[];
  /** One of its instances, or its own name if it has none. */
  readonly name: string;
  readonly job: boolean;
  readonly loaded: boolean;
}

/** One warning for each setting of which a part has no effect. */
export function installWarnings({ entries, name, job, loaded }: Installed): string[] {
  if (!entries.some(({ section }) => section === 'Install')) return [];
  const ofPull = (text: string): string | undefined => {
    const problem = nameProblem(expandSpecifiers(text, name));
    if (problem) return problem;
    if (job) return 'a job runs once for each revision; with RemainAfterExit=yes it is set-up, and runs at each boot';
    return loaded && !BOOT_TARGETS.test(text) ? 'nothing is made to pull in a unit that is only loaded' : undefined;
  };
  const judges: Record<string, (text: string) => string | undefined> = {
    ...Object.fromEntries(Object.keys(PULLS).map((key) => [key, ofPull])),
    Alias: (text) => aliasProblem(name, aliasFor(name, text)),
    Also: () => 'each unit is enabled by its own Unit, so apply that one too, and join the two with machineOf',
    DefaultInstance: () => (isTemplate(name) ? 'name the instances in spec.instances or spec.replicas' : undefined),
  };
  return Object.entries(judges).flatMap(([key, judge]) => {
    const word = wordsOf(entries, key).find(({ text }) => judge(text));
    return word ? `line ${word.line}: ${key}=${quote(word.text)} has no effect: ${judge(word.text)}` : [];
  });
}
