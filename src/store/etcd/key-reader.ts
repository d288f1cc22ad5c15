import { setImmediate } from 'node:timers/promises';
import type { IKeyValue, IRequestOp, ITxnResponse } from 'etcd3/lib/rpc.js';
import { abortable } from '../abortable.ts';
import type { EtcdClient } from './client.ts';
import { found } from './transactions.ts';

const MAX_KEYS = 100;

/** A shared request goes on for the others when one of its callers gives up. */
const { signal: NEVER } = new AbortController();

/** Reads single keys. Those asked for in one turn of the event loop share a request, which costs far more than a key. */
export class KeyReader {
  readonly #client: EtcdClient;
  /** Not sent yet, so its answer will hold every write that was acknowledged before a caller joined. */
  #gathering: { readonly reads: IRequestOp[]; readonly response: Promise<ITxnResponse> } | undefined;

  constructor(client: EtcdClient) {
    this.#client = client;
  }

  async read(key: Buffer, signal: AbortSignal): Promise<IKeyValue | undefined> {
    signal.throwIfAborted();
    if (!this.#gathering || this.#gathering.reads.length === MAX_KEYS) {
      const reads: IRequestOp[] = [];
      this.#gathering = { reads, response: this.#send(reads) };
    }
    const { reads, response } = this.#gathering;
    const index = reads.push({ request_range: { key } }) - 1;
    return found(await abortable(response, signal), index);
  }

  async #send(reads: IRequestOp[]): Promise<ITxnResponse> {
    await setImmediate();
    if (this.#gathering?.reads === reads) this.#gathering = undefined;
    return this.#client.read({ success: reads }, NEVER);
  }
}
