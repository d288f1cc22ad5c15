/** How requests get to the API server: directly, or through a proxy. */
import { Agent, type ClientRequest, request as httpRequest, type OutgoingHttpHeaders } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest, type RequestOptions } from 'node:https';
import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, createSecureContext } from 'node:tls';
import { isRecord } from '../../crd/json.ts';
import { unbracketed } from '../../net/proxy.ts';
import { basicOf, type Credentials } from './credentials.ts';
import type { Target } from './kubeconfig.ts';

/** The API server closes a connection after 90 idle seconds, and a write sent just then would be lost. */
const IDLE_CONNECTION_MS = 45_000;

export interface Route {
  readonly agent: Agent;
  /** For a library that makes its own request. Undefined if options alone cannot lead it there. */
  readonly options?: RequestOptions;
  open(url: string, options: RequestOptions & { readonly headers: OutgoingHttpHeaders }): ClientRequest;
}

export async function routeTo(target: Target, tls: Credentials['tls']): Promise<Route> {
  const { url, proxy } = target;
  if (url.protocol === 'http:' && proxy?.protocol.startsWith('http')) return forwardedBy(proxy);
  const agent = keptAlive(proxy ? await tunnelAgent(url, proxy) : directAgent(url));
  const security = url.protocol === 'https:' ? securityOf(target, tls) : {};
  // An agent's options beat a request's, even where they are undefined.
  if ('options' in agent && isRecord(agent.options)) Object.assign(agent.options, security);
  const own = { ...security, agent };
  return { agent, options: own, open: (address, options) => requestFor(url)(address, { ...options, ...own }) };
}

/** Plain HTTP is handed to a proxy as it is. Many allow a tunnel only to port 443. */
function forwardedBy(proxy: URL): Route {
  const agent = keptAlive(directAgent(proxy));
  const login = proxy.username ? { 'Proxy-Authorization': basicOf(proxy) } : {};
  const servername = isIP(unbracketed(proxy.hostname)) ? '' : proxy.hostname;
  return {
    agent,
    open(path, options): ClientRequest {
      const headers = { ...options.headers, ...login, Host: new URL(path).host };
      return requestFor(proxy)(proxy.origin, { ...options, agent, path, headers, servername });
    },
  };
}

function securityOf({ url, cluster }: Target, tls: Credentials['tls']): ConnectionOptions {
  const name = cluster['tls-server-name'] || unbracketed(url.hostname);
  return {
    // Otherwise each connection would parse the certificates and the key again. Go trusts an intermediate authority too.
    secureContext: createSecureContext({ ...tls, allowPartialTrustChain: true }),
    // TLS forbids an address as the server name.
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    ...(cluster['insecure-skip-tls-verify'] && { rejectUnauthorized: false }),
  };
}

/** The library has agents for HTTP and SOCKS proxies, and takes most of a second to load. */
async function tunnelAgent(url: URL, proxy: URL): Promise<Agent> {
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  const cluster = { name: 'cluster', server: url.origin, proxyUrl: proxy.href, skipTLSVerify: false };
  config.loadFromClusterAndUser(cluster, { name: 'nobody' });
  const options: RequestOptions = { timeout: IDLE_CONNECTION_MS };
  await config.applyToHTTPSOptions(options);
  if (options.agent instanceof Agent) return options.agent;
  throw new Error('the kubeconfig gives no way to connect');
}

function directAgent({ protocol }: URL): Agent {
  return new (protocol === 'https:' ? HttpsAgent : Agent)({ timeout: IDLE_CONNECTION_MS });
}

function keptAlive(agent: Agent): Agent {
  return Object.assign(agent, { keepAlive: true, keepAliveMsecs: 15_000 });
}

function requestFor({ protocol }: URL): typeof httpsRequest {
  return protocol === 'https:' ? httpsRequest : httpRequest;
}
