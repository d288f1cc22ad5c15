/** What a unit file says about how the unit behaves. */

import { canonicalJson, sha256, sortedEntries } from '../crd/json.ts';
import { ifUsed, type Workload } from '../crd/workload.ts';
import { driverFor } from './drivers/select.ts';
import { expandSpecifiers } from './name.ts';
import { type Entry, listValue } from './syntax.ts';

/** The unit that this timer, socket, path or automount starts. */
export function triggeredUnit(unitName: string, entries: readonly Entry[]): string | undefined {
  return driverFor(unitName, entries).triggers(unitName, entries);
}

/** Units without which systemd will not start this one. */
export function requiredUnits(unitName: string, entries: readonly Entry[]): string[] {
  return requirementsIn(entries).map((name) => expandSpecifiers(name, unitName));
}

/** The same, with their specifiers. */
export function requirementsIn(entries: readonly Entry[]): string[] {
  return ['Requires', 'Requisite', 'BindsTo'].flatMap((key) => listValue(entries, 'Unit', key));
}

/**
 * Identifies what a running process depends on. Comments, layout, descriptions, [Install] and X- sections are left
 * out, so editing them restarts nothing and repeats no job. Frozen: hosts and job records hold these digests.
 */
export function runDigest(
  entries: readonly Entry[],
  files: Workload['files'] | undefined,
  extensions: Workload['extensions'] = {},
): string {
  const settings = entries.filter(affectsProcess).map(({ section, key, value }) => [section, key, value]);
  const newer = ifUsed(extensions) ? [canonicalJson(extensions)] : [];
  return sha256(JSON.stringify([settings, sortedEntries(files), ...newer])).slice(0, 20);
}

export function affectsProcess({ section, key }: Entry): boolean {
  if (section === 'Install' || section.startsWith('X-') || key.startsWith('X-')) return false;
  return !(section === 'Unit' && (key === 'Description' || key === 'Documentation'));
}
