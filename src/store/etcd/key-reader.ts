import { setImmediate } from 'node:timers/promises';
import type { IKeyValue, IRangeRequest } from 'etcd3/lib/rpc.js';
import { abortable, NEVER } from '../abortable.ts';
import type { EtcdClient } from './client.ts';
import { firstKey, type Reading } from './reads.ts';

const MAX_KEYS = 100;

type Reads = [IRangeRequest, ...IRangeRequest[]];

/** Reads single keys. Those asked for in one turn of the event loop share a request, which costs far more than a key. */
export class KeyReader {
  readonly #client: EtcdClient;
  /** Not sent yet, so its answer will hold every write that was acknowledged before a caller joined. */
  #gathering: { readonly reads: Reads; readonly response: Promise<Reading> } | undefined;

  constructor(client: EtcdClient) {
    this.#client = client;
  }

  async read(key: Buffer, signal: AbortSignal): Promise<IKeyValue | undefined> {
    signal.throwIfAborted();
    if (!this.#gathering || this.#gathering.reads.length === MAX_KEYS) {
      const reads: Reads = [{ key }];
      this.#gathering = { reads, response: this.#send(reads) };
    } else this.#gathering.reads.push({ key });
    const { reads, response } = this.#gathering;
    const index = reads.length - 1;
    return firstKey(await abortable(response, signal), index);
  }

  async #send(reads: Reads): Promise<Reading> {
    await setImmediate();
    if (this.#gathering?.reads === reads) this.#gathering = undefined;
    return this.#client.read(reads, NEVER);
  }
}
