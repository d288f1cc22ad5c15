import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { sha256 } from '../../crd/json.ts';
import { VERSION } from '../../version.ts';
import { abortable } from '../abortable.ts';
import { credentialsOf } from './credentials.ts';
import { type Issued, runPlugin } from './exec-plugin.ts';
import { type Cluster, type ClusterChoice, type Exec, loadKubeconfig } from './kubeconfig.ts';
import { type Route, routeTo } from './route.ts';

/** Credentials are read again this often, as client-go does with rotating tokens. */
const CREDENTIAL_LIFE_MS = 60_000;
/** Those that are issued as expired still serve the request that waited for them. */
const MIN_CREDENTIAL_LIFE_MS = 1000;

export interface HttpRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its query. */
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
}

interface Access {
  readonly headers: OutgoingHttpHeaders;
  readonly route: Route;
}

/**
 * HTTP to one API server, over kept-alive connections and with credentials that follow their files.
 *
 * Kubernetes' client library stays unused for this: it shakes hands for every request, has no deadlines, does not
 * notice a server that has gone silent, and reads only part of a kubeconfig.
 */
export class Connection {
  /** Without credentials or a trailing slash. */
  readonly server: string;
  readonly #url: URL;
  readonly #choice: ClusterChoice;
  readonly #closed = new AbortController();
  #access: Promise<Access> | undefined;
  /** On the monotonic clock. Infinite while the credentials are being read. */
  #staleAt = 0;
  #issued: { readonly by: string; readonly credential: Issued } | undefined;
  #pool: { readonly route: Route; readonly digest: string } | undefined;

  constructor(choice: ClusterChoice) {
    const { url, context } = loadKubeconfig(choice);
    this.#url = url;
    this.server = `${url.origin}${url.pathname}`.replace(/\/$/, '');
    // Pinned, so that a later `kubectl config use-context` cannot send another cluster's credentials here.
    this.#choice = { ...choice, context };
  }

  /** Resolves once there are credentials, which may take a person's login. */
  async ready(signal: AbortSignal): Promise<void> {
    await abortable(this.#currentAccess(), signal);
  }

  /** Resolves once the response's headers are in. Aborting the signal also ends its body. */
  async send({ method, path, headers, body }: HttpRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const access = await abortable(this.#currentAccess(), signal);
    signal.throwIfAborted();
    const allHeaders = { ...access.headers, ...headers };
    const response = new Promise<IncomingMessage>((resolve, reject) => {
      access.route
        .open(this.server + path, { method, headers: allHeaders, signal })
        .on('response', resolve)
        .on('error', reject)
        // As bytes: along with a string, the headers would be encoded twice.
        .end(body && Buffer.from(body));
    });
    // A request that still waits for a proxy does not heed its signal.
    return abortable(response, signal);
  }

  /** The credentials and the route for a WebSocket, if one can take that route. */
  async upgradeOptions(signal: AbortSignal): Promise<RequestOptions | undefined> {
    const { headers, route } = await abortable(this.#currentAccess(), signal);
    return route.options && { ...route.options, headers };
  }

  /** After the server has refused them. Those that are being read are newer than that. */
  forgetCredentials(): void {
    if (this.#staleAt === Number.POSITIVE_INFINITY) return;
    this.#access = undefined;
    this.#issued = undefined;
  }

  /** When one connection has died unannounced, the idle ones probably have too. */
  dropIdleConnections(): void {
    for (const socket of Object.values(this.#pool?.route.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  close(): void {
    this.#closed.abort(new Error('the store was closed'));
    this.#pool?.route.agent.destroy();
  }

  #currentAccess(): Promise<Access> {
    if (!this.#access || performance.now() > this.#staleAt) {
      this.#staleAt = Number.POSITIVE_INFINITY;
      this.#access = this.#readAccess();
      this.#access.catch(() => {
        this.#staleAt = 0;
      });
    }
    return this.#access;
  }

  async #readAccess(): Promise<Access> {
    const target = { ...loadKubeconfig(this.#choice), url: this.#url };
    const { headers, tls, expiresAt } = await credentialsOf(target, (...args) => this.#askPlugin(...args));
    const digest = sha256(JSON.stringify([tls, target.cluster, target.proxy]));
    if (this.#pool?.digest !== digest) {
      const route = await routeTo(target, tls);
      this.dropIdleConnections();
      // Requests under way on the old certificates finish, and their connections then close.
      if (this.#pool) Object.assign(this.#pool.route.agent, { keepAlive: false });
      this.#pool = { route, digest };
    }
    const lifeMs = Math.max(MIN_CREDENTIAL_LIFE_MS, Math.min(CREDENTIAL_LIFE_MS, expiresAt - Date.now()));
    this.#staleAt = performance.now() + lifeMs;
    return { headers: { ...headers, 'User-Agent': `flotilla/${VERSION}` }, route: this.#pool.route };
  }

  /** Keeps the answer until it expires or is refused, so that nobody has to log in each minute. */
  async #askPlugin(exec: Exec, cluster: Cluster, ca: string): Promise<Issued> {
    const by = JSON.stringify(exec);
    if (this.#issued?.by !== by || this.#issued.credential.expiresAt <= Date.now()) {
      this.#issued = { by, credential: await runPlugin(exec, cluster, ca, this.#closed.signal) };
    }
    return this.#issued.credential;
  }
}
