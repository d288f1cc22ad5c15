import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, expect, test, vi } from 'vitest';
import { openKubernetes } from '../../src/store/kubernetes/open.ts';

const folder = mkdtempSync(join(tmpdir(), 'flotilla-kubeconfig-'));
afterAll(() => rmSync(folder, { recursive: true }));

beforeEach(() => {
  vi.stubEnv('HOME', folder);
  vi.stubEnv('KUBECONFIG', undefined);
  vi.stubEnv('KUBERNETES_SERVICE_HOST', undefined);
});
afterEach(() => vi.unstubAllEnvs());

function file(name: string, current: string | undefined, servers: Record<string, string>): string {
  const config = {
    'current-context': current,
    clusters: Object.entries(servers).map(([name, server]) => ({ name, cluster: { server } })),
    contexts: Object.keys(servers).map((name) => ({ name, context: { cluster: name, user: 'me' } })),
    users: [{ name: 'me', user: { token: 'secret' } }],
  };
  writeFileSync(join(folder, name), JSON.stringify(config));
  return join(folder, name);
}

const first = file('first', 'staging', { staging: 'https://staging.invalid' });
const second = file('second', 'live', { live: 'https://me:secret@live.invalid/', staging: 'https://other.invalid' });
const chosen = (settings) => openKubernetes(settings).store.description;

test('as with kubectl, the first file in KUBECONFIG wins, and missing ones are passed over', () => {
  vi.stubEnv('KUBECONFIG', [join(folder, 'missing'), first, second].join(':'));
  expect(chosen({})).toBe('Kubernetes at https://staging.invalid');
});

test('a named context beats the current one, and the description holds no credentials', () => {
  expect(chosen({ kubeconfig: `${first}:${second}`, context: 'live' })).toBe('Kubernetes at https://live.invalid');
});

test('a pod uses its own cluster, but never in place of a kubeconfig or context that was asked for', () => {
  vi.stubEnv('KUBERNETES_SERVICE_HOST', 'cluster.invalid');
  vi.stubEnv('KUBERNETES_SERVICE_PORT', '6443');
  expect(chosen({})).toBe('Kubernetes at https://cluster.invalid:6443');
  expect(() => chosen({ kubeconfig: join(folder, 'typo') })).toThrow(/no kubeconfig at .*typo/);
  expect(() => chosen({ context: 'live' })).toThrow('no kubeconfig');
});

test('without a kubeconfig, it says so and assumes no address', () => {
  expect(() => chosen({})).toThrow('pass --kubeconfig or set KUBECONFIG');
});

test('a missing context lists those that exist', () => {
  expect(() => chosen({ kubeconfig: second, context: 'lvie' })).toThrow(/"lvie".*live, staging/);
  expect(() => chosen({ kubeconfig: file('third', undefined, {}) })).toThrow('no current context');
});

test('a broken kubeconfig is named, and not quoted', () => {
  writeFileSync(join(folder, 'broken'), 'token: secret: [');
  expect(() => chosen({ kubeconfig: join(folder, 'broken') })).toThrow(/broken is no valid kubeconfig(?!.*secret)/s);
});
