import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { TOKEN } from '../support/api.ts';
import { createAuthority, type KeyPair } from '../support/certificates.ts';
import { flotilla, flotillaOk, startFlotilla } from '../support/cli.ts';
import { startEtcd } from '../support/etcd.ts';
import { eventually } from '../support/eventually.ts';
import { call } from '../support/http.ts';
import { freePort } from '../support/ports.ts';
import { requires } from '../support/tools.ts';

const folder = mkdtempSync(join(tmpdir(), 'flotilla-server-'));
afterAll(() => rmSync(folder, { recursive: true }));
let stores = 0;
const newStore = () => ({ FLOTILLA_STORE: `sqlite:${join(folder, `${stores++}.db`)}` });
const bearer = (token: string) => ({ headers: { authorization: `Bearer ${token}` } });
const pem = ({ certFile, keyFile }: KeyPair) => ({ cert: readFileSync(certFile), key: readFileSync(keyFile) });

function saved(name: string, content: string) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

async function serve(args: string[], env: Record<string, string> = newStore()) {
  const server = startFlotilla(['server', ...args], { env });
  onTestFinished(async () => void (await server.stop('SIGKILL')));
  const logged = (message: string) =>
    server.output.stderr
      .split('\n')
      .filter((line) => line.endsWith(`"msg":"${message}"}`))
      .map((line) => JSON.parse(line));
  await eventually(() => expect(logged('started'), server.output.stderr).toHaveLength(1));
  return {
    ...server,
    logged,
    url: logged('serving the API')[0]?.urls[0],
    probes: `http://${logged('serving probes')[0]?.address}`,
    async reload() {
      const answers = () => logged('reloaded').length + logged('cannot reload; keeping what was in force').length;
      const before = answers();
      server.child.kill('SIGHUP');
      await eventually(() => answers() > before);
    },
  };
}

test('over TCP, every request but for the empty page needs a token, which SIGHUP renews', async () => {
  const tokens = saved('tokens', `\uFEFF# ours\r\n${TOKEN} \r\n`);
  const config = saved('config.yaml', 'api-token-file: tokens\n');
  const { url, reload, logged, stop } = await serve(['--listen', '127.0.0.1:0', '--config', config]);
  const machines = `${url}/fleet/v1/machines`;
  for (const path of ['fleet/v1/units', 'v1-alpha/state', 'dashboard/events', 'dashboard/units/a', 'metrics', 'x']) {
    const { status, json } = await call(`${url}/${path}`);
    expect([status, json.error.message], path).toEqual([401, expect.stringContaining('credentials are needed')]);
  }
  expect((await call(url)).headers['content-security-policy']).toContain("default-src 'none'");
  expect((await call(machines, bearer(`${TOKEN}x`))).json.error.message).toBe('the token is wrong');
  expect((await call(machines, bearer(TOKEN))).status).toBe(200);

  const oversized = await call(machines, { method: 'PATCH', body: 'x'.repeat(5_000_000), ...bearer(TOKEN) });
  expect(oversized.json.error).toEqual({ code: 413, message: 'the body has 5000000 bytes; the limit is 2097152' });
  expect((await call(machines, { headers: { cookie: 'x'.repeat(20_000) } })).status).toBe(431);

  writeFileSync(tokens, '# none left\n');
  await reload();
  expect((await call(machines)).status).toBe(401);
  expect((await call(machines, bearer(TOKEN))).status).toBe(200);

  writeFileSync(tokens, 'another-token-of-some-length');
  writeFileSync(config, 'api-token-file: tokens\nlog-level: debug\nttl: 20s\n');
  await reload();
  expect((await call(machines, bearer('another-token-of-some-length'))).status).toBe(200);
  expect(logged('a request failed')).toEqual([]);
  expect((await call(machines, bearer(TOKEN))).status).toBe(401);
  await eventually(() => expect(logged('a request failed')).toMatchObject([{ level: 'debug', code: 401 }]));
  expect(logged('these changes need a restart')).toMatchObject([{ settings: ['ttl'] }]);

  const { code, stderr } = await stop();
  expect([code, stderr.includes(TOKEN)]).toEqual([0, false]);
});

