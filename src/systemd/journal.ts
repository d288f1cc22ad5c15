/** The host's journal, read by the host's own journalctl: an agent in a container has neither. */
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { targetOf } from '../crd/drop-in.ts';
import { messageOf } from '../crd/errors.ts';
import type { Journal, LogQuery } from '../crd/logs.ts';
import { isTemplate } from '../unit/name.ts';
import { linesFromHost, type StreamParts } from './host-stream.ts';
import { COUNTING, journalctl, withOneLimit } from './journalctl.ts';

/** Each is a process on the host. One command may take 16. */
export const MAX_READERS = 32;

/** For any unit. Only the agent that has the host's lock may call this, and only once. */
export function openJournal(parts: StreamParts, user: boolean): Journal {
  // An agent that was killed just as a read began has left its socket.
  const folder = join(parts.hostRoot, parts.folder);
  rmSync(folder, { recursive: true, force: true });
  let readers = 0;
  return async function* (query, signal): AsyncGenerator<string[]> {
    if (readers >= MAX_READERS) throw new Error(`this machine already has ${MAX_READERS} readers of its journal`);
    const read = (each: LogQuery, more: readonly string[] = []): AsyncIterable<string[]> => {
      const command = [...journalctl(each, [user ? '--user-unit' : '--unit']), ...more];
      return linesFromHost(parts, { command, endless: each.follow ?? false }, signal);
    };
    // An aborted reader may never ask for its next batch.
    let counted = true;
    const leave = (): void => {
      if (counted) readers--;
      counted = false;
    };
    readers++;
    signal.addEventListener('abort', leave);
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      yield* read(await withOneLimit(query, (each) => read(each, COUNTING)));
    } catch (error) {
      if (signal.aborted || !isTemplate(targetOf(query.unitName))) throw error;
      throw new Error(`${messageOf(error)}; perhaps no instance has written anything yet`);
    } finally {
      signal.removeEventListener('abort', leave);
      leave();
    }
  };
}
