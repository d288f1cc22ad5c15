import type { IKeyValue } from 'etcd3/lib/rpc.js';
import { tryParseJson } from '../../crd/json.ts';
import { z } from '../../crd/zod.ts';
import { StoreError } from '../store.ts';
import type { EtcdClient } from './client.ts';
import type { Keys } from './keys.ts';
import { firstKey } from './reads.ts';

/** Stands in the identity's place during a migration. No version takes it for an identity, so none uses half a copy. */
const unfinished = z.object({ copying: z.string() });
const shifted = z.object({ offset: z.int() });

/** The ID of the store that is being copied here, if that is what the identity's key holds. */
export function storeBeingCopied(identity: IKeyValue): string | undefined {
  return unfinished.safeParse(tryParseJson(String(identity.value))).data?.copying;
}

/**
 * Translates between etcd's revisions and the store's versions. They differ in a store that was migrated here, whose
 * versions go on from its source's: agents take lower ones for a restore, and a stale write must never match.
 */
export class Numbering {
  readonly #offset: number;

  constructor(offset: number) {
    this.#offset = offset;
  }

  version(revision: string): string {
    return String(Number(revision) + this.#offset);
  }

  /** A version from before this etcd gives revision 0, at which no key exists. */
  revision(version: string): string {
    return String(Math.max(0, Number(version) - this.#offset) || 0);
  }
}

/** The numbering that the identity last gave. It changes only with the identity, and every listing reads that. */
export class KnownNumbering {
  readonly #client: EtcdClient;
  readonly #keys: Keys;
  readonly #description: string;
  #known: Numbering | undefined;

  constructor(client: EtcdClient, keys: Keys, description: string) {
    this.#client = client;
    this.#keys = keys;
    this.#description = description;
  }

  async get(signal: AbortSignal): Promise<Numbering> {
    return this.#known ?? this.learn(firstKey(await this.#client.read([{ key: this.#keys.identity }], signal)));
  }

  /** Throws while a migration is unfinished. */
  learn(identity: IKeyValue | undefined): Numbering {
    this.#known = undefined;
    if (!identity) return new Numbering(0);
    if (storeBeingCopied(identity) !== undefined) {
      throw new StoreError(
        'Unavailable',
        `${this.#description} is not ready: \`flotilla migrate\` is filling it, or was interrupted and must be run again`,
      );
    }
    this.#known = new Numbering(shifted.safeParse(tryParseJson(String(identity.value))).data?.offset ?? 0);
    return this.#known;
  }
}
