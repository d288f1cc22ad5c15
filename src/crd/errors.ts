import { oneLine } from './printable.ts';

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The only error that is shown on several lines. In any other, a line feed is taken for users' text, and escaped. */
export class LinesError extends Error {
  constructor(lines: readonly string[]) {
    super(lines.map(oneLine).join('\n'));
  }
}

export function linesOf(error: unknown): string[] {
  return error instanceof LinesError ? error.message.split('\n') : [oneLine(messageOf(error))];
}

/** A first line, with the others indented below it. */
export function hanging(lines: readonly string[]): string[] {
  return lines.map((line, index) => (index === 0 ? line : `  ${line}`));
}
