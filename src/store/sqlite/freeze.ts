/** The mark on a store that is moving or has moved. Each function runs inside a transaction of the caller's. */
import { tryParseJson } from '../../crd/json.ts';
import { z } from '../../crd/zod.ts';
import { StoreError } from '../store.ts';
import type { Connection } from './database.ts';

const move = z.object({
  to: z.string(),
  /** Names the command that has the say. Any earlier one that still runs can neither finish nor thaw. */
  attempt: z.string(),
  /** From here on the target may be in use. Until then it certainly is not. */
  copied: z.boolean(),
});
export type Move = z.infer<typeof move>;

const marked = z.object({ move });

export function readMove(connection: Connection): Move | undefined {
  const [row] = connection.all<{ value: string }>('SELECT value FROM identity');
  return marked.safeParse(tryParseJson(row?.value ?? '')).data?.move;
}

/** Reads fail too: an agent that saw its Lease here, after renewing it there, would take that for a restore. */
export function assertNotFrozen(connection: Connection, store: string): void {
  const found = readMove(connection);
  if (found) throw new StoreError('Unavailable', `cannot use ${store}: ${explainMove(found)}`);
}

export function freeze(connection: Connection, next: Move): void {
  thaw(connection);
  connection.run("UPDATE identity SET value = json_set(value, '$.move', json(?))", JSON.stringify(next));
  // Older versions do not look for the mark, but each of their writes adds to the log.
  const message = explainMove(next).replaceAll("'", "''");
  connection.exec(`CREATE TRIGGER frozen BEFORE INSERT ON changes BEGIN SELECT RAISE(ABORT, '${message}'); END`);
}

export function thaw(connection: Connection): void {
  connection.run("UPDATE identity SET value = json_remove(value, '$.move')");
  connection.exec('DROP TRIGGER IF EXISTS frozen');
}

function explainMove({ to, copied }: Move): string {
  return copied
    ? `it has moved to ${to}; give that as --store`
    : `it is moving to ${to}; if \`flotilla migrate\` was interrupted, run it again, or with --undo`;
}
