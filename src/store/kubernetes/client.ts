import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import PQueue from 'p-queue';
import { isRecord, tryParseJson } from '../../crd/json.ts';
import { linked } from '../abortable.ts';
import { jsonLines } from '../json-lines.ts';
import { isStoreError, StoreError } from '../store.ts';
import type { Connection, HttpRequest } from './connection.ts';
import { refusal } from './errors.ts';

export type Query = Readonly<Record<string, string>>;

export interface ApiRequest {
  readonly method: HttpRequest['method'];
  readonly path: string;
  readonly query?: Query;
  readonly accept?: string;
  readonly body?: object;
  /** It waits for no other request. */
  readonly urgent?: boolean;
  /** For it, "too many requests" is an answer, and no reason to ask again. */
  readonly once?: boolean;
}

/** Each request under way needs a connection, whose handshake costs both sides more than several requests do. */
const MIN_CONNECTIONS = 3;
const REQUESTS_PER_FURTHER_CONNECTION = 16;

/** Requests to the API server that always end: with JSON, with a StoreError, or with the signal's reason. */
export class ApiClient {
  readonly description: string;
  readonly timeoutMs: number;
  readonly #connection: Connection;
  readonly #underWay = new Set<AbortController>();
  readonly #turns = new PQueue();
  #closed = false;

  constructor(connection: Connection, timeoutMs: number) {
    this.description = `Kubernetes at ${connection.server}`;
    this.timeoutMs = timeoutMs;
    this.#connection = connection;
  }

  async request(request: ApiRequest, signal: AbortSignal): Promise<unknown> {
    const attempt = await this.#begin(this.timeoutMs, signal);
    const send = async (): Promise<unknown> => JSON.parse(await text(await this.#open(request, attempt.signal)));
    try {
      return await (request.urgent ? send() : this.#inTurn(send, attempt.signal));
    } catch (error) {
      throw this.#failure(error, attempt.signal, signal);
    } finally {
      attempt.end();
    }
  }

  /** A response of one JSON value a line, in the batches in which they arrive. It must be over within `limitMs`. */
  async *stream(request: ApiRequest, limitMs: number, signal: AbortSignal): AsyncGenerator<unknown[]> {
    const attempt = await this.#begin(limitMs, signal);
    try {
      yield* jsonLines(await this.#open(request, attempt.signal));
    } catch (error) {
      throw this.#failure(error, attempt.signal, signal);
    } finally {
      attempt.end();
    }
  }

  close(): void {
    this.#closed = true;
    for (const attempt of this.#underWay) attempt.abort(new Error('the store was closed'));
    this.#connection.close();
  }

  #inTurn(send: () => Promise<unknown>, signal: AbortSignal): Promise<unknown> {
    const { size, pending } = this.#turns;
    this.#turns.concurrency = MIN_CONNECTIONS + Math.floor((size + pending) / REQUESTS_PER_FURTHER_CONNECTION);
    return this.#turns.add(send, { signal });
  }

  /** Repeats only what is certain to have had no effect: a read, or a write that was turned away at the door. */
  async #open({ method, path, query, accept, body, once }: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const json = body && JSON.stringify(body);
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    // Node does not frame a DELETE's body by itself, and the server would then delete without the preconditions.
    const framing = json && { 'Content-Type': type, 'Content-Length': Buffer.byteLength(json) };
    const request: HttpRequest = {
      method,
      path: query ? `${path}?${new URLSearchParams(query)}` : path,
      headers: { Accept: accept ?? 'application/json', ...framing },
      body: json,
    };
    const giveUpAt = performance.now() + this.timeoutMs;
    for (let first = true; ; first = false) {
      const response = await this.#connection.send(request, signal).catch((error: unknown) => {
        this.#connection.dropIdleConnections();
        // The server may close an idle connection just as it is reused.
        if (first && method === 'GET' && isRecord(error) && error.code === 'ECONNRESET') return undefined;
        throw error;
      });
      if (!response) continue;
      const { statusCode = 0, headers } = response;
      if (statusCode < 300) return response;

      const error = refusal(this.description, statusCode, tryParseJson(await text(response)));
      const pauseMs = (Number(headers['retry-after']) || 1) * 1000;
      if (statusCode === 401 && first) this.#connection.forgetCredentials();
      else if (statusCode === 429 && !once && performance.now() + pauseMs < giveUpAt)
        await delay(pauseMs, null, { signal });
      else throw error;
    }
  }

  /** The deadline starts once there are credentials: a plug-in that asks for a login has a limit of its own. */
  async #begin(
    limitMs: number,
    caller: AbortSignal,
  ): Promise<{ readonly signal: AbortSignal; readonly end: () => void }> {
    if (!this.#closed && !caller.aborted) {
      await this.#connection
        .ready(caller)
        .catch((error: unknown) => Promise.reject(this.#failure(error, caller, caller)));
    }
    caller.throwIfAborted();
    if (this.#closed) throw new StoreError('Unavailable', `${this.description}: the store was closed`);
    const { attempt, release } = linked(caller);
    const timer = setTimeout(() => attempt.abort(new Error(`no answer within ${limitMs} ms`)), limitMs);
    this.#underWay.add(attempt);
    const end = (): void => {
      clearTimeout(timer);
      release();
      this.#underWay.delete(attempt);
    };
    return { signal: attempt.signal, end };
  }

  #failure(error: unknown, attempt: AbortSignal, caller: AbortSignal): unknown {
    if (caller.aborted) return caller.reason;
    if (isStoreError(error)) return error;
    const cause: unknown = attempt.aborted ? attempt.reason : error;
    const why = isRecord(cause) ? cause.message || cause.code : cause;
    return new StoreError('Unavailable', `${this.description} is unavailable: ${why}`, { cause });
  }
}
