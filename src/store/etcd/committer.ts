import type { ICompare, IKeyValue, ITxnResponse } from 'etcd3/lib/rpc.js';
import type { KindName } from '../../crd/resource.ts';
import { NEVER } from '../abortable.ts';
import type { Committer, Outcome, Write } from '../group-commit.ts';
import { decodeRecord } from '../records.ts';
import type { EtcdClient } from './client.ts';
import { isOutOfSpace } from './errors.ts';
import type { Keys } from './keys.ts';
import type { Member } from './member.ts';
import type { KnownNumbering } from './numbering.ts';
import { firstKey } from './reads.ts';
import { effects, found, isAt, together, transactionFor } from './transactions.ts';

const DELETED_WHILE_FULL: readonly KindName[] = ['Unit', 'Source', 'Machine'];

interface Answers {
  readonly revision: string;
  readonly responses: ReadonlyMap<Write, ITxnResponse | undefined>;
}

export class EtcdCommitter implements Committer {
  /** etcd allows 128 operations by default, and counts those of the largest nested transaction on top. */
  readonly maxWrites = 100;
  readonly maxBytes = 512 * 1024;
  /** More than one, so that a heartbeat need not wait for a write that hangs on a silent member. */
  readonly concurrency = 8;
  readonly #client: EtcdClient;
  readonly #keys: Keys;
  readonly #numbering: KnownNumbering;

  constructor(client: EtcdClient, keys: Keys, numbering: KnownNumbering) {
    this.#numbering = numbering;
    this.#client = client;
    this.#keys = keys;
  }

  async commit(take: () => readonly Write[]): Promise<(Outcome | Promise<Outcome>)[]> {
    const numbering = await this.#numbering.get(NEVER);
    const member = await this.#client.member();
    const writes = take().map(({ expected, ...write }) => ({
      ...write,
      expected: expected && { uid: expected.uid, resourceVersion: numbering.revision(expected.resourceVersion) },
    }));
    return (await this.#commit(member, writes)).map(async (pending) => {
      const outcome = await pending;
      return typeof outcome === 'string' ? outcome : { revision: numbering.version(outcome.revision) };
    });
  }

  /** From here on, every version is a revision of etcd's own. */
  async #commit(member: Member, writes: readonly Write[]): Promise<Promise<Outcome>[]> {
    // A full etcd refuses a transaction that has a put, and deletes are a way out of that.
    const puts = writes.filter(({ text }) => text !== undefined);
    const deletes = writes.filter(({ text }) => text === undefined);
    const [putAnswers, deleteAnswers] = [this.#send(member, puts), this.#send(member, deletes)];
    await Promise.allSettled([putAnswers, deleteAnswers]);
    return writes.map((write) =>
      write.text === undefined
        ? this.#outcome(member, write, deleteAnswers).catch((error) => this.#deleteWhileFull(member, write, error))
        : this.#outcome(member, write, putAnswers),
    );
  }

  async #send(member: Member, writes: readonly Write[]): Promise<Answers> {
    const [first, second] = writes;
    if (!first) return { revision: '', responses: new Map() };
    // A lone write, as any large one is, is not nested, so that etcd counts its full size against the quota.
    const response = await this.#client.txn(
      member,
      second ? together(this.#keys, writes) : transactionFor(this.#keys, first),
    );
    const responses = second ? response.responses.map(({ response_txn }) => response_txn) : [response];
    return {
      revision: response.header.revision,
      responses: new Map(writes.map((write, index) => [write, responses[index]])),
    };
  }

  async #outcome(member: Member, write: Write, answers: Promise<Answers>): Promise<Outcome> {
    const { revision, responses } = await answers;
    const response = responses.get(write);
    if (!response) throw new Error('etcd answered fewer transactions than it was sent');
    if (response.succeeded) return { revision };
    return write.expected ? this.#notChanged(member, write, response) : this.#notCreated(member, write, response);
  }

  /**
   * Over their quota, older releases of etcd take a delete only without a condition. Nothing can be put then, so a
   * read stands in for it, unless the alarm is disarmed in between. That will do for what a user deletes by name.
   */
  async #deleteWhileFull(member: Member, write: Write, refusal: unknown): Promise<Outcome> {
    if (!isOutOfSpace(refusal) || !DELETED_WHILE_FULL.includes(write.address.kind)) throw refusal;
    const key = this.#keys.object(write.address);
    const stored = firstKey(await this.#client.readFrom(member, [{ key }]));
    if (!stored) return 'NotFound';
    if (!isExpected(write, stored)) return 'Conflict';
    const { header } = await this.#client.send(member, (deadline) => member.deleteKey(key, deadline));
    return { revision: header.revision };
  }

  async #notChanged(member: Member, write: Write, response: ITxnResponse): Promise<Outcome> {
    const stored = found(response);
    if (!stored) return 'NotFound';
    if (!isExpected(write, stored)) return 'Conflict';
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
    const { succeeded, header } = await this.#client.txn(member, { compare, success: effects(this.#keys, write) });
    return succeeded ? { revision: header.revision } : otherwise;
  }
}

function isExpected({ address, expected }: Write, { value, mod_revision }: IKeyValue): boolean {
  if (mod_revision !== expected?.resourceVersion) return false;
  return decodeRecord(address, value.toString(), mod_revision).metadata.uid === expected.uid;
}
