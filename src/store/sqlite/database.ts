import { randomUUID } from 'node:crypto';
import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Libsql from 'libsql';
import { messageOf } from '../../crd/errors.ts';
import { isRecord } from '../../crd/json.ts';
import {
  type IfMissing,
  isStoreError,
  NO_IDENTITY,
  NoSuchStore,
  STORE_FORMAT,
  StoreError,
  type StoreIdentity,
} from '../store.ts';

/** `changes.total` is the size of all changes ever made, up to and including that one. A delete has no `value`. */
const SCHEMA = `
  CREATE TABLE identity (value TEXT NOT NULL);
  CREATE TABLE objects (
    kind TEXT NOT NULL, name TEXT NOT NULL, machine TEXT, revision INTEGER NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (kind, name)
  );
  CREATE INDEX objects_by_machine ON objects (kind, machine);
  CREATE TABLE changes (
    revision INTEGER PRIMARY KEY, total INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, machine TEXT, value TEXT
  );`;

/** SQLite waits for a lock with the event loop blocked, so only this long at a time. */
const BLOCKING_WAIT_MS = 20;

const REASONS = new Map<unknown, string>([
  ['SQLITE_BUSY', 'another process keeps it locked'],
  ['SQLITE_FULL', 'its disk is full: free some space there'],
]);

/** No file has this. */
const NO_INODE = 0n;

/** No booleans or buffers: libsql aborts the process on those. */
type Parameter = string | number | null;

/** One open file. */
export class Connection {
  /** Tells this file from another that takes its path later. */
  readonly inode: bigint;
  readonly #sqlite: Libsql.Database;
  readonly #statements = new Map<string, Libsql.Statement>();
  /** Gives the identity of a store that is new, or throws if there may be none. */
  readonly #newIdentity: () => StoreIdentity;
  #ready = false;

  constructor(path: string, inode: bigint, newIdentity: () => StoreIdentity) {
    this.inode = inode;
    this.#newIdentity = newIdentity;
    this.#sqlite = new Libsql(path);
    this.#sqlite.exec(`PRAGMA busy_timeout = ${BLOCKING_WAIT_MS}`);
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#prepared(sql).all(parameters) as Row[];
  }

  run(sql: string, ...parameters: Parameter[]): void {
    this.#prepared(sql).run(parameters);
  }

  /** For a statement that is not worth keeping. */
  exec(sql: string): void {
    this.#sqlite.exec(sql);
  }

  transaction<T>(mode: 'read' | 'write', work: (connection: Connection) => T): T {
    if (!this.#ready) this.#setUp();
    return this.#locked(mode, () => work(this));
  }

  close(): void {
    this.#sqlite.close();
  }

  /** Takes the lock first, so that a busy file fails before `work` starts and never after. */
  #locked<T>(mode: 'read' | 'write', work: () => T): T {
    try {
      this.#sqlite.exec(mode === 'write' ? 'BEGIN EXCLUSIVE' : 'BEGIN; PRAGMA schema_version');
      const result = work();
      this.#sqlite.exec('COMMIT');
      return result;
    } finally {
      if (this.#sqlite.inTransaction) this.#sqlite.exec('ROLLBACK');
    }
  }

  #setUp(): void {
    // Not WAL: a write-ahead log outlives a file that is deleted or replaced, and would be replayed into its successor.
    this.#sqlite.exec('PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL');
    const isEmpty = (): boolean => this.all('SELECT 1 FROM sqlite_schema LIMIT 1').length === 0;
    if (this.#locked('read', isEmpty)) {
      const identity = this.#newIdentity();
      this.#locked('write', () => {
        if (!isEmpty()) return;
        this.#sqlite.exec(SCHEMA);
        this.run('INSERT INTO identity VALUES (?)', JSON.stringify(identity));
      });
    }
    this.#ready = true;
  }

  #prepared(sql: string): Libsql.Statement {
    const statement = this.#statements.get(sql) ?? this.#sqlite.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}

/** Whichever file is at a path now. */
export class Database {
  readonly path: string;
  readonly description: string;
  readonly #timeoutMs: number;
  readonly #ifMissing: IfMissing;
  #connection: Connection | undefined;
  #closed = false;

  constructor(path: string, timeoutMs: number, ifMissing: IfMissing) {
    this.path = path;
    this.#ifMissing = ifMissing;
    this.description = `sqlite:${path}`;
    this.#timeoutMs = timeoutMs;
  }

  /** Waits for other processes' locks until the deadline. `work` runs at most once. */
  transaction<T>(mode: 'read' | 'write', work: (connection: Connection) => T, signal?: AbortSignal): Promise<T> {
    return this.#whenFree(() => this.#connect(mode).transaction(mode, work), signal);
  }

  /** Fills an empty file with the store as of one moment. Writers wait meanwhile. */
  copyTo(file: string, signal: AbortSignal): Promise<void> {
    return this.#whenFree(() => this.#connect('read').exec(`VACUUM INTO '${file.replaceAll("'", "''")}'`), signal);
  }

  close(): void {
    this.#closed = true;
    this.#disconnect();
  }

  async #whenFree<T>(attempt: () => T, signal: AbortSignal | undefined): Promise<T> {
    const deadline = performance.now() + this.#timeoutMs;
    for (;;) {
      signal?.throwIfAborted();
      try {
        return attempt();
      } catch (error) {
        if (codeOf(error) !== 'SQLITE_BUSY' || performance.now() > deadline) throw this.#explain(error);
      }
      await sleep(1);
    }
  }

  #connect(mode: 'read' | 'write'): Connection {
    if (this.#closed) throw new StoreError('Unavailable', `${this.description} is closed`);
    const found = statSync(this.path, { bigint: true, throwIfNoEntry: false });
    if (found?.size && found.ino === this.#connection?.inode) return this.#connection;
    if (!found?.size && this.#ifMissing !== 'create') return this.#standIn(mode);
    this.#disconnect();
    if (!found) {
      // Units' files may hold secrets, and whoever can write here runs programs as the agent's user.
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      writeFileSync(this.path, '', { flag: 'a', mode: 0o600 });
    }
    this.#connection = new Connection(this.path, (found ?? statSync(this.path, { bigint: true })).ino, () => {
      if (this.#ifMissing !== 'create') throw new NoSuchStore(this.description);
      return { id: randomUUID(), format: STORE_FORMAT };
    });
    return this.#connection;
  }

  /** An empty store in memory, for reads until the file is there. */
  #standIn(mode: 'read' | 'write'): Connection {
    if (this.#ifMissing === 'fail' || mode === 'write') throw new NoSuchStore(this.description);
    if (this.#connection?.inode !== NO_INODE) this.#disconnect();
    this.#connection ??= new Connection(':memory:', NO_INODE, () => NO_IDENTITY);
    return this.#connection;
  }

  #disconnect(): void {
    this.#connection?.close();
    this.#connection = undefined;
  }

  #explain(error: unknown): StoreError {
    if (isStoreError(error)) return error;
    const code = codeOf(error);
    const message = messageOf(error);
    const reason = REASONS.get(code) ?? message;
    const denied = code === 'EACCES' || code === 'SQLITE_READONLY';
    if (code !== 'SQLITE_BUSY') this.#disconnect();
    return new StoreError(denied ? 'Denied' : 'Unavailable', `cannot use ${this.description}: ${reason}`, {
      cause: error,
    });
  }
}

function codeOf(error: unknown): unknown {
  return isRecord(error) ? error.code : undefined;
}
