/** Which files and links a unit has on its host. */

import { sortedEntries } from '../../../crd/json.ts';
import type { Host } from '../../../systemd/host.ts';
import { isTemplate, splitUnitName, unitNameProblem } from '../../../unit/name.ts';
import { portVariables } from '../../../unit/probes.ts';
import { lastValue } from '../../../unit/syntax.ts';
import { isJob, parseWorkload, unitsNamed } from '../../../unit/workload.ts';
import { FENCE_UNIT, gracePath } from '../fence/fence-unit.ts';
import { isFenced, nameOf, type UnitRecord } from '../state/records.ts';

export type ManagedFile =
  /** `definition`: systemd must read it before the unit next starts or stops. */
  | { readonly type: 'definition' | 'data'; readonly path: string; readonly text: string }
  | { readonly type: 'link'; readonly path: string; readonly target: string; readonly alias?: string };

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
  const additions = dropIn(record);
  const definitions = [
    ...(additions ? [[`${folder}/${name}.d/flotilla.conf`, additions] as const] : []),
    [`${folder}/${name}`, record.revision.content] as const,
  ];
  return [
    ...data.map(([path, text]): ManagedFile => ({ type: 'data', path, text })),
    ...definitions.map(([path, text]): ManagedFile => ({ type: 'definition', path, text })),
    ...links(record, folder, layout),
  ];
}

/** Only constants and parts of the revision go in here: nothing from the store may reach a unit unsigned. */
function dropIn(record: UnitRecord): string | undefined {
  const { entries } = parseWorkload(record.revision);
  const lines = [
    ...(isFenced(record.assignment) ? [`BindsTo=${FENCE_UNIT}`, `After=${FENCE_UNIT}`] : []),
    // To systemd the agent's requests are manual ones, and a unit that refused them could never be removed.
    ...(lastValue(entries, 'Unit', 'RefuseManualStop') ? ['RefuseManualStop=no'] : []),
    // A failed unit that systemd has forgotten looks like one that ended well.
    ...(lastValue(entries, 'Unit', 'CollectMode') ? ['CollectMode=inactive'] : []),
  ];
  const variables = splitUnitName(nameOf(record)).type === 'service' ? portVariables(record.revision) : [];
  const sections = [
    ...(lines.length > 0 ? ['[Unit]', ...lines] : []),
    ...(variables.length > 0 ? ['[Service]', `Environment=${variables.join(' ')}`] : []),
  ];
  return sections.length > 0 ? `# Written by flotilla.\n${sections.join('\n')}\n` : undefined;
}

/** What `systemctl enable` would make. Nothing may pull in a unit that is only loaded, or a job. */
function links(record: UnitRecord, folder: string, { user }: Layout): ManagedFile[] {
  const { spec } = record.assignment;
  const name = nameOf(record);
  const workload = parseWorkload(record.revision);
  const named = (key: string): string[] =>
    unitsNamed(workload, name, 'Install', key).filter((other) => !unitNameProblem(other) && other !== name);
  const aliases = named('Alias')
    .filter((alias) => !isTemplate(alias) && splitUnitName(alias).type === splitUnitName(name).type)
    .map((alias): ManagedFile => ({ type: 'link', path: `${folder}/${alias}`, target: name, alias }));
  if (spec.desiredState !== 'launched' || isJob(workload)) return aliases;
  const atBoot = spec.persistent ? [user ? 'default.target' : 'multi-user.target'] : [];
  const folders = new Set([
    ...[...named('WantedBy'), ...atBoot].map((other) => `${other}.wants`),
    ...named('RequiredBy').map((other) => `${other}.requires`),
    ...named('UpheldBy').map((other) => `${other}.upholds`),
  ]);
  const enabling = [...folders].map(
    (each): ManagedFile => ({ type: 'link', path: `${folder}/${each}/${name}`, target: `../${name}` }),
  );
  return [...aliases, ...enabling];
}
