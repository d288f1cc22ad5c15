import { uptime } from 'node:os';

/** /proc/uptime itself moves only every 10 ms. */
const FRESH_MS = 1;

let last = { readAt: Number.NEGATIVE_INFINITY, value: 0 };

/** What /proc/uptime says, in milliseconds. A pass asks several times for each unit, so a fresh reading is used again. */
export function uptimeMs(): number {
  const now = performance.now();
  if (now - last.readAt >= FRESH_MS) last = { readAt: now, value: Math.round(uptime() * 1000) };
  return last.value;
}
