/** How a unit file ties its unit to others on the same host. */
import { isTemplate, splitUnitName } from './name.ts';
import { lastValue } from './syntax.ts';
import { requiredUnits, triggeredUnit } from './traits.ts';
import { type ParsedWorkload, unitsNamed } from './workload.ts';

/** Nothing that requires one of these may run on while it is away: it would write to the folder beneath. */
export function holdsData(unitName: string): boolean {
  return ['mount', 'automount', 'swap'].includes(splitUnitName(unitName).type);
}

/**
 * The units whose restart takes this one down too. `Requires=` does so only for a mount: the agent restarts any other
 * unit without those that require it.
 */
export function restartsWith(workload: ParsedWorkload, unitName: string): string[] {
  const followed = ['PartOf', 'StopPropagatedFrom'].flatMap((key) => unitsNamed(workload, unitName, 'Unit', key));
  return [...new Set([...leavesWith(workload, unitName), ...followed])];
}

/** The units whose removal from the host takes this one down. */
export function leavesWith(workload: ParsedWorkload, unitName: string): string[] {
  const bound = unitsNamed(workload, unitName, 'Unit', 'BindsTo');
  // A target has no process that could write to the folder beneath.
  if (splitUnitName(unitName).type === 'target') return bound;
  const mounts = [...requiredUnits(unitName, workload.entries).filter(holdsData), ...mountsBeneath(workload, unitName)];
  return [...new Set([...bound, ...mounts])];
}

/** The service that must stop for this socket to start. The instances of a template each have their own connection. */
export function serviceOfSocket(workload: ParsedWorkload, unitName: string): string | undefined {
  const service = splitUnitName(unitName).type === 'socket' ? triggeredUnit(unitName, workload.entries) : undefined;
  return service && !isTemplate(service) ? service : undefined;
}

/** The mounts that it requires, if they exist, because its folders lie on them. */
export function mountsBeneath(workload: ParsedWorkload, unitName: string): string[] {
  const folders = [
    ...unitsNamed(workload, unitName, 'Unit', 'RequiresMountsFor'),
    ...['WorkingDirectory', 'RootDirectory'].flatMap((key) => lastValue(workload.entries, 'Service', key) ?? []),
  ];
  return folders.flatMap(mountsAbove);
}

/** The mount units that a path may lie on: `srv.mount` and `srv-data.mount` for /srv/data. */
function mountsAbove(path: string): string[] {
  const escaped = (character: string): string => Buffer.from(character).toString('hex').replace(/../g, '\\x$&');
  const parts = path.startsWith('/') ? path.split('/').filter(Boolean) : [];
  const names = parts.map((part) => part.replace(/[^A-Za-z0-9:_.]/gu, escaped));
  return names.map(
    (_, index) =>
      `${names
        .slice(0, index + 1)
        .join('-')
        .replace(/^\./, escaped)}.mount`,
  );
}
