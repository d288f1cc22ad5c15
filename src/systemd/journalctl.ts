/** What to ask journalctl for an instance's lines, wherever it then runs. */
import { targetOf } from '../crd/drop-in.ts';
import type { LogQuery } from '../crd/logs.ts';
import { patternOf, unitNameProblem } from '../unit/name.ts';

/** The option by which journalctl selects a unit of the system's manager, or of the user's. */
export type UnitOption = '--unit' | '--user-unit';

/** Prints one line for each entry, the latest first. */
export const COUNTING: readonly string[] = ['--reverse', '--quiet', '--output=json', '--output-fields=PRIORITY'];

/** The unit whose output is meant: for a drop-in, its target. Names come from afar, so this checks them again. */
export function loggedUnit(instance: string): string {
  const unitName = targetOf(instance);
  const problem = unitNameProblem(unitName);
  if (problem) throw new Error(problem);
  return unitName;
}

/** A template stands for its instances. */
export function journalctl(
  { unitName, lines, since, follow }: LogQuery,
  options: readonly UnitOption[],
): [program: string, ...args: string[]] {
  const pattern = patternOf(loggedUnit(unitName));
  return [
    'journalctl',
    '--no-pager',
    ...options.map((option) => `${option}=${pattern}`),
    lines === undefined ? '--no-tail' : `--lines=${lines}`,
    ...(since ? [`--since=@${since}`] : []),
    ...(follow ? ['--follow'] : []),
  ];
}

/**
 * Keeps only the limit that binds, `lines` or `since`. Given both, journalctl shows the first lines, the last or all,
 * by its version. And when it follows with `--lines` a unit that has written nothing yet, it loses the first lines.
 * `read` runs journalctl with `COUNTING`.
 */
export async function withOneLimit(
  query: LogQuery,
  read: (query: LogQuery) => AsyncIterable<readonly string[]>,
): Promise<LogQuery> {
  const { lines, since, follow } = query;
  if (lines === undefined || (since === undefined && !follow)) return query;
  let count = 0;
  for await (const batch of read({ ...query, lines: lines + 1, follow: false })) count += batch.length;
  return count > lines ? { ...query, since: undefined } : { ...query, lines: undefined };
}
