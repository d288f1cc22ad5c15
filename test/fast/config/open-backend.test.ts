import { fileURLToPath } from 'node:url';
import { afterEach, expect, test, vi } from 'vitest';
import { defaultStorePath, openBackend } from '../../../src/config/open-backend.ts';
import { parseEtcdURL } from '../../../src/store/etcd/url.ts';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

test.each([
  ['etcd://a', { secure: false, endpoints: ['a:2379'], prefix: '/flotilla' }],
  ['etcds://a:1,10.0.0.2:2/', { secure: true, endpoints: ['a:1', '10.0.0.2:2'], prefix: '/flotilla' }],
  ['etcd://[::1]:2379/team/prod/', { secure: false, endpoints: ['[::1]:2379'], prefix: '/team/prod' }],
])('reads %s', (url, location) => {
  expect(parseEtcdURL(url)).toEqual(location);
});

test.each([
  [{ store: 'redis://a' }, 'must be sqlite:PATH'],
  [{ store: 'https://me:secret@a:2379' }, 'not "https://a:2379"'],
  [{ store: 'sqlite:' }, 'must be sqlite:PATH'],
  [{ store: 'etcd:a' }, 'is written etcd://HOST:PORT'],
  [{ store: 'etcd://' }, '"" is not HOST:PORT'],
  [{ store: 'etcd://a:99999' }, '"a:99999" is not HOST:PORT'],
  [{ store: 'etcd://a/x?tls=1' }, 'the prefix "/x?tls=1"'],
  [{ store: 'etcd://me:secret@a' }, /^--store: give the user and password as --etcd-username and [a-z-]+$/],
  [{ store: 'etcd://a', etcdUsername: 'me' }, 'go together'],
  [{ store: 'etcds://a', etcdCertFile: 'client.crt' }, 'go together'],
  [{ store: 'etcd://a', etcdCaFile: 'ca.crt' }, 'would not encrypt'],
  [{ store: 'etcds://a', etcdCaFile: '/missing/ca.crt' }, /--etcd-ca-file: ENOENT.*\/missing\/ca.crt/],
  [{ store: 'etcds://a', etcdCaFile: fileURLToPath(import.meta.url) }, 'is not in PEM format'],
])('refuses %j as wrong usage', async (settings, message) => {
  await expect(openBackend(settings)).rejects.toThrow(message);
  await expect(openBackend(settings)).rejects.toMatchObject({ code: 2 });
});

test.each([
  [0, '/state', '/var/lib/flotilla/store.db'],
  [1000, '/state', '/state/flotilla/store.db'],
  [1000, '', '/home/me/.local/state/flotilla/store.db'],
])('keeps the default store of user %i with XDG_STATE_HOME=%j at %s', (uid, state, path) => {
  vi.spyOn(process, 'getuid').mockReturnValue(uid);
  vi.stubEnv('HOME', '/home/me').stubEnv('XDG_STATE_HOME', state);
  expect(defaultStorePath()).toBe(path);
});
