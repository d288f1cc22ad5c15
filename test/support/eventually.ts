import { setTimeout as sleep } from 'node:timers/promises';

export interface Patience {
  readonly timeoutMs?: number;
  readonly intervalMs?: number;
}

/**
 * Repeats `check` until it neither throws nor returns `false`, and gives its result. When time runs out, fails with
 * the last error. The timeout only ends a hung test, so it is generous.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 60_000, intervalMs = 50 }: Patience = {},
): Promise<Exclude<T, false>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    try {
      const result = await check();
      if (result === false) throw new Error(`still false after ${timeoutMs} ms: ${check}`);
      return result as Exclude<T, false>;
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(intervalMs);
  }
}

/** Fails as soon as `check` throws or returns `false` within `durationMs`. For showing that nothing happens. */
export async function consistently(check: () => unknown, durationMs: number, intervalMs = 100): Promise<void> {
  const deadline = performance.now() + durationMs;
  for (;;) {
    if ((await check()) === false) throw new Error(`became false: ${check}`);
    if (performance.now() > deadline) return;
    await sleep(intervalMs);
  }
}
