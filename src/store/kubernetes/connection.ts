import { Agent, request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest, type RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { sha256 } from '../../crd/json.ts';
import { VERSION } from '../../version.ts';
import { type ClusterChoice, loadKubeconfig } from './kubeconfig.ts';

/** Credentials are read again this often, as client-go does with rotating tokens. */
const CREDENTIAL_LIFE_MS = 60_000;

/** The API server closes a connection after 90 idle seconds, and a write sent just then would be lost. */
const IDLE_CONNECTION_MS = 45_000;

export interface HttpRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** With its query. */
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
}

interface Credentials {
  readonly authorization: Pick<RequestOptions, 'auth'> & { readonly headers: OutgoingHttpHeaders };
  readonly agent: Agent;
}

/**
 * HTTP to one API server, over kept-alive connections and with credentials that follow their files.
 *
 * The library supplies credentials, TLS and proxies. Its request and watch code stays unused: it shakes hands for
 * every request, has no deadlines, and does not notice a server that has gone silent.
 */
export class Connection {
  /** Without credentials or a trailing slash. */
  readonly server: string;
  readonly #choice: ClusterChoice;
  #credentials: { readonly pending: Promise<Credentials>; readonly readAt: number } | undefined;
  #pool: { readonly agent: Agent; readonly tlsDigest: string } | undefined;

  constructor(choice: ClusterChoice) {
    const config = loadKubeconfig(choice);
    const { origin, pathname } = new URL(config.getCurrentCluster()?.server ?? '');
    this.server = `${origin}${pathname}`.replace(/\/$/, '');
    // Pinned, so that a later `kubectl config use-context` cannot send another cluster's credentials here.
    const inPod = config.currentContext === 'inClusterContext' && !choice.context;
    this.#choice = inPod ? choice : { ...choice, context: config.currentContext };
  }

  /** Resolves once the response's headers are in. Aborting the signal also ends its body. */
  send({ method, path, headers, body }: HttpRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const request = this.server.startsWith('http:') ? httpRequest : httpsRequest;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      // A credential plug-in cannot be interrupted, but need not be waited for.
      signal.addEventListener('abort', () => reject(signal.reason), { once: true });
      this.#currentCredentials()
        .then(({ authorization, agent }) => {
          signal.throwIfAborted();
          const allHeaders = { ...authorization.headers, 'User-Agent': `flotilla/${VERSION}`, ...headers };
          const options = { auth: authorization.auth, agent, method, headers: allHeaders, signal };
          request(this.server + path, options, resolve)
            .on('error', reject)
            .end(body);
        })
        .catch(reject);
    });
  }

  forgetCredentials(): void {
    this.#credentials = undefined;
  }

  /** When one connection has died unannounced, the idle ones probably have too. */
  dropIdleConnections(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  close(): void {
    this.#pool?.agent.destroy();
  }

  #currentCredentials(): Promise<Credentials> {
    if (!this.#credentials || performance.now() - this.#credentials.readAt > CREDENTIAL_LIFE_MS) {
      const pending = this.#readCredentials();
      pending.catch(() => this.forgetCredentials());
      this.#credentials = { pending, readAt: performance.now() };
    }
    return this.#credentials.pending;
  }

  async #readCredentials(): Promise<Credentials> {
    const options: RequestOptions & { headers: OutgoingHttpHeaders } = { headers: {}, timeout: IDLE_CONNECTION_MS };
    await loadKubeconfig(this.#choice).applyToHTTPSOptions(options);
    const { agent, auth, headers, ca, cert, key } = options;
    if (!(agent instanceof Agent)) throw new Error('the kubeconfig gives no way to connect');
    // A token file usually ends in a newline, which no header may hold.
    if (typeof headers.Authorization === 'string') headers.Authorization = headers.Authorization.trim();

    const tlsDigest = sha256([ca, cert, key].join('\n'));
    if (this.#pool?.tlsDigest !== tlsDigest) {
      this.dropIdleConnections();
      // Requests under way on the old certificates finish, and their connections then close.
      if (this.#pool) Object.assign(this.#pool.agent, { keepAlive: false });
      // Otherwise each connection would parse the certificates and the key again.
      if (agent instanceof HttpsAgent) agent.options.secureContext = createSecureContext(agent.options);
      this.#pool = { agent: Object.assign(agent, { keepAlive: true, keepAliveMsecs: 15_000 }), tlsDigest };
    }
    return { authorization: { auth, headers }, agent: this.#pool.agent };
  }
}
