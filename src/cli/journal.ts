/** The command that shows a unit's output, wherever it runs. */

import { readdirSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { isHost } from '../config/values.ts';
import { LOG_DIRECTORY } from '../crd/annotations.ts';
import { targetOf } from '../crd/drop-in.ts';
import type { Machine } from '../crd/machine.ts';
import { quote } from '../unit/error.ts';
import { instanceName, isTemplate, templateOf, unitNameProblem } from '../unit/name.ts';

export interface JournalOptions {
  readonly follow?: boolean | undefined;
  readonly lines: number;
  readonly sshUser?: string | undefined;
  readonly sudo?: boolean | undefined;
}

export type CommandLine = readonly [program: string, ...args: string[]];

/** Names and addresses come from the store, so each is checked again before it reaches a command line. */
export function journalCommand(
  instance: string,
  machine: Machine,
  localBootID: string | undefined,
  { follow, lines, sshUser, sudo }: JournalOptions,
): CommandLine {
  const unitName = targetOf(instance);
  const problem = unitNameProblem(unitName);
  if (problem) throw new Error(problem);
  const { name, annotations } = machine.metadata;
  const agent = machine.status?.agent;
  // Clones share a machine ID, but never a boot ID. The count of soft reboots that may follow it is not the kernel's.
  const local = localBootID !== undefined && agent?.bootID.replace(/-|\+.*/g, '') === localBootID.replaceAll('-', '');

  const folder = annotations?.[LOG_DIRECTORY];
  if (folder && isAbsolute(folder) && agent?.address === '127.0.0.1') {
    return ['tail', `--lines=${lines}`, ...(follow ? ['-F'] : []), '--', ...logFiles(folder, unitName)];
  }
  // Either may match: the agent may drive the system's manager or a user's.
  const pattern = isTemplate(unitName) ? instanceName(unitName, '*') : unitName;
  const selection = [`--unit=${pattern}`, `--user-unit=${pattern}`, `--lines=${lines}`];
  const journalctl: CommandLine = ['journalctl', '--no-pager', ...selection, ...(follow ? ['--follow'] : [])];
  const command: CommandLine = sudo ? ['sudo', ...journalctl] : journalctl;
  if (local) return command;

  if (!agent?.address) throw new Error(`${name} advertises no address: start its agent with --address`);
  if (!isHost(agent.address)) throw new Error(`${name} advertises ${quote(agent.address)}, which is not an address`);
  // The remote shell reads the command once more. No word holds a single quote.
  const remote = command.map((word) => `'${word}'`).join(' ');
  return ['ssh', '-n', ...(sshUser ? ['-l', sshUser] : []), '--', agent.address, remote];
}

/** A template that is delivered as such has a file for each instance that its socket has started. */
function logFiles(folder: string, unitName: string): string[] {
  if (!isTemplate(unitName)) return [join(folder, `${unitName}.log`)];
  const files = readdirSync(folder).filter((name) => templateOf(name.replace(/\.log$/, '')) === unitName);
  if (files.length === 0) throw new Error(`no instance of ${unitName} has written anything yet`);
  return files.map((name) => join(folder, name));
}
