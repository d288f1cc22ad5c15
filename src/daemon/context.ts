import type { Writable } from 'node:stream';
import { type Logger, pino, stdTimeFunctions } from 'pino';
import { printable } from '../crd/printable.ts';
import { systemClock } from '../runtime/clock.ts';
import { type Context, type Metrics, noMetrics } from '../runtime/context.ts';

/** Holds the lines for about 80,000 placements. */
export const MAX_UNREAD_BYTES = 16 * 2 ** 20;

/** The real clock, and JSON logs on standard error. */
export function createContext(level: string, metrics: Metrics = noMetrics): Context & { readonly log: Logger } {
  return { clock: systemClock, log: createLog(level, process.stderr), metrics, random: Math.random };
}

/** A reader that stalls costs lines, never a heartbeat. pino's own destination would sleep until the pipe has room. */
export function createLog(level: string, stream: Writable): Logger {
  let dropped = 0;
  const write = (line: string): void => {
    if (stream.writableLength < MAX_UNREAD_BYTES) stream.write(printable(line));
    else dropped++;
  };
  const formatters = { level: (label: string) => ({ level: label }) };
  const log = pino({ level, base: undefined, timestamp: stdTimeFunctions.isoTime, formatters }, { write });
  stream.on('drain', () => {
    if (dropped > 0) log.error({ lines: dropped }, 'dropped lines of this log, because nothing was reading it');
    dropped = 0;
  });
  return log;
}
