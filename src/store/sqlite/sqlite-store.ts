import type { KindName, Resource } from '../../crd/resource.ts';
import { abortable } from '../abortable.ts';
import { type Committer, GroupCommitStore } from '../group-commit.ts';
import { decodeIdentity } from '../records.ts';
import {
  type Change,
  type IfMissing,
  type Listing,
  type Selector,
  type Store,
  StoreError,
  type StoreIdentity,
} from '../store.ts';
import { ChangeSignal } from './change-signal.ts';
import { type Connection, Database } from './database.ts';
import { assertNotFrozen } from './freeze.ts';
import { applyWrites, CHANGES_PER_BATCH, readChanges, readHead, readObject, readObjects } from './tables.ts';

/** The embedded store: one file, shared by any number of processes on one machine. */
export class SqliteStore extends GroupCommitStore implements Store {
  readonly description: string;
  readonly #database: Database;
  readonly #changed: ChangeSignal;

  protected readonly committer: Committer = {
    maxWrites: 256,
    maxBytes: 4 * 1024 * 1024,
    concurrency: 1,
    commit: async (take) => {
      const outcomes = await this.#database.transaction('write', (connection) => {
        assertNotFrozen(connection, this.description);
        return applyWrites(connection, take());
      });
      this.#changed.notify();
      return outcomes;
    },
  };

  constructor(path: string, timeoutMs: number, ifMissing: IfMissing = 'create') {
    super();
    this.#database = new Database(path, timeoutMs, ifMissing);
    this.#changed = new ChangeSignal(path);
    this.description = this.#database.description;
  }

  async identity(signal: AbortSignal): Promise<StoreIdentity> {
    return decodeIdentity((await this.#read(signal, readHead)).identity, this.description);
  }

  get(kind: KindName, name: string, signal: AbortSignal): Promise<Resource | undefined> {
    return this.#read(signal, (connection) => readObject(connection, kind, name));
  }

  list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing> {
    return this.#read(signal, (connection) => ({
      items: readObjects(connection, kind, selector),
      revision: String(readHead(connection).revision),
    }));
  }

  async *watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal): AsyncIterable<Change[]> {
    const origin = await this.#read(signal, (connection) => ({ inode: connection.inode, ...readHead(connection) }));
    const unfollow = this.#changed.follow(origin.inode);
    let cursor = Number(after);
    try {
      for (;;) {
        const changed = this.#changed.next();
        const changes = await this.#read(signal, (connection) => {
          const { identity, revision, trimmed } = readHead(connection);
          if (connection.inode !== origin.inode || identity !== origin.identity) throw this.#expired('was replaced');
          if (revision < cursor) throw this.#expired('went back in time');
          if (trimmed > cursor) throw this.#expired(`no longer has the changes after revision ${cursor}`);
          const found = revision > cursor ? readChanges(connection, kind, selector, cursor) : [];
          cursor = found.length === CHANGES_PER_BATCH ? Number(found.at(-1)?.revision) : revision;
          return found;
        });
        if (changes.length > 0) yield changes;
        if (changes.length < CHANGES_PER_BATCH) await abortable(changed, signal);
      }
    } finally {
      unfollow();
    }
  }

  async close(): Promise<void> {
    this.#database.close();
    this.#changed.notify();
  }

  #read<T>(signal: AbortSignal, work: (connection: Connection) => T): Promise<T> {
    const unlessFrozen = (connection: Connection): T => {
      assertNotFrozen(connection, this.description);
      return work(connection);
    };
    return this.#database.transaction('read', unlessFrozen, signal);
  }

  #expired(what: string): StoreError {
    return new StoreError('Expired', `${this.description} ${what}`);
  }
}
