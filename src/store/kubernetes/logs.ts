/** An instance's journal, from the agent's pod on its node. */
import { Readable } from 'node:stream';
import { tryParseJson } from '../../crd/json.ts';
import { lineBatches } from '../../crd/lines.ts';
import { LOG_HEARTBEAT_MS, LOG_PORT, logReply } from '../../crd/log-port.ts';
import type { LogQuery } from '../../crd/logs.ts';
import { linked } from '../abortable.ts';
import { isStoreError, StoreError } from '../store.ts';
import type { ApiClient } from './client.ts';
import type { Connection } from './connection.ts';
import { withLogsRole } from './errors.ts';
import { findNamespace } from './namespace.ts';
import { agentPort } from './pods.ts';
import { forward } from './port-forward.ts';

/** A batch has two lines' worth of text at most, and JSON may take six characters for one. */
const MAX_REPLY_LENGTH = 1024 * 1024;
const SILENCE_MS = 3 * LOG_HEARTBEAT_MS;

export interface LogParts {
  readonly client: ApiClient;
  readonly connection: Connection;
  /** Without one, it is looked up. */
  readonly namespace: string | undefined;
}

export async function* readLogs(
  { client, connection, namespace: given }: LogParts,
  machine: string,
  query: LogQuery,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  const namespace = given ?? (await findNamespace(client, signal));
  const target = await agentPort(client, namespace, machine, LOG_PORT, signal).catch(withLogsRole(namespace));
  if (!target) throw new StoreError('NotFound', `no agent's pod on ${machine} serves logs`);
  const { attempt: exchange, release } = linked(signal);
  const giveUp = (): void => exchange.abort(new StoreError('Unavailable', `the agent on ${machine} does not answer`));
  let silence = setTimeout(giveUp, SILENCE_MS);
  let heard = false;
  try {
    const bytes = forward(connection, target, `${JSON.stringify(query)}\n`, exchange.signal);
    for await (const texts of lineBatches(Readable.from(bytes, { objectMode: false }), MAX_REPLY_LENGTH)) {
      // A reader that takes its time is no silent agent.
      clearTimeout(silence);
      for (const text of texts) {
        const reply = logReply.safeParse(tryParseJson(text)).data;
        if (!reply) throw new StoreError('Unavailable', `the agent on ${machine} has sent no reply that can be read`);
        if ('end' in reply) return;
        if ('error' in reply) throw reply.closed ? new StoreError('NotFound', reply.error) : new Error(reply.error);
        heard = true;
        if (reply.lines.length > 0) yield reply.lines;
      }
      silence = setTimeout(giveUp, SILENCE_MS);
    }
    throw new StoreError('Unavailable', `the connection to the agent on ${machine} was lost`);
  } catch (error) {
    exchange.signal.throwIfAborted();
    // Another way would repeat the lines.
    if (heard && isStoreError(error, 'NotFound')) throw new StoreError('Unavailable', error.message);
    withLogsRole(namespace)(error);
  } finally {
    clearTimeout(silence);
    release();
    exchange.abort();
  }
}
