import type { IRequestOp, ITxnRequest } from 'etcd3/lib/rpc.js';
import { tryParseJson } from '../../crd/json.ts';
import { KIND_NAMES } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import { abortable } from '../abortable.ts';
import type { StoredRecord } from '../records.ts';
import type { StoreIdentity } from '../store.ts';
import { EtcdClient } from './client.ts';
import type { EtcdSettings } from './etcd-store.ts';
import { Keys } from './keys.ts';
import { KnownNumbering, storeBeingCopied } from './numbering.ts';
import { firstKey } from './reads.ts';
import { isAt, put } from './transactions.ts';
import { EtcdUpkeep } from './upkeep.ts';
import { describeEtcd } from './url.ts';

/** An Assignment takes two operations, and etcd allows 128 by default. */
const MAX_RECORDS = 60;
const MAX_BYTES = 512 * 1024;

const named = z.object({ id: z.string() });

/** What a prefix holds, as seen by one store. A `claim` is the revision of the note that stands in for its identity. */
export type Occupancy =
  | { readonly state: 'empty' | 'arrived' }
  | { readonly state: 'unfinished'; readonly claim: string }
  | { readonly state: 'taken'; readonly key: string };

/**
 * An etcd prefix that a store is copied to. Every write is conditional on the latest claim, so neither another
 * migration nor a late request of an earlier one can mix with it.
 */
export class Arrival {
  readonly description: string;
  readonly #client: EtcdClient;
  readonly #keys: Keys;
  readonly #upkeep: EtcdUpkeep;

  constructor(settings: EtcdSettings) {
    this.description = describeEtcd(settings);
    this.#keys = new Keys(settings.prefix);
    this.#client = new EtcdClient({ ...settings, description: this.description, probeKey: this.#keys.identity });
    const numbering = new KnownNumbering(this.#client, this.#keys, this.description);
    this.#upkeep = new EtcdUpkeep(this.#client, this.description, settings.tls, numbering);
  }

  async inspect(storeID: string, signal: AbortSignal): Promise<Occupancy> {
    await this.#upkeep.checkServer(signal);
    const { identity: key, everything } = this.#keys;
    const reading = await this.#client.read([{ key }, { ...everything, limit: 1, keys_only: true }], signal);
    const [identity, any] = [firstKey(reading), firstKey(reading, 1)];
    if (!any) return { state: 'empty' };
    if (identity && storeBeingCopied(identity) === storeID)
      return { state: 'unfinished', claim: identity.mod_revision };
    const id = named.safeParse(tryParseJson(String(identity?.value))).data?.id;
    return id === storeID ? { state: 'arrived' } : { state: 'taken', key: String(any.key) };
  }

  /** Takes an empty prefix, or empties and takes one that has the `earlier` claim. */
  claim(storeID: string, earlier: string | undefined, signal: AbortSignal): Promise<string> {
    const note = put(this.#keys.identity, JSON.stringify({ copying: storeID }));
    if (earlier !== undefined) return this.#write(earlier, [...this.#clearing(), note], signal);
    const { everything } = this.#keys;
    return this.#commit({ compare: [{ ...isAt(everything.key, '0'), ...everything }], success: [note] }, signal);
  }

  async fill(claim: string, records: readonly StoredRecord[], signal: AbortSignal): Promise<void> {
    for (const batch of batchesOf(records)) {
      const puts = batch.flatMap(({ address, bytes }): IRequestOp[] => [
        { request_put: { key: this.#keys.object(address), value: bytes } },
        ...(address.kind === 'Assignment' ? [put(this.#keys.guard(address.name), address.machine ?? '')] : []),
      ]);
      await this.#write(claim, puts, signal);
    }
  }

  /** Makes it a store, whose versions go on from the source's last `revision`. */
  async open(claim: string, identity: StoreIdentity, revision: number, signal: AbortSignal): Promise<void> {
    const text = JSON.stringify({ ...identity, offset: revision - Number(claim) });
    await this.#write(claim, [put(this.#keys.identity, text)], signal);
  }

  async abandon(claim: string, signal: AbortSignal): Promise<void> {
    await this.#write(claim, [...this.#clearing(), { request_delete_range: { key: this.#keys.identity } }], signal);
  }

  close(): void {
    this.#client.close();
  }

  /** Not the whole prefix: another store may have been put below it since. */
  #clearing(): IRequestOp[] {
    const ranges = [...KIND_NAMES.map((kind) => this.#keys.range(kind, {})), this.#keys.guards];
    return ranges.map((request_delete_range) => ({ request_delete_range }));
  }

  #write(claim: string, success: IRequestOp[], signal: AbortSignal): Promise<string> {
    return this.#commit({ compare: [isAt(this.#keys.identity, claim)], success }, signal);
  }

  async #commit(request: ITxnRequest, signal: AbortSignal): Promise<string> {
    const member = await abortable(this.#client.member(), signal);
    const { succeeded, header } = await abortable(this.#client.txn(member, request), signal);
    if (!succeeded) throw new Error(`something else has written to ${this.description} meanwhile`);
    return header.revision;
  }
}

function* batchesOf(records: readonly StoredRecord[]): Generator<StoredRecord[]> {
  let batch: StoredRecord[] = [];
  let size = 0;
  for (const record of records) {
    if (batch.length === MAX_RECORDS || (batch.length > 0 && size + record.bytes.length > MAX_BYTES)) {
      yield batch;
      batch = [];
      size = 0;
    }
    batch.push(record);
    size += record.bytes.length;
  }
  if (batch.length > 0) yield batch;
}
