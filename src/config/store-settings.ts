import { readSecret } from './files.ts';
import type { Settings, STORE_SETTINGS } from './table.ts';

export interface StoreSettings {
  readonly store?: string | undefined;
  /** For an `https://` store: a token or its file, and PEM files. */
  readonly token?: string | undefined;
  readonly tokenFile?: string | undefined;
  readonly caFile?: string | undefined;
  readonly certFile?: string | undefined;
  readonly keyFile?: string | undefined;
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
  /** Without a namespace, take the one that the leader uses. */
  readonly findsNamespace?: boolean | undefined;
}

export async function storeSettingsOf(settings: Settings<typeof STORE_SETTINGS>): Promise<StoreSettings> {
  const etcdPassword = await readSecret('etcdPassword', settings.etcdPassword, settings.etcdPasswordFile);
  return { ...settings, etcdPassword, storeTimeoutMs: settings.storeTimeout };
}
