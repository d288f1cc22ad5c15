import type { Backend } from '../store/backend.ts';
import { usageError } from './exit.ts';

export interface StoreSettings {
  readonly store?: string | undefined;
  readonly etcdCaFile?: string | undefined;
  readonly etcdCertFile?: string | undefined;
  readonly etcdKeyFile?: string | undefined;
  readonly etcdUsername?: string | undefined;
  readonly etcdPassword?: string | undefined;
  /** The deadline of one request. */
  readonly storeTimeoutMs?: number | undefined;
  readonly kubeconfig?: string | undefined;
  /** Where Leases live on Kubernetes. */
  readonly namespace?: string | undefined;
}

/** Loads only the chosen back end, and dials nothing: a store that is down shows at the first request. */
export async function openBackend(settings: StoreSettings): Promise<Backend> {
  throw usageError(
    `--store must be sqlite:PATH, etcd://HOST:PORT or kubernetes:, not ${JSON.stringify(settings.store)}`,
  );
}
