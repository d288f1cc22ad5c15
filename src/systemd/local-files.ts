import * as fs from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Files, WriteOptions } from './host.ts';

const ABSENT = ['ENOENT', 'ENOTDIR', 'EISDIR', 'EINVAL', 'ELOOP', 'ENAMETOOLONG'];
const FULL = ['ENOSPC', 'EDQUOT'];

/**
 * The real file system, seen under `root`. These files are small and nearly all in memory, where a synchronous call
 * costs a tenth of a trip through the thread pool. Only the wait for the disk is asynchronous.
 */
export class LocalFiles implements Files {
  readonly #root: string;
  readonly #notes: string | undefined;
  #temporaries = 0;

  /** The secret files under `notes` are the agent's own. When there is no room for a copy, they are overwritten. */
  constructor(root: string, notes?: string) {
    this.#root = root;
    this.#notes = notes;
  }

  async read(path: string): Promise<string | undefined> {
    return unless(ABSENT, () => fs.readFileSync(this.#at(path), 'utf8'));
  }

  async readLink(path: string): Promise<string | undefined> {
    return unless(ABSENT, () => fs.readlinkSync(this.#at(path)));
  }

  async holds(path: string, content: string | Uint8Array): Promise<boolean> {
    return unless(ABSENT, () => fs.readFileSync(this.#at(path)))?.equals(Buffer.from(content)) === true;
  }

  async list(folder: string): Promise<string[]> {
    return (unless(ABSENT, () => fs.readdirSync(this.#at(folder))) ?? []).filter((name) => !name.startsWith('.#'));
  }

  async write(path: string, content: string | Uint8Array, options: WriteOptions = {}): Promise<void> {
    try {
      await this.#replace(path, options, async (temporary) => {
        fs.writeFileSync(temporary, content, { mode: options.secret ? 0o600 : 0o644 });
        if (options.sharedFrom) fs.chmodSync(temporary, 0o644);
        if (options.durable) await flush(temporary);
      });
    } catch (error) {
      const isNote = this.#notes !== undefined && path.startsWith(`${this.#notes}/`) && options.secret;
      const full = error instanceof Error && FULL.includes(codeOf(error.cause));
      if (!isNote || !full || typeof content !== 'string') throw error;
      if (!unless([...ABSENT, ...FULL], () => overwrite(this.#at(path), content))) throw error;
    }
  }

  link(path: string, target: string, options: WriteOptions = {}): Promise<void> {
    return this.#replace(path, options, async (temporary) => fs.symlinkSync(target, temporary));
  }

  async remove(path: string, { durable }: WriteOptions = {}): Promise<void> {
    const real = this.#at(path);
    if (!unless(ABSENT, () => fs.lstatSync(real))) return;
    fs.rmSync(real, { recursive: true, force: true });
    if (durable) await flush(dirname(real));
  }

  async removeIfEmpty(folder: string): Promise<void> {
    unless([...ABSENT, 'ENOTEMPTY', 'EBUSY'], () => fs.rmdirSync(this.#at(folder)));
  }

  async room(folder: string): Promise<number> {
    const stats = unless(ABSENT, () => fs.statfsSync(this.#at(folder)));
    // A file system without a limit counts no blocks, or no inodes.
    if (stats && stats.files > 0 && stats.ffree === 0) return 0;
    return stats?.blocks ? stats.bfree * stats.bsize : Number.POSITIVE_INFINITY;
  }

  watch(folder: string, listener: (entry: string) => void): () => void {
    try {
      fs.mkdirSync(this.#at(folder), { recursive: true });
      const watcher = fs.watch(this.#at(folder), { persistent: false }, (_, entry) => entry && listener(entry));
      watcher.on('error', () => watcher.close());
      return () => watcher.close();
    } catch {
      // The host is out of inotify watches, or the folder is read-only. The periodic check still finds changes.
      return () => {};
    }
  }

  async #replace(path: string, options: WriteOptions, make: (temporary: string) => Promise<void>): Promise<void> {
    const real = this.#at(path);
    const folder = dirname(real);
    const made = fs.mkdirSync(folder, { recursive: true, mode: options.secret ? 0o700 : 0o755 });
    // systemd ignores hidden files.
    const temporary = join(folder, `.#flotilla-${Date.now()}-${this.#temporaries++}`);
    try {
      if (options.sharedFrom) openUp(this.#at(options.sharedFrom), folder);
      await make(temporary);
      fs.renameSync(temporary, real);
    } catch (error) {
      unless([...ABSENT, 'EROFS'], () => fs.unlinkSync(temporary));
      throw new Error(`cannot write ${path}: ${causeOf(error)}`, { cause: error });
    }
    if (!options.durable) return;
    await flush(folder);
    if (made) await flush(dirname(made));
  }

  #at(path: string): string {
    return join(this.#root, path);
  }
}

/** Whatever the umask was. Nobody gains the right to list the top one, which holds private things too. */
function openUp(top: string, folder: string): void {
  for (let each = folder; each.startsWith(top); each = dirname(each))
    fs.chmodSync(each, fs.statSync(each).mode | (each === top ? 0o011 : 0o055));
}

/** Needs no new space if the text fits the file's blocks. A crash leaves the old text or the new, and blank lines. */
function overwrite(path: string, text: string): true {
  const file = fs.openSync(path, 'r+');
  try {
    const length = Buffer.byteLength(text);
    const { size } = fs.fstatSync(file);
    // Growing is what can fail, so it comes first.
    for (let end = size; end < length; ) end += fs.writeSync(file, '\n'.repeat(length - end), end);
    fs.writeSync(file, text + '\n'.repeat(Math.max(0, size - length)), 0);
    fs.ftruncateSync(file, length);
    return true;
  } finally {
    fs.closeSync(file);
  }
}

async function flush(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** Node's message without the temporary name, which would make each report of one fault differ from the last. */
function causeOf(error: unknown): string {
  return error instanceof Error ? error.message.replace(/, \w+( '.*)?$/s, '') : String(error);
}

function unless<T>(harmless: readonly string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (harmless.includes(codeOf(error))) return undefined;
    throw error;
  }
}
