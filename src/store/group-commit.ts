import { randomUUID } from 'node:crypto';
import type { Draft, Resource } from '../crd/resource.ts';
import { abortable } from './abortable.ts';
import { type Address, addressOf, encode } from './records.ts';
import type { Edit } from './store.ts';
import { atVersion, created, edited, raceError } from './writes.ts';

/** Without `expected` it creates; without `text` it deletes. */
export interface Write {
  readonly address: Address;
  readonly expected?: { readonly uid: string; readonly resourceVersion: string };
  readonly text?: string;
}

export type Outcome = { readonly revision: string } | 'AlreadyExists' | 'Conflict' | 'NotFound';

export interface Committer {
  readonly maxWrites: number;
  /** Of all texts together. A single write may exceed it. */
  readonly maxBytes: number;
  /** How many transactions may be under way at once. */
  readonly concurrency: number;
  /**
   * Makes writes to distinct objects in one transaction; each succeeds or loses its race alone. It calls `take` for
   * them once it is ready to write, so that nothing is written for a caller that gave up while it waited.
   */
  commit(take: () => readonly Write[]): Promise<readonly (Outcome | Promise<Outcome>)[]>;
}

interface Queued {
  readonly write: Write;
  readonly signal: AbortSignal;
  readonly resolve: (outcome: Outcome | Promise<Outcome>) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * The writing half of a Store. Writes that arrive in one turn of the event loop, or while the store is busy, share
 * a transaction and so one flush to disk. A lone write waits for nothing.
 */
export abstract class GroupCommitStore {
  protected abstract readonly committer: Committer;
  #queue: Queued[] = [];
  #underWay = 0;
  #gathering = false;

  async create(draft: Draft, signal: AbortSignal): Promise<Resource> {
    return this.#put(created(draft, randomUUID(), new Date()), undefined, signal);
  }

  async update(current: Resource, edit: Edit, signal: AbortSignal): Promise<Resource> {
    return this.#put(edited(current, edit), current.metadata, signal);
  }

  async updateStatus(current: Resource, status: unknown, signal: AbortSignal): Promise<Resource> {
    return this.#put({ ...current, status }, current.metadata, signal);
  }

  async delete(current: Resource, signal: AbortSignal): Promise<void> {
    await this.#write(current, { address: addressOf(current), expected: current.metadata }, signal);
  }

  async #put(object: Resource, expected: Write['expected'], signal: AbortSignal): Promise<Resource> {
    const text = encode(object);
    const revision = await this.#write(object, { address: addressOf(object), expected, text }, signal);
    // Parsed back, so that the result equals a later read and shares nothing with the caller's input.
    return atVersion(JSON.parse(text), revision);
  }

  async #write(object: Resource, write: Write, signal: AbortSignal): Promise<string> {
    signal.throwIfAborted();
    const queued = new Promise<Outcome>((resolve, reject) => this.#queue.push({ write, signal, resolve, reject }));
    this.#schedule();
    const outcome = await abortable(queued, signal);
    if (typeof outcome === 'string') throw raceError(outcome, object);
    return outcome.revision;
  }

  #schedule(): void {
    if (this.#gathering || this.#queue.length === 0 || this.#underWay >= this.committer.concurrency) return;
    this.#gathering = true;
    setImmediate(() => void this.#commit());
  }

  async #commit(): Promise<void> {
    let batch: Queued[] | undefined;
    this.#underWay++;
    try {
      const outcomes = await this.committer.commit(() => {
        batch = this.#take();
        this.#gathering = false;
        this.#schedule();
        return batch.map(({ write }) => write);
      });
      for (const [index, outcome] of outcomes.entries()) batch?.[index]?.resolve(outcome);
    } catch (error) {
      // A store that never became ready fails all who waited for it, so that a long queue does not multiply the wait.
      for (const { reject } of batch ?? this.#queue.splice(0)) reject(error);
      if (!batch) this.#gathering = false;
    }
    this.#underWay--;
    this.#schedule();
  }

  #take(): Queued[] {
    const { maxWrites, maxBytes } = this.committer;
    const batch = new Map<string, Queued>();
    let bytes = 0;
    this.#queue = this.#queue.filter((queued) => {
      if (queued.signal.aborted) return false;
      if (batch.size === maxWrites) return true;
      const { address, text = '' } = queued.write;
      const key = `${address.kind}/${address.name}`;
      const size = Buffer.byteLength(text);
      if (batch.has(key) || (batch.size > 0 && bytes + size > maxBytes)) return true;
      batch.set(key, queued);
      bytes += size;
      return false;
    });
    return [...batch.values()];
  }
}
