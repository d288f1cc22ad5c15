import { X509Certificate } from 'node:crypto';
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AutoTls } from '../../src/daemon/auto-tls.ts';
import { context } from '../support/api.ts';
import { createAuthority } from '../support/certificates.ts';
import { flotilla, flotillaOk, startFlotilla } from '../support/cli.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { call } from '../support/http.ts';
import { MemoryStore } from '../support/memory-store.ts';
import { freePort } from '../support/ports.ts';
import { requires } from '../support/tools.ts';

const STORE = ['--store', 'sqlite:store.db'];
const SERVER = ['server', ...STORE, '--auto-tls', '--authority-dir', 'authority'];
const DAY_MS = 86_400_000;

async function serve(cwd: string, ...flags: string[]) {
  const server = startFlotilla([...SERVER, '--listen', `127.0.0.1:${await freePort()}`, ...flags], { cwd });
  onTestFinished(() => server.stop());
  const url = await eventually(() => /https:[^"]+/.exec(server.output.stderr)[0]);
  const look = (...more: string[]) => flotilla(['get', 'units', '--store', url, ...more], { cwd });
  const token = (...more: string[]) => flotillaOk(['token', ...more, ...STORE], { cwd });
  return { server, url, look, token };
}

describe('--auto-tls', () => {
  test('keeps its authority across restarts, so tokens stay good, for curl too', async () => {
    const cwd = folderWith();
    const first = await serve(cwd);
    const text = await first.token('create', '--role', 'viewer');
    await first.server.stop();
    expect(statSync(join(cwd, 'authority/authority.key')).mode & 0o777).toBe(0o600);
    const { look, url } = await serve(cwd);
    for (const saved of [
      text,
      `\ufeff# for the dashboard\r\n  ${text.trim()} \r\n\r\n`,
      Buffer.from(`\ufeff${text}`, 'utf16le'),
    ]) {
      writeFileSync(join(cwd, 'token'), saved);
      expect(await look('--token-file', 'token')).toMatchObject({ code: 0 });
    }
    const [ca, headers] = [
      readFileSync(join(cwd, 'authority/authority.crt')),
      { authorization: `Bearer ${text.trim()}` },
    ];
    expect(await call(`${url}/fleet/v1/units`, { ca, headers })).toMatchObject({ status: 200 });
    for (const slip of [['--token-file', text.trim()], [`--token=${text.trim()}`]]) {
      expect((await look(...slip)).stderr).not.toContain(text.split('.')[3]);
    }
    for (const [saved, problem] of [
      [text.slice(0, 100), 'cut or garbled'],
      [text + text, 'exactly one token'],
      ['', 'is empty'],
    ]) {
      writeFileSync(join(cwd, 'token'), saved);
      expect(await look('--token-file', 'token')).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
    }
  });

  test('makes no second authority for a cluster, until all its tokens are revoked', async () => {
    const cwd = folderWith();
    const { server, token } = await serve(cwd);
    await token('create', '--role', 'admin', '--name', 'alice');
    await server.stop();
    rmSync(join(cwd, 'authority'), { recursive: true });
    expect((await flotilla([...SERVER, '--listen', 'unix:api'], { cwd })).stderr).toContain('copy authority.key');
    expect(await token('revoke', '--all')).toBe('token/alice revoked\n');
    expect((await serve(cwd)).url).toMatch(/^https:/);
  });

  test.runIf(requires('openssl'))('still takes the token file and client certificates, as admins', async () => {
    const cwd = folderWith({ old: 'a-token-from-before-roles\n' });
    const clients = createAuthority(join(cwd, 'clients'));
    const { certFile, keyFile } = clients.issue('carol');
    const { url, server } = await serve(cwd, '--api-token-file', 'old', '--tls-client-ca-file', clients.caFile);
    const create = ['token', 'create', '--role', 'viewer', '--store', url, '--ca-file', 'authority/authority.crt'];
    await flotillaOk([...create, '--token-file', 'old'], { cwd });
    await flotillaOk([...create, '--cert-file', certFile, '--key-file', keyFile], { cwd });
    await eventually(() => expect(server.output.stderr).toMatch(/"by":"api-token:1".*"by":"certificate:CN=carol"/s));
  });

  test("renews the server's certificate and the authority's own before they expire", async () => {
    let [now, tick] = [Date.now(), () => {}];
    const after = (_, callback) => {
      tick = callback;
      return () => {};
    };
    const clock = { ...context.clock, date: () => new Date(now), after };
    const folder = folderWith();
    const auto = await AutoTls.open(folder, new MemoryStore(), { ...context, clock }, () => ['localhost']);
    const issued = [await auto.keyPair()];
    const authority = () => new X509Certificate(readFileSync(join(folder, 'authority.crt')));
    const original = authority();
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    auto.run((pair) => issued.push(pair), stop.signal).catch(() => {});
    for (const [round, days] of [31, 3000].entries()) {
      now += days * DAY_MS;
      await eventually(() => {
        tick();
        return issued.length === round + 2;
      });
      const certificate = new X509Certificate(issued.at(-1).cert);
      expect(certificate.verify(original.publicKey)).toBe(true);
      expect(Date.parse(certificate.validTo)).toBeGreaterThan(now + 89 * DAY_MS);
    }
    expect(Date.parse(authority().validTo)).toBeGreaterThan(now + 3000 * DAY_MS);
  });
});

test('flotilla token lists what it made, and names each mistake', async () => {
  const cwd = folderWith();
  const { token } = await serve(cwd);
  await token('create', '--role', 'join', '--name', 'rack', '--ttl', '90d', '--metadata', 'a=1', '--metadata', 'b=2');
  expect(await token('list')).toMatch(/^rack +join +\d{4}-\S+Z +- +a=1,b=2 /m);
  for (const [line, problem] of [
    ['create', '--role'],
    ['create --role agent', 'admin, viewer, join'],
    ['create --role join --name rack', 'revoke it first'],
    ['create --role admin --name A.B', 'lower-case'],
    ['create --role viewer --machine m1', 'are for --role join'],
    ['create --role join --ttl soon', 'is not a duration'],
    ['revoke', 'name the tokens'],
    ['revoke rack rakc', 'did you mean "rack"'],
  ]) {
    await expect(token(...line.split(' '))).rejects.toThrow(problem);
  }
  expect(await token('revoke', 'rack')).toBe('token/rack revoked\n');
});
