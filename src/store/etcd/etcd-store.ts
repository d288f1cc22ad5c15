import { randomUUID } from 'node:crypto';
import type { IKeyValue, IRangeRequest } from 'etcd3/lib/rpc.js';
import type { KindName, Resource } from '../../crd/resource.ts';
import type { Upkeep } from '../backend.ts';
import { type Committer, GroupCommitStore } from '../group-commit.ts';
import { type Address, decodeIdentity, decodeRecord } from '../records.ts';
import {
  type Change,
  type IfMissing,
  type Listing,
  NO_IDENTITY,
  NoSuchStore,
  type Selector,
  STORE_FORMAT,
  type Store,
  type StoreIdentity,
} from '../store.ts';
import { EtcdClient } from './client.ts';
import { EtcdCommitter } from './committer.ts';
import { KeyReader } from './key-reader.ts';
import { addressByName, Keys } from './keys.ts';
import type { Credentials } from './member.ts';
import { KnownNumbering, type Numbering } from './numbering.ts';
import { firstKey, type Reading } from './reads.ts';
import { isAt, put } from './transactions.ts';
import { EtcdUpkeep } from './upkeep.ts';
import { describeEtcd, type EtcdLocation } from './url.ts';
import { watchRange } from './watch.ts';

const PAGE_SIZE = 1000;

export interface EtcdSettings extends EtcdLocation, Credentials {
  readonly timeoutMs: number;
  readonly ifMissing?: IfMissing;
}

export class EtcdStore extends GroupCommitStore implements Store {
  readonly description: string;
  readonly upkeep: Upkeep;
  protected readonly committer: Committer;
  readonly #creates: boolean;
  readonly #client: EtcdClient;
  readonly #keys: Keys;
  readonly #reader: KeyReader;
  readonly #numbering: KnownNumbering;

  constructor(settings: EtcdSettings) {
    super();
    const { prefix, ifMissing = 'create' } = settings;
    this.#creates = ifMissing === 'create';
    this.description = describeEtcd(settings);
    this.#keys = new Keys(prefix);
    this.#client = new EtcdClient({ ...settings, description: this.description, probeKey: this.#keys.identity });
    this.#reader = new KeyReader(this.#client);
    this.#numbering = new KnownNumbering(this.#client, this.#keys, this.description);
    this.committer = new EtcdCommitter(this.#client, this.#keys, this.#numbering);
    this.upkeep = new EtcdUpkeep(this.#client, this.description, settings.tls, this.#numbering);
  }

  async identity(signal: AbortSignal): Promise<StoreIdentity> {
    const stored = firstKey(await this.#readWithIdentity([], signal));
    this.#numbering.learn(stored);
    return stored ? decodeIdentity(String(stored.value), this.description) : NO_IDENTITY;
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
    const numbering = this.#numbering.learn(firstKey(first));
    // Later pages are read as of the first one's revision; their own headers move on.
    const { revision } = first;
    for (let page = first.ranges[1]; page; ) {
      for (const stored of page.kvs) {
        const address = this.#keys.address(kind, stored.key);
        if (address) items.push(toObject(address, stored, numbering));
      }
      const last = page.kvs.at(-1);
      if (!page.more || !last) break;
      const next = { ...range, key: Buffer.concat([last.key, Buffer.of(0)]), revision };
      page = (await this.#client.read([next], signal)).ranges[0];
    }
    return { items, revision: numbering.version(revision) };
  }

  async *watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal): AsyncIterable<Change[]> {
    const keys = this.#keys;
    const range = keys.range(kind, selector);
    const numbering = await this.#numbering.get(signal);
    const request = {
      client: this.#client,
      keys,
      description: this.description,
      range,
      after: Number(numbering.revision(after)),
    };
    for await (const events of watchRange(request, signal)) {
      const changes = events.flatMap(({ type, kv }): Change[] => {
        const address = keys.address(kind, kv.key);
        if (!address) return [];
        const common = { name: address.name, revision: numbering.version(kv.mod_revision) };
        return [
          type === 'Put'
            ? { type: 'put', ...common, object: toObject(address, kv, numbering) }
            : { type: 'delete', ...common },
        ];
      });
      if (changes.length > 0) yield changes;
    }
  }

  async close(): Promise<void> {
    this.#client.close();
  }

  async #read(address: Address, signal: AbortSignal): Promise<Resource | undefined> {
    const numbering = await this.#numbering.get(signal);
    const stored = await this.#reader.read(this.#keys.object(address), signal);
    return stored && toObject(address, stored, numbering);
  }

  /** Reads the identity and then the ranges, at one revision. A store without an identity is given one, if it may be. */
  async #readWithIdentity(ranges: IRangeRequest[], signal: AbortSignal): Promise<Reading> {
    const key = this.#keys.identity;
    for (;;) {
      const reading = await this.#client.read([{ key }, ...ranges], signal);
      if (firstKey(reading)) return reading;
      if (!this.#creates) {
        // Units that have outlived the identity can still be looked at and exported.
        const unit = await this.#client.read([{ ...this.#keys.range('Unit', {}), limit: 1, keys_only: true }], signal);
        if (firstKey(unit)) return reading;
        throw new NoSuchStore(this.description);
      }
      const identity = JSON.stringify({ id: randomUUID(), format: STORE_FORMAT });
      const request = { compare: [isAt(key, '0')], success: [put(key, identity)] };
      await this.#client.repeatable((member) => this.#client.txn(member, request), signal);
    }
  }
}

function toObject(address: Address, { value, mod_revision }: IKeyValue, numbering: Numbering): Resource {
  return decodeRecord(address, value.toString(), numbering.version(mod_revision));
}
