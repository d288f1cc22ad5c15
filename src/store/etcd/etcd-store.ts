import { randomUUID } from 'node:crypto';
import type { IKeyValue, IRangeRequest, ITxnResponse } from 'etcd3/lib/rpc.js';
import type { KindName, Resource } from '../../crd/resource.ts';
import { type Committer, GroupCommitStore } from '../group-commit.ts';
import { type Address, decodeIdentity, decodeRecord } from '../records.ts';
import { type Change, type Listing, type Selector, STORE_FORMAT, type Store, type StoreIdentity } from '../store.ts';
import { EtcdClient } from './client.ts';
import { EtcdCommitter } from './committer.ts';
import { KeyReader } from './key-reader.ts';
import { addressByName, Keys } from './keys.ts';
import type { Credentials } from './member.ts';
import { found, isAt, put, reading } from './transactions.ts';
import type { EtcdLocation } from './url.ts';
import { watchRange } from './watch.ts';

const PAGE_SIZE = 1000;

export interface EtcdSettings extends EtcdLocation, Credentials {
  readonly timeoutMs: number;
}

export class EtcdStore extends GroupCommitStore implements Store {
  readonly description: string;
  protected readonly committer: Committer;
  readonly #client: EtcdClient;
  readonly #keys: Keys;
  readonly #reader: KeyReader;

  constructor(settings: EtcdSettings) {
    super();
    const { secure, endpoints, prefix } = settings;
    this.description = `${secure ? 'etcds' : 'etcd'}://${endpoints.join(',')}${prefix}`;
    this.#keys = new Keys(prefix);
    this.#client = new EtcdClient({ ...settings, description: this.description, probeKey: this.#keys.identity });
    this.#reader = new KeyReader(this.#client);
    this.committer = new EtcdCommitter(this.#client, this.#keys);
  }

  async identity(signal: AbortSignal): Promise<StoreIdentity> {
    const response = await this.#readWithIdentity([], signal);
    return decodeIdentity(String(found(response)?.value), this.description);
  }

  async get(kind: KindName, name: string, signal: AbortSignal): Promise<Resource | undefined> {
    if (kind !== 'Assignment') return this.#read(addressByName(kind, name), signal);
    const readGuard = (): Promise<IKeyValue | undefined> => this.#reader.read(this.#keys.guard(name), signal);
    for (let guard = await readGuard(); guard; ) {
      const object = await this.#read({ kind, name, machine: guard.value.toString() }, signal);
      if (object) return object;
      // Either the name has just moved to another machine, or its guard was left behind.
      const { mod_revision } = guard;
      guard = await readGuard();
      if (guard?.mod_revision === mod_revision) break;
    }
    return undefined;
  }

  async list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing> {
    const items: Resource[] = [];
    const range = { ...this.#keys.range(kind, selector), limit: PAGE_SIZE };
    const first = await this.#readWithIdentity([range], signal);
    // Later pages are read as of the first one's revision; their own headers move on.
    const { revision } = first.header;
    for (let page = first.responses[1]?.response_range; page; ) {
      for (const stored of page.kvs) {
        const address = this.#keys.address(kind, stored.key);
        if (address) items.push(toObject(address, stored));
      }
      const last = page.kvs.at(-1);
      if (!page.more || !last) break;
      const request_range = { ...range, key: Buffer.concat([last.key, Buffer.of(0)]), revision };
      page = (await this.#client.read({ success: [{ request_range }] }, signal)).responses[0]?.response_range;
    }
    return { items, revision };
  }

  async *watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal): AsyncIterable<Change[]> {
    const keys = this.#keys;
    const range = keys.range(kind, selector);
    const request = { client: this.#client, keys, description: this.description, range, after: Number(after) };
    for await (const events of watchRange(request, signal)) {
      const changes = events.flatMap(({ type, kv }): Change[] => {
        const address = keys.address(kind, kv.key);
        if (!address) return [];
        const common = { name: address.name, revision: kv.mod_revision };
        return [
          type === 'Put' ? { type: 'put', ...common, object: toObject(address, kv) } : { type: 'delete', ...common },
        ];
      });
      if (changes.length > 0) yield changes;
    }
  }

  async close(): Promise<void> {
    this.#client.close();
  }

  async #read(address: Address, signal: AbortSignal): Promise<Resource | undefined> {
    const stored = await this.#reader.read(this.#keys.object(address), signal);
    return stored && toObject(address, stored);
  }

  /** Reads the identity and then the ranges, at one revision. A store without an identity is given one first. */
  async #readWithIdentity(ranges: IRangeRequest[], signal: AbortSignal): Promise<ITxnResponse> {
    const key = this.#keys.identity;
    const success = [...reading(key), ...ranges.map((request_range) => ({ request_range }))];
    for (;;) {
      const response = await this.#client.read({ success }, signal);
      if (found(response)) return response;
      const identity = JSON.stringify({ id: randomUUID(), format: STORE_FORMAT });
      await this.#client.read({ compare: [isAt(key, '0')], success: [put(key, identity)] }, signal);
    }
  }
}

function toObject(address: Address, { value, mod_revision }: IKeyValue): Resource {
  return decodeRecord(address, value.toString(), mod_revision);
}
