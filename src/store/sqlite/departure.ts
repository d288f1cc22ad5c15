import { randomUUID } from 'node:crypto';
import { decodeIdentity, type StoredRecord } from '../records.ts';
import { formatProblem, type StoreIdentity } from '../store.ts';
import { type Connection, Database } from './database.ts';
import { freeze, type Move, readMove, thaw } from './freeze.ts';
import { readHead, readRecords } from './tables.ts';

export interface Contents {
  readonly revision: number;
  readonly records: readonly StoredRecord[];
}

/** An embedded store, as one attempt to move it or to bring it back sees it. */
export class Departure {
  readonly description: string;
  readonly #database: Database;
  readonly #attempt = randomUUID();

  constructor(path: string, timeoutMs: number) {
    this.#database = new Database(path, timeoutMs, 'fail');
    this.description = this.#database.description;
  }

  inspect(): Promise<{ identity: StoreIdentity; move: Move | undefined }> {
    return this.#database.transaction('read', (connection) => {
      const identity = decodeIdentity(readHead(connection).identity, this.description);
      const problem = formatProblem(this.description, identity);
      if (problem) throw problem;
      return { identity, move: readMove(connection) };
    });
  }

  /** Freezes it, or takes over from the attempt that did. Fails unless it is still as `inspect` found it. */
  freeze(to: string, found: Move | undefined): Promise<void> {
    return this.#whileMovedBy(found?.attempt, (connection) => {
      const copied = readMove(connection)?.copied ?? false;
      if (copied !== (found?.copied ?? false)) throw this.#overtaken();
      freeze(connection, { to, attempt: this.#attempt, copied });
    });
  }

  contents(): Promise<Contents> {
    return this.#whileMovedBy(this.#attempt, (connection) => ({
      revision: readHead(connection).revision,
      records: readRecords(connection),
    }));
  }

  markCopied(to: string): Promise<void> {
    return this.#whileMovedBy(this.#attempt, (connection) =>
      freeze(connection, { to, attempt: this.#attempt, copied: true }),
    );
  }

  thaw(): Promise<void> {
    return this.#whileMovedBy(this.#attempt, thaw);
  }

  close(): void {
    this.#database.close();
  }

  #whileMovedBy<T>(attempt: string | undefined, work: (connection: Connection) => T): Promise<T> {
    return this.#database.transaction('write', (connection) => {
      if (readMove(connection)?.attempt !== attempt) throw this.#overtaken();
      return work(connection);
    });
  }

  #overtaken(): Error {
    return new Error('another `flotilla migrate` has taken it over');
  }
}
