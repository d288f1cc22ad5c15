import { statSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { Input } from '../input/input.ts';
import type { ReadOptions } from '../input/read.ts';
import { warn } from './terminal.ts';

export interface FileFlags {
  readonly filename?: readonly string[];
  readonly recursive?: boolean;
}

/** Adds `-f PATH…` and `-R`. */
export function addFileOptions(command: Command, { required = true } = {}): Command {
  const filename = new Option('-f, --filename <path...>', 'manifests, unit files or folders; - is standard input');
  return addRecursiveOption(command.addOption(filename.makeOptionMandatory(required)));
}

export function addRecursiveOption(command: Command): Command {
  return command.option('-R, --recursive', 'also read the folders inside a folder');
}

/** Reads what `-f` names. Finding no object there is an error, unless `allowEmpty` is set. */
export async function readFileOptions(
  { filename = [], recursive }: FileFlags,
  { allowEmpty, ...options }: ReadOptions & { readonly allowEmpty?: boolean | undefined } = {},
): Promise<Input[]> {
  const [{ readInputs }, { withLeanHeap }] = await Promise.all([import('../input/read.ts'), import('./lean-heap.ts')]);
  const inputs = await withLeanHeap(() => readInputs(filename, { ...options, recursive, warn }));
  if (inputs.length > 0 || allowEmpty) return inputs;
  throw nothingFound({ filename, recursive });
}

export function nothingFound({ filename = [], recursive }: FileFlags): Error {
  const hasFolder = filename.some((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  const hint = recursive || !hasFolder ? '' : ' (-R also reads the folders inside a folder)';
  return new Error(`found no Unit, Machine or Source in ${filename.join(', ')}${hint}`);
}
