import type { Readable } from 'node:stream';

/** Above journald's own limit for a line of a unit's output, 48 KiB. */
export const MAX_LINE = 64 * 1024;

/** A stream's lines, in the batches in which they arrive and no faster than they are taken. A longer line is cut. */
export async function* lineBatches(stream: Readable, maxLength = MAX_LINE): AsyncGenerator<string[]> {
  const cut = (line: string): string => (line.length > maxLength ? `${line.slice(0, maxLength)}…` : line);
  let unfinished = '';
  for await (const chunk of stream.setEncoding('utf8')) {
    const lines = `${unfinished}${chunk}`.split('\n').map(cut);
    unfinished = lines.pop() ?? '';
    if (lines.length > 0) yield lines;
  }
  if (unfinished) yield [unfinished];
}
