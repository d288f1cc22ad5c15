/** Answers that a real API server cannot be made to give on demand. */
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ApiClient } from '../../src/store/kubernetes/client.ts';
import { Connection } from '../../src/store/kubernetes/connection.ts';
import { watchAll } from '../../src/store/kubernetes/list-watch.ts';
import { eventually } from '../support/eventually.ts';

const { signal } = new AbortController();
const READ = { method: 'GET', path: '/' } as const;
const WRITE = { method: 'POST', path: '/', body: {} } as const;

type Answer = (response: ServerResponse) => void;
const ok: Answer = (response) => response.end('"ok"');
const hangUp: Answer = (response) => response.destroy();
const busy =
  (seconds: number): Answer =>
  (response) =>
    response.writeHead(429, { 'Retry-After': seconds }).end();

/** A client of a server that gives these answers in turn. */
async function scripted(...answers: Answer[]) {
  const seen = { times: [] as number[], queries: [] as URLSearchParams[], connections: 0 };
  const server = createServer((request, response) => {
    seen.queries.push(new URL(request.url, 'http://host').searchParams);
    answers[seen.times.push(performance.now()) - 1](response);
  });
  await once(server.on('connection', () => seen.connections++).listen(0, '127.0.0.1'), 'listening');
  const folder = mkdtempSync(join(tmpdir(), 'flotilla-kube-'));
  const kubeconfig = join(folder, 'config');
  const cluster = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    'insecure-skip-tls-verify': true,
  };
  const contexts = [{ name: 'a', context: { cluster: 'a' } }];
  writeFileSync(kubeconfig, JSON.stringify({ clusters: [{ name: 'a', cluster }], contexts }));
  const client = new ApiClient(new Connection({ kubeconfig, context: 'a' }), 30_000);
  onTestFinished(() => {
    client.close();
    server.close();
    rmSync(folder, { recursive: true });
  });
  return { client, seen };
}

test('requests share a connection', async () => {
  const { client, seen } = await scripted(ok, ok, ok);
  for (const request of [READ, WRITE, READ]) await client.request(request, signal);
  expect(seen.connections).toBe(1);
});

test('a write that was turned away is repeated after Retry-After', async () => {
  const { client, seen } = await scripted(busy(2), ok);
  expect(await client.request(WRITE, signal)).toBe('ok');
  expect(seen.times[1] - seen.times[0]).toBeGreaterThan(1900);
});

test('a Retry-After beyond the deadline is not waited for', async () => {
  const { client } = await scripted(busy(3600));
  await expect(client.request(READ, signal)).rejects.toThrow('429');
});

test('after a lost reply a read is repeated, and a write is not', async () => {
  const { client, seen } = await scripted(hangUp, ok, hangUp, ok);
  expect(await client.request(READ, signal)).toBe('ok');
  await expect(client.request(WRITE, signal)).rejects.toMatchObject({ code: 'Unavailable' });
  expect(seen.times).toHaveLength(3);
});

test("a proxy's 404 does not mean that the object is absent", async () => {
  const { client } = await scripted((response) => response.writeHead(404).end('<html>'));
  await expect(client.request(READ, signal)).rejects.toMatchObject({ code: 'Unavailable' });
});

test('a stream that stops in the middle of a line fails', async () => {
  const { client } = await scripted((response) => response.end('1\n2\n{"ty'));
  const lines = [];
  const read = async () => {
    for await (const batch of client.stream(READ, 30_000, signal)) lines.push(...batch);
  };
  await expect(read()).rejects.toMatchObject({ code: 'Unavailable' });
  expect(lines).toEqual([1, 2]);
});

test('a burst of requests waits for a few connections, and an urgent one passes it', async () => {
  const held: ServerResponse[] = [];
  let holding = true;
  const hold: Answer = (response) => (holding && response.req.method === 'GET' ? held.push(response) : ok(response));
  const { client, seen } = await scripted(...Array(33).fill(hold));
  const burst = Promise.all(Array.from({ length: 32 }, () => client.request(READ, signal)));
  await eventually(() => expect(held).toHaveLength(4));
  expect(await client.request({ ...WRITE, urgent: true }, signal)).toBe('ok');
  holding = false;
  held.forEach(ok);
  expect(await burst).toHaveLength(32);
  expect(seen.connections).toBe(5);
});

const frames =
  (...events: [string, string][]): Answer =>
  (response) => {
    const frame = ([type, resourceVersion]) => ({ type, object: { metadata: { resourceVersion } } });
    response.end(events.map((event) => `${JSON.stringify(frame(event))}\n`).join(''));
  };

test('a watch that the server cuts short resumes after its last event or bookmark', async () => {
  const answers = [frames(), frames(['ADDED', '2']), frames(['MODIFIED', '3'], ['BOOKMARK', '9']), frames()];
  const { client, seen } = await scripted(...answers, frames(['DELETED', '10']));
  const revisions = [];
  for await (const events of watchAll(client, { path: '/', query: {} }, '1', signal)) {
    if (revisions.push(...events.map(({ revision }) => revision)) === 3) break;
  }
  expect(revisions).toEqual(['2', '3', '10']);
  expect(seen.queries.map((query) => query.get('resourceVersion'))).toEqual(['1', '1', '2', '9', '9']);
});

test('a watch that never gets anywhere fails in the end', async () => {
  const { client } = await scripted(...Array(100).fill(frames()));
  Object.assign(client, { timeoutMs: 1000 });
  await expect(watchAll(client, { path: '/', query: {} }, '1', signal).next()).rejects.toThrow('keeps ending a watch');
});
