import { scheduleOf } from '../../src/controllers/agent/files/timer-drop-in.ts';
import type { Entry } from '../../src/unit/syntax.ts';

/** Times on the wall clock. */
export interface TimerState {
  /** Its start, or the last daemon reload: systemd counts OnActiveSec= from there. */
  countsFrom: number;
  armedAt: number;
  /** From its stamp file, if it has not fired since. */
  stamp?: number;
  lastTrigger?: number;
}

/** Knows OnActiveSec= and OnUnitActiveSec= in plain seconds, and OnCalendar= as `*:*:0/SECONDS` or a date in UTC. */
export function nextElapse(entries: readonly Entry[], timer: TimerState, lastRun: number | undefined, now: number) {
  const last = timer.lastTrigger ?? timer.stamp;
  const elapseOf = ({ key, value }: Entry) => {
    const ms = Number(value) * 1000;
    if (key === 'OnActiveSec')
      return last !== undefined && timer.countsFrom + ms <= now ? Number.NaN : timer.countsFrom + ms;
    if (key === 'OnUnitActiveSec') return (Math.max(lastRun ?? 0, timer.lastTrigger ?? 0) || Number.NaN) + ms;
    const base = last ?? timer.armedAt;
    const step = Number(/^\*:\*:0\/(\d+)$/.exec(value)?.[1]) * 1000;
    const time = step ? (Math.floor(base / step) + 1) * step : Date.parse(value);
    return time > base ? time : Number.NaN;
  };
  const times = scheduleOf(entries).map(elapseOf).filter(Number.isFinite);
  return times.length > 0 ? Math.min(...times) : undefined;
}

export const stampPath = (name: string) => `/var/lib/systemd/timers/stamp-${name}`;
