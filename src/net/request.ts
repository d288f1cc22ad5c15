/** One HTTP request to a server that is not the store. */

import { once } from 'node:events';
import { type Agent, request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { VERSION } from '../version.ts';
import { unbracketed } from './proxy.ts';

export interface Request {
  readonly method?: 'GET' | 'PUT';
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
  /** PEM texts that take the place of the public authorities. */
  readonly ca?: string | string[] | undefined;
  readonly proxy?: URL | undefined;
}

/** Unlike `fetch`, it follows no redirect and gives the bytes as they were sent. */
export async function request(url: URL, options: Request, signal: AbortSignal): Promise<IncomingMessage> {
  const { method, headers, body, ca, proxy } = options;
  const agent = proxy ? await agentFor(url, proxy, ca) : false;
  const send = url.protocol === 'https:' ? httpsRequest : httpRequest;
  const sent = send(url, {
    method,
    headers: { 'user-agent': `flotilla/${VERSION}`, ...headers },
    ca,
    signal,
    agent,
    // Through a tunnel, the certificate of a server that is named by its address would be checked for "localhost".
    checkServerIdentity: (_: string, certificate: PeerCertificate) =>
      checkServerIdentity(unbracketed(url.hostname), certificate),
  });
  // An error after the response has begun reaches its reader too.
  sent.on('error', () => {}).end(body);
  const response: IncomingMessage = (await once(sent, 'response', { signal }))[0];
  return response;
}

async function agentFor({ protocol }: URL, proxy: URL, ca: Request['ca']): Promise<Agent> {
  if (!proxy.protocol.startsWith('http')) throw new Error('only an http:// or https:// proxy can be used for this');
  return protocol === 'https:'
    ? new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, { ca })
    : new (await import('http-proxy-agent')).HttpProxyAgent(proxy, { ca });
}

/** A path below a server's own, which a reverse proxy may have given it. */
export function below(base: URL, path: string): URL {
  return new URL(`${base.pathname.replace(/\/$/, '')}/${path}`, base);
}
