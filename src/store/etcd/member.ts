import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import {
  type CallOptions,
  Channel,
  type ChannelCredentials,
  type ChannelOptions,
  type Client,
  type ClientDuplexStream,
  credentials,
  Metadata,
  type ServiceError,
} from '@grpc/grpc-js';
import { Host } from 'etcd3/lib/connection-pool.js';
import type * as rpc from 'etcd3/lib/rpc.js';

export interface Credentials {
  /** PEM text. Without `ca`, Node's own authorities are trusted. */
  readonly tls?: { readonly ca?: Buffer; readonly cert?: Buffer; readonly key?: Buffer } | undefined;
  readonly login?: { readonly name: string; readonly password: string } | undefined;
}

export type WatchStream = ClientDuplexStream<rpc.IWatchRequest, rpc.IWatchResponse>;

type Unary<Request, Response> = (
  request: Request,
  metadata: Metadata,
  options: CallOptions,
  done: (error: ServiceError | null, response: Response) => void,
) => void;

/** The methods that gRPC generates at run time from etcd3's protocol files. */
interface Services {
  readonly KV: Client & {
    txn: Unary<rpc.ITxnRequest, rpc.ITxnResponse>;
    range: Unary<rpc.IRangeRequest, rpc.IRangeResponse>;
    deleteRange: Unary<rpc.IDeleteRangeRequest, rpc.IDeleteRangeResponse>;
    compact: Unary<rpc.ICompactionRequest, rpc.ICompactionResponse>;
  };
  readonly Maintenance: Client & {
    status: Unary<object, rpc.IStatusResponse>;
    alarm: Unary<rpc.IAlarmRequest, rpc.IAlarmResponse>;
  };
  readonly Auth: Client & { authenticate: Unary<rpc.IAuthenticateRequest, rpc.IAuthenticateResponse> };
  readonly Watch: Client & { watch(metadata: Metadata): WatchStream };
}

const CHANNEL_OPTIONS: ChannelOptions = {
  // Finds a silent member. etcd hangs up on a client that pings more often than every five seconds.
  'grpc.keepalive_time_ms': 6000,
  'grpc.keepalive_timeout_ms': 4000,
  'grpc.max_receive_message_length': -1,
  'grpc.enable_retries': 0,
  'grpc.enable_channelz': 0,
  'grpc.enable_http_proxy': 0,
  'grpc.service_config_disable_resolution': 1,
  // A shared pool would hand a new channel the broken connection, or its back-off.
  'grpc.use_local_subchannel_pool': 1,
};

/** etcd refuses these before it applies anything, so sending the request again is safe. */
const STALE_TOKEN = /invalid auth token|revision of auth store is old|user name is empty/;

/**
 * One connection to one member. It uses etcd3's protocol clients but not its pool, which repeats writes of unknown
 * outcome, nor its watcher, which can skip events. Errors are gRPC's.
 */
export class Member {
  readonly endpoint: string;
  readonly #login: Credentials['login'];
  readonly #host: Host;
  readonly #streams = new Set<WatchStream>();
  #metadata: Promise<Metadata> | undefined;

  constructor(endpoint: string, { tls, login }: Credentials) {
    this.endpoint = endpoint;
    this.#login = login;
    const [security, options] = secure(endpoint, tls);
    const channelOverride = new Channel(`dns:${endpoint}`, security, { ...CHANNEL_OPTIONS, ...options });
    this.#host = new Host(endpoint, security, { channelOverride });
  }

  /** `deadline` is in milliseconds since the epoch. */
  async txn(request: rpc.ITxnRequest, deadline: number): Promise<rpc.ITxnResponse> {
    const kv = this.#service('KV');
    return this.#call(kv.txn.bind(kv), request, deadline);
  }

  async range(request: rpc.IRangeRequest, deadline: number): Promise<rpc.IRangeResponse> {
    const kv = this.#service('KV');
    return this.#call(kv.range.bind(kv), request, deadline);
  }

  async deleteKey(key: Buffer, deadline: number): Promise<rpc.IDeleteRangeResponse> {
    const kv = this.#service('KV');
    return this.#call(kv.deleteRange.bind(kv), { key }, deadline);
  }

  async compact(revision: string, deadline: number): Promise<void> {
    const kv = this.#service('KV');
    await this.#call(kv.compact.bind(kv), { revision }, deadline);
  }

  async status(deadline: number): Promise<rpc.IStatusResponse> {
    const maintenance = this.#service('Maintenance');
    return this.#call(maintenance.status.bind(maintenance), {}, deadline);
  }

  async alarms(deadline: number): Promise<string[]> {
    const maintenance = this.#service('Maintenance');
    // An empty request lists them all.
    const { alarms } = await this.#call(maintenance.alarm.bind(maintenance), {}, deadline);
    return alarms.map(({ alarm }) => String(alarm));
  }

  /** etcd checks the token only when a watch is created, so make a request first to have a fresh one. */
  async watch(deadline: number): Promise<WatchStream> {
    const metadata = await this.#authenticated(deadline);
    const stream = this.#service('Watch').watch(metadata);
    this.#streams.add(stream);
    // The reader gets errors from iterating; one that comes after it has left must not end the process.
    return stream.on('error', () => {}).on('status', () => this.#streams.delete(stream));
  }

  close(): void {
    for (const stream of this.#streams) stream.cancel();
    this.#service('KV').close();
  }

  async #call<Request, Response>(
    method: Unary<Request, Response>,
    request: Request,
    deadline: number,
  ): Promise<Response> {
    const metadata = this.#authenticated(deadline);
    try {
      return await call(method, request, await metadata, deadline);
    } catch (error) {
      if (!this.#login || !STALE_TOKEN.test(String(error))) throw error;
      if (this.#metadata === metadata) this.#metadata = undefined;
      return call(method, request, await this.#authenticated(deadline), deadline);
    }
  }

  #authenticated(deadline: number): Promise<Metadata> {
    this.#metadata ??= this.#authenticate(deadline).catch((error: unknown) => {
      this.#metadata = undefined;
      throw error;
    });
    return this.#metadata;
  }

  async #authenticate(deadline: number): Promise<Metadata> {
    const metadata = new Metadata();
    // A member cut off from its quorum then refuses requests and ends watches, instead of falling silent.
    metadata.set('hasleader', 'true');
    if (!this.#login) return metadata;
    const auth = this.#service('Auth');
    const { token } = await call(auth.authenticate.bind(auth), this.#login, metadata, deadline);
    metadata.set('token', token);
    return metadata;
  }

  #service<Name extends keyof Services>(name: Name): Services[Name] {
    return this.#host.getServiceClient(name) as Services[Name];
  }
}

function call<Request, Response>(
  method: Unary<Request, Response>,
  request: Request,
  metadata: Metadata,
  deadline: number,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    method(request, metadata, { deadline }, (error, response) => (error ? reject(error) : resolve(response)));
  });
}

function secure(endpoint: string, tls: Credentials['tls']): [ChannelCredentials, ChannelOptions] {
  if (!tls) return [credentials.createInsecure(), {}];
  const host = endpoint.replace(/:\d+$/, '').replace(/^\[|\]$/g, '');
  const security = credentials.createSsl(tls.ca, tls.key, tls.cert, {
    checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
  });
  // TLS forbids an address as the server name, which gRPC would send. The certificate is still checked against `host`.
  return [security, isIP(host) ? { 'grpc.ssl_target_name_override': 'etcd.invalid' } : {}];
}
