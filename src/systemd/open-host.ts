import { readFileSync } from 'node:fs';
import { cpus, homedir, totalmem } from 'node:os';
import { join } from 'node:path';
import type { Clock } from '../runtime/clock.ts';
import type { Context } from '../runtime/context.ts';
import { withTimeout } from '../runtime/wait.ts';
import { DBusSystemd } from './dbus-systemd.ts';
import type { Files, Folders, Host } from './host.ts';
import { ignoredLines } from './ignored-lines.ts';
import { LocalFiles } from './local-files.ts';
import { lockFolder } from './lock.ts';
import { bootIDOf, checkVersion } from './manager.ts';
import { HostProbes } from './probes.ts';
import { missingProgram } from './shell.ts';
import { UnfitManager } from './systemd.ts';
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

const GREETING_MS = 3000;

/** The machine that this process runs on. systemd need not be reachable yet, but one that is must be new enough. */
export async function openHost(options: HostOptions, { clock }: Context): Promise<Host> {
  const { user, hostRoot = '/', env = process.env } = options;
  const disk = new LocalFiles(hostRoot);
  const machineID = options.machineID ?? (await readID(disk, options.machineIDFile ?? '/etc/machine-id', 'machine'));
  const kernelID = await readID(disk, '/proc/sys/kernel/random/boot_id', 'boot');
  const { bus, ...folders } = user ? await userLayout(disk, env) : SYSTEM_LAYOUT;
  const files = new LocalFiles(hostRoot, folders.runtime);
  const { systemd, softReboots } = await greet(join(hostRoot, bus), clock);
  const probes = new HostProbes({ systemd, clock, user, hostRoot, runtime: folders.runtime });
  return {
    systemd,
    files,
    folders: { ...folders, state: options.stateDir ?? folders.state },
    user,
    machineID,
    bootID: bootIDOf(kernelID, softReboots),
    // The whole machine's, not the share of a container that the agent may run in.
    capacity: { cpuMillis: cpus().length * 1000, memoryBytes: totalmem() },
    uptime: () => Math.round(Number.parseFloat(readFileSync('/proc/uptime', 'latin1')) * 1000),
    time: () => clock.date().getTime(),
    probe: (check, timeoutMs, signal) => probes.run(check, timeoutMs, signal),
    ignoredLines: (paths, signal) => ignoredLines(systemd, files, `${folders.runtime}/verified`, paths, signal),
    stampTimer: (name, time, signal) => stampTimer(systemd, user, name, time, signal),
    missingProgram: (programs, signal) => missingProgram(systemd, programs, signal),
    lock: () => lockFolder(join(hostRoot, folders.runtime)),
    close: () => systemd.close(),
  };
}

/** Without an answer, this is taken for the kernel's first boot. A later connection that shows otherwise is refused. */
async function greet(bus: string, clock: Clock): Promise<{ systemd: DBusSystemd; softReboots: number }> {
  let known: number | undefined;
  const systemd = new DBusSystemd(bus, clock, ({ version, softReboots }) => {
    checkVersion(version);
    known ??= softReboots;
    if (known !== softReboots) throw new UnfitManager('the host has had a soft reboot, so the agent must start afresh');
  });
  await withTimeout(clock, GREETING_MS, new AbortController().signal, (signal) => systemd.states([], signal)).catch(
    (error: unknown) => {
      if (error instanceof UnfitManager) throw error;
    },
  );
  known ??= 0;
  return { systemd, softReboots: known };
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
