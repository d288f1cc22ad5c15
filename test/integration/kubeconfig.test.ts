/** Each kubeconfig is given to kubectl and to Flotilla, and the server must see the same of both. */
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { type AddressInfo, connect, createServer as createTcpServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { proxyFor } from '../../src/net/proxy.ts';
import { ApiClient } from '../../src/store/kubernetes/client.ts';
import { Connection } from '../../src/store/kubernetes/connection.ts';
import { createAuthority } from '../support/certificates.ts';
import { MAIN } from '../support/cli.ts';
import { writeFiles } from '../support/folder.ts';
import { attempt } from '../support/process.ts';
import { never } from '../support/store-contract.ts';
import { requires, tool } from '../support/tools.ts';

const V1 = 'client.authentication.k8s.io/v1';
const PROXY_VARIABLES = ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]);

/** Its token is what it was told. */
const PLUGIN = `#!/bin/sh
token=$(printf '{"info":%s,"given":"%s"}' "$KUBERNETES_EXEC_INFO" "$1$GIVEN$(test -t 0 && echo terminal)" | base64 -w0)
echo '{"apiVersion":"${V1}","kind":"ExecCredential","status":{"token":"told.'$token'"}}'
`;

describe.runIf(requires('kubectl', 'openssl', 'script'))('as for kubectl', () => {
  const folder = mkdtempSync(join(tmpdir(), 'flotilla-kubeconfig-'));
  const servers: Server[] = [];
  const ports = { tls: 0, plain: 0, proxy: 0, socks: 0 };
  let seen: Record<string, unknown> = {};

  function note({ url, headersDistinct, socket }: IncomingMessage): void {
    const headers = Object.entries(headersDistinct).filter(([name]) => /^impersonate|authorization$|^host$/.test(name));
    const [, told] = headersDistinct.authorization?.[0].split('told.') ?? [];
    Object.assign(seen, Object.fromEntries(headers), {
      url: url.replace(/\?.*/, ''),
      client: socket.getPeerCertificate?.().subject?.CN,
      servername: socket.servername,
      ...(told && { authorization: JSON.parse(atob(told)) }),
    });
  }

  beforeAll(async () => {
    const authority = createAuthority(folder);
    const { certFile, keyFile } = authority.issue('server');
    const client = authority.issue('client');
    const status = {
      clientCertificateData: readFileSync(client.certFile, 'utf8'),
      clientKeyData: readFileSync(client.keyFile, 'utf8'),
    };
    const issued = JSON.stringify({ apiVersion: V1, kind: 'ExecCredential', status });
    writeFiles(folder, { token: 'from-file\n', 'bin/plugin': PLUGIN, issued });
    chmodSync(join(folder, 'bin/plugin'), 0o755);
    const answer = (request, response) => {
      note(request);
      response.end('{}');
    };
    const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile), ca: readFileSync(authority.caFile) };
    const passOn = (socket) => pipeline(socket, connect(ports.tls, '127.0.0.1'), socket, () => {});
    const proxy = createServer(answer).on('connect', ({ url, headers }, socket) => {
      seen.tunnel = [url, headers['proxy-authorization']];
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      passOn(socket);
    });
    const socks = createTcpServer((socket) =>
      socket.once('data', () => {
        socket.write(Buffer.of(5, 0));
        socket.once('data', () => {
          seen.tunnel = 'socks';
          socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
          passOn(socket);
        });
      }),
    );
    const all = {
      socks,
      tls: createTlsServer({ ...tls, requestCert: true, rejectUnauthorized: false }, answer),
      plain: createServer(answer),
      proxy,
    };
    for (const [name, server] of Object.entries(all)) {
      servers.push(server.listen(0, '127.0.0.1'));
      await once(server, 'listening');
      ports[name] = (server.address() as AddressInfo).port;
    }
  });
  afterEach(() => void vi.unstubAllEnvs());
  afterAll(() => {
    for (const server of servers) server.close();
    rmSync(folder, { recursive: true });
  });

  interface Case {
    cluster?: object;
    user?: object;
    env?: Record<string, string>;
    /** A file that comes first in KUBECONFIG, in another folder. */
    first?: string;
    /** Part of what the server sees, or else the error. */
    gives: object | RegExp;
  }

  const filled = (text: string) =>
    text.replace(/@(tls|plain|proxy|socks)\b/g, (_, name) => ports[name]).replaceAll('@folder', folder);

  function prepare({ cluster, user = { token: 't' }, env = {}, first = '' }: Omit<Case, 'gives'>): void {
    const config = {
      'current-context': 'a',
      clusters: [
        { name: 'a', cluster: { server: 'https://127.0.0.1:@tls', 'certificate-authority': 'ca.crt', ...cluster } },
      ],
      users: [{ name: 'a', user }],
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    };
    writeFiles(folder, { config: filled(JSON.stringify(config)), 'other/config': filled(first) });
    for (const name of PROXY_VARIABLES) vi.stubEnv(name, undefined);
    const all = { HOME: folder, KUBECONFIG: `${folder}/other/config::${folder}/config`, ...env };
    for (const [name, value] of Object.entries(all)) vi.stubEnv(name, filled(value));
  }

  async function seenOf(request: () => Promise<unknown>) {
    seen = {};
    await request();
    return seen;
  }

  const exec = (more = {}) => ({
    exec: { apiVersion: V1, command: './bin/plugin', interactiveMode: 'IfAvailable', ...more },
  });
  // Loopback takes no proxy from the environment. This address does, and still leads to this computer.
  const outside = { server: 'https://0.0.0.0:@tls', 'tls-server-name': 'localhost' };
  const tunnelled = { tunnel: expect.anything() };
  const HTTPS_PROXY = 'me:p%40ss@127.0.0.1:@proxy';

  const CASES: Record<string, Case> = {
    'a token file beats a token': {
      user: { token: 't', tokenFile: 'token' },
      gives: { authorization: ['Bearer from-file'] },
    },
    'a certificate by relative paths': {
      user: { 'client-certificate': 'client.crt', 'client-key': 'client.key' },
      gives: { client: 'client' },
    },
    'a password': { user: { username: 'me', password: 'pä:ss' }, gives: { authorization: ['Basic bWU6cMOkOnNz'] } },
    'a server under a path': { cluster: { server: 'https://127.0.0.1:@tls/k8s/c-1' }, gives: {} },
    'another name for the server': { cluster: outside, gives: { servername: 'localhost' } },
    'a wrong name for the server': { cluster: { 'tls-server-name': 'wrong' }, gives: /altnames/ },
    'an unknown authority': { cluster: { 'certificate-authority': null }, gives: /certificate/ },
    "the host's authorities": {
      cluster: { 'certificate-authority': null },
      env: { SSL_CERT_FILE: '@folder/ca.crt' },
      gives: {},
    },
    'no check of the server': { cluster: { 'certificate-authority': '', 'insecure-skip-tls-verify': true }, gives: {} },
    'plain HTTP gets no token': {
      cluster: { server: 'http://127.0.0.1:@plain' },
      user: { token: 't', as: 'x' },
      gives: { 'impersonate-user': ['x'] },
    },
    'no scheme': { cluster: { server: '127.0.0.1:@plain', 'certificate-authority': null }, gives: {} },
    impersonation: {
      user: {
        token: 't',
        as: 'zoë',
        'as-uid': '7',
        'as-groups': ['a,b', 'c'],
        'as-user-extra': { 'acme.com/team': ['x', 'y'] },
      },
      gives: { 'impersonate-group': ['a,b', 'c'], 'impersonate-extra-acme.com%2fteam': ['x', 'y'] },
    },
    HTTPS_PROXY: { cluster: outside, env: { HTTPS_PROXY }, gives: tunnelled },
    'NO_PROXY with a network': {
      cluster: outside,
      env: { https_proxy: HTTPS_PROXY, no_proxy: 'a, 0.0.0.0/8' },
      gives: {},
    },
    'NO_PROXY with another port': { cluster: outside, env: { HTTPS_PROXY, NO_PROXY: '0.0.0.0:1' }, gives: tunnelled },
    'loopback beside HTTPS_PROXY': { env: { HTTPS_PROXY }, gives: {} },
    'proxy-url beats NO_PROXY': {
      cluster: { 'proxy-url': 'http://127.0.0.1:@proxy' },
      env: { NO_PROXY: '*' },
      gives: tunnelled,
    },
    'a SOCKS proxy': { cluster: { ...outside, 'proxy-url': 'socks5://127.0.0.1:@socks' }, gives: tunnelled },
    HTTP_PROXY: {
      cluster: { server: 'http://0.0.0.0:@plain' },
      env: { HTTP_PROXY: HTTPS_PROXY },
      gives: { url: expect.stringMatching(/^http:/) },
    },
    'a plug-in by a relative path': {
      user: exec({ args: ['x'], env: [{ name: 'GIVEN', value: 'y' }] }),
      gives: { authorization: { given: 'xy', info: { spec: { interactive: false } } } },
    },
    'a plug-in that is told of the cluster': {
      cluster: {
        ...outside,
        extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }],
      },
      user: exec({ provideClusterInfo: true }),
      gives: { authorization: { info: { spec: { cluster: { config: { audience: 'a' } } } } } },
    },
    'a plug-in that gives a certificate': {
      user: exec({ command: 'cat', args: ['@folder/issued'] }),
      gives: { client: 'client' },
    },
    'a token beats a plug-in': {
      user: { token: 't', ...exec({ command: 'false' }) },
      gives: { authorization: ['Bearer t'] },
    },
    'a plug-in that needs a terminal': { user: exec({ interactiveMode: 'Always' }), gives: /no terminal/ },
    'a plug-in that is missing': {
      user: exec({ command: 'no-such-plugin', installHint: 'Ask Kim.' }),
      gives: /not installed. Ask Kim/,
    },
    'a plug-in that fails': { user: exec({ command: 'false' }), gives: /false failed \(exit code 1\)/ },
    'an OIDC token': {
      user: {
        'auth-provider': {
          name: 'oidc',
          config: {
            'client-id': 'a',
            'idp-issuer-url': 'https://127.0.0.1:@tls',
            'id-token': `e30.${btoa('{"exp":9999999999}')}.c2ln`,
          },
        },
      },
      gives: { authorization: [expect.stringContaining('Bearer e30.')] },
    },
    'a user from an earlier file, with paths of its own, beside entries that are broken': {
      first:
        'clusters: [{name: broken, cluster: {}}]\ncontexts: [{name: b, context: null}]\nusers: [{name: a, user: {<<: {tokenFile: ../token}}}]',
      gives: { authorization: ['Bearer from-file'] },
    },
  };

  test.each(Object.entries(CASES))('%s', async (_, { gives, ...setting }) => {
    prepare(setting);
    let code: number | null = null;
    const ofKubectl = await seenOf(async () => ({ code } = await attempt([tool('kubectl'), 'get', '--raw=/api'])));
    const client = new ApiClient(new Connection({}), 30_000);
    const ours = seenOf(() => client.request({ method: 'GET', path: '/api' }, never).finally(() => client.close()));
    if (gives instanceof RegExp) await expect(ours).rejects.toThrow(gives);
    else {
      expect(await ours).toEqual(ofKubectl);
      expect(ofKubectl).toMatchObject(gives);
    }
    expect(code).toBe(gives instanceof RegExp ? 1 : 0);
  });

  test('a plug-in gets the terminal, and more time than a request', async () => {
    prepare({ user: exec({ command: 'sh', args: ['-c', 'sleep 2; @folder/bin/plugin'], interactiveMode: 'Always' }) });
    const command = `${process.execPath} ${MAIN} get units --store kubernetes: --store-timeout 1500ms`;
    expect(await seenOf(() => attempt([tool('script'), '-qec', command, '/dev/null']))).toMatchObject({
      authorization: { given: 'terminal', info: { spec: { interactive: true } } },
    });
  });
});

test.each([
  ['api.example.com', 'example.com', false],
  ['example.com', 'EXAMPLE.com:443', false],
  ['example.com', '.example.com', true],
  ['api.example.com', '*.example.com', false],
  ['badexample.com', 'example.com,,', true],
  ['[fd00::1]', 'fd00::/8', false],
  ['[fd00::1]', '[fd00:0::1]:443', false],
  ['10.1.2.3', '2.3,10.0.0.0/99,10.2.0.0/16', true],
])('%s with NO_PROXY=%s takes the proxy: %s', (host, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(`https://${host}`), '', { HTTPS_PROXY: 'proxy:3128', NO_PROXY }) !== undefined).toBe(proxied);
});
