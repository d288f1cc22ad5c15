export interface Clock {
  /** Milliseconds on a monotonic clock. Every duration and deadline uses this one. */
  now(): number;
  /** The wall clock, for timestamps that people read. */
  date(): Date;
  /** Calls back once after `ms`. Returns the function that cancels it. */
  after(ms: number, callback: () => void): () => void;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  date: () => new Date(),
  after(ms, callback) {
    // A timer waits at least a millisecond, which would add up along a unit's way to its host.
    if (ms <= 0) {
      const immediate = setImmediate(callback);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(callback, Math.min(Math.ceil(ms), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};
