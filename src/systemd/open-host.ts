import { readFileSync } from 'node:fs';
import { cpus, homedir, totalmem } from 'node:os';
import { join } from 'node:path';
import type { Context } from '../runtime/context.ts';
import { DBusSystemd } from './dbus-systemd.ts';
import type { Files, Folders, Host } from './host.ts';
import { ignoredLines } from './ignored-lines.ts';
import { LocalFiles } from './local-files.ts';
import { lockFolder } from './lock.ts';
import { HostProbes } from './probes.ts';
import { stampTimer } from './timer-stamp.ts';

export interface HostOptions {
  /** Drive this user's manager, not the system's. */
  readonly user: boolean;
  /** Used instead of the content of `machineIDFile`. */
  readonly machineID?: string | undefined;
  /** Default: /etc/machine-id. */
  readonly machineIDFile?: string | undefined;
  /** For the agent's lasting notes. Default: /var/lib/flotilla, or $XDG_STATE_HOME/flotilla. */
  readonly stateDir?: string | undefined;
  /** Where this process sees the host's root folder. Default: /. */
  readonly hostRoot?: string | undefined;
  /** The user manager's HOME and XDG_ variables. Default: this process's. */
  readonly env?: NodeJS.ProcessEnv | undefined;
}

/** The machine that this process runs on. systemd need not be reachable yet. */
export async function openHost(options: HostOptions, { clock }: Context): Promise<Host> {
  const { user, hostRoot = '/', env = process.env } = options;
  const files = new LocalFiles(hostRoot);
  const machineID = options.machineID ?? (await readID(files, options.machineIDFile ?? '/etc/machine-id', 'machine'));
  const bootID = await readID(files, '/proc/sys/kernel/random/boot_id', 'boot');
  const { bus, ...folders } = user ? await userLayout(files, env) : SYSTEM_LAYOUT;
  const systemd = new DBusSystemd(join(hostRoot, bus), clock);
  const probes = new HostProbes({ systemd, clock, user, hostRoot, runtime: folders.runtime });
  return {
    systemd,
    files,
    folders: { ...folders, state: options.stateDir ?? folders.state },
    user,
    machineID,
    bootID,
    // The whole machine's, not the share of a container that the agent may run in.
    capacity: { cpuMillis: cpus().length * 1000, memoryBytes: totalmem() },
    uptime: () => Math.round(Number.parseFloat(readFileSync('/proc/uptime', 'latin1')) * 1000),
    time: () => clock.date().getTime(),
    probe: (check, timeoutMs, signal) => probes.run(check, timeoutMs, signal),
    ignoredLines: (paths, signal) => ignoredLines(systemd, files, `${folders.runtime}/verified`, paths, signal),
    stampTimer: (name, time, signal) => stampTimer(systemd, user, name, time, signal),
    lock: () => lockFolder(join(hostRoot, folders.runtime)),
    close: () => systemd.close(),
  };
}

interface Layout extends Folders {
  readonly bus: string;
}

const SYSTEM_LAYOUT: Layout = {
  bus: '/run/dbus/system_bus_socket',
  runtimeUnits: '/run/systemd/system',
  persistentUnits: '/etc/systemd/system',
  runtime: '/run/flotilla',
  state: '/var/lib/flotilla',
  delivered: '/var/lib/flotilla/files',
};

async function userLayout(files: Files, env: NodeJS.ProcessEnv): Promise<Layout> {
  const runtime = env.XDG_RUNTIME_DIR;
  if (!runtime) throw new Error('XDG_RUNTIME_DIR is not set, so there is no user manager to drive');
  const home = env.HOME || homedir();
  const config = env.XDG_CONFIG_HOME || join(home, '.config');
  const state = join(env.XDG_STATE_HOME || join(home, '.local/state'), 'flotilla');
  const delivered = join(state, 'files');
  // Before systemd 254, a user manager's %S is the configuration folder.
  const formerly = join(config, 'flotilla/files');
  if (formerly !== delivered && (await files.readLink(formerly)) !== delivered) await files.link(formerly, delivered);
  return {
    bus: join(runtime, 'bus'),
    runtimeUnits: join(runtime, 'systemd/user'),
    persistentUnits: join(config, 'systemd/user'),
    runtime: join(runtime, 'flotilla'),
    state,
    delivered,
  };
}

async function readID(files: Files, path: string, what: string): Promise<string> {
  const id = (await files.read(path))?.trim();
  if (!id) throw new Error(`cannot read the ${what} ID: ${path} is missing or empty`);
  return id;
}
