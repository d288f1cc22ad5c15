import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { type Command, InvalidArgumentError } from 'commander';
import { Exit, usageError } from '../../config/exit.ts';
import { type Assignment, AssignmentKind } from '../../crd/assignment.ts';
import { messageOf } from '../../crd/errors.ts';
import { MachineKind } from '../../crd/machine.ts';
import { Collection } from '../../store/collection.ts';
import type { Store } from '../../store/store.ts';
import { quote } from '../../unit/error.ts';
import { templateOf, withUnitSuffix } from '../../unit/name.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { type CommandLine, type JournalOptions, journalCommand } from '../journal.ts';
import { inform, print } from '../terminal.ts';

/** Each one is an ssh connection. */
const MAX_INSTANCES = 16;

interface Flags extends JournalOptions {
  readonly machine?: string;
}

interface Stream {
  readonly prefix: string;
  readonly command: () => CommandLine;
}

export function define(command: Command): void {
  command
    .argument('<unit>', 'a Unit, or one instance by its systemd name')
    .option('-f, --follow', 'keep printing new lines')
    .option('-n, --lines <count>', 'how many past lines to show', count, 100)
    .option('--machine <name>', 'only the instances on this machine')
    .option('--ssh-user <name>', "log in as this user; by default ssh's own configuration decides")
    .option('--sudo', 'run journalctl through sudo');
  addStoreOptions(command).action(async (unit: string, flags: Flags) => {
    const streams = await withBackend(command, ({ store }, signal) => streamsOf(store, unit, flags, signal));
    // An orderly exit takes the children along.
    process.setMaxListeners(0).once('SIGTERM', () => process.exit(1));
    process.stdout.once('error', () => process.exit(0));
    const succeeded = await Promise.all(streams.map(show));
    if (succeeded.includes(false)) throw new Exit(1);
  });
}

function count(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

async function streamsOf(store: Store, unit: string, flags: Flags, signal: AbortSignal): Promise<Stream[]> {
  const all = await new Collection(store, AssignmentKind).list({ machine: flags.machine }, signal);
  const assignments = all.filter((assignment) => isMeant(assignment, unit));
  if (assignments.length === 0) {
    throw new Error(`${quote(unit)} is not on ${flags.machine ?? 'any machine'}; "flotilla get units" shows what is`);
  }
  if (assignments.length > MAX_INSTANCES) {
    throw usageError(`${unit} has ${assignments.length} instances: name one, or choose with --machine`);
  }
  const bootID = (await readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(() => undefined))?.trim();
  return Promise.all(
    assignments.map(async ({ spec }) => {
      const machine = await new Collection(store, MachineKind).get(spec.machine, signal);
      return {
        prefix: assignments.length > 1 ? `[${spec.machine} ${spec.unitName}] ` : '',
        command(): CommandLine {
          if (!machine) throw new Error(`the Machine ${spec.machine} no longer exists`);
          return journalCommand(spec.unitName, machine, bootID, flags);
        },
      };
    }),
  );
}

function isMeant({ spec }: Assignment, name: string): boolean {
  return spec.unit === name || [spec.unitName, templateOf(spec.unitName)].includes(withUnitSuffix(name));
}

/** One machine that cannot be reached does not hide the others' lines. */
async function show({ prefix, command }: Stream): Promise<boolean> {
  try {
    const [program, ...args] = command();
    const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'] });
    createInterface(child.stdout).on('line', (line) => print(prefix + line));
    createInterface(child.stderr).on('line', (line) => inform(prefix + line));
    process.once('exit', () => child.kill());
    const [code] = await once(child, 'close');
    return code === 0;
  } catch (error) {
    inform(`${prefix}error: ${messageOf(error)}`);
    return false;
  }
}
