/** What is added to a timer so that neither a move, an edit nor a daemon reload repeats or loses a tick. */
import type { Entry } from '../../../unit/syntax.ts';
import { parseTimespan } from '../../../unit/timespan.ts';
import type { Ticks } from '../state/ticks.ts';

const SCHEDULE = /^On(Active|Boot|Startup|UnitActive|UnitInactive)Sec$|^OnCalendar$/;
/** systemd's calendar ends in 2199. */
const NEVER = Date.UTC(2199, 0);

/** The settings that make up the schedule. An empty one of any kind clears all before it. */
export function scheduleOf(entries: readonly Entry[]): Entry[] {
  const all = entries.filter(({ section, key }) => section === 'Timer' && SCHEDULE.test(key));
  return all.slice(all.findLastIndex(({ value }) => value === '') + 1);
}

/**
 * systemd counts OnActiveSec= afresh at every start and at every daemon reload. Once the timer has fired, each is
 * therefore replaced by the date that it stands for, which comes only once.
 */
export function timerDropIn(entries: readonly Entry[], ticks: Ticks | undefined): string[] {
  if (!ticks) return [];
  const { lastTrigger, armedAt, resumed, nextRun } = ticks;
  const schedule = scheduleOf(entries);
  const dated = ({ key, value }: Entry): string => {
    if (key !== 'OnActiveSec') return `${key}=${value}`;
    return onDate(armedAt === undefined ? 0 : armedAt + (parseTimespan(value) ?? Infinity));
  };
  const lines = [
    ...(lastTrigger !== undefined && schedule.some(({ key }) => key === 'OnActiveSec')
      ? ['OnCalendar=', ...schedule.map(dated)]
      : []),
    ...(nextRun === undefined ? [] : [onDate(nextRun)]),
    ...(resumed ? ['Persistent=true'] : []),
  ];
  return lines.length > 0 ? ['[Timer]', ...lines] : [];
}

function onDate(time: number): string {
  return `OnCalendar=${new Date(Math.min(time, NEVER)).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
