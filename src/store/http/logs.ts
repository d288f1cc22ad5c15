/** Both ends of `flotilla logs` through a server. */
import { messageOf } from '../../crd/errors.ts';
import type { Journal, LogQuery } from '../../crd/logs.ts';
import { z } from '../../crd/zod.ts';
import type { LogSource } from '../backend.ts';
import { isStoreError, StoreError } from '../store.ts';
import { type CallOf, inBatches, logRequest } from './protocol.ts';
import { NotSent, type ServerLink } from './server-link.ts';
import type { Servers } from './servers.ts';

const lines = z.array(z.string());

/** An agent may know other servers than the reader does, so each is asked in turn. */
export function logSource(servers: Servers): LogSource {
  return {
    async *read(machine, query, signal): AsyncGenerator<string[]> {
      let problem: unknown;
      for (const link of servers.links) {
        try {
          for await (const batch of link.send({ op: 'logs', machine, query }, servers.credentials.token(), signal)) {
            yield lines.parse(batch);
          }
          return;
        } catch (error) {
          if (!(error instanceof NotSent) && !isStoreError(error, 'NotFound')) throw error;
          if (!isStoreError(problem, 'NotFound')) problem = error;
        }
      }
      throw problem;
    },
  };
}

/** Answers one server's requests for this machine's journal, until the connection breaks. */
export async function serveLogs(
  link: ServerLink,
  servers: Servers,
  machine: string,
  journal: Journal,
  signal: AbortSignal,
): Promise<never> {
  const readers = new Map<number, AbortController>();
  const answer = async (id: number, query: LogQuery, wanted: AbortSignal): Promise<void> => {
    // The server replies once its reader has taken the lines, which is what paces the journal.
    const send = async (part: Pick<CallOf<'logLines'>, 'lines' | 'end'>): Promise<void> => {
      const call = { op: 'logLines', machine, id, ...part } as const;
      for await (const _ of link.send(call, servers.credentials.token(), wanted));
    };
    try {
      for await (const batch of journal(query, wanted)) {
        for (const part of inBatches(batch, ({ length }) => length + 3, 64 * 1024)) await send({ lines: part });
      }
      await send({ lines: [], end: {} });
    } catch (error) {
      await send({ lines: [], end: { problem: messageOf(error) } }).catch(() => {});
    }
  };
  try {
    for await (const value of link.send({ op: 'logRequests', machine }, servers.credentials.token(), signal)) {
      const { id, query } = logRequest.parse(value);
      readers.get(id)?.abort();
      if (!query) continue;
      const reader = new AbortController();
      readers.set(id, reader);
      void answer(id, query, reader.signal).finally(() => readers.delete(id));
    }
    throw new StoreError('Unavailable', 'the server stopped asking for logs');
  } finally {
    for (const reader of readers.values()) reader.abort();
  }
}
