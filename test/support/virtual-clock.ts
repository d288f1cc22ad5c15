import TinyQueue from 'tinyqueue';
import type { Clock } from '../../src/runtime/clock.ts';
import { type Context, noLog, noMetrics } from '../../src/runtime/context.ts';

interface Timer {
  readonly at: number;
  readonly order: number;
  callback: (() => void) | undefined;
}

const SPIN_LIMIT = 20_000;
const EPOCH = Date.UTC(2030, 0, 1);

/** Lets every promise that can settle do so. */
const settle = () => new Promise((resolve) => setImmediate(resolve));

/** Time that moves only when a test says so. Timers fire in order, and promises settle between them. */
export class VirtualClock implements Clock {
  readonly #timers = new TinyQueue<Timer>([], (a, b) => a.at - b.at || a.order - b.order);
  #now = 0;
  #order = 0;
  #firedWithoutTime = 0;

  now() {
    return this.#now;
  }

  date() {
    return new Date(EPOCH + this.#now);
  }

  after(ms: number, callback: () => void) {
    const timer: Timer = { at: this.#now + Math.max(0, Math.ceil(ms)), order: this.#order++, callback };
    this.#timers.push(timer);
    return () => {
      timer.callback = undefined;
    };
  }

  async advance(ms: number) {
    await this.#run(this.#now + ms, () => false);
  }

  /** Advances until the condition holds, and throws if it does not within `limitMs`. */
  async until(condition: () => unknown, limitMs = 600_000) {
    if (!(await this.#run(this.#now + limitMs, condition))) {
      throw new Error(`not within ${limitMs} virtual ms: ${condition}`);
    }
  }

  /** Advances until the promise settles, and returns its result. */
  async resolve<T>(promise: Promise<T>, limitMs?: number) {
    let settled = false;
    const done = () => {
      settled = true;
    };
    promise.then(done, done);
    await this.until(() => settled, limitMs);
    return promise;
  }

  async #run(end: number, condition: () => unknown) {
    await settle();
    while (!condition()) {
      while (this.#timers.length > 0 && !this.#timers.peek()?.callback) this.#timers.pop();
      const timer = this.#timers.peek();
      if (!timer || timer.at > end) {
        this.#now = end;
        return Boolean(condition());
      }
      this.#timers.pop();
      this.#firedWithoutTime = timer.at > this.#now ? 0 : this.#firedWithoutTime + 1;
      if (this.#firedWithoutTime > SPIN_LIMIT) throw new Error(`something spins at ${this.#now} virtual ms`);
      this.#now = timer.at;
      timer.callback?.();
      await settle();
    }
    return true;
  }
}

/** Uniform in [0, 1), the same for the same seed: a counter run through a 32-bit mixer. */
export function seededRandom(seed: number) {
  let counter = Math.imul(seed, 0x2545f491);
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}

export function testContext(clock: Clock, seed = 1): Context {
  return { clock, log: noLog, metrics: noMetrics, random: seededRandom(seed) };
}
