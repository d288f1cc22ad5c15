import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../crd/errors.ts';
import type { z } from '../crd/zod.ts';
import type { Caller } from './caller.ts';

export const HTTP_LIMITS = {
  bodyBytes: 2 * 1024 * 1024,
  headerBytes: 16 * 1024,
  headersMs: 10_000,
  /** For a whole request to arrive. */
  requestMs: 30_000,
  /** For each address. */
  connections: 8192,
} as const;

export class HttpError extends Error {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;

  constructor(status: number, message: string, headers: Record<string, string> = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

export interface Call {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly query: URLSearchParams;
  /** The decoded last part of a path that its route writes as `*`. */
  readonly name: string;
  readonly caller: Caller;
  /** Aborted when the client goes away, or its token is revoked. */
  readonly signal: AbortSignal;
}

export type Handler = (call: Call) => void | Promise<void>;

export interface Route {
  readonly methods: Readonly<Record<string, Handler>>;
  /** `open` holds no data and needs no credentials. `programs` is never served to a web page. */
  readonly audience?: 'open' | 'programs';
}

export type Routes = Readonly<Record<string, Route>>;

export function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { 'content-type': type, 'content-length': Buffer.byteLength(body) }).end(body);
}

export function sendJson(response: ServerResponse, body: unknown, status = 200): void {
  send(response, status, 'application/json', JSON.stringify(body));
}

export async function readJson<T>(request: AsyncIterable<Buffer>, schema: z.ZodType<T>): Promise<T> {
  const chunks: Buffer[] = [];
  let size = 0;
  // What exceeds the limit is read and dropped: a client that is cut off while it sends never sees the reason.
  for await (const chunk of request) {
    size += chunk.length;
    if (size <= HTTP_LIMITS.bodyBytes) chunks.push(chunk);
  }
  if (size > HTTP_LIMITS.bodyBytes) {
    throw new HttpError(413, `the body has ${size} bytes; the limit is ${HTTP_LIMITS.bodyBytes}`);
  }
  const { data, error } = schema.safeParse(parseJson(Buffer.concat(chunks)));
  if (!error) return data;
  const [problem] = error.issues.map(({ path, message }) => `${path.join('.') || 'body'}: ${message}`);
  throw new HttpError(400, `${problem}`);
}

function parseJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    throw new HttpError(400, `unable to decode body: ${messageOf(error)}`);
  }
}
