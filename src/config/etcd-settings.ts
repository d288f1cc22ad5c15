import type { Credentials } from '../store/etcd/member.ts';
import { type EtcdLocation, parseEtcdURL } from '../store/etcd/url.ts';
import { usageError } from './exit.ts';
import { checkKeyPair, readPem } from './pem.ts';
import type { StoreSettings } from './store-settings.ts';

/** Checks an etcd URL and the settings that go with it, and reads their files. */
export async function etcdSettings(url: string, settings: StoreSettings): Promise<EtcdLocation & Credentials> {
  const location = parseEtcdURL(url);
  if ('problem' in location) throw usageError(`--store: ${location.problem}`);
  const { etcdCaFile, etcdCertFile, etcdKeyFile, etcdUsername: name, etcdPassword: password } = settings;
  if (!name !== !password) throw usageError("--etcd-username and the user's password go together");
  if (!etcdCertFile !== !etcdKeyFile) throw usageError('--etcd-cert-file and --etcd-key-file go together');
  if (!location.secure && (etcdCaFile || etcdCertFile)) {
    throw usageError('etcd certificates are set, but etcd:// would not encrypt: write etcds://');
  }
  const login = name && password ? { name, password } : undefined;
  return { ...location, login, tls: location.secure ? await readTLS(settings) : undefined };
}

async function readTLS({ etcdCaFile, etcdCertFile, etcdKeyFile }: StoreSettings): Promise<Credentials['tls']> {
  const read = async (flag: string, path: string | undefined): Promise<Buffer | undefined> =>
    path ? Buffer.from(await readPem(flag, path)) : undefined;
  const tls = {
    ca: await read('--etcd-ca-file', etcdCaFile),
    cert: await read('--etcd-cert-file', etcdCertFile),
    key: await read('--etcd-key-file', etcdKeyFile),
  };
  checkKeyPair(tls, etcdCertFile, etcdKeyFile);
  return tls;
}