test.runIf(requires('openssl'))('a client certificate is a credential, and a wrong one is told so', async () => {
  const [ours, theirs] = ['ours', 'theirs'].map((name) => createAuthority(join(folder, name)));
  const { certFile, keyFile } = ours.issue('server');
  const clients = saved('clients.crt', readFileSync(ours.caFile, 'utf8'));
  const tls = ['--tls-cert-file', certFile, '--tls-key-file', keyFile, '--tls-client-ca-file', clients];
  const { url, reload } = await serve(['--listen', '127.0.0.1:0', ...tls]);
  const [friend, stranger] = [pem(ours.issue('friend')), pem(theirs.issue('stranger'))];
  const ask = async (options: object, trusted = ours) => {
    const { status, json } = await call(`${url}/fleet/v1/units`, { ca: readFileSync(trusted.caFile), ...options });
    return json.error?.message ?? status;
  };
  expect(await ask(friend)).toBe(200);
  expect(await ask({})).toMatch(/^credentials are needed: .* a client certificate$/);
  expect(await ask(stranger)).toMatch(/^the client certificate is not trusted \([A-Z_]+\)$/);
  expect(await ask({ ...friend, headers: { origin: 'https://example.com' } })).toMatch('web pages are refused');
  expect(await ask({ ...friend, headers: { 'sec-fetch-site': 'cross-site' } })).toMatch('web pages are refused');

  const renewed = theirs.issue('server');
  copyFileSync(renewed.certFile, certFile);
  await reload();
  expect(await ask(friend), 'with a key that does not match yet').toBe(200);
  copyFileSync(renewed.keyFile, keyFile);
  copyFileSync(theirs.caFile, clients);
  await reload();
  expect(await ask(stranger, theirs)).toBe(200);
  expect(await ask(friend, theirs)).toMatch('not trusted');
});

test("a Unix socket is its owner's alone, is taken over from a killed server only, and goes at a stop", async () => {
  const socketPath = join(folder, 'run/api.sock');
  const args = ['--listen', `unix:${socketPath}`];
  const first = await serve(args);
  expect(statSync(socketPath).mode & 0o777).toBe(0o600);
  expect((await flotilla(['server', ...args], { env: newStore() })).stderr).toContain('address already in use');
  await first.stop('SIGKILL');
  const second = await serve(args);
  expect((await call('http://domain-sock/fleet/v1/units', { socketPath })).status).toBe(200);
  expect((await second.stop('SIGINT')).code).toBe(0);
  expect(existsSync(socketPath)).toBe(false);
});

test('--insecure-no-auth serves programs, but no page that borrowed a DNS name', async () => {
  const hasIPv6 = networkInterfaces().lo?.some(({ address }) => address === '::1');
  const { url } = await serve(['--listen', hasIPv6 ? '[::1]:0' : '127.0.0.1:0', '--insecure-no-auth']);
  expect((await call(`${url}/fleet/v1/units`)).status).toBe(200);
  expect((await call(`${url}/fleet/v1/units`, { headers: { host: 'example.com' } })).status).toBe(403);
});

test.each([
  [['--listen', '127.0.0.1:0'], 'TCP needs credentials'],
  [['--listen', '127.0.0.1:0', '--api-token-file', saved('short', 'abc')], 'must be 16 or more'],
  [['--listen', '127.0.0.1:0', '--tls-cert-file', 'a.crt'], 'needs both'],
  [['--listen', `unix:${saved('precious', 'data')}`], 'address already in use'],
  [['--listen', 'systemd'], 'no socket was passed'],
  [['--allowed-signers', 'signers'], 'needs --agent'],
  [['--consul', '127.0.0.1:1'], 'needs --health-listen'],
])('server %j does not start', async (args, message) => {
  const { code, stderr } = await flotilla(['server', ...args], { env: newStore() });
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining(message)]);
  expect(readFileSync(join(folder, 'precious'), 'utf8')).toBe('data');
});

