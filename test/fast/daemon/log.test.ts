import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { createLog, MAX_UNREAD_BYTES } from '../../../src/daemon/context.ts';

test('a log that nobody reads stays bounded, and later says how many lines it dropped', async () => {
  const stream = new PassThrough({ encoding: 'utf8' });
  const log = createLog('info', stream);
  const text = 'x'.repeat(MAX_UNREAD_BYTES / 10);
  for (let count = 0; count < 25; count++) log.info({ text }, 'long');

  let read = '';
  const drained = once(stream, 'drain');
  stream.on('data', (chunk) => {
    read += chunk;
  });
  await drained;
  await once(stream.end(), 'end');
  const lines = read
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ msg }) => msg === 'long')).toHaveLength(10);
  expect(lines.at(-1)).toMatchObject({ level: 'error', lines: 15 });
});
