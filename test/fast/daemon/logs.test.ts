import { connect } from 'node:net';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseSince } from '../../../src/cli/since-option.ts';
import { loopbackEndpoint } from '../../../src/config/values.ts';
import { lineBatches } from '../../../src/crd/lines.ts';
import type { Journal } from '../../../src/crd/logs.ts';
import { serveLogPort } from '../../../src/daemon/log-port.ts';
import { systemClock } from '../../../src/runtime/clock.ts';
import { untilAborted } from '../../../src/runtime/wait.ts';
import { eventually } from '../../support/eventually.ts';
import { testContext } from '../../support/virtual-clock.ts';

describe('--since', () => {
  const now = Date.parse('2026-03-10T12:00:00Z');

  test.each([
    ['10m', '2026-03-10T11:50:00Z'],
    ['2d1h30s', '2026-03-08T10:59:30Z'],
    ['99999d', '1970-01-01T00:00:00Z'],
    ['2026-03-01', '2026-03-01T00:00:00'],
    ['2026-03-01 14:05', '2026-03-01T14:05:00'],
    ['2026-03-01T14:05:06.7+02:00', '2026-03-01T12:05:06Z'],
  ])('reads %s', (given, time) => expect(parseSince(given, now)).toBe(Date.parse(time) / 1000));

  test.each(['', '10', '-5m', '5ms', 'yesterday', '2026-02-30', '2026-13-01', '2026-03-01 25:00'])(
    'refuses "%s"',
    (given) => expect(() => parseSince(given, now)).toThrow('such as 10m'),
  );
});

test('lines are joined across chunks, and cut at a length', async () => {
  const chunks = ['a\nb', [0xc3], [0xa9, 10], 'long', 'er and', ' longer\n\nlast'].map((each) => Buffer.from(each));
  const lines = await Readable.from(lineBatches(Readable.from(chunks), 5)).toArray();
  expect(lines.flat()).toEqual(['a', 'bé', 'longe…', '', 'last']);
});

describe("the port for a pod's logs", () => {
  const QUERY = '{"unitName":"web.service"}\n';

  async function ask(request: string, journal: Journal, sharesNetwork = async () => false) {
    const parts = { journal, host: { sharesNetwork }, context: testContext(systemClock) };
    const { address, close } = await serveLogPort(loopbackEndpoint('127.0.0.1:0'), parts);
    onTestFinished(close);
    const socket = connect(address.port, '127.0.0.1');
    socket.write(request);
    return socket;
  }
  const echo: Journal = async function* ({ unitName }) {
    yield [unitName];
  };

  test.each([':8082', '0.0.0.0:8082', '[::]:8082', '192.0.2.1:8082', 'localhost:8082', '127.example.com:8082'])(
    'cannot be at %s',
    (address) => expect(() => loopbackEndpoint(address)).toThrow('not on loopback'),
  );

  test('says where the lines end', async () => {
    expect(await text(await ask(QUERY, echo))).toBe('{"lines":["web.service"]}\n{"end":true}\n');
  });

  test.each(['GET / HTTP/1.1\r\n\r\n', '{"unitName":"a.service","lines":-1}\n', `${' '.repeat(9000)}${QUERY}`])(
    'refuses what is no query (%#)',
    async (request) => expect(await text(await ask(request, echo))).toMatch(/^{"error":"[^"]*not understand.*}\n$/),
  );

  test("serves nothing on the host's network, nor when it cannot tell", async () => {
    expect(JSON.parse(await text(await ask(QUERY, echo, async () => true)))).toMatchObject({ closed: true });
    const unsure = () => Promise.reject(new Error('cannot tell'));
    expect(await text(await ask(QUERY, echo, unsure))).toBe('{"error":"cannot tell"}\n');
  });

  test('reads no further than the reader, and stops when that leaves', async () => {
    let [sent, seen, ended] = [0, -1, false];
    const socket = await ask(QUERY, async function* () {
      try {
        for (; sent < 10_000; sent++) yield ['x'.repeat(60_000)];
      } finally {
        ended = true;
      }
    });
    await eventually(() => {
      const still = sent > 0 && sent === seen;
      seen = sent;
      return still;
    });
    expect(sent).toBeLessThan(1000);
    socket.destroy();
    await eventually(() => ended);
  });

  test('stops waiting for lines when the reader leaves', async () => {
    let reading: AbortSignal | undefined;
    const socket = await ask(QUERY, async function* (_, signal) {
      reading = signal;
      yield* await untilAborted(signal).then(() => []);
    });
    await eventually(() => reading !== undefined);
    socket.end();
    await eventually(() => reading?.aborted, { timeoutMs: 5000 });
  });
});
