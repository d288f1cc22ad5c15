import { messageOf } from '../../crd/errors.ts';
import { inBatches } from '../../store/http/protocol.ts';
import { type Change, isStoreError, type Listing, StoreError } from '../../store/store.ts';
import { partitionOf } from '../../store/writes.ts';

/** How much a feed keeps for watches that begin in the past, and how far one watch may fall behind. */
export const BACKLOG_BYTES = 16 * 2 ** 20;

interface Entry {
  readonly change: Change;
  readonly machine: string | undefined;
  readonly bytes: number;
}

interface Subscriber {
  readonly after: number;
  pending: Entry[];
  bytes: number;
  dropped: boolean;
  wake: () => void;
}

/** One watch of one kind in the store, handed on to any number of watchers. When it breaks, all of theirs do. */
export class Feed {
  /** A delete names no machine. */
  readonly #partitions = new Map<string, string | undefined>();
  /** By machine; those who want everything have none. */
  readonly #subscribers = new Map<string | undefined, Set<Subscriber>>();
  #log: Entry[] = [];
  #logBytes = 0;
  /** The log holds every change after this revision. */
  #floor: number;
  /** The latest revision that this store is known to have reached. */
  #ceiling: number;
  #failure: StoreError | undefined;

  constructor({ items, revision }: Listing) {
    this.#floor = this.#ceiling = Number(revision);
    for (const item of items) this.#partitions.set(item.metadata.name, partitionOf(item));
  }

  get isWatched(): boolean {
    return this.#subscribers.size > 0;
  }

  /** Call with the revision of each listing that was read while this feed ran. */
  reached(revision: string): void {
    this.#ceiling = Math.max(this.#ceiling, Number(revision));
  }

  async consume(changes: AsyncIterable<readonly Change[]>): Promise<void> {
    try {
      for await (const batch of changes) for (const change of batch) this.#publish(change);
      throw new Error('the watch ended');
    } catch (error) {
      this.#failure = isStoreError(error) ? error : new StoreError('Unavailable', messageOf(error));
      for (const group of this.#subscribers.values()) for (const { wake } of group) wake();
    }
  }

  async *watch(machine: string | undefined, revision: string, signal: AbortSignal): AsyncGenerator<Change[]> {
    const after = Number(revision);
    // A revision from beyond the ceiling may be of a store that has since been restored.
    if (after < this.#floor || after > this.#ceiling) {
      throw new StoreError('Expired', `the server does not have the changes after revision ${after}`);
    }
    const subscriber: Subscriber = { after, pending: [], bytes: 0, dropped: false, wake: () => {} };
    const missed = this.#log.slice(this.#log.findLastIndex(({ change }) => Number(change.revision) <= after) + 1);
    for (const entry of missed) if (machine === undefined || entry.machine === machine) offer(subscriber, entry);
    const group = (this.#subscribers.get(machine) ?? new Set()).add(subscriber);
    this.#subscribers.set(machine, group);
    const wake = (): void => subscriber.wake();
    signal.addEventListener('abort', wake);
    try {
      for (;;) {
        signal.throwIfAborted();
        if (this.#failure) throw this.#failure;
        if (subscriber.dropped) throw new StoreError('Expired', 'the server dropped a watch that fell too far behind');
        const [batch] = inBatches(subscriber.pending, ({ bytes }) => bytes);
        if (batch) {
          for (const { bytes } of subscriber.pending.splice(0, batch.length)) subscriber.bytes -= bytes;
          yield batch.map(({ change }) => change);
        } else {
          await new Promise<void>((resolve) => {
            subscriber.wake = resolve;
          });
        }
      }
    } finally {
      signal.removeEventListener('abort', wake);
      if (group.delete(subscriber) && group.size === 0) this.#subscribers.delete(machine);
    }
  }

  #publish(change: Change): void {
    const machine = change.type === 'put' ? partitionOf(change.object) : this.#partitions.get(change.name);
    if (change.type === 'put') this.#partitions.set(change.name, machine);
    else this.#partitions.delete(change.name);
    const entry = { change, machine, bytes: JSON.stringify(change).length };
    this.reached(change.revision);
    this.#log.push(entry);
    this.#logBytes += entry.bytes;
    if (this.#logBytes > BACKLOG_BYTES) this.#trim();
    for (const key of machine === undefined ? [undefined] : [undefined, machine]) {
      for (const subscriber of this.#subscribers.get(key) ?? []) offer(subscriber, entry);
    }
  }

  /** Down to half, so that it is seldom done. */
  #trim(): void {
    let count = 0;
    for (const { change, bytes } of this.#log) {
      if (this.#logBytes <= BACKLOG_BYTES / 2) break;
      this.#logBytes -= bytes;
      this.#floor = Number(change.revision);
      count++;
    }
    this.#log = this.#log.slice(count);
  }
}

function offer(subscriber: Subscriber, entry: Entry): void {
  if (subscriber.dropped || Number(entry.change.revision) <= subscriber.after) return;
  subscriber.pending.push(entry);
  subscriber.bytes += entry.bytes;
  subscriber.dropped = subscriber.bytes > BACKLOG_BYTES;
  if (subscriber.dropped) subscriber.pending = [];
  subscriber.wake();
}
