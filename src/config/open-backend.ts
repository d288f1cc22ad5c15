import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { withoutCredentials } from '../crd/credentials.ts';
import type { Backend } from '../store/backend.ts';
import type { IfMissing } from '../store/store.ts';
import { usageError } from './exit.ts';
import type { StoreSettings } from './store-settings.ts';

export const DEFAULT_TIMEOUT_MS = 4000;

/** The embedded store that commands use when none is named: the same one in every terminal of a user. */
export function defaultStorePath(): string {
  const state = process.getuid?.() === 0 ? '/var/lib' : process.env.XDG_STATE_HOME || join(homedir(), '.local/state');
  return join(state, 'flotilla/store.db');
}

export function storeUrlOf({ store: url = `sqlite:${defaultStorePath()}` }: StoreSettings): {
  readonly url: string;
  readonly scheme: string | undefined;
  readonly rest: string | undefined;
} {
  const [, scheme, rest] = /^(\w+):(.*)$/s.exec(url) ?? [];
  return { url, scheme, rest };
}

/** Loads only the chosen back end, and dials nothing: a store that is down shows at the first request. */
export function openBackend(settings: StoreSettings): Promise<Backend> {
  return open(settings, 'create');
}

/** Creates nothing. A named store that is not there may be a typo, and fails; the default one is merely empty so far. */
export function openExistingBackend(settings: StoreSettings): Promise<Backend> {
  return open(settings, settings.store === undefined ? 'empty' : 'fail');
}

async function open(settings: StoreSettings, ifMissing: IfMissing): Promise<Backend> {
  const { storeTimeoutMs: timeoutMs } = settings;
  const { url, scheme, rest } = storeUrlOf(settings);
  if (scheme === 'sqlite' && rest) {
    const { SqliteStore } = await import('../store/sqlite/sqlite-store.ts');
    return { store: new SqliteStore(resolve(rest), timeoutMs ?? DEFAULT_TIMEOUT_MS, ifMissing) };
  }
  if (scheme === 'etcd' || scheme === 'etcds') {
    const etcd = await (await import('./etcd-settings.ts')).etcdSettings(url, settings);
    const { EtcdStore } = await import('../store/etcd/etcd-store.ts');
    const store = new EtcdStore({ ...etcd, timeoutMs: timeoutMs ?? DEFAULT_TIMEOUT_MS, ifMissing });
    return { store, upkeep: store.upkeep };
  }
  if (scheme === 'https') {
    const http = await (await import('./http-settings.ts')).httpSettings(url, settings);
    return (await import('../store/http/open.ts')).openHttp(http);
  }
  if (scheme === 'kubernetes') {
    const { openKubernetes } = await import('../store/kubernetes/open.ts');
    const { kubeconfig, namespace, findsNamespace } = settings;
    return openKubernetes({ kubeconfig, context: rest || undefined, namespace, findsNamespace, timeoutMs });
  }
  const shown = JSON.stringify(withoutCredentials(url));
  throw usageError(`--store must be sqlite:PATH, https://HOST:PORT, etcd://HOST:PORT or kubernetes:, not ${shown}`);
}
