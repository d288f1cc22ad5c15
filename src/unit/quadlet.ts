/** What Podman will make of a Quadlet file, as far as placement and pacing need to know it. */
import type { Ports } from '../crd/port.ts';
import { type QuadletType, quadletTypeOf, systemdName } from '../crd/quadlet.ts';
import type { RevisionSpec } from '../crd/revision.ts';
import { contentError, quote } from './error.ts';
import { portVariable } from './ports.ts';
import type { Rules } from './rules.ts';
import { type Entry, lastValue, sectionOf } from './syntax.ts';

/** Where a container finds its secrets. */
const CREDENTIALS = '/run/credentials';

/** What a setting mounts or joins: a path, a name or another Quadlet file. */
function sourceOf({ section, key, value }: Entry): string | undefined {
  if (section !== 'Container' && section !== 'Pod') return undefined;
  if (key === 'Mount') return /(?:^|,)(?:source|src)=([^,]+)/.exec(value)?.[1];
  return ['Volume', 'Network', 'Pod'].includes(key) ? value.split(':')[0] : undefined;
}

/** The other Quadlet files that this one names, such as `data.volume`. */
export function referencedFiles(entries: readonly Entry[]): { readonly file: string; readonly line: number }[] {
  return entries.flatMap((entry) => {
    const file = sourceOf(entry);
    return file && !file.includes('/') && quadletTypeOf(file) ? { file, line: entry.line } : [];
  });
}

/** The file, among those that it names, of which Podman makes this service. */
export function fileBehind(unitName: string | undefined, entries: readonly Entry[]): string | undefined {
  return referencedFiles(entries).find(({ file }) => systemdName(file) === unitName)?.file;
}

/** The setting that gives it another name in Podman, as written. The generator copies that into the files that name it. */
export function podmanName(type: QuadletType, entries: readonly Entry[]): { key: string; value: string } {
  const key = `${sectionOf(type)}Name`;
  return { key, value: lastValue(entries, sectionOf(type), key) ?? '' };
}

/** The paths that the generator takes to lie beside the file. */
function relativePaths(entry: Entry): string[] {
  if (entry.section === 'Container' && entry.key === 'EnvironmentFile')
    return entry.value.split(/\s+/).filter((path) => /^[\w.]/.test(path));
  const source = sourceOf(entry);
  return source?.startsWith('.') ? [source] : [];
}

/** The dependencies that the generator adds for those files. */
export function impliedEntries(entries: readonly Entry[]): Entry[] {
  return referencedFiles(entries).flatMap(({ file, line }) => {
    const value = systemdName(file);
    const tie = quadletTypeOf(file) === 'pod' ? 'BindsTo' : 'Requires';
    return [tie, 'After'].map((key) => ({ section: 'Unit', key, value, written: value, line }));
  });
}

/** It runs beside the files that it names, and its rules may call others by their files' names. */
export function quadletRules(rules: Rules, entries: readonly Entry[]): Rules {
  const named = rules.global ? [] : referencedFiles(entries).map(({ file }) => file);
  const asUnits = (names: readonly string[]): string[] => [...new Set(names.map(systemdName))];
  return {
    ...rules,
    machineOf: asUnits([...rules.machineOf, ...named]),
    conflicts: asUnits(rules.conflicts),
    replaces: asUnits(rules.replaces),
  };
}

export function checkQuadlet(entries: readonly Entry[], files: RevisionSpec['files'] = {}): void {
  const renamed = entries.find(({ key, section }) => key === 'ServiceName' && !section.startsWith('X-'));
  if (renamed) throw contentError(renamed.line, 'ServiceName= is not supported: the service is named after the file');
  for (const entry of entries) {
    const path = relativePaths(entry).find((each) => !Object.hasOwn(files, each.replace(/^\.\//, '')));
    if (path !== undefined)
      throw contentError(
        entry.line,
        `${quote(path)} is not delivered: put it into spec.files, or give an absolute path`,
      );
  }
}

/** The file as the generator gets it: with what passes the unit's ports and secrets on to the container. */
export function generatorInput(
  { content, quadlet, ports, secrets = {} }: RevisionSpec,
  entries: readonly Entry[],
): string {
  const additions = quadlet === 'container' ? passedOn(ports, secrets) : [];
  // A pod would otherwise end with its last container, and so with every restart of it.
  if (quadlet === 'pod' && !lastValue(entries, 'Pod', 'ExitPolicy'))
    additions.push('PodmanArgs=--exit-policy=continue');
  const text = content.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  return quadlet && additions.length > 0 ? `${text}\n\n[${sectionOf(quadlet)}]\n${additions.join('\n')}\n` : text;
}

/** Given only a name, Podman takes the value from its own environment, so no secret shows in a command line. */
function passedOn(ports: Ports = [], secrets: NonNullable<RevisionSpec['secrets']>): string[] {
  const variables = [
    ...ports.map(({ name }) => portVariable(name)),
    ...Object.values(secrets).flatMap(({ env }) => env ?? []),
  ];
  const credentials = [
    `--volume=\${CREDENTIALS_DIRECTORY}:${CREDENTIALS}:ro`,
    `--env=CREDENTIALS_DIRECTORY=${CREDENTIALS}`,
  ];
  const flags = [...variables.map((name) => `--env=${name}`), ...(Object.keys(secrets).length > 0 ? credentials : [])];
  return flags.map((flag) => `PodmanArgs=${flag}`);
}
