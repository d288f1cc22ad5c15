import type { Clock } from '../../../runtime/clock.ts';
import { HOLD_MS, type Systemd } from '../../../systemd/systemd.ts';

export const RENEW_MS = HOLD_MS / 3;

/** Keeps the starts of units held from one pass to the next, while their files are about to change. */
export class Holds {
  readonly #systemd: Systemd;
  readonly #clock: Clock;
  readonly #renewedAt = new Map<string, number>();

  constructor(systemd: Systemd, clock: Clock) {
    this.#systemd = systemd;
    this.#clock = clock;
  }

  has(name: string): boolean {
    return this.#renewedAt.has(name);
  }

  /** Notes a hold that has just been made. */
  made(name: string): void {
    this.#renewedAt.set(name, this.#clock.now());
  }

  async keep(name: string, names: readonly string[], signal: AbortSignal): Promise<void> {
    if (this.#clock.now() < (this.#renewedAt.get(name) ?? -Infinity) + RENEW_MS) return;
    await this.#systemd.holdStarts(name, names, signal);
    this.made(name);
  }

  async release(name: string, signal: AbortSignal): Promise<void> {
    await this.#systemd.releaseStarts(name, signal);
    this.#renewedAt.delete(name);
  }
}
