/** Who a request to the API comes from. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { parseToken, type Token } from '../crd/token.ts';
import type { Admission } from './caller.ts';
import { HttpError, type Route } from './http.ts';

/** The credentials from the server's settings. Each of them is an admin's. */
export interface Access {
  readonly tokens: readonly string[];
  /** PEM texts. With `ca`, a client certificate that it signed is a credential. */
  readonly tls?: { readonly cert: string; readonly key: string; readonly ca?: string | undefined } | undefined;
  /** Set to demand no credentials. Requests must then address an IP, `localhost` or one of these names. */
  readonly insecure?: { readonly hostNames: readonly string[] } | undefined;
}

export interface Knock {
  readonly headers: IncomingHttpHeaders;
  readonly socket: Socket;
}

/** Throws unless it knows who is asking. */
export type Guard = (request: Knock, audience: Route['audience'], signal: AbortSignal) => Promise<Admission>;

/** Why the API may not be served on this TCP address, if it may not. With TLS, `flotilla token` makes credentials. */
export function exposureProblem(address: string, { tokens, tls, insecure }: Access): string | undefined {
  if (insecure || tls) return undefined;
  if (tokens.length === 0) return 'TCP needs credentials: give --auto-tls or --api-token-file, or listen on unix:PATH';
  if (!/^(::ffff:)?127\.|^::1$/.test(address)) {
    return 'an address off loopback needs TLS: give --auto-tls, or --tls-cert-file and --tls-key-file';
  }
  return undefined;
}

/** For what holds no secret and changes nothing. */
export const ANYONE: Admission = { caller: { role: 'viewer', name: 'anyone' } };

function admin(name: string): Admission {
  return { caller: { role: 'admin', name } };
}

/** On a Unix socket the file's permissions have already decided who connects. */
export const guardSocket: Guard = async (request, audience) => {
  if (audience === 'open') return ANYONE;
  refusePages(request, audience);
  return admin('unix-socket');
};

export function guardTcp(
  current: () => Access,
  admit: (token: Token, signal: AbortSignal) => Promise<Admission>,
): Guard {
  return async (request, audience, signal) => {
    if (audience === 'open') return ANYONE;
    refusePages(request, audience);
    const access = current();
    if (access.insecure) {
      checkHost(request, access.insecure.hostNames);
      return admin('anyone');
    }
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const issued = token === undefined ? undefined : parseToken(token);
    return issued ? admit(issued, signal) : admin(configuredName(request.socket, token, access));
  };
}

/** Browsers attach client certificates unasked, so credentials alone do not show that the user meant a request. */
function refusePages({ headers }: Knock, audience: Route['audience']): void {
  const site = headers['sec-fetch-site'] ?? 'none';
  const allowed = audience === 'programs' ? ['none'] : ['none', 'same-origin'];
  if (headers.origin !== undefined || !allowed.includes(String(site))) {
    throw new HttpError(403, 'requests from web pages are refused');
  }
}

// A page can point a DNS name of its own at this address, and its requests then pass for same-origin ones.
function checkHost({ headers }: Knock, names: readonly string[]): void {
  const host = (headers.host ?? 'localhost').replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  if (isIP(host) || ['localhost', ...names].some((name) => name.toLowerCase() === host.toLowerCase())) return;
  throw new HttpError(403, 'without credentials, address this server by its IP, its host name or its --address');
}

/** What the audit log calls a client certificate, or a token from the settings: that one's place among them. */
function configuredName(socket: Socket, token: string | undefined, { tokens, tls }: Access): string {
  const refuse = (problem: string): never => {
    throw new HttpError(401, problem);
  };
  const secure = tls?.ca && socket instanceof TLSSocket ? socket : undefined;
  const certificate = secure?.getPeerX509Certificate();
  if (certificate && secure?.authorized) return `certificate:${certificate.subject?.replaceAll('\n', ',')}`;
  if (token !== undefined) {
    const index = tokens.findIndex((known) => timingSafeEqual(digest(known), digest(token)));
    return index < 0 ? refuse('the token is wrong') : `api-token:${index + 1}`;
  }
  if (certificate) return refuse(`the client certificate is not trusted (${secure?.authorizationError})`);
  return refuse(
    `credentials are needed: a token (--token-file, or "Authorization: Bearer")${tls?.ca ? ' or a client certificate' : ''}`,
  );
}

function digest(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
