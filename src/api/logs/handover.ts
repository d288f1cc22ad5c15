import { abortable } from '../../store/abortable.ts';

interface Offer<T> {
  readonly value: T;
  readonly resolve: () => void;
  readonly reject: (why: Error) => void;
}

/** Passes values to one taker. Each giver waits until its value is taken, so nothing piles up. */
export class Handover<T> {
  readonly #offers: Offer<T>[] = [];
  readonly #listeners = new Set<(why: Error) => void>();
  #closed: Error | undefined;
  #wake = (): void => {};

  give(value: T): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw this.#closed;
      this.#offers.push({ value, resolve, reject });
      this.#wake();
    });
  }

  async take(signal: AbortSignal): Promise<T> {
    for (;;) {
      if (this.#closed) throw this.#closed;
      const offer = this.#offers.shift();
      offer?.resolve();
      if (offer) return offer.value;
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      await abortable(woken, signal);
    }
  }

  /** Returns the function that ends this. */
  onClose(listener: (why: Error) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  close(why: Error): void {
    this.#closed ??= why;
    for (const { reject } of this.#offers.splice(0)) reject(why);
    for (const listener of this.#listeners) listener(why);
    this.#wake();
  }
}
