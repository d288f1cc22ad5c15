/** The sources as a server sets them up, against the real age and Vault. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { secretSources } from '../../src/daemon/secrets.ts';
import { seal } from '../../src/secrets/age.ts';
import { NoSuchSecret } from '../../src/secrets/source.ts';
import { KeyFile } from '../../src/systemd/keyring.ts';
import { LocalFiles } from '../../src/systemd/local-files.ts';
import { ageKey } from '../support/age.ts';
import { folderWith } from '../support/folder.ts';
import { freePort } from '../support/ports.ts';
import { requires, tool } from '../support/tools.ts';
import { startVault } from '../support/vault.ts';

const { signal } = new AbortController();
const BINARY = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const failureOf = (promise) =>
  promise.then(
    () => 'none',
    (error) => [error instanceof NoSuchSecret ? 'missing' : 'down', error.message],
  );

describe.runIf(requires('age', 'age-keygen'))('age', () => {
  const open = async (ageIdentity: string, armored: string) =>
    Buffer.from((await (await secretSources({ ageIdentity })).age(armored, signal)).values.get(''));

  test.each([
    ['as it is', (text) => text],
    ['with CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['folded by YAML', (text) => text.replaceAll('\n', ' ')],
    ['indented', (text) => text.replace(/^/gm, '  ')],
  ])('opens every byte of its output %s', async (_, change) => {
    const key = ageKey(folderWith());
    expect(await open(key.file, change(key.encrypt(BINARY)))).toEqual(BINARY);
  });

  test('takes several keys, in a file from Windows', async () => {
    const folder = folderWith();
    const keys = [ageKey(folder, 'old'), ageKey(folder, 'new')];
    const text = keys.map(({ file }) => readFileSync(file, 'utf8')).join('\n');
    writeFileSync(join(folder, 'both'), `\uFEFF${text.replaceAll('\n', '\r\n')}`);
    for (const key of keys) expect(String(await open(join(folder, 'both'), key.encrypt('x')))).toBe('x');
  });

  test('says when a value is for another key, or damaged', async () => {
    const [key, other] = [ageKey(folderWith()), ageKey(folderWith())];
    expect(await failureOf(open(key.file, other.encrypt('x')))).toEqual([
      'missing',
      "it is not encrypted to the server's --age-identity",
    ]);
    const cut = key.encrypt('x').replace(/.+\n(?=-----END)/, '');
    expect(await failureOf(open(key.file, cut))).toEqual(['missing', expect.stringContaining('cannot be decrypted')]);
  });

  test('never quotes an identity file that it cannot use', async () => {
    const key = ageKey(folderWith());
    const [secret] = /AGE-SECRET.*/.exec(readFileSync(key.file, 'utf8'));
    const folder = folderWith({
      ssh: 'ssh private material\n',
      empty: '# none\n',
      damaged: `${secret.slice(0, -2)}\n`,
    });
    const messages = await Promise.all(
      ['ssh', 'empty', 'damaged'].map(async (name) => (await failureOf(open(join(folder, name), key.encrypt('x'))))[1]),
    );
    expect(messages).toEqual([
      expect.stringContaining('line 1 is no key'),
      expect.stringContaining('holds no key'),
      expect.stringContaining('key 1 of the identity file is damaged'),
    ]);
    expect(messages.join()).not.toMatch(/private material|AGE-SECRET/);
  });

  test("seals to a machine's key, which the real age can use and no other machine's replaces", async () => {
    const folder = folderWith();
    const [own, other] = ['own', 'other'].map((name) => new KeyFile(new LocalFiles(folder), `/${name}`));
    expect(await own.recipient(false)).toBeUndefined();
    const sealed = await seal(await own.recipient(true), new Map([['a', BINARY]]));
    expect(await new KeyFile(new LocalFiles(folder), '/own').open(sealed)).toEqual(new Map([['a', BINARY]]));
    const opened = execFileSync(tool('age'), ['-d', '-i', join(folder, 'own')], {
      input: Buffer.from(sealed, 'base64'),
    });
    expect(JSON.parse(opened)).toEqual([['a', BINARY.toString('base64')]]);
    await other.recipient(true);
    await expect(other.open(sealed)).rejects.toThrow('no identity matched');
  });
});

describe.runIf(requires('vault'))('Vault', () => {
  let server: Awaited<ReturnType<typeof startVault>>;
  beforeAll(async () => {
    server = await startVault(await freePort());
    await server.put('secret/my app', { text: 'a\nb', number: 5, object: { a: 1 } });
  });
  afterAll(() => server?.process.stop('SIGKILL'));

  async function source(url = server.url) {
    const vaultTokenFile = join(folderWith({ token: 'root\r\n' }), 'token');
    const { vault } = await secretSources({ vaultAddr: new URL(url), vaultTokenFile });
    return { read: (path: string, mount?: string) => vault({ path, mount }, signal), vaultTokenFile };
  }

  test('gives each field as text, and a new version after each write', async () => {
    const { read } = await source();
    const { values, version } = await read('/secret/my app');
    expect([...values].map((each) => each.join('=')).sort()).toEqual(['number=5', 'object={"a":1}', 'text=a\nb']);
    expect((await read('secret/my app')).version).toBe(version);
    await server.put('secret/my app', { text: 'c' });
    expect((await read('secret/my app')).version).not.toBe(version);
  });

  test('reads below a mount with a slash', async () => {
    await server.vault(['secrets', 'enable', '-path=team/kv', 'kv-v2']);
    await server.put('team/kv/app', { key: 'x' });
    expect(String((await (await source()).read('app', 'team/kv')).values.get('key'))).toBe('x');
  });

  test('tells what is missing from what cannot be read', async () => {
    const { read, vaultTokenFile } = await source();
    await server.put('secret/gone', { key: 'x' });
    await server.vault(['kv', 'delete', 'secret/gone']);
    expect(
      await Promise.all(
        ['secret/none', 'secret/data/my app', 'secret/gone', 'other/app'].map((path) => failureOf(read(path))),
      ),
    ).toEqual([
      ['missing', 'Vault has no such path'],
      ['missing', 'Vault has no such path; leave out "data/"'],
      ['missing', 'its latest version in Vault is deleted'],
      ['missing', 'Vault has no such path, nor a KV v2 engine there'],
    ]);
    writeFileSync(vaultTokenFile, 'expired');
    expect(await failureOf(read('secret/my app'))).toEqual(['down', expect.stringContaining('refuses the token')]);
    const closed = await source(`http://127.0.0.1:${await freePort()}`);
    expect(await failureOf(closed.read('secret/app'))).toEqual(['down', expect.stringContaining('cannot reach Vault')]);
  });

  test.each([307, 404])("takes a proxy's %i for an outage, and follows it nowhere", async (status) => {
    const proxy = createServer((_, response) =>
      response.writeHead(status, { location: `${server.url}/v1/secret/data/my%20app` }).end('<html>'),
    );
    onTestFinished(() => void proxy.close());
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const { read } = await source(`http://127.0.0.1:${proxy.address().port}`);
    expect(await failureOf(read('secret/my app'))).toEqual(['down', `Vault answered ${status}`]);
  });

  test('needs an address and a token together', async () => {
    await expect(secretSources({ vaultAddr: new URL(server.url) })).rejects.toThrow('needs both');
  });
});
