/**
 * What a client and a server say to each other. A call is a POST of JSON to `/store/v1` over HTTP/2. Its answer is
 * one JSON frame a line: any number of values, and then `done` or an error, so that a cut answer never looks whole.
 */
import { logQuery } from '../../crd/logs.ts';
import { KIND_NAMES, objectName, stringMap } from '../../crd/resource.ts';
import { secretHash } from '../../crd/token.ts';
import { z } from '../../crd/zod.ts';
import { STORE_ERROR_CODES, StoreError } from '../store.ts';

export const STORE_PATH = '/store/v1';

/** Node refuses new calls on a connection that has more megabytes than this waiting. */
export const SESSION_MEGABYTES = 256;

const kind = z.enum(KIND_NAMES);
const name = z.string().max(1024);
const selector = z.strictObject({ machine: name.optional() });
const tags = { labels: stringMap.optional(), annotations: stringMap.optional() };

/** Something nested far deeper could be stored, and then overflow the stack of everybody who reads it. */
const MAX_DEPTH = 64;
const json = z
  .unknown()
  .refine((value) => !isDeeperThan(MAX_DEPTH, value), `is nested more than ${MAX_DEPTH} deep`)
  .optional();

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isDeeperThan(depth - 1, inner));
}

/** A write names the version that it replaces. The server reads that itself, and trusts no copy of the client's. */
const current = { kind, name, uid: name, resourceVersion: name };

export const call = z.discriminatedUnion('op', [
  z.object({ op: z.literal('identity') }),
  z.object({ op: z.literal('get'), kind, name }),
  z.object({ op: z.literal('list'), kind, selector }),
  z.object({ op: z.literal('watch'), kind, selector, after: z.string().regex(/^\d{1,16}$/) }),
  z.object({ op: z.literal('create'), kind, name, ...tags, spec: json }),
  z.object({ op: z.literal('update'), ...current, ...tags, spec: json }),
  z.object({ op: z.literal('updateStatus'), ...current, status: json }),
  z.object({ op: z.literal('delete'), ...current }),
  z.object({ op: z.literal('join'), machine: objectName, machineID: z.string().min(1).max(255), sha256: secretHash }),
  z.object({ op: z.literal('logs'), machine: name, query: logQuery }),
  z.object({ op: z.literal('logRequests'), machine: name }),
  z.object({
    op: z.literal('logLines'),
    machine: name,
    id: z.int(),
    lines: z.array(z.string()).readonly(),
    end: z.object({ problem: z.string().optional() }).optional(),
  }),
]);
export type Call = z.infer<typeof call>;
export type CallOf<Op extends Call['op']> = Extract<Call, { op: Op }>;

/** A value of `logRequests`. Without a query, the reader of that ID has left. */
export const logRequest = z.object({ id: z.int(), query: logQuery.optional() });
export type LogRequest = z.infer<typeof logRequest>;

const failure = z.object({ code: z.enum([...STORE_ERROR_CODES, 'Unauthenticated']), message: z.string() });
export type Failure = z.infer<typeof failure>;

export const frame = z.object({
  value: z.unknown().optional(),
  done: z.literal(true).optional(),
  error: failure.optional(),
});
export type Frame = z.infer<typeof frame>;

/** The server does not know the caller, and has done nothing. */
export class Unauthenticated extends StoreError {
  constructor(message: string) {
    super('Denied', message);
  }
}

export function errorOf({ code, message }: Failure): StoreError {
  return code === 'Unauthenticated' ? new Unauthenticated(message) : new StoreError(code, message);
}

/** Cuts a list into runs of about this many bytes, so that no frame holds up the others on its connection for long. */
export function* inBatches<T>(items: Iterable<T>, sizeOf: (item: T) => number, bytes = 256 * 1024): Generator<T[]> {
  let batch: T[] = [];
  let size = 0;
  for (const item of items) {
    batch.push(item);
    size += sizeOf(item);
    if (size < bytes) continue;
    yield batch;
    [batch, size] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
