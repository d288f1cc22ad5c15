/** A unit's output without its agent's help: from a command here, or through ssh. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { createInterface } from 'node:readline';
import { Exit } from '../config/exit.ts';
import { isHost } from '../config/values.ts';
import { LOG_DIRECTORY } from '../crd/annotations.ts';
import { lineBatches } from '../crd/lines.ts';
import type { LogQuery } from '../crd/logs.ts';
import type { Machine } from '../crd/machine.ts';
import { COUNTING, journalctl, loggedUnit, withOneLimit } from '../systemd/journalctl.ts';
import { quote } from '../unit/error.ts';
import { isTemplate, templateOf } from '../unit/name.ts';

export interface JournalOptions extends Omit<LogQuery, 'unitName'> {
  readonly sshUser?: string | undefined;
  readonly sudo?: boolean | undefined;
}

export interface Place {
  readonly instance: string;
  readonly machine: Machine;
  readonly localBootID: string | undefined;
}

type CommandLine = readonly [program: string, ...args: string[]];

/** `tell` gets what the command says on standard error. One that fails has said why, so that is a silent `Exit`. */
export async function* commandLines(
  { instance, machine, localBootID }: Place,
  options: JournalOptions,
  tell: (line: string) => void,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  const read = (query: JournalOptions, more?: readonly string[]): AsyncIterable<string[]> =>
    outputOf(journalCommand(instance, machine, localBootID, { ...options, ...query }, more), tell, signal);
  if (options.since === undefined) return yield* read(options);
  if (!logFolder(machine)) {
    return yield* read(await withOneLimit({ ...options, unitName: instance }, (query) => read(query, COUNTING)));
  }
  tell("warning: a log file's lines have no times, so --since leaves out only files that have not changed since");
  yield* read(options);
}

/** Names and addresses come from the store, so each is checked again before it reaches a command line. */
export function journalCommand(
  instance: string,
  machine: Machine,
  localBootID: string | undefined,
  options: JournalOptions,
  more: readonly string[] = [],
): CommandLine {
  const folder = logFolder(machine);
  if (folder) return tail(logFiles(folder, loggedUnit(instance)), options);
  // Either may match: the agent may drive the system's manager or a user's.
  const own: CommandLine = [...journalctl({ ...options, unitName: instance }, ['--unit', '--user-unit']), ...more];
  const command: CommandLine = options.sudo ? ['sudo', ...own] : own;
  const { name } = machine.metadata;
  const agent = machine.status?.agent;
  // Clones share a machine ID, but never a boot ID. The count of soft reboots that may follow it is not the kernel's.
  const local = localBootID !== undefined && agent?.bootID.replace(/-|\+.*/g, '') === localBootID.replaceAll('-', '');
  if (local) return command;

  if (!agent?.address) throw new Error(`${name} advertises no address: start its agent with --address`);
  if (!isHost(agent.address)) throw new Error(`${name} advertises ${quote(agent.address)}, which is not an address`);
  // The remote shell reads the command once more. No word holds a single quote.
  const remote = command.map((word) => `'${word}'`).join(' ');
  return ['ssh', '-n', ...(options.sshUser ? ['-l', options.sshUser] : []), '--', agent.address, remote];
}

/** Under `flotilla dev`, output goes to files and not to a journal. */
export function logFolder({ metadata, status }: Machine): string | undefined {
  const folder = metadata.annotations?.[LOG_DIRECTORY];
  return folder && isAbsolute(folder) && status?.agent?.address === '127.0.0.1' ? folder : undefined;
}

/** A template that is delivered as such has a file for each instance that its socket has started. */
function logFiles(folder: string, unitName: string): string[] {
  if (!isTemplate(unitName)) return [join(folder, `${unitName}.log`)];
  const files = readdirSync(folder).filter((name) => templateOf(name.replace(/\.log$/, '')) === unitName);
  if (files.length === 0) throw new Error(`no instance of ${unitName} has written anything yet`);
  return files.map((name) => join(folder, name));
}

function tail(files: readonly string[], { lines, since, follow }: JournalOptions): CommandLine {
  const changed = (file: string): boolean =>
    since === undefined || (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) >= since * 1000;
  const recent = files.filter(changed);
  const [count, shown] = recent.length > 0 ? [lines ?? '+1', recent] : [0, files];
  return ['tail', `--lines=${count}`, ...(follow ? ['-F'] : []), '--', ...shown];
}

async function* outputOf(
  [program, ...args]: CommandLine,
  tell: (line: string) => void,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], signal });
  const closed = once(child, 'close');
  // It is awaited only after the last line.
  closed.catch(() => {});
  createInterface(child.stderr).on('line', tell);
  try {
    yield* lineBatches(child.stdout);
    const [code] = await closed;
    if (code !== 0) throw new Exit(1);
  } finally {
    child.kill();
  }
}
