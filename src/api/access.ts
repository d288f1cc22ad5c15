/** Who may use the API, which is root on every machine. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { TLSSocket } from 'node:tls';
import { HttpError } from './http.ts';
import type { Guard } from './router.ts';

export interface Access {
  readonly tokens: readonly string[];
  /** PEM texts. With `ca`, a client certificate that it signed is a credential. */
  readonly tls?: { readonly cert: string; readonly key: string; readonly ca?: string | undefined } | undefined;
  /** Set to demand no credentials. Requests must then address an IP, `localhost` or one of these names. */
  readonly insecure?: { readonly hostNames: readonly string[] } | undefined;
}

/** Why the API may not be served on this TCP address, if it may not. */
export function exposureProblem(address: string, { tokens, tls, insecure }: Access): string | undefined {
  if (insecure) return undefined;
  if (tokens.length === 0 && !tls?.ca) {
    return 'TCP needs credentials: give --api-token-file or --tls-client-ca-file, or listen on unix:PATH';
  }
  if (!tls && !/^(::ffff:)?127\.|^::1$/.test(address)) {
    return 'an address off loopback needs TLS: give --tls-cert-file and --tls-key-file';
  }
  return undefined;
}

/** On a Unix socket the file's permissions have already decided who connects. */
export const guardSocket: Guard = ({ headers }, audience) => {
  if (audience === 'open') return;
  // Browsers attach client certificates unasked, so credentials alone do not show that the user meant a request.
  const site = headers['sec-fetch-site'] ?? 'none';
  const allowed = audience === 'programs' ? ['none'] : ['none', 'same-origin'];
  if (headers.origin !== undefined || !allowed.includes(String(site))) {
    throw new HttpError(403, 'requests from web pages are refused');
  }
};

export function guardTcp(current: () => Access): Guard {
  return (request, audience) => {
    guardSocket(request, audience);
    if (audience === 'open') return;
    const access = current();
    if (access.insecure) return checkHost(request, access.insecure.hostNames);
    const problem = credentialProblem(request, access);
    if (problem) throw new HttpError(401, problem, { 'www-authenticate': 'Bearer' });
  };
}

// A page can point a DNS name of its own at this address, and its requests then pass for same-origin ones.
function checkHost({ headers }: IncomingMessage, names: readonly string[]): void {
  const host = (headers.host ?? 'localhost').replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  if (isIP(host) || ['localhost', ...names].some((name) => name.toLowerCase() === host.toLowerCase())) return;
  throw new HttpError(403, 'without credentials, address this server by its IP, its host name or its --address');
}

function credentialProblem({ headers, socket }: IncomingMessage, { tokens, tls }: Access): string | undefined {
  const certified = tls?.ca && socket instanceof TLSSocket && socket.getPeerX509Certificate() ? socket : undefined;
  if (certified?.authorized) return undefined;
  const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
  if (token !== undefined) {
    return tokens.some((known) => timingSafeEqual(digest(known), digest(token))) ? undefined : 'the token is wrong';
  }
  if (certified) return `the client certificate is not trusted (${certified.authorizationError})`;
  const wanted = [tokens.length > 0 && 'an "Authorization: Bearer" token', tls?.ca && 'a client certificate'];
  return `credentials are needed: ${wanted.filter(Boolean).join(' or ')}`;
}

function digest(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