describe('probes', () => {
  test('need no credentials and serve nothing else; a standby is ready, and leads after a stop', async () => {
    const env = newStore();
    const leader = await serve(['--health-listen', '127.0.0.1:0'], env);
    const metrics = async ({ probes }: typeof leader) => (await call(`${probes}/metrics`)).text;
    await flotillaOk(['apply', '-f', saved('a.service', '[Service]\nExecStart=/bin/true\n')], { env });
    await eventually(async () => expect(await metrics(leader)).toContain('{scope="cluster",state="pending"} 1'));
    for (const series of ['leader 1', 'queue_depth{', 'reconcile_seconds_sum{', 'store_request_seconds_sum{']) {
      expect(await metrics(leader)).toContain(`\nflotilla_${series}`);
    }
    expect((await call(`${leader.probes}/fleet/v1/units`)).status).toBe(404);

    const standby = await serve(['--health-listen', '127.0.0.1:0'], env);
    expect((await call(`${standby.probes}/readyz`)).status).toBe(200);
    expect(await metrics(standby)).toContain('\nflotilla_leader 0');
    await leader.stop();
    await eventually(async () => expect(await metrics(standby)).toContain('\nflotilla_leader 1'));
  });

  test('say alive but not ready while the store is down, and Consul being down stops nothing', async () => {
    const args = [
      '--health-listen',
      '127.0.0.1:0',
      '--address',
      '127.0.0.1',
      '--consul',
      `127.0.0.1:${await freePort()}`,
    ];
    const { probes, logged, stop } = await serve(args, { FLOTILLA_STORE: `etcd://127.0.0.1:${await freePort()}` });
    expect(await call(`${probes}/readyz`)).toMatchObject({ status: 503, text: expect.stringContaining('the store') });
    await eventually(() => logged('cannot register with Consul; retrying').length === 1);
    expect((await call(`${probes}/healthz`)).status).toBe(200);
    expect((await stop()).code).toBe(0);
  });
});

test.runIf(requires('etcd', 'openssl'))('SIGHUP takes up a new client certificate for etcd', async () => {
  const etcd = await startEtcd({ tls: 'mutual' });
  onTestFinished(() => etcd.stop());
  const { etcdCaFile, etcdCertFile = '', etcdKeyFile = '' } = etcd.settings();
  const { certFile, keyFile } = createAuthority(join(folder, 'other')).issue('client');
  const files = ['--etcd-ca-file', `${etcdCaFile}`, '--etcd-cert-file', certFile, '--etcd-key-file', keyFile];
  const { probes, reload } = await serve(['--health-listen', '127.0.0.1:0', ...files], { FLOTILLA_STORE: etcd.url });
  expect((await call(`${probes}/readyz`)).status).toBe(503);
  copyFileSync(etcdCertFile, certFile);
  copyFileSync(etcdKeyFile, keyFile);
  await reload();
  await eventually(async () => expect((await call(`${probes}/metrics`)).text).toContain('\nflotilla_leader 1'));
});

test('a server starts on the file that convert makes of fleet.conf', async () => {
  const conf = saved('fleet.conf', `etcd_servers=["http://127.0.0.1:${await freePort()}"]\r\nagent_ttl="30s"\r\n`);
  const converted = await flotillaOk(['convert', conf], { env: { FLEET_METADATA: 'rack=010' } });
  expect(converted).toMatch(/^store: etcd:\/\/127.0.0.1:\d+\nttl: 30s\nmetadata: rack=010\n$/);
  const { logged } = await serve(['--config', saved('converted.yaml', converted)], {});
  expect(logged('started')[0].store).toContain('etcd');
});

test('a server whose log nobody reads goes on answering, and loses no line that fits its buffer', async () => {
  const args = ['--listen', '127.0.0.1:0', '--insecure-no-auth', '--log-level', 'debug'];
  const { url, child, logged, output } = await serve(args);
  child.stderr.pause();
  for (let count = 0; count < 5000; count++) expect((await call(`${url}/${'x'.repeat(100)}`)).status).toBe(404);
  child.stderr.resume();
  await eventually(() => expect(logged('a request failed')).toHaveLength(5000));
  // More than the kernel buffers.
  expect(output.stderr.length).toBeGreaterThan(500_000);
});
