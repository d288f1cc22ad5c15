import { linked } from '../abortable.ts';
import { isStoreError, StoreError } from '../store.ts';
import { type Call, Unauthenticated } from './protocol.ts';
import { NotSent, type ServerLink } from './server-link.ts';

export interface Timers {
  now(): number;
  after(ms: number, callback: () => void): () => void;
}

export interface Credentials {
  token(): string | undefined;
  /** Called when a server does not know the token. Afterwards the call is made once more. */
  renew?(signal: AbortSignal): Promise<void>;
}

/** A caller that gives up after this long, as a heartbeat does after a third of its Lease, has found a bad server. */
const SUSPECT_AFTER_MS = 900;

/** A listing is many requests to the server's own store, each with its deadline. */
const LIST_DEADLINES = 12;

const READS: readonly Call['op'][] = ['identity', 'get', 'list'];

/** Several servers in front of one store. Calls go to one of them until it fails, and then to the next. */
export class Servers {
  readonly links: readonly ServerLink[];
  credentials: Credentials;
  readonly #timers: Timers;
  readonly #timeoutMs: number;
  readonly #description: string;
  readonly #streams = new Set<AbortController>();
  /** Counts the failovers. */
  #turn = 0;

  constructor(
    description: string,
    links: readonly ServerLink[],
    credentials: Credentials,
    timers: Timers,
    timeoutMs: number,
  ) {
    this.#description = description;
    this.links = links;
    this.credentials = credentials;
    this.#timers = timers;
    this.#timeoutMs = timeoutMs;
  }

  /** The whole answer, or a StoreError by the deadline. */
  async ask(call: Call, signal: AbortSignal): Promise<unknown[]> {
    try {
      return await this.askAs(this.credentials.token(), call, signal);
    } catch (error) {
      if (!(error instanceof Unauthenticated) || !this.credentials.renew) throw error;
      await this.credentials.renew(signal);
      return this.askAs(this.credentials.token(), call, signal);
    }
  }

  /** A write that may have arrived is never sent again. */
  async askAs(token: string | undefined, call: Call, signal: AbortSignal): Promise<unknown[]> {
    const problems = new Set<string>();
    for (let tries = 1; ; tries++) {
      const [turn, started] = [this.#turn, this.#timers.now()];
      try {
        return await this.#askCurrent(token, call, signal);
      } catch (error) {
        const slow = signal.aborted && this.#timers.now() - started >= SUSPECT_AFTER_MS;
        if (slow) this.#failOver(turn);
        if (signal.aborted || !isStoreError(error, 'Unavailable')) throw error;
        this.#failOver(turn);
        problems.add(error.message);
        const repeatable = error instanceof NotSent || READS.includes(call.op);
        if (!repeatable || tries === this.links.length) throw new StoreError('Unavailable', [...problems].join('; '));
      }
    }
  }

  /** An answer with no end. It breaks at a failover, since a server that has lost its store may merely be silent. */
  async *follow(call: Call, signal: AbortSignal): AsyncGenerator<unknown> {
    const { attempt, release } = linked(signal);
    this.#streams.add(attempt);
    try {
      yield* this.#current.send(call, this.credentials.token(), attempt.signal);
    } finally {
      this.#streams.delete(attempt);
      release();
    }
  }

  close(): void {
    for (const link of this.links) link.close();
  }

  get #current(): ServerLink {
    const link = this.links[this.#turn % this.links.length];
    if (!link) throw new StoreError('Unavailable', `${this.#description} names no server`);
    return link;
  }

  async #askCurrent(token: string | undefined, call: Call, signal: AbortSignal): Promise<unknown[]> {
    const { attempt, release } = linked(signal);
    const ms = this.#timeoutMs * (call.op === 'list' ? LIST_DEADLINES : 1);
    const cancel = this.#timers.after(ms, () =>
      attempt.abort(new StoreError('Unavailable', `${this.#description} is unavailable: no answer within ${ms} ms`)),
    );
    try {
      const values: unknown[] = [];
      for await (const value of this.#current.send(call, token, attempt.signal)) values.push(value);
      return values;
    } finally {
      cancel();
      release();
    }
  }

  #failOver(turn: number): void {
    if (turn !== this.#turn || this.links.length === 1) return;
    this.#turn++;
    const reason = new StoreError('Unavailable', `${this.#description}: a server failed, and another takes over`);
    for (const stream of this.#streams) stream.abort(reason);
  }
}
