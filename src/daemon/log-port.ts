/**
 * Serves journals on the loopback of the agent's pod, without credentials: only a port-forward gets there, and the API
 * server decides who may have one. It is no HTTP, so nothing that fetches a URL, an artifact's say, can ask it.
 */
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { hostAndPort, type TcpEndpoint } from '../api/endpoint.ts';
import { messageOf } from '../crd/errors.ts';
import { tryParseJson } from '../crd/json.ts';
import { lineBatches } from '../crd/lines.ts';
import { LOG_HEARTBEAT_MS, type LogReply } from '../crd/log-port.ts';
import { type Journal, logQuery } from '../crd/logs.ts';
import type { Context } from '../runtime/context.ts';
import { runTogether, sleep } from '../runtime/wait.ts';
import type { LocalHost } from '../systemd/open-host.ts';

const MAX_CONNECTIONS = 64;
const MAX_QUERY_LENGTH = 8192;
const QUERY_MS = 10_000;
const SHARED_LOOPBACK =
  "its agent is on the host's network, where every user could read the port, so it serves no logs";

export interface LogPortParts {
  readonly journal: Journal;
  readonly host: Pick<LocalHost, 'sharesNetwork'>;
  readonly context: Context;
}

export async function serveLogPort(
  { host, port }: TcpEndpoint,
  parts: LogPortParts,
): Promise<{ readonly address: AddressInfo | string | null; close(): void }> {
  const { log } = parts.context;
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on('error', () => {}).once('close', () => sockets.delete(socket));
    converse(socket, parts).catch(() => socket.destroy());
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen({ host, port }), 'listening').catch((cause: unknown) => {
    throw new Error(`cannot listen on ${hostAndPort(host, port)}: ${messageOf(cause)}`, { cause });
  });
  server.on('error', (error) => log.warn({ error: error.message }, 'cannot accept a connection'));
  return {
    address: server.address(),
    close(): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

async function converse(socket: Socket, parts: LogPortParts): Promise<void> {
  const { clock } = parts.context;
  const left = new AbortController();
  const input = lineBatches(socket, MAX_QUERY_LENGTH);
  socket.once('close', () => left.abort(new Error('the reader went away')));
  const cancel = clock.after(QUERY_MS, () => socket.destroy());
  const first = await input.next().finally(cancel);
  const send = async (reply: LogReply, signal: AbortSignal): Promise<void> => {
    if (!socket.write(`${JSON.stringify(reply)}\n`)) await once(socket, 'drain', { signal });
  };
  await runTogether(left.signal, [
    async (signal) => {
      for await (const reply of replies(first.value?.[0] ?? '', parts, signal)) await send(reply, signal);
    },
    async (signal) => {
      for (;;) await sleep(clock, LOG_HEARTBEAT_MS, signal).then(() => send({ lines: [] }, signal));
    },
  ]);
  socket.destroySoon();
}

async function* replies(text: string, { journal, host }: LogPortParts, signal: AbortSignal): AsyncGenerator<LogReply> {
  try {
    // Not at the start, when systemd need not be reachable yet.
    if (await host.sharesNetwork()) return yield { error: SHARED_LOOPBACK, closed: true };
    const query = logQuery.safeParse(tryParseJson(text)).data;
    if (!query) return yield { error: 'the agent does not understand this request' };
    for await (const lines of journal(query, signal)) yield { lines: [...lines] };
    yield { end: true };
  } catch (error) {
    yield { error: messageOf(error) };
  }
}
