import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import { systemClock } from '../../runtime/clock.ts';
import { type Context, type Metrics, noMetrics } from '../../runtime/context.ts';
import { printable } from '../terminal.ts';

/** The real clock, and JSON logs on standard error. */
export function createContext(level: string, metrics: Metrics = noMetrics): Context & { readonly log: Logger } {
  const stream = destination({ fd: 2, sync: true });
  // A full disk or a closed pipe costs the log, never the daemon.
  stream.on('error', () => {});
  const log = pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      hooks: { streamWrite: printable },
    },
    stream,
  );
  return { clock: systemClock, log, metrics, random: Math.random };
}
