import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../runtime/context.ts';
import type { Credentials } from '../store/etcd/member.ts';
import { type EtcdLocation, parseEtcdURL } from '../store/etcd/url.ts';
import { usageError } from './exit.ts';
import type { StoreSettings } from './store-settings.ts';

/** Checks an etcd URL and the settings that go with it, and reads their files. */
export function etcdSettings(url: string, settings: StoreSettings): EtcdLocation & Credentials {
  const location = parseEtcdURL(url);
  if ('problem' in location) throw usageError(`--store: ${location.problem}`);
  const { etcdCaFile, etcdCertFile, etcdKeyFile, etcdUsername: name, etcdPassword: password } = settings;
  if (!name !== !password) throw usageError("--etcd-username and the user's password go together");
  if (!etcdCertFile !== !etcdKeyFile) throw usageError('--etcd-cert-file and --etcd-key-file go together');
  if (!location.secure && (etcdCaFile || etcdCertFile)) {
    throw usageError('etcd certificates are set, but etcd:// would not encrypt: write etcds://');
  }
  const login = name && password ? { name, password } : undefined;
  return { ...location, login, tls: location.secure ? readTLS(settings) : undefined };
}

function readTLS({ etcdCaFile, etcdCertFile, etcdKeyFile }: StoreSettings): Credentials['tls'] {
  const tls = {
    ca: readPEM('--etcd-ca-file', etcdCaFile),
    cert: readPEM('--etcd-cert-file', etcdCertFile),
    key: readPEM('--etcd-key-file', etcdKeyFile),
  };
  try {
    createSecureContext(tls);
  } catch (error) {
    throw usageError(`cannot use ${etcdCertFile} with ${etcdKeyFile}: ${messageOf(error)}`);
  }
  return tls;
}

function readPEM(flag: string, path: string | undefined): Buffer | undefined {
  if (!path) return undefined;
  try {
    const content = readFileSync(path);
    if (content.includes('-----BEGIN ')) return content;
    throw new Error(`${path} is not in PEM format`);
  } catch (error) {
    throw usageError(`${flag}: ${messageOf(error)}`);
  }
}
