import type { Clock } from '../../../runtime/clock.ts';

const MAX_IN_FLIGHT = 32;
/** A request that takes longer gives up its turn, so that one which never ends holds up nobody. */
const TURN_MS = 2000;

/** Limits how many starts and stops systemd is given at once. A unit that must wait is decided afresh when its turn comes. */
export class StartLimiter {
  readonly #clock: Clock;
  /** When each turn began, oldest first. */
  readonly #taken = new Map<string, number>();
  readonly #line = new Set<string>();
  #called = new Set<string>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** When `call` next has somebody to call. */
  get nextCallMs(): number | undefined {
    if (this.#line.size === 0) return undefined;
    const [oldest = 0] = this.#taken.values();
    return this.#free() > 0 ? 0 : oldest + TURN_MS - this.#clock.now();
  }

  /** The units whose turn it is. */
  call(): ReadonlySet<string> {
    this.#called = new Set();
    const free = this.#free();
    for (const name of this.#line) {
      if (this.#called.size >= free) break;
      this.#line.delete(name);
      this.#called.add(name);
    }
    return this.#called;
  }

  /** Returns false, and puts the unit in line, if it must wait. An `urgent` one passes those in line. */
  take(name: string, urgent: boolean): boolean {
    const allowed =
      this.#called.has(name) || (urgent ? this.#free() > -MAX_IN_FLIGHT : this.#line.size === 0 && this.#free() > 0);
    this.#taken.delete(name);
    if (allowed) this.#taken.set(name, this.#clock.now());
    else this.#line.add(name);
    return allowed;
  }

  release(name: string): void {
    this.#taken.delete(name);
  }

  #free(): number {
    for (const [name, since] of this.#taken) {
      if (since + TURN_MS > this.#clock.now()) break;
      this.#taken.delete(name);
    }
    return MAX_IN_FLIGHT - this.#taken.size;
  }
}
