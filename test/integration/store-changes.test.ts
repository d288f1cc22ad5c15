/** What a running server makes of a store that is not what it was, or not what it must be. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import Libsql from 'libsql';
import { expect, onTestFinished, test } from 'vitest';
import { checkVersion } from '../../src/store/minimum-version.ts';
import { TOKEN } from '../support/api.ts';
import { startFlotilla } from '../support/cli.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { freePort } from '../support/ports.ts';

function serve(args: string[], env = {}) {
  const server = startFlotilla(['server', ...args], { env });
  onTestFinished(async () => void (await server.stop('SIGKILL')));
  return { ...server, says: (text: RegExp) => eventually(() => expect(server.output.stderr).toMatch(text)) };
}

test('a leader starts afresh in a store with another identity, and in a newer format its API writes nothing', async () => {
  const path = join(folderWith(), 'store.db');
  const address = `127.0.0.1:${await freePort()}`;
  const server = serve(['--store', `sqlite:${path}`, '--ttl', '3s', '--listen', address], {
    FLOTILLA_API_TOKEN: TOKEN,
  });
  await server.says(/"leading"/);
  const file = new Libsql(path);
  onTestFinished(() => void file.close());
  file.exec('PRAGMA busy_timeout = 30000');
  const setIdentity = (format: number) => file.exec(`UPDATE identity SET value = '{"id":"other","format":${format}}'`);
  const send = async (method: string, path: string, body?: object) => {
    const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
    return (await fetch(`http://${address}/fleet/v1/${path}`, { method, headers, body: JSON.stringify(body) })).status;
  };
  const options = [{ section: 'Service', name: 'ExecStart', value: '/bin/true' }];

  setIdentity(1);
  await server.says(/its identity has changed","msg":"no longer leading".*"leading"/s);
  expect(await send('PUT', 'units/old.service', { desiredState: 'loaded', options })).toBe(201);

  setIdentity(2);
  await server.says(/has format 2.*"no longer leading"/);
  const head = () => file.prepare('SELECT max(revision) FROM changes').raw().all();
  const before = head();
  expect([
    await send('PUT', 'units/new.service', { desiredState: 'loaded', options }),
    await send('PUT', 'units/old.service', { desiredState: 'launched' }),
    await send('DELETE', 'units/old.service'),
    await send('PATCH', 'machines', [{ op: 'add', path: '/a/metadata/k', value: 'v' }]),
  ]).toEqual([503, 503, 503, 503]);
  await server.stop();
  expect(head()).toEqual(before);
});

test.each([
  ['etcd', '3.3.27', false],
  ['etcd', '3.4.0', true],
  ['etcd', '3.10.1', true],
  ['etcd', '4.0.0', true],
  ['etcd', undefined, true],
  ['Kubernetes', 'v1.9.0', false],
  ['Kubernetes', 'v1.30.14-eks-3abbec1', false],
  ['Kubernetes', 'v1.31.0+k3s1', true],
] as const)('%s %s is supported: %s', (product, version, supported) => {
  const check = expect(() => checkVersion('the store', product, version));
  if (supported) check.not.toThrow();
  else check.toThrow(`the store is version ${version}, but Flotilla needs ${product}`);
});

test('a server waits for a store that is down, and ends if that then proves too old', async () => {
  const port = await freePort();
  const config = {
    clusters: [{ name: 'a', cluster: { server: `http://127.0.0.1:${port}` } }],
    contexts: [{ name: 'a', context: { cluster: 'a' } }],
  };
  const kubeconfig = join(folderWith({ config: JSON.stringify(config) }), 'config');
  const server = serve(['--store', 'kubernetes:a', '--kubeconfig', kubeconfig]);
  await server.says(/ECONNREFUSED.*retrying/);

  const asked = new Set();
  const old = createServer(({ url }, response) => {
    asked.add(url);
    response.end('{"gitVersion":"v1.30.2"}');
  });
  onTestFinished(() => void old.close());
  await once(old.listen(port, '127.0.0.1'), 'listening');
  expect(await server.exited).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/error: .* is version v1.30.2, but Flotilla needs Kubernetes 1.31 or later\n$/),
  });
  expect([...asked]).toEqual(['/version']);
});

test('a daemon names each setting that another overrides, but no value', async () => {
  const folder = folderWith({ 'config.yaml': 'ttl: 9s\nlog-level: info\napi-token: first-secret-token\n' });
  const env = { FLOTILLA_API_TOKEN: 'second-secret-token', FLOTILLA_STORE: `sqlite:${folder}/store.db` };
  const server = serve(['--config', `${folder}/config.yaml`, '--ttl', '8s', '--log-level', 'info'], env);
  await server.says(/"started"/);
  expect(server.output.stderr.match(/"ignored".*(?=,"msg")/g)).toEqual([
    `"ignored":"${folder}/config.yaml, line 1: ttl","by":"--ttl"`,
    `"ignored":"${folder}/config.yaml, line 3: api-token","by":"FLOTILLA_API_TOKEN"`,
  ]);
  expect(server.output.stderr).not.toContain('secret');
});
