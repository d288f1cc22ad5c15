/** The real cache, against real servers and archives. */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, readlinkSync, statSync, truncateSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BadArtifact } from '../../src/artifacts/artifact-cache.ts';
import { LocalCache } from '../../src/artifacts/local-cache.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { createAuthority } from '../support/certificates.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { requires } from '../support/tools.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const { signal } = new AbortController();
const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex');
const PROGRAM = Buffer.from('#!/bin/sh\necho hello\n');

async function listen(server) {
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

const serve = async (handler) => `http://127.0.0.1:${await listen(createServer(handler))}`;

function newCache(network = {}) {
  const parent = folderWith();
  const folder = join(parent, 'cache');
  const cache = new LocalCache(folder, { clock: systemClock, ca: async () => undefined, env: {}, ...network });
  /** Returns where it lies. */
  const fetch = async (url: string, bytes: Buffer, more = {}) => {
    await cache.fetch({ url, sha256: hashOf(bytes), headers: {}, ...more }, signal);
    return join(folder, (await cache.list())[0]);
  };
  const unpack = async (bytes: Buffer) =>
    fetch(await serve((_, response) => response.end(bytes)), bytes, { unpack: true });
  const expectNothingLeft = () =>
    expect(readdirSync(parent, { recursive: true }).sort()).toEqual(['cache', 'cache/.work']);
  return { cache, folder, fetch, unpack, expectNothingLeft };
}

/** A tar archive with exactly these headers, which no tar would write. */
function archive(...entries) {
  const blocks = entries.flatMap(({ text = '', ...fields }) => {
    const header = new Header({ type: 'File', mode: 0o644, size: text.length, mtime: new Date(0), ...fields });
    header.encode();
    return [header.block, Buffer.from(text.padEnd(Math.ceil(text.length / 512) * 512, '\0'))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

describe('a download', () => {
  test('becomes a program that anybody can run, whatever the case of its hash and the umask', async () => {
    const umask = process.umask(0o077);
    onTestFinished(() => void process.umask(umask));
    const { fetch, folder } = newCache();
    const path = await fetch(await serve((_, response) => response.end(PROGRAM)), PROGRAM, {
      sha256: hashOf(PROGRAM).toUpperCase(),
    });
    expect(execFileSync(path, { encoding: 'utf8' })).toBe('hello\n');
    expect([path, folder].map((each) => statSync(each).mode & 0o7777)).toEqual([0o755, 0o755]);
  });

  test('is hashed as it was sent, even with a Content-Encoding', async () => {
    const bytes = gzipSync(PROGRAM);
    const url = await serve((_, response) => response.setHeader('content-encoding', 'gzip').end(bytes));
    expect(readFileSync(await newCache().fetch(url, bytes))).toEqual(bytes);
  });

  test('asks its server not to compress it', async () => {
    const url = await serve(({ headers }, response) =>
      response.end(headers['accept-encoding'] === 'identity' ? PROGRAM : gzipSync(PROGRAM)),
    );
    expect(readFileSync(await newCache().fetch(url, PROGRAM))).toEqual(PROGRAM);
  });

  test('follows redirects, and sends its headers only to its own server', async () => {
    const seen = [];
    const other = await serve(({ headers }, response) => seen.push(headers.authorization) && response.end(PROGRAM));
    const own = await serve(({ url, headers }, response) => {
      seen.push(headers.authorization);
      response.writeHead(302, { location: url === '/' ? '/next' : other }).end();
    });
    await newCache().fetch(own, PROGRAM, { headers: { Authorization: 'Bearer t' } });
    expect(seen).toEqual(['Bearer t', 'Bearer t', undefined]);
  });

  const cut = (response) => response.writeHead(200, { 'content-length': 100 }).write('half', () => response.destroy());
  test.each([
    [
      'another hash',
      (response) => response.end('other'),
      true,
      `its SHA-256 is ${hashOf('other')}, not ${hashOf(PROGRAM)}`,
    ],
    ['404', (response) => response.writeHead(404).end(), true, 'answered 404'],
    ['503', (response) => response.writeHead(503).end(), false, 'answered 503'],
    ['429', (response) => response.writeHead(429).end(), false, 'answered 429'],
    ['a cut connection', cut, false, 'the connection was cut'],
    ['a loop', (response) => response.writeHead(301, { location: '/' }).end(), true, 'more than 10 times'],
    [
      'a redirect to a file',
      (response) => response.writeHead(301, { location: 'file:///x' }).end(),
      true,
      'no HTTP address',
    ],
    [
      '9 GiB',
      (response) => response.writeHead(200, { 'content-length': 9 * 2 ** 30 }).write('x'),
      true,
      'over the limit of 8Gi',
    ],
  ])('fails for %s, and leaves nothing', async (_, answer, lasting, cause) => {
    const { fetch, expectNothingLeft } = newCache();
    const error = await fetch(`${await serve((_, response) => answer(response))}/?token=hidden`, PROGRAM).catch(
      (each) => each,
    );
    expect([error instanceof BadArtifact, error.message]).toEqual([lasting, expect.stringContaining(cause)]);
    expect(error.message).not.toContain('hidden');
    expectNothingLeft();
  });

  test('gives up on a server that falls silent', async () => {
    const clock = new VirtualClock();
    const { fetch, folder } = newCache({ clock });
    let failure: Error | undefined;
    fetch(await serve((_, response) => response.write('some')), PROGRAM).catch((error) => {
      failure = error;
    });
    await eventually(() => readdirSync(folder, { recursive: true }).some((name) => name.endsWith('download')));
    await eventually(() => clock.advance(60_000).then(() => failure !== undefined));
    expect(failure.message).toBe('the server was silent for 60 s');
  });

  test('leaves nothing of an earlier process that was cut off', async () => {
    const folder = folderWith({ '.work/artifact-x/download': 'half', abc: 'whole' });
    expect(await new LocalCache(folder, {}).list()).toEqual(['abc']);
    expect(readdirSync(folder)).toEqual(['abc']);
  });
});

describe.runIf(requires('openssl'))('the network', () => {
  async function tlsServer() {
    const authority = createAuthority(folderWith());
    const { certFile, keyFile } = authority.issue('files', { addresses: ['192.0.2.1'] });
    const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
    const port = await listen(createTlsServer(tls, (_, response) => response.end(PROGRAM)));
    return { port, ca: async () => readFileSync(authority.caFile, 'utf8') };
  }

  /** It sends everything to one port of the loopback, so the URLs can name an address that does not exist. */
  async function proxyTo(port: number) {
    const asked = [];
    const server = createServer(({ url, headers }, response) => {
      asked.push([url, headers['proxy-authorization']]);
      request({ port, host: '127.0.0.1', agent: false }, (answer) => answer.pipe(response)).end();
    }).on('connect', ({ url, headers }, socket) => {
      asked.push([url, headers['proxy-authorization']]);
      const upstream = connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
      socket
        .on('error', () => {})
        .pipe(upstream.on('error', () => {}))
        .pipe(socket);
    });
    return { asked, url: `http://me:pw@127.0.0.1:${await listen(server)}` };
  }

  test('trusts a private authority only if it is named', async () => {
    const { port, ca } = await tlsServer();
    await expect(newCache().fetch(`https://localhost:${port}/`, PROGRAM)).rejects.toThrow(/certificate/);
    expect(readFileSync(await newCache({ ca }).fetch(`https://localhost:${port}/`, PROGRAM))).toEqual(PROGRAM);
  });

  test('tunnels HTTPS through HTTPS_PROXY, and still checks the certificate', async () => {
    const { port, ca } = await tlsServer();
    const { asked, url } = await proxyTo(port);
    const env = { HTTPS_PROXY: url };
    await newCache({ ca, env }).fetch('https://192.0.2.1/app', PROGRAM);
    expect(asked).toEqual([['192.0.2.1:443', `Basic ${btoa('me:pw')}`]]);
    await expect(newCache({ ca, env }).fetch('https://192.0.2.2/app', PROGRAM)).rejects.toThrow(/does not match/);
  });

  test('hands plain HTTP to http_proxy', async () => {
    const { asked, url } = await proxyTo(await listen(createServer((_, response) => response.end(PROGRAM))));
    await newCache({ env: { http_proxy: url } }).fetch('http://192.0.2.1/app', PROGRAM);
    expect(asked).toEqual([['http://192.0.2.1/app', `Basic ${btoa('me:pw')}`]]);
  });
});

describe('an archive', () => {
  test.each([['-cz'], ['-c'], ['-c', '--format=pax']])(
    'from `tar %s` is readable by all, and setuid for nobody',
    async (...flags) => {
      const long = `share/${'é'.repeat(80)}`;
      const source = folderWith({
        'bin/app': PROGRAM,
        [long]: 'text',
        current: { link: 'bin/app' },
        'lib/up': { link: '../bin' },
      });
      for (const [path, mode] of Object.entries({ 'bin/app': 0o6700, bin: 0o700, [long]: 0o600 }))
        chmodSync(join(source, path), mode);
      const folder = await newCache().unpack(execFileSync('tar', [...flags, '--owner=1234', '-C', source, '.']));
      const stats = ['.', 'bin', 'bin/app', long].map((path) => statSync(join(folder, path)));
      expect(stats.map(({ mode }) => mode & 0o7777)).toEqual([0o755, 0o755, 0o755, 0o644]);
      expect(stats.map(({ uid }) => uid)).not.toContain(1234);
      expect([readlinkSync(join(folder, 'current')), readFileSync(join(folder, 'lib/up/app'))]).toEqual([
        'bin/app',
        PROGRAM,
      ]);
    },
  );

  const good = { path: 'app', text: 'x'.repeat(2000) };
  const link = (path, linkpath) => ({ path, type: 'SymbolicLink', linkpath });

  test('may have links to links, in any order', async () => {
    const entries = [good, link('./lib/a.so.1', '../app'), link('lib/a.so', 'a.so.1'), link('now', 'lib')];
    entries.push(link('bin/tool', '../now/a.so'));
    for (const order of [entries, entries.toReversed()])
      expect(readFileSync(join(await newCache().unpack(archive(...order)), 'bin/tool'), 'utf8')).toBe(good.text);
  });

  test.each([100, 65_000, 130_000])('may be padded after its gzip stream, with %i bytes in it', async (size) => {
    const text = 'x'.repeat(size);
    const bytes = Buffer.concat([gzipSync(archive({ path: 'app', text }), { level: 0 }), Buffer.alloc(100_000)]);
    expect(readFileSync(join(await newCache().unpack(bytes), 'app'), 'utf8')).toBe(text);
  });

  test.each(['gnu', 'pax'])('with a sparse file in %s format is refused, not unpacked without it', async (format) => {
    const source = folderWith({ app: PROGRAM, holes: '' });
    truncateSync(join(source, 'holes'), 2 ** 20);
    const bytes = execFileSync('tar', ['-c', '--sparse', `--format=${format}`, '-C', source, '.']);
    await expect(newCache().unpack(bytes)).rejects.toThrow(/holes" is refused: it is a sparse file/);
  });

  test.each([
    ['..', archive(good, { path: '../../../escaped', text: 'x' }), /"..\/..\/..\/escaped" is refused/],
    ['an absolute path', archive({ path: '/escaped', text: 'x' }, good), /"\/escaped" is refused/],
    [
      'a link that leads out',
      archive({ path: 'out', type: 'SymbolicLink', linkpath: '../..' }, { path: 'out/escaped', text: 'x' }),
      /"out" is refused/,
    ],
    ['an absolute link', archive({ path: 'out', type: 'SymbolicLink', linkpath: '/etc' }), /"out" is refused/],
    [
      'links that lead out together',
      archive(
        { path: 'a/b/up', type: 'SymbolicLink', linkpath: '../..' },
        { path: 'out', type: 'SymbolicLink', linkpath: 'a/b/up/..' },
      ),
      /"out" is refused/,
    ],
    [
      'a link moved by a hard link',
      archive({ path: 'a/up', type: 'SymbolicLink', linkpath: '..' }, { path: 'out', type: 'Link', linkpath: 'a/up' }),
      /"out" is refused/,
    ],
    ['a link behind a link', archive(link('a/up', '..'), link('a/up/out', '../..')), /"a\/up\/out" is refused/],
    ['a link under an outer name', archive(link('../escaped', 'cache')), /"..\/escaped" is refused/],
    ['a file behind a link', archive(link('a', 'b'), { path: 'a/x', text: 'x' }), /"a" is refused: .*clashes/],
    ['a hard link that leads out', archive({ path: 'out', type: 'Link', linkpath: '../download' }), /"out" is refused/],
    ['a device', archive({ path: 'disk', type: 'BlockDevice' }), /"disk" is refused/],
    [
      'an entry of 9 GiB',
      gzipSync(archive({ path: 'bomb', size: 9 * 2 ** 30 })),
      /what it unpacks to is over the limit of 8Gi/,
    ],
    ['its end cut off', archive(good).subarray(0, 1500), /no whole tar archive|"app" is refused/],
    ['its gzip cut off', gzipSync(archive(good)).subarray(0, 40), /no whole tar archive/],
    ['no tar in it', gzipSync(Buffer.alloc(4000, 'text')), /no whole tar archive/],
    ['only a program', PROGRAM, /no whole tar archive/],
    ['two layers of gzip', gzipSync(gzipSync(archive(good))), /gzipped twice/],
    ['zstd', Buffer.from('28b52ffd0000', 'hex'), /in zstd format/],
    ['zstd inside gzip', gzipSync(Buffer.from('28b52ffd'.padEnd(2048, '0'), 'hex')), /no whole tar archive/],
    ['zip', Buffer.from('PK\x03\x04rest'), /in zip format/],
  ])('with %s is refused, and leaves nothing', async (_, bytes, cause) => {
    const { unpack, expectNothingLeft } = newCache();
    const error = await unpack(bytes).catch((each) => each);
    expect([error instanceof BadArtifact, error.message]).toEqual([true, expect.stringMatching(cause)]);
    expectNothingLeft();
    expect(existsSync('/escaped')).toBe(false);
  });

  test('is removed whole', async () => {
    const { cache, unpack, expectNothingLeft } = newCache();
    await unpack(archive(good));
    await cache.remove((await cache.list())[0]);
    expectNothingLeft();
  });
});
