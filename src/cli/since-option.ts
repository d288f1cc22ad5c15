import { InvalidArgumentError } from 'commander';
import { sumOfParts } from '../config/values.ts';

const DATE_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** `1h30m` ago, or a date with perhaps a time, local unless it has a zone. In seconds since 1970. */
export function parseSince(text: string, nowMs: number): number {
  const ms = /^(\d+[smhd])+$/.test(text) ? nowMs - sumOfParts(text) : dateOf(text);
  if (Number.isNaN(ms)) {
    throw new InvalidArgumentError('It must be a duration such as 10m, or a time such as "2026-01-31 14:00".');
  }
  return Math.max(0, Math.floor(ms / 1000));
}

function dateOf(text: string): number {
  const [, day, time = '00:00', zone = ''] = DATE_TIME.exec(text) ?? [];
  // Date would take 30 February for a day in March.
  const exists = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  return exists ? Date.parse(`${day}T${time}${zone}`) : Number.NaN;
}
