import type { IEvent, IWatchResponse } from 'etcd3/lib/rpc.js';
import { abortable } from '../abortable.ts';
import { StoreError } from '../store.ts';
import type { EtcdClient } from './client.ts';
import { explain } from './errors.ts';
import type { KeyRange, Keys } from './keys.ts';
import { onPulse } from './pulse.ts';
import { firstKey } from './reads.ts';

export interface WatchRequest {
  readonly client: EtcdClient;
  readonly keys: Keys;
  readonly description: string;
  readonly range: KeyRange;
  readonly after: number;
}

/**
 * A proxy can keep a connection healthy while one stream on it is stuck, so each is asked for a sign of life. etcd
 * refuses a watch of an empty range at once. A progress request, by contrast, may go unanswered.
 */
const PROBE = { create_request: { key: Buffer.from('b'), range_end: Buffer.from('a') } };

/**
 * The events in a range after a revision. It lives as long as one connection to one member and never resumes, so a
 * restore, which restarts etcd, always ends it. So does any change to the store's identity.
 */
export async function* watchRange(request: WatchRequest, signal: AbortSignal): AsyncGenerator<IEvent[]> {
  const { client, keys, description, range, after } = request;
  const expired = (what: string): StoreError => new StoreError('Expired', `${description} ${what}`);
  signal.throwIfAborted();
  const member = await abortable(client.member(), signal);

  const checkedRevision = async (): Promise<number> => {
    const reading = await abortable(client.readFrom(member, [{ key: keys.identity }]), signal);
    const identity = firstKey(reading);
    if (!identity || Number(identity.mod_revision) > after) throw expired('was wiped or replaced');
    if (Number(reading.revision) < after) throw expired('went back in time');
    return Number(reading.revision);
  };

  const present = await checkedRevision();
  const stream = await client.watch(member).catch((error: unknown) => Promise.reject(explain(description, error)));
  const cancel = (): void => stream.cancel();
  signal.addEventListener('abort', cancel);
  let probing = false;
  let silent = false;
  let heard = false;
  const endPulse = onPulse(() => {
    silent ||= probing && !heard && stream.readableLength === 0;
    if (silent) cancel();
    else if (!probing) stream.write(PROBE);
    probing = true;
    heard = false;
  });
  try {
    signal.throwIfAborted();
    stream.write({ create_request: { key: keys.identity, start_revision: present + 1 } });
    // etcd drops a delete at exactly the compacted revision without a word. Starting one early makes it say so.
    stream.write({ create_request: { ...range, start_revision: after } });
    for await (const response of stream as AsyncIterable<IWatchResponse>) {
      heard = true;
      if (probing && response.created && response.canceled) {
        probing = false;
        continue;
      }
      if (response.compact_revision !== '0') throw expired(`has compacted the changes after revision ${after}`);
      if (response.canceled) throw new Error(`it cancelled a watch: ${response.cancel_reason}`);
      const events = response.events.filter(({ kv }) => Number(kv.mod_revision) > after);
      if (events.some(({ kv }) => kv.key.equals(keys.identity))) throw expired('was wiped or replaced');
      // Deleting the whole prefix looks like deleting each object, and the identity's own event may come second.
      if (events.some(({ type }) => type === 'Delete')) await checkedRevision();
      if (events.length > 0) yield events;
    }
    throw new Error('it ended a watch');
  } catch (error) {
    signal.throwIfAborted();
    throw explain(description, silent ? new Error('a watch fell silent') : error);
  } finally {
    endPulse();
    signal.removeEventListener('abort', cancel);
    cancel();
  }
}
