/** The options that `apply`, `diff` and `plan` share. */
import { execFile } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import type { Command } from 'commander';
import type { ApplyRequest } from '../apply/apply.ts';
import { declaredBy } from '../apply/changes.ts';
import { usageError } from '../config/exit.ts';
import { withoutCredentials } from '../crd/credentials.ts';
import type { Input } from '../input/input.ts';
import { addFileOptions, type FileFlags, readFileOptions } from './file-options.ts';

export interface PruneFlags {
  readonly prune?: boolean;
  readonly allowEmpty?: boolean;
  readonly adopt?: boolean;
}

interface ApplyFlags extends FileFlags, PruneFlags {
  readonly owner?: string;
}

export function addPruneOptions(command: Command): Command {
  return command
    .option('--prune', 'delete what this same source created and no longer declares')
    .option('--allow-empty', 'let an empty folder prune everything')
    .option('--adopt', 'treat every declared object as created by this source, whoever made it');
}

export function addApplyOptions(command: Command, { required = true } = {}): Command {
  return addPruneOptions(addFileOptions(command, { required })).option(
    '--owner <name>',
    'names the source for --prune (default: this host and these paths)',
  );
}

export async function readApplyRequest(
  command: Command,
  { quietFolders = false } = {},
): Promise<ApplyRequest & { readonly inputs: Input[] }> {
  const flags = command.opts<ApplyFlags>();
  const { filename = [], prune, allowEmpty, adopt } = flags;
  if (flags.owner === '') throw usageError('--owner needs a name');
  const gaps: string[] = [];
  const aliases: string[] = [];
  const inputs = await readFileOptions(flags, {
    allowEmpty,
    quietFolders,
    onGap: (gap) => gaps.push(gap),
    onAlias: (name) => aliases.push(name),
  });
  const id = flags.owner === undefined ? await identityOfFiles(flags) : `owner ${flags.owner}`;
  if (prune && id === undefined) throw usageError('--prune needs --owner NAME when it reads standard input or a pipe');
  const empty = prune && !allowEmpty && filename.find((path) => !inputs.some((input) => isFrom(input, path)));
  if (empty) throw new Error(`found no objects in ${empty}, so nothing is pruned; --allow-empty prunes all the same`);
  const owner = { via: 'apply', id: id ?? 'standard input' } as const;
  return { inputs, drafts: inputs.map(declaredBy), policy: { owner, prune, allowEmpty, adopt, gaps, aliases } };
}

function isFrom({ origin }: Input, path: string): boolean {
  return path === '-'
    ? origin.file === '<stdin>'
    : `${resolve(origin.file)}${sep}`.startsWith(`${resolve(path)}${sep}`);
}

/** Two runs are one source only if they read the same paths, as deeply, on the same host. A pipe is no source. */
async function identityOfFiles({ filename = [], recursive }: FileFlags): Promise<string | undefined> {
  if (filename.includes('-')) return undefined;
  const places: string[] = [];
  for (const path of new Set(filename.map((each) => resolve(each)).sort())) {
    const found = await stat(path);
    if (/^\/dev\/(stdin|fd\/)/.test(path) || !(found.isFile() || found.isDirectory())) return undefined;
    const remote = await remoteOf(found.isFile() ? dirname(path) : path);
    places.push(`${path}${recursive && found.isDirectory() ? '/**' : ''}${remote ? ` of ${remote}` : ''}`);
  }
  return `${places.join(', ')} on ${hostname()}`;
}

/** A build machine checks different repositories out at one path. */
async function remoteOf(folder: string): Promise<string | undefined> {
  try {
    const { stdout } = await promisify(execFile)('git', ['-C', folder, 'config', '--get', 'remote.origin.url']);
    return withoutCredentials(stdout.trim());
  } catch {
    return undefined;
  }
}
