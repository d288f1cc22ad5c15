/** Which files and links a unit has on its host. */

import { sameJson, sortedEntries } from '../../../crd/json.ts';
import { type Host, usualTarget } from '../../../systemd/host.ts';
import { aliasesOf, PULLS, pullersOf } from '../../../unit/install.ts';
import { expandSpecifiers, splitUnitName } from '../../../unit/name.ts';
import { portVariables } from '../../../unit/ports.ts';
import { entriesOf, lastValue } from '../../../unit/syntax.ts';
import { isJob, parseWorkload, unitsNamed } from '../../../unit/workload.ts';
import { FENCE_UNIT, gracePath } from '../fence/fence-unit.ts';
import { isFenced, isLaunched, nameOf, type UnitRecord } from '../state/records.ts';
import { BOOT_TARGET } from './boot-target.ts';
import { type SuppliedFile, secretSettings, suppliedFiles } from './supplied.ts';
import { timerDropIn } from './timer-drop-in.ts';

export type ManagedFile =
  /** `definition`: systemd must read it before the unit next starts or stops. */
  | { readonly type: 'definition' | 'data'; readonly path: string; readonly text: string }
  | { readonly type: 'link'; readonly path: string; readonly target: string; readonly alias?: string }
  | SuppliedFile;

/** The path of a link by which one unit pulls in another. It captures the name of the first. */
export const ENABLING_LINK = /([^/]+)\.(?:wants|requires|upholds)\/[^/]+$/;

type Layout = Pick<Host, 'folders' | 'user'>;

/** In the order of writing: the unit file comes after all that it must never be loaded without. */
export function managedFiles(record: UnitRecord, layout: Layout): ManagedFile[] {
  const { folders } = layout;
  const { spec } = record.assignment;
  const name = nameOf(record);
  const folder = spec.persistent ? folders.persistentUnits : folders.runtimeUnits;
  const data = sortedEntries(record.revision.files).map(([file, text]): [string, string] => [
    `${folders.delivered}/${name}/${file}`,
    text,
  ]);
  if (isFenced(record.assignment)) data.push([gracePath(folders, name), `${spec.fenceGraceSeconds}\n`]);
  const dropIn = (path: string, lines: readonly string[]): (readonly [string, string])[] =>
    lines.length > 0 ? [[path, `# Written by flotilla.\n${lines.join('\n')}\n`]] : [];
  const definitions = [
    ...dropIn(`${folder}/${name}.d/flotilla.conf`, additions(record, layout)),
    // It holds for this boot only.
    ...dropIn(
      `${folders.runtimeUnits}/${name}.d/flotilla-ticks.conf`,
      timerDropIn(parseWorkload(record.revision).entries, record.ticks),
    ),
    [`${folder}/${name}`, record.generated ?? record.revision.content] as const,
  ];
  return [
    ...data.map(([path, text]): ManagedFile => ({ type: 'data', path, text })),
    ...suppliedFiles(record, folders),
    ...definitions.map(([path, text]): ManagedFile => ({ type: 'definition', path, text })),
    ...links(record, folder, layout),
  ];
}

/** Only constants, port numbers and parts of the revision go in here: no text from the store may reach a unit unsigned. */
function additions(record: UnitRecord, { folders }: Layout): string[] {
  const { entries } = parseWorkload(record.revision);
  const lines = [
    ...(isFenced(record.assignment) ? [`BindsTo=${FENCE_UNIT}`, `After=${FENCE_UNIT}`] : []),
    // To systemd the agent's requests are manual ones, and a unit that refused them could never be removed.
    ...(lastValue(entries, 'Unit', 'RefuseManualStop') ? ['RefuseManualStop=no'] : []),
    // A failed unit that systemd has forgotten looks like one that ended well.
    ...(lastValue(entries, 'Unit', 'CollectMode') ? ['CollectMode=inactive'] : []),
  ];
  const variables =
    splitUnitName(nameOf(record)).type === 'service' ? portVariables(record.revision.ports, record.ports) : [];
  const service = [
    ...(variables.length > 0 ? [`Environment=${variables.join(' ')}`] : []),
    ...environmentFiles(record),
    ...secretSettings(record, folders),
    // A stop that timed out would count as done, and the instance would start elsewhere beside its processes.
    ...(isFenced(record.assignment) &&
    ['SendSIGKILL', 'FinalKillSignal'].some((key) => lastValue(entries, 'Service', key))
      ? ['SendSIGKILL=yes', 'FinalKillSignal=SIGKILL']
      : []),
  ];
  return [...(lines.length > 0 ? ['[Unit]', ...lines] : []), ...(service.length > 0 ? ['[Service]', ...service] : [])];
}

/** systemd reads EnvironmentFile= as a glob, so the backslashes of an escaped name in it need escaping themselves. */
function environmentFiles(record: UnitRecord): string[] {
  const name = nameOf(record);
  if (!name.includes('\\')) return [];
  const paths = entriesOf(parseWorkload(record.revision).entries, 'Service', 'EnvironmentFile').map(
    ({ value }) => value,
  );
  const literal = (specifier: string): string => expandSpecifiers(specifier, name).replaceAll('\\', '\\\\');
  const mended = paths.map((path) =>
    path.replace(/(?<=flotilla\/files\/)[^/]+/, (folder) => folder.replace(/%[nNpi]/g, literal)),
  );
  return sameJson(paths, mended) ? [] : ['', ...mended].map((path) => `EnvironmentFile=${path}`);
}

/** What `systemctl enable` would make. Nothing may pull in a unit that is only loaded, or a job. */
function links(record: UnitRecord, folder: string, layout: Layout): ManagedFile[] {
  const { spec } = record.assignment;
  const name = nameOf(record);
  const workload = parseWorkload(record.revision);
  const named = (key: string): string[] => pullersOf(workload.entries, name, key);
  const aliases = aliasesOf(workload.entries, name).map(
    (alias): ManagedFile => ({ type: 'link', path: `${folder}/${alias}`, target: name, alias }),
  );
  if (!isLaunched(spec) || isJob(workload)) return aliases;
  const usual = usualTarget(layout);
  const mayBeLate = unitsNamed(workload, name, 'Unit', 'After').length > 0 && !named('WantedBy').includes(usual);
  const atBoot = spec.persistent ? [mayBeLate ? BOOT_TARGET : usual] : [];
  const folders = new Set([
    ...Object.entries(PULLS).flatMap(([key, suffix]) => named(key).map((other) => `${other}.${suffix}`)),
    ...atBoot.map((other) => `${other}.wants`),
  ]);
  const enabling = [...folders].map(
    (each): ManagedFile => ({ type: 'link', path: `${folder}/${each}/${name}`, target: `../${name}` }),
  );
  return [...aliases, ...enabling];
}
