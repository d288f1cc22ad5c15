/** `exec` probes: a transient unit that stands where the service does. */
import type { Check } from '../unit/probes.ts';
import type { ProbeResult } from './host.ts';
import { failed, noAnswer, PASSED } from './probe-network.ts';
import { describeExit } from './systemd.ts';
import { type Properties, runOnHost, type Transients } from './transient.ts';

/** What the probe takes over from its unit as it is, with the D-Bus signature of each. */
const INHERITED = {
  User: 's',
  Group: 's',
  SupplementaryGroups: 'as',
  DynamicUser: 'b',
  EnvironmentFiles: 'a(sb)',
  RootDirectory: 's',
  PrivateTmp: 'b',
  PrivateNetwork: 'b',
};

/** Where a system manager keeps a unit's `StateDirectory=` and the like. */
export const SYSTEM_FOLDERS = {
  Runtime: '/run',
  State: '/var/lib',
  Cache: '/var/cache',
  Logs: '/var/log',
  Configuration: '/etc',
};
/** A dynamic user's are out of sight for all other units, in a folder named `private`. */
const HIDDEN = ['State', 'Cache', 'Logs'];

/** With these statuses systemd says that it could not start a command. */
const SETUP_STATUSES = { first: 200, last: 245, program: 203 };

export async function probeExec(
  systemd: Transients,
  { unitName, command }: Extract<Check, { type: 'exec' }>,
  folders: Readonly<Record<string, string>>,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const ofFolders = Object.keys(folders).map((kind) => `${kind}Directory`);
  const names = [...Object.keys(INHERITED), ...ofFolders, 'Environment', 'WorkingDirectory', 'MainPID'];
  const values = await Promise.all(names.map((name) => systemd.property(unitName, name, signal)));
  const unit = new Map(names.map((name, index) => [name, values[index]]));
  const { job, result, exit } = await runOnHost(systemd, command, timeoutMs, beside(unitName, unit, folders), signal);
  const [program] = command;
  if (job === 'done') return PASSED;
  if (result === 'timeout') return failed(`${program}: ${noAnswer(timeoutMs)}`);
  if (!exit) throw new Error(`systemd did not run ${program}: ${result ?? job}`);
  if (exit.killed || exit.status < SETUP_STATUSES.first || exit.status > SETUP_STATUSES.last)
    return failed(`${program}: ${describeExit(exit)}`);
  const why = exit.status === SETUP_STATUSES.program ? 'is missing or not executable' : 'cannot be started';
  return { outcome: 'broken', cause: `${program} ${why} (${describeExit(exit)})` };
}

/** The probe only sees the unit's folders. Given the settings themselves, systemd would change or remove them. */
function beside(
  unitName: string,
  unit: ReadonlyMap<string, unknown>,
  folders: Readonly<Record<string, string>>,
): Properties {
  const list = (name: string): string[] => [unit.get(name) ?? []].flat().map(String);
  const owned = Object.entries(folders)
    .map(([kind, base]) => ({ kind, base, names: list(`${kind}Directory`) }))
    .filter(({ names }) => names.length > 0);
  const variables = owned.map(
    ({ kind, base, names }) => `${kind.toUpperCase()}_DIRECTORY=${names.map((name) => `${base}/${name}`).join(':')}`,
  );
  const hidden = unit.get('DynamicUser') ? owned.filter(({ kind }) => HIDDEN.includes(kind)) : [];
  const shown = hidden.flatMap(({ base, names }) => names.map((name) => `${base}/private/${name}`));
  const settings: Properties = {
    ...Object.fromEntries(Object.entries(INHERITED).map(([name, signature]) => [name, [signature, unit.get(name)]])),
    // systemd shows with "!" what it is given with "-".
    WorkingDirectory: ['s', String(unit.get('WorkingDirectory')).replace(/^!/, '-')],
    Environment: ['as', [`MAINPID=${unit.get('MainPID')}`, ...variables, ...list('Environment')]],
    TemporaryFileSystem: ['a(ss)', hidden.map(({ base }) => [`${base}/private`, 'ro'])],
    BindPaths: ['a(ssbt)', shown.map((path) => [path, path, true, 0n])],
    JoinsNamespaceOf: ['as', [unitName]],
    StandardOutput: ['s', 'null'],
  };
  return Object.fromEntries(Object.entries(settings).filter(([, [, value]]) => value && String(value) !== ''));
}
