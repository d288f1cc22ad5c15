import { hostname } from 'node:os';
import type { Access } from '../api/access.ts';
import type { Endpoint } from '../api/endpoint.ts';
import { openApi } from '../api/serve.ts';
import { usageError } from '../config/exit.ts';
import { readSecret } from '../config/files.ts';
import { checkKeyPair, readPem } from '../config/pem.ts';
import type { SERVER_SETTINGS, Settings } from '../config/table.ts';
import type { CommonSettings, Daemon } from './daemon.ts';

type ApiSettings = CommonSettings & Settings<typeof SERVER_SETTINGS>;

const MIN_TOKEN_LENGTH = 16;

/** Returns the first TCP port, if there is one. */
export async function addApi<Own extends ApiSettings>(
  daemon: Daemon<Own>,
  endpoints: readonly Endpoint[],
): Promise<number | undefined> {
  const { settings, backend, context, probes } = daemon;
  const api = await openApi({ store: backend.store, context, endpoints, probes, access: await accessOf(settings) });
  daemon.add({ run: api.run, close: api.close, reload: async (latest) => api.setAccess(await accessOf(latest)) });
  const sockets = endpoints.flatMap((endpoint) => (endpoint.type === 'unix' ? [`unix:${endpoint.path}`] : []));
  context.log.info({ urls: [...api.urls, ...sockets] }, 'serving the API');
  if (settings.insecureNoAuth && api.urls.length > 0) {
    context.log.warn({ urls: api.urls }, 'anyone who reaches the API is root on every machine');
  }
  return api.addresses[0]?.port;
}

async function accessOf(settings: ApiSettings): Promise<Access> {
  const tokens = tokensOf(await readSecret('apiToken', settings.apiToken, settings.apiTokenFile));
  const tls = await tlsOf(settings);
  if (!settings.insecureNoAuth) return { tokens, tls };
  if (tokens.length > 0 || tls?.ca) throw usageError('--insecure-no-auth would ignore the credentials that are set');
  const listened = (settings.listen ?? []).flatMap((endpoint) => (endpoint.type === 'tcp' ? [endpoint.host] : []));
  return { tokens, tls, insecure: { hostNames: [hostname(), settings.address ?? hostname(), ...listened] } };
}

/** One a line, so that a new token can overlap with the old. */
function tokensOf(text = ''): string[] {
  return text.split('\n').flatMap((line, index) => {
    const token = line.trim();
    if (token === '' || token.startsWith('#')) return [];
    if (/^[\w.~+/-]+=*$/.test(token) && token.length >= MIN_TOKEN_LENGTH) return [token];
    throw usageError(
      `API token, line ${index + 1}: must be ${MIN_TOKEN_LENGTH} or more letters, digits or -._~+/ on a line of ` +
        'their own; "openssl rand -hex 32" makes one',
    );
  });
}

async function tlsOf({ tlsCertFile, tlsKeyFile, tlsClientCaFile }: ApiSettings): Promise<Access['tls']> {
  if (!tlsCertFile && !tlsKeyFile && !tlsClientCaFile) return undefined;
  if (!tlsCertFile || !tlsKeyFile) throw usageError('TLS needs both --tls-cert-file and --tls-key-file');
  const tls = {
    cert: await readPem('--tls-cert-file', tlsCertFile),
    key: await readPem('--tls-key-file', tlsKeyFile),
    ca: tlsClientCaFile && (await readPem('--tls-client-ca-file', tlsClientCaFile)),
  };
  checkKeyPair(tls, tlsCertFile, tlsKeyFile);
  return tls;
}
