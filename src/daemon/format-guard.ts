import { messageOf } from '../crd/errors.ts';
import type { Context } from '../runtime/context.ts';
import { abortable, NEVER } from '../store/abortable.ts';
import { formatProblem, type StoreError, type StoreIdentity } from '../store/store.ts';

export interface Identified {
  readonly description: string;
  identity(signal: AbortSignal): Promise<StoreIdentity>;
}

/** Keeps a daemon from writing to a store whose format has been raised under it. It costs nothing while none writes. */
export class FormatGuard {
  readonly #store: Identified;
  readonly #context: Context;
  readonly #maxAgeMs: number;
  #askedAt = Number.NEGATIVE_INFINITY;
  #known = false;
  #problem: StoreError | undefined;
  #asking: Promise<unknown> | undefined;

  constructor(store: Identified, context: Context, maxAgeMs: number) {
    this.#store = store;
    this.#context = context;
    this.#maxAgeMs = maxAgeMs;
  }

  /** Reads the identity, and takes note of its format. */
  async identity(signal: AbortSignal): Promise<StoreIdentity> {
    const askedAt = this.#context.clock.now();
    const identity = await this.#store.identity(signal);
    if (askedAt < this.#askedAt) return identity;
    const problem = formatProblem(this.#store.description, identity);
    if (problem && !this.#problem) {
      this.#context.log.error({ error: messageOf(problem) }, 'the store has a newer format; writing nothing to it');
    }
    this.#problem = problem;
    this.#askedAt = askedAt;
    this.#known = true;
    return identity;
  }

  /** Makes the next write ask again. */
  doubt(): void {
    this.#askedAt = Number.NEGATIVE_INFINITY;
  }

  /** Throws if the format is too new. An urgent write goes by the last answer, so that no heartbeat comes late. */
  async permitWrite(urgent: boolean, signal: AbortSignal): Promise<void> {
    if (this.#context.clock.now() - this.#askedAt > this.#maxAgeMs) {
      this.#asking ??= this.identity(NEVER).finally(() => {
        this.#asking = undefined;
      });
      if (urgent && this.#known && !this.#problem) this.#asking.catch(() => {});
      else await abortable(this.#asking, signal);
    }
    if (this.#problem) throw this.#problem;
  }
}
