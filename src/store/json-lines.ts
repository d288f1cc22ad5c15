import type { Readable } from 'node:stream';

/** A stream of one JSON value a line, in the batches in which they arrive. */
export async function* jsonLines(stream: Readable): AsyncGenerator<unknown[]> {
  let unfinished = '';
  for await (const chunk of stream.setEncoding('utf8')) {
    const lines = String(chunk).split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    if (lines.length > 0) yield lines.map((line): unknown => JSON.parse(line));
  }
  if (unfinished) throw new Error('the response was cut short');
}
