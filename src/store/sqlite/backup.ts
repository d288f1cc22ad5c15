import { existsSync } from 'node:fs';
import { link, mkdtemp, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf } from '../../crd/errors.ts';
import { isRecord } from '../../crd/json.ts';
import { isStoreError } from '../store.ts';
import { type Connection, Database } from './database.ts';
import { assertNotFrozen } from './freeze.ts';
import { countObjects } from './tables.ts';

const REASONS = new Map<unknown, string>([
  ['ENOENT', 'its folder does not exist'],
  ['ENOTDIR', 'its folder does not exist'],
  ['EACCES', 'there is no permission to write to its folder'],
  ['EROFS', 'its file system is read-only'],
  ['ENOSPC', 'its disk is full'],
  ['SQLITE_FULL', 'its disk is full'],
]);

/** Copies a store, as of one moment, to a new file that is either whole or absent. Returns how many objects it has. */
export async function backUp(path: string, file: string, timeoutMs: number, signal: AbortSignal): Promise<number> {
  const source = new Database(path, timeoutMs, 'fail');
  const check = (connection: Connection): number => {
    assertNotFrozen(connection, source.description);
    return countObjects(connection);
  };
  let scratch: string | undefined;
  try {
    await source.transaction('read', check, signal);
    assertFree(file);
    // SQLite would take the backup for a journal, and empty it.
    if (file.startsWith(`${path}-`) && /^-(journal|wal|shm)$/.test(file.slice(path.length)))
      throw new Error('the store needs that name for itself');
    scratch = await mkdtemp(join(dirname(file), '.flotilla-backup-'));
    const draft = join(scratch, 'store.db');
    await writeFile(draft, '', { mode: 0o600 });
    await source.copyTo(draft, signal);
    const copy = new Database(draft, timeoutMs, 'fail');
    const count = await copy.transaction('read', check, signal).finally(() => copy.close());
    await flush(draft);
    await publish(draft, file);
    await flush(dirname(file));
    return count;
  } catch (error) {
    // Once the source has been read, a store's error may as well be about the copy.
    if (isStoreError(error) && scratch === undefined) throw error;
    const cause = isStoreError(error) ? (error.cause ?? error) : error;
    const reason = REASONS.get(isRecord(cause) ? cause.code : undefined) ?? messageOf(error);
    throw new Error(`cannot back up to ${file}: ${reason}`, { cause });
  } finally {
    source.close();
    if (scratch !== undefined) await rm(scratch, { recursive: true, force: true });
  }
}

function assertFree(file: string): void {
  if (existsSync(file)) throw new Error('it exists, and a backup replaces nothing: name a new file');
}

/** Unlike a rename, a link never replaces a file. Some file systems have none. */
async function publish(draft: string, file: string): Promise<void> {
  await link(draft, file).catch((error: NodeJS.ErrnoException) => {
    assertFree(file);
    if (error.code !== 'EPERM' && error.code !== 'ENOTSUP') throw error;
    return rename(draft, file);
  });
}

async function flush(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}
