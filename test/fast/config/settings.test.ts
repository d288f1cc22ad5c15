import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { afterAll, describe, expect, test } from 'vitest';
import { addSettings } from '../../../src/cli/setting-options.ts';
import { loadSettings } from '../../../src/config/resolve.ts';
import { storeSettingsOf } from '../../../src/config/store-settings.ts';
import { AGENT_SETTINGS, DAEMON_SETTINGS, SERVER_SETTINGS, STORE_SETTINGS } from '../../../src/config/table.ts';

const ALL = { ...STORE_SETTINGS, ...DAEMON_SETTINGS, ...SERVER_SETTINGS, ...AGENT_SETTINGS };
const folder = mkdtempSync(join(tmpdir(), 'flotilla-settings-'));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

async function load({ args = [] as string[], env = {}, file = '' as string | Buffer }) {
  const command = addSettings(new Command().exitOverride().configureOutput({ writeErr() {} }), ALL);
  command.parse(['--config', saved('config.yaml', file), ...args], { from: 'user' });
  return loadSettings(ALL, command.opts(), env);
}

test('flags beat the environment, which beats the file, which beats the default', async () => {
  const settings = await load({
    args: ['--name', 'flag', '--no-user'],
    env: { FLOTILLA_NAME: 'variable', FLOTILLA_TTL: '1m30s', FLOTILLA_USER: 'true' },
    file: 'name: file\nttl: 5s\nlog-level: debug\n',
  });
  expect(settings).toMatchObject({ name: 'flag', user: false, ttl: 90, logLevel: 'debug', consulService: 'flotilla' });
});

test('the file keeps values as they are written, and finds files beside itself', async () => {
  const file =
    'metadata: {rack: 010, country: no, kernel: 6.10}\netcdCaFile: ca.pem\nlisten: ["[::1]:80", /run/a.sock]';
  expect(await load({ file })).toMatchObject({
    metadata: { rack: '010', country: 'no', kernel: '6.10' },
    etcdCaFile: join(folder, 'ca.pem'),
    listen: [
      { type: 'tcp', host: '::1', port: 80 },
      { type: 'unix', path: '/run/a.sock' },
    ],
  });
});

test('the file may be saved on Windows, and indented with tabs', async () => {
  const file = Buffer.from('\uFEFFmetadata:\r\n\tcity: Köln', 'utf16le');
  expect((await load({ file })).metadata).toEqual({ city: 'Köln' });
});

test('repeated flags add up', async () => {
  const { metadata } = await load({ args: ['--metadata', 'a=1, b=2', '--metadata', 'c=3'] });
  expect(metadata).toEqual({ a: '1', b: '2', c: '3' });
});

describe('secrets', () => {
  test('have no flag', async () => {
    await expect(load({ args: ['--etcd-password', 'x'] })).rejects.toThrow('unknown option');
  });

  test('come from a file without its line end, which as a flag beats the variable', async () => {
    const args = ['--etcd-password-file', saved('password', ' s3cret\r\n')];
    const settings = await load({ args, env: { FLOTILLA_ETCD_PASSWORD: 'other' } });
    expect((await storeSettingsOf(settings)).etcdPassword).toBe(' s3cret');
  });

  test('stay out of a syntax error', async () => {
    const error = await load({ file: 'api-token: a: hunter2\n' }).catch(String);
    expect(error).toContain('config.yaml, line');
    expect(error).not.toContain('hunter2');
  });
});

test.each([
  [{ file: '\nlog-levle: info' }, /line 2: unknown setting "log-levle"; did you mean "log-level"/],
  [{ file: 'log-level: info\nlogLevel: warn' }, /log-level is set twice/],
  [{ file: 'etcd_servers=["http://a:2379"]' }, /"flotilla convert" translates a fleet.conf/],
  [{ file: 'metadata: {a: {b: c}}' }, /nested too deeply/],
  [{ file: 'allowed-signers:' }, /allowed-signers: is empty/],
  [{ args: ['--store', ''] }, /--store: is empty/],
  [{ args: ['--config', join(folder, 'absent.yaml')] }, /cannot read .*absent.yaml/],
  [{ args: ['--config', folder] }, /cannot read .*directory/],
  [{ args: ['--ttl', '15 sec'] }, /--ttl: "15 sec" is not a duration/],
  [{ args: ['--ttl', '1500ms'] }, /whole number of seconds/],
  [{ args: ['--metadata', 'a=1 b=2'] }, /separate pairs with commas/],
  [{ args: ['--metadata', 'a=1,a=2'] }, /two values/],
  [{ args: ['--listen', '::1:80'] }, /\[IPV6\]:PORT/],
  [{ args: ['--address', '0.0.0.0'] }, /wildcard/],
  [{ args: ['--address', '[::]'] }, /wildcard/],
  [{ args: ['--address', '10.0.0.1:80'] }, /leave out any port/],
  [{ env: { FLOTILLA_AGENT: 'maybe' } }, /FLOTILLA_AGENT: "maybe" is neither true nor false/],
])('refuses %j', async (input, message) => {
  await expect(load(input)).rejects.toMatchObject({ code: 2, message: expect.stringMatching(message) });
});
