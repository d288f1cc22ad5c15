/** The queries. Each runs inside a transaction of the caller's. */
import { KIND_NAMES, type KindName, type Resource } from '../../crd/resource.ts';
import type { Outcome, Write } from '../group-commit.ts';
import { decodeRecord, type StoredRecord } from '../records.ts';
import type { Change, Selector } from '../store.ts';
import type { Connection } from './database.ts';

/** The change log keeps this much. A watch that falls further behind has to list again. */
export const LOG_BYTES = 16 * 1024 * 1024;
const ROW_OVERHEAD_BYTES = 100;
export const CHANGES_PER_BATCH = 1000;

interface Row<Value = ArrayBuffer> {
  readonly name: string;
  readonly machine: string | null;
  readonly revision: number;
  readonly value: Value;
}

export interface Head {
  readonly identity: string;
  readonly revision: number;
  readonly total: number;
  /** The log holds every change after this revision. */
  readonly trimmed: number;
}

export function readHead(connection: Connection): Head {
  const [head] = connection.all<Head>(
    `SELECT value AS identity,
       coalesce((SELECT max(revision) FROM changes), 0) AS revision,
       coalesce((SELECT total FROM changes ORDER BY revision DESC LIMIT 1), 0) AS total,
       coalesce((SELECT min(revision) - 1 FROM changes), 0) AS trimmed
     FROM identity`,
  );
  if (!head) throw new Error('it has no identity record');
  return head;
}

// As bytes, because libsql aborts the process on text that is not UTF-8.
const COLUMNS = 'name, machine, revision, CAST(value AS BLOB) AS value';

export function readObject(connection: Connection, kind: KindName, name: string): Resource | undefined {
  const [row] = connection.all<Row>(`SELECT ${COLUMNS} FROM objects WHERE kind = ? AND name = ?`, kind, name);
  return row && toObject(kind, row);
}

export function readObjects(connection: Connection, kind: KindName, { machine }: Selector): Resource[] {
  const rows =
    machine === undefined
      ? connection.all<Row>(`SELECT ${COLUMNS} FROM objects WHERE kind = ?`, kind)
      : connection.all<Row>(`SELECT ${COLUMNS} FROM objects WHERE kind = ? AND machine = ?`, kind, machine);
  return rows.map((row) => toObject(kind, row));
}

export function countObjects(connection: Connection): number {
  return connection.all<{ count: number }>('SELECT count(*) AS count FROM objects')[0]?.count ?? 0;
}

/** All of them. Throws rather than leave out a kind that this version does not know. */
export function readRecords(connection: Connection): StoredRecord[] {
  const rows = connection.all<Row & { readonly kind: string }>(`SELECT kind, ${COLUMNS} FROM objects`);
  return rows.map(({ name, machine, value, ...row }) => {
    const kind = KIND_NAMES.find((known) => known === row.kind);
    if (!kind) throw new Error(`it holds a ${row.kind}, which this flotilla does not know: upgrade it`);
    return { address: { kind, name, machine: machine ?? undefined }, bytes: Buffer.from(value) };
  });
}

export function readChanges(connection: Connection, kind: KindName, selector: Selector, after: number): Change[] {
  const rows = connection.all<Row<ArrayBuffer | null>>(
    `SELECT ${COLUMNS} FROM changes WHERE revision > ?1 AND kind = ?2 AND (?3 IS NULL OR machine = ?3)
     ORDER BY revision LIMIT ${CHANGES_PER_BATCH}`,
    after,
    kind,
    selector.machine ?? null,
  );
  return rows.map(({ value, ...row }): Change => {
    const common = { name: row.name, revision: String(row.revision) };
    if (value === null) return { type: 'delete', ...common };
    return { type: 'put', ...common, object: toObject(kind, { ...row, value }) };
  });
}

export function applyWrites(connection: Connection, writes: readonly Write[]): Outcome[] {
  let { revision, total } = readHead(connection);
  const outcomes = writes.map((write): Outcome => {
    const lost = judge(connection, write);
    if (lost) return lost;
    const { kind, name, machine = null } = write.address;
    const { text = null } = write;
    revision++;
    total += ROW_OVERHEAD_BYTES + Buffer.byteLength(text ?? '');
    if (text === null) connection.run('DELETE FROM objects WHERE kind = ? AND name = ?', kind, name);
    else {
      connection.run(
        'INSERT INTO objects VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET revision = ?4, value = ?5',
        ...[kind, name, machine, revision, text],
      );
    }
    connection.run('INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)', revision, total, kind, name, machine, text);
    return { revision: String(revision) };
  });
  connection.run(
    'DELETE FROM changes WHERE revision < (SELECT revision FROM changes WHERE total > ? ORDER BY revision LIMIT 1)',
    total - LOG_BYTES,
  );
  return outcomes;
}

function judge(connection: Connection, { address: { kind, name }, expected }: Write): Outcome | undefined {
  const stored = readObject(connection, kind, name)?.metadata;
  if (!expected) return stored && 'AlreadyExists';
  if (!stored) return 'NotFound';
  return stored.resourceVersion === expected.resourceVersion && stored.uid === expected.uid ? undefined : 'Conflict';
}

function toObject(kind: KindName, { name, machine, revision, value }: Row): Resource {
  return decodeRecord({ kind, name, machine: machine ?? undefined }, Buffer.from(value).toString(), String(revision));
}
