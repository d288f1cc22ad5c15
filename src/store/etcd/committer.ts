import type { ICompare, ITxnResponse } from 'etcd3/lib/rpc.js';
import type { Committer, Outcome, Write } from '../group-commit.ts';
import { decodeRecord } from '../records.ts';
import type { EtcdClient } from './client.ts';
import type { Keys } from './keys.ts';
import type { Member } from './member.ts';
import { effects, found, isAt, together, transactionFor } from './transactions.ts';

export class EtcdCommitter implements Committer {
  /** etcd allows 128 operations by default, and counts those of the largest nested transaction on top. */
  readonly maxWrites = 100;
  readonly maxBytes = 512 * 1024;
  /** More than one, so that a heartbeat need not wait for a write that hangs on a silent member. */
  readonly concurrency = 8;
  readonly #client: EtcdClient;
  readonly #keys: Keys;

  constructor(client: EtcdClient, keys: Keys) {
    this.#client = client;
    this.#keys = keys;
  }

  async commit(take: () => readonly Write[]): Promise<(Outcome | Promise<Outcome>)[]> {
    const member = await this.#client.member();
    const writes = take();
    if (writes.length === 0) return [];
    const transactions = writes.map((write) => transactionFor(this.#keys, write));
    const { header, responses } = await this.#client.send(member, together(this.#keys, transactions));
    return writes.map((write, index) => {
      const response = responses[index]?.response_txn;
      if (!response) throw new Error('etcd answered fewer transactions than it was sent');
      if (response.succeeded) return { revision: header.revision };
      return write.expected ? this.#notChanged(member, write, response) : this.#notCreated(member, write, response);
    });
  }

  async #notChanged(member: Member, write: Write, response: ITxnResponse): Promise<Outcome> {
    const stored = found(response);
    if (!stored) return 'NotFound';
    if (stored.mod_revision !== write.expected?.resourceVersion) return 'Conflict';
    const text = stored.value.toString();
    const { uid } = decodeRecord(write.address, text, stored.mod_revision).metadata;
    if (uid !== write.expected.uid) return 'Conflict';
    // It is the same object, in a record that somebody wrote by hand and that does not start with its UID.
    return this.#writeIf(member, write, [isAt(stored.key, stored.mod_revision)], 'Conflict');
  }

  async #notCreated(member: Member, write: Write, response: ITxnResponse): Promise<Outcome> {
    const guard = found(response, 1);
    if (found(response) || !guard) return 'AlreadyExists';
    // A guard whose Assignment was removed by hand must not block the name for ever.
    const holder = this.#keys.object({ ...write.address, machine: guard.value.toString() });
    const own = this.#keys.object(write.address);
    const orphaned = [isAt(guard.key, guard.mod_revision), isAt(holder, '0'), isAt(own, '0')];
    return this.#writeIf(member, write, orphaned, 'AlreadyExists');
  }

  async #writeIf(member: Member, write: Write, compare: ICompare[], otherwise: Outcome): Promise<Outcome> {
    const { succeeded, header } = await this.#client.send(member, { compare, success: effects(this.#keys, write) });
    return succeeded ? { revision: header.revision } : otherwise;
  }
}
