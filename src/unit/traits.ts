/** What a unit file says about how the unit behaves. */
import { sha256, sortedEntries } from '../crd/json.ts';
import { expandSpecifiers, splitUnitName } from './name.ts';
import { type Entry, lastValue, listValue, parseBoolean } from './syntax.ts';

/** A oneshot that does not stay active: it runs once per revision. With RemainAfterExit=yes it is set-up instead. */
export function isJob(unitName: string, entries: readonly Entry[]): boolean {
  return (
    splitUnitName(unitName).type === 'service' &&
    lastValue(entries, 'Service', 'Type') === 'oneshot' &&
    !parseBoolean(lastValue(entries, 'Service', 'RemainAfterExit') ?? 'no')
  );
}

/** The unit that this timer, socket, path or automount starts. */
export function triggeredUnit(unitName: string, entries: readonly Entry[]): string | undefined {
  const { type, prefix } = splitUnitName(unitName);
  const sibling = (suffix: string): string => `${unitName.slice(0, -type.length)}${suffix}`;
  const named = (section: string, key: string): string =>
    expandSpecifiers(lastValue(entries, section, key) || sibling('service'), unitName);
  switch (type) {
    case 'timer':
      return named('Timer', 'Unit');
    case 'path':
      return named('Path', 'Unit');
    case 'socket':
      return parseBoolean(lastValue(entries, 'Socket', 'Accept') ?? 'no')
        ? `${prefix}@.service`
        : named('Socket', 'Service');
    case 'automount':
      return sibling('mount');
    default:
      return undefined;
  }
}

/** Units without which systemd will not start this one. */
export function requiredUnits(unitName: string, entries: readonly Entry[]): string[] {
  const names = ['Requires', 'Requisite', 'BindsTo'].flatMap((key) => listValue(entries, 'Unit', key));
  return names.map((name) => expandSpecifiers(name, unitName));
}

/**
 * Identifies what a running process depends on. Comments, layout, descriptions, [Install] and X- sections are left
 * out, so editing them restarts nothing and repeats no job. Frozen: hosts and job records hold these digests.
 */
export function runDigest(entries: readonly Entry[], files: Readonly<Record<string, string>> | undefined): string {
  const settings = entries.filter(affectsProcess).map(({ section, key, value }) => [section, key, value]);
  return sha256(JSON.stringify([settings, sortedEntries(files)])).slice(0, 20);
}

function affectsProcess({ section, key }: Entry): boolean {
  if (section === 'Install' || section.startsWith('X-') || key.startsWith('X-')) return false;
  return !(section === 'Unit' && (key === 'Description' || key === 'Documentation'));
}

/** The setting that would let processes outlive a stop, and so defeat fencing. */
export function fenceDefeatingEntry(entries: readonly Entry[]): Entry | undefined {
  const mode = entries.findLast(({ section, key }) => key === 'KillMode' && !section.startsWith('X-'));
  return mode?.value === 'process' || mode?.value === 'none' ? mode : undefined;
}

/** A command that hands its work to a container engine, which runs it outside the unit's cgroup. */
export function escapingCommand(entries: readonly Entry[]): Entry | undefined {
  return entries.find(
    ({ key, value }) =>
      key.startsWith('ExecStart') &&
      /(^|[\s/'"@+!:-])(docker|docker-compose|podman|nerdctl|ctr|systemd-run|machinectl)\s/.test(value) &&
      /\s(run|start|up)(\s|$)|systemd-run/.test(value) &&
      !/--cgroups[= ]split/.test(value),
  );
}
