import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** This computer cannot run a private systemd manager. */
export class NoSystemdError extends Error {}

export interface Launcher {
  /** The manager's program. */
  readonly systemd: string;
  /** The command that serves a manager's bus. */
  readonly bus: string;
  /** A manager needs a cgroup of its own. A running systemd delegates one; without it, root borrows the machine's. */
  readonly cgroups: 'delegated' | 'borrowed';
  /** Runs the rest of a command line where it may create such cgroups. */
  readonly prefix: readonly string[];
}

/** How to start private managers here. Throws a NoSystemdError that names what is missing. */
export function findLauncher(): Launcher {
  if (process.platform !== 'linux') throw new NoSystemdError('systemd runs only on Linux');
  const systemd = findProgram('systemd', ['/usr/lib/systemd', '/lib/systemd', '/run/current-system/sw/lib/systemd']);
  if (!systemd) throw new NoSystemdError('systemd is not installed');
  const programs = { systemd, bus: busCommand() };
  const isRoot = process.getuid?.() === 0;
  // The folder alone may be left over in a container image.
  if (existsSync('/run/systemd/system') && existsSync('/run/systemd/private')) {
    const scope = ['systemd-run', isRoot ? '--system' : '--user', '--scope', '--quiet', '--collect'];
    return { ...programs, cgroups: 'delegated', prefix: [...scope, '--property=Delegate=yes', '--'] };
  }
  if (isRoot) return { ...programs, cgroups: 'borrowed', prefix: ['unshare', '--mount', '--'] };
  throw new NoSystemdError('systemd did not boot this computer, and without it only root can create cgroups');
}

function busCommand(): string {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/bin'];
  const daemon = findProgram('dbus-daemon', folders);
  if (daemon) return `${daemon} --session --address=systemd: --nofork --nopidfile --systemd-activation`;
  const broker = findProgram('dbus-broker-launch', folders);
  if (broker) return `${broker} --scope user`;
  throw new NoSystemdError('neither dbus-daemon nor dbus-broker is installed');
}

function findProgram(name: string, folders: readonly string[]): string | undefined {
  return folders
    .filter((folder) => folder.startsWith('/'))
    .map((folder) => join(folder, name))
    .find(existsSync);
}
