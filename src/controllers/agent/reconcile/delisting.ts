import { isRetired } from '../../../crd/assignment.ts';
import { DEFAULT_SHUTDOWN_DELAY_SECONDS } from '../../../crd/endpoint.ts';
import type { Clock } from '../../../runtime/clock.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import type { Assignments } from '../sources/assignments.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';
import { isWell } from '../state/vitals.ts';

const POLL_MS = 200;
/** A status that the store does not take holds up a stop for no longer than this. */
const STORE_PATIENCE_MS = 10_000;

interface Mark {
  /** The unit whose stop it is for. That may take others along. */
  readonly by: string;
  readonly invocation: string;
  readonly at: number;
  /** When the store was seen to know. */
  storedAt?: number;
}

/** Takes instances out of the endpoints before they stop, and gives their clients time to learn of it. */
export class Delisting {
  readonly #assignments: Assignments;
  readonly #clock: Clock;
  readonly #wake: (name: string) => void;
  readonly #marks = new Map<string, Mark>();

  constructor(assignments: Assignments, clock: Clock, wake: (name: string) => void) {
    this.#assignments = assignments;
    this.#clock = clock;
    this.#wake = wake;
  }

  /** Has these units leave, all of which are active. Returns how long to wait before asking again, or 0 to stop them. */
  request(by: string, records: readonly UnitRecord[]): number {
    return Math.max(0, ...records.map((record) => this.#waitFor(by, record)));
  }

  isLeaving(name: string, invocation: string): boolean {
    return this.#marks.get(name)?.invocation === invocation;
  }

  /** The stop is over, or no longer wanted. */
  cancel(by: string): void {
    for (const [name, mark] of this.#marks) {
      if (mark.by !== by) continue;
      this.#marks.delete(name);
      if (name !== by) this.#wake(name);
    }
  }

  #waitFor(by: string, record: UnitRecord): number {
    const { vitals, run, revision } = record;
    const name = nameOf(record);
    const own = this.#assignments.own(record);
    const delayMs = (own?.spec.shutdownDelaySeconds ?? DEFAULT_SHUTDOWN_DELAY_SECONDS) * 1000;
    // What does not serve is in no list.
    if (!own || delayMs === 0 || !vitals?.ports || !isWell(vitals) || isJob(parseWorkload(revision))) return 0;
    const now = this.#clock.now();
    const known = this.isLeaving(name, run.invocation) ? this.#marks.get(name) : undefined;
    const mark = known ?? { by, invocation: run.invocation, at: now };
    this.#marks.set(name, mark);
    if (!known && name !== by) this.#wake(name);
    if (own.status?.leaving || isRetired(own) || now >= mark.at + STORE_PATIENCE_MS) mark.storedAt ??= now;
    return mark.storedAt === undefined ? POLL_MS : mark.storedAt + delayMs - now;
  }
}
