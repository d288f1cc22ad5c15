import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { usageError } from '../../config/exit.ts';
import { LinesError } from '../../crd/errors.ts';
import { systemClock } from '../../runtime/clock.ts';
import { findLauncher, NoSystemdError } from '../../systemd/private/launcher.ts';
import { RunningManagers } from '../../systemd/private/running-managers.ts';
import { readApplyRequest } from '../apply-options.ts';
import { AGENT_UNIT, agentCommand, devMachine } from '../dev/machine.ts';
import { withoutSystemd } from '../dev/report.ts';
import { addFileOptions, type FileFlags } from '../file-options.ts';
import { inform } from '../terminal.ts';

const MAX_MACHINES = 50;
/** A socket's path holds 107 bytes, and the managers' sockets lie this deep inside the temporary folder. */
const MAX_TEMPORARY_PATH = 107 - '/flotilla-dev-XXXXXX/dev-50/run/systemd/private'.length;

interface DevFlags extends FileFlags {
  readonly machines: number;
  readonly store?: string;
  readonly ageIdentity?: string;
}

export function define(command: Command): void {
  addFileOptions(command, { required: false })
    .option('--machines <count>', 'how many machines to run', machineCount, 3)
    .option('--store <url>', 'keep the store at sqlite:PATH (default: a temporary one)')
    .option('--age-identity <file>', 'the keys from age-keygen that open secrets')
    .action(async (flags: DevFlags) => {
      const stopped = new AbortController();
      try {
        await runDev(command, stopped);
      } catch (error) {
        if (error instanceof NoSystemdError) throw new LinesError(withoutSystemd(error.message, flags.filename));
        if (!stopped.signal.aborted) throw error;
      }
    });
}

async function runDev(command: Command, stopped: AbortController): Promise<void> {
  const flags = command.opts<DevFlags>();
  const kept = keptStoreFile(flags.store, process.env.FLOTILLA_STORE);
  // `npm start` applies the top of examples/, and leaves its folders for later.
  const request = flags.filename && (await readApplyRequest(command, { quietFolders: true }));
  const launcher = findLauncher();
  const { runCluster } = await import('../dev/cluster.ts');
  const { secretSources } = await import('../../daemon/secrets.ts');
  const secrets = await secretSources({ ageIdentity: flags.ageIdentity }, undefined);

  // npm passes on a signal that the terminal has already sent, so a second one must not cut the clean-up short.
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stopped.abort());
  const folder = makeFolder();
  let managers: RunningManagers | undefined;
  try {
    const store = `sqlite:${kept ?? join(folder, 'store.db')}`;
    const machines = Array.from({ length: flags.machines }, (_, index) => devMachine(folder, index));
    for (const machine of machines) {
      machine.manager.prepare(launcher.bus, { name: AGENT_UNIT, command: agentCommand(machine, store) });
    }
    inform(`Starting ${machines.length === 1 ? 'one machine' : `${machines.length} machines`} in ${folder}`);
    managers = new RunningManagers(
      launcher,
      folder,
      machines.map(({ manager }) => manager),
    );
    await managers.untilBooted(systemClock, stopped.signal);
    await runCluster({ store, machines, request, secrets }, stopped.signal);
  } finally {
    await managers?.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}

function machineCount(text: string): number {
  const count = /^\d+$/.test(text) ? Number(text) : 0;
  if (count < 1 || count > MAX_MACHINES) throw new InvalidArgumentError(`It must be from 1 to ${MAX_MACHINES}.`);
  return count;
}

/** FLOTILLA_STORE may well name a real cluster, which must not gain these machines. So it counts only for a new file. */
function keptStoreFile(flag: string | undefined, variable: string | undefined): string | undefined {
  const path = /^sqlite:(.+)/s.exec(flag ?? variable ?? '')?.[1];
  if (flag !== undefined && !path) throw usageError('--store: dev runs only on the embedded store, sqlite:PATH');
  const wanted = path && (flag !== undefined || (!existsSync(path) && existsSync(dirname(path))));
  return wanted ? resolve(path) : undefined;
}

function makeFolder(): string {
  // The path goes into unit files and a colon-separated search path.
  const temporary = realpathSync(tmpdir());
  const usable = temporary.length <= MAX_TEMPORARY_PATH && /^[\w/.-]+$/.test(temporary);
  return mkdtempSync(join(usable ? temporary : '/tmp', 'flotilla-dev-'));
}
