import { closest, distance } from 'fastest-levenshtein';
import { oneLine } from '../crd/printable.ts';

/** A mistake in a Unit. `field` is a path such as `spec.content`; `line` counts within the unit file. */
export class UnitError extends Error {
  readonly field: string;
  readonly line: number | undefined;
  readonly problem: string;

  constructor(field: string, problem: string, line?: number) {
    super(oneLine(`${field}${line === undefined ? '' : `, line ${line}`}: ${problem}`));
    this.field = field;
    this.line = line;
    this.problem = problem;
  }
}

export function contentError(line: number, problem: string): UnitError {
  return new UnitError('spec.content', problem, line);
}

/** Users' text for a message: quoted, escaped and short. */
export function quote(text: string): string {
  return oneLine(JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text));
}

/** `; did you mean "x"?` when one of the known words is close, and nothing otherwise. */
export function suggestion(word: string, known: readonly string[]): string {
  if (known.length === 0 || word.length > 255) return '';
  const lower = known.map((each) => each.toLowerCase());
  const best = closest(word.toLowerCase(), lower);
  const near = distance(word.toLowerCase(), best) <= Math.max(2, best.length / 3);
  return near ? `; did you mean "${known[lower.indexOf(best)]}"?` : '';
}
