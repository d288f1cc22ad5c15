const DAY = 86_400_000;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(usec|us|µs|μs)$/, 0.001],
  [/^(msec|ms)$/, 1],
  [/^(seconds?|sec|s|)$/, 1000],
  [/^(minutes?|min|m)$/, 60_000],
  [/^(hours?|hr|h)$/, 3_600_000],
  [/^(days?|d)$/, DAY],
  [/^(weeks?|w)$/, 7 * DAY],
  [/^(months?|M)$/, 30.4375 * DAY],
  [/^(years?|y)$/, 365.25 * DAY],
];

/** A time span such as `1h 30min`, in milliseconds. Undefined for `infinity`, and for what systemd would ignore. */
export function parseTimespan(text: string): number | undefined {
  let total = 0;
  let length = 0;
  for (const [part, amount, unit = ''] of text.matchAll(/\s*(\d+(?:\.\d+)?|\.\d+)\s*(\p{L}*)/guy)) {
    total += Number(amount) * (UNITS.find(([name]) => name.test(unit))?.[1] ?? Number.NaN);
    length += part.length;
  }
  return length > 0 && length === text.length && !Number.isNaN(total) ? total : undefined;
}
