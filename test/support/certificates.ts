import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { tool } from './tools.ts';

export interface KeyPair {
  readonly certFile: string;
  readonly keyFile: string;
}

export interface Authority {
  readonly caFile: string;
  /** Good for servers and clients. `name` is its common name; it covers loopback and the given addresses. */
  issue(name: string, options?: { addresses?: string[]; organization?: string }): KeyPair;
}

/** A throwaway certificate authority whose files live in `folder`. */
export function createAuthority(folder: string): Authority {
  mkdirSync(folder, { recursive: true });
  const create = (file: string, subject: string, extra: string[]): KeyPair => {
    const pair = { certFile: join(folder, `${file}.crt`), keyFile: join(folder, `${file}.key`) };
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', pair.keyFile];
    const certificate = ['-x509', '-days', '2', '-subj', subject, '-out', pair.certFile];
    execFileSync(tool('openssl'), ['req', ...key, ...certificate, ...extra], { stdio: 'pipe' });
    return pair;
  };
  const ca = create('ca', '/CN=Flotilla test authority', []);
  return {
    caFile: ca.certFile,
    issue(name, { addresses = [], organization } = {}) {
      const names = ['DNS:localhost', ...['127.0.0.1', ...addresses].map((address) => `IP:${address}`)];
      const extensions = [
        'basicConstraints=critical,CA:FALSE',
        'extendedKeyUsage=serverAuth,clientAuth',
        `subjectAltName=${names.join(',')}`,
      ].flatMap((extension) => ['-addext', extension]);
      const subject = `/CN=${name}${organization ? `/O=${organization}` : ''}`;
      return create(name, subject, ['-CA', ca.certFile, '-CAkey', ca.keyFile, ...extensions]);
    },
  };
}
