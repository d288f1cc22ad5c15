import { randomBytes } from 'node:crypto';
import { watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { sha256 } from '../crd/json.ts';
import type { FileSet, Files, FilesVerdict, OwnedFiles, WriteOptions } from './host.ts';
import { outputOf, type Shell } from './host-output.ts';
import { REFUSED, SCRIPT, WARNING } from './owned-files-script.ts';

export const SCRIPT_NAME = 'owned-files.sh';

const TIMEOUT_MS = 30_000;

/** Has the host run the script, in a transient unit. */
export class HostOwnedFiles implements OwnedFiles {
  readonly #shell: Shell;
  readonly #ledger: string;
  readonly #hostRoot: string;

  constructor(shell: Shell, ledger: string, hostRoot: string) {
    this.#shell = shell;
    this.#ledger = ledger;
    this.#hostRoot = hostRoot;
  }

  async check(set: FileSet, signal: AbortSignal): Promise<FilesVerdict> {
    return (await this.#run('check', set, signal)).verdict;
  }

  async sync(set: FileSet, signal: AbortSignal): Promise<string[]> {
    const { verdict, lines } = await this.#run('sync', set, signal);
    if ('refusal' in verdict) throw new Error(verdict.refusal);
    return lines.flatMap((line) => (line.startsWith(WARNING) ? line.slice(WARNING.length) : []));
  }

  async owners(): Promise<Omit<FileSet, 'files'>[]> {
    const { files } = this.#shell;
    const read = async (key: string): Promise<Omit<FileSet, 'files'>[]> => {
      const folder = `${this.#ledger}/owners/${key}`;
      const [owner, store = ''] = await Promise.all([files.read(`${folder}/owner`), files.read(`${folder}/store`)]);
      return owner ? [{ owner, store }] : [];
    };
    return (await Promise.all((await files.list(`${this.#ledger}/owners`)).map(read))).flat();
  }

  watch(path: string, listener: () => void): () => void {
    try {
      const folder = join(this.#hostRoot, dirname(path));
      const watcher = watch(folder, { persistent: false }, (_, entry) => entry === basename(path) && listener());
      watcher.on('error', () => watcher.close());
      return () => watcher.close();
    } catch {
      // The periodic check still finds changes.
      return () => {};
    }
  }

  async #run(
    verb: 'check' | 'sync',
    set: FileSet,
    signal: AbortSignal,
  ): Promise<{ verdict: FilesVerdict; lines: string[] }> {
    const { files, scratch } = this.#shell;
    const folder = `${scratch}/files-${randomBytes(6).toString('hex')}`;
    await installScript(files, this.#ledger);
    try {
      await stage(files, folder, set, {});
      const command = ['/bin/sh', SCRIPT_NAME, verb, folder];
      const inLedger = { WorkingDirectory: ['s', this.#ledger] } as const;
      const { exit, result, output } = await outputOf(this.#shell, command, TIMEOUT_MS, inLedger, signal);
      const lines = output.trim().split('\n');
      const lastLine = lines.at(-1) ?? '';
      if (exit?.status === REFUSED && !exit.killed) return { verdict: { refusal: lastLine }, lines };
      if (['same', 'different'].includes(lastLine)) return { verdict: { inPlace: lastLine === 'same' }, lines };
      throw new Error(`cannot ${verb === 'check' ? 'check' : 'write'} its host files: ${lastLine || result}`);
    } finally {
      await files.remove(folder);
    }
  }
}

export async function installScript(files: Files, ledger: string): Promise<void> {
  const path = `${ledger}/${SCRIPT_NAME}`;
  if (!(await files.holds(path, SCRIPT))) await files.write(path, SCRIPT, { secret: true, durable: true });
}

/** Writes a set as the script reads it. No field but the last holds a space, and none a line break. */
export async function stage(files: Files, folder: string, set: FileSet, options: WriteOptions): Promise<void> {
  const lines = set.files.map(({ path, content, mode = '644', owner = '-', group = '-', replace = false }) =>
    [sha256(content), Number.parseInt(mode, 8).toString(8), owner, group, replace, `${path}\n`].join(' '),
  );
  const contents = set.files.map(({ content }) => [sha256(content), content] as const);
  const texts = [...contents, ['owner', set.owner], ['store', set.store], ['list', lines.join('')]] as const;
  for (const [name, text] of texts) await files.write(`${folder}/${name}`, text, { ...options, secret: true });
}

export async function modifiedAt(shell: Shell, path: string, signal: AbortSignal): Promise<Date | undefined> {
  const command = ['/bin/sh', '-c', 'if [ -e "$0" ]; then stat -L -c %Y -- "$0"; else echo absent; fi', path];
  const { output, result } = await outputOf(shell, command, TIMEOUT_MS, {}, signal);
  if (!/^(\d+|absent)\n$/.test(output)) throw new Error(`cannot look at ${path}: ${output.trim() || result}`);
  return output.startsWith('absent') ? undefined : new Date(Number(output) * 1000);
}
