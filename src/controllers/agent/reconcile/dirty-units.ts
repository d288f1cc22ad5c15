import type { Clock } from '../../../runtime/clock.ts';

/** Which units need a look, and when. */
export class DirtyUnits {
  readonly #clock: Clock;
  readonly #onWake: () => void;
  #due = new Set<string>();
  readonly #blocked = new Set<string>();
  readonly #timers = new Map<string, () => void>();

  constructor(clock: Clock, onWake: () => void) {
    this.#clock = clock;
    this.#onWake = onWake;
  }

  wake(names: Iterable<string>): void {
    for (const name of names) this.#due.add(name);
    if (this.#due.size > 0) this.#onWake();
  }

  wakeAfter(name: string, ms: number): void {
    this.#timers.get(name)?.();
    const cancel = this.#clock.after(ms, () => this.wake([name]));
    this.#timers.set(name, cancel);
  }

  /** The unit waits for something that another's progress may bring. */
  block(name: string): void {
    this.#blocked.add(name);
  }

  wakeBlocked(): void {
    this.wake(this.#blocked);
  }

  /** The units that are due, after those given. Each is clean until it is woken or put back. */
  take(first: Iterable<string>): Set<string> {
    const names = new Set([...first, ...this.#due]);
    this.#due = new Set();
    for (const name of names) {
      this.#blocked.delete(name);
      this.#timers.get(name)?.();
      this.#timers.delete(name);
    }
    return names;
  }

  /** For the pass that follows a failed one, which has a pause of its own. */
  putBack(names: Iterable<string>): void {
    for (const name of names) this.#due.add(name);
  }

  stop(): void {
    for (const cancel of this.#timers.values()) cancel();
  }
}
