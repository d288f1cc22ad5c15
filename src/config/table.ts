/** Every setting, described once. Its flag, its variable, its key in the file and the reference all follow from it. */
import type { RawValue } from './values.ts';
import * as value from './values.ts';

export const DEFAULT_CONFIG_FILE = '/etc/flotilla/config.yaml';

export interface Setting<Value = unknown> {
  readonly description: string;
  /** Names the flag's argument. A switch has none. */
  readonly argument?: string;
  readonly read: (raw: RawValue) => Value;
  readonly default?: string;
  /** It has no flag, because every user of a machine can read command lines. */
  readonly secret?: true;
  /** Its flag may be repeated. */
  readonly repeats?: true;
  /** SIGHUP applies a change, to the value or to the file that it names. */
  readonly reloads?: true;
}

export type SettingGroup = Readonly<Record<string, Setting>>;

const file = { argument: 'file', read: value.text };
const toggle = { read: value.boolean, default: 'false' };
const secret = { read: value.text, secret: true } as const;

/** For every command that talks to a store. */
export const STORE_SETTINGS = {
  store: {
    argument: 'url',
    read: value.text,
    description:
      'sqlite:PATH, https://HOST:PORT[,HOST:PORT], etcd://HOST:PORT[,HOST:PORT][/PREFIX] (etcds:// for TLS) or kubernetes:[CONTEXT]',
  },
  storeTimeout: { argument: 'duration', read: value.milliseconds, description: 'the deadline of one store request' },
  token: { ...secret, description: 'the token for an https:// store' },
  tokenFile: { ...file, description: 'a file that holds the token for an https:// store' },
  caFile: { ...file, description: "the authority that signed the servers' certificates, if the token names none" },
  certFile: { ...file, description: 'a client certificate for an https:// store, instead of a token' },
  keyFile: { ...file, description: "that certificate's key" },
  etcdCaFile: { ...file, reloads: true, description: "the authority that signed etcd's certificates" },
  etcdCertFile: { ...file, reloads: true, description: 'the client certificate for etcd' },
  etcdKeyFile: { ...file, reloads: true, description: "that certificate's key" },
  etcdUsername: { argument: 'name', read: value.text, description: 'the etcd user' },
  etcdPassword: { ...secret, reloads: true, description: "the etcd user's password" },
  etcdPasswordFile: { ...file, reloads: true, description: "a file that holds the etcd user's password" },
  kubeconfig: { ...file, description: 'the kubeconfig for a kubernetes: store' },
  namespace: {
    argument: 'name',
    read: value.text,
    description: "Flotilla's Kubernetes namespace; commands find it by themselves, daemons default to flotilla-system",
  },
} as const satisfies SettingGroup;

/** For `server` and `agent`. */
export const DAEMON_SETTINGS = {
  logLevel: {
    argument: 'level',
    read: value.oneOf('debug', 'info', 'warn', 'error'),
    default: 'info',
    reloads: true,
    description: 'debug, info, warn or error',
  },
  ttl: {
    argument: 'duration',
    read: value.wholeSeconds,
    default: '15s',
    description: "how long a machine's or the leader's Lease lasts without a renewal",
  },
  address: {
    argument: 'host',
    read: value.advertisedHost,
    description: "the IP address or name to advertise; by default that of the default route's interface",
  },
  healthListen: {
    argument: 'host:port',
    read: value.tcpEndpoint,
    description: 'serve /healthz, /readyz and /metrics here, without credentials',
  },
  consul: {
    argument: 'url',
    read: value.httpUrl,
    description: 'register with this Consul agent; an agent also registers its instances that have ports',
  },
  consulService: { argument: 'name', read: value.text, default: 'flotilla', description: 'the service name in Consul' },
  consulCaFile: { ...file, description: "the authority that signed Consul's certificate" },
  consulToken: { ...secret, description: "Consul's ACL token" },
  consulTokenFile: { ...file, description: "a file that holds Consul's ACL token" },
} as const satisfies SettingGroup;

export const SECRET_SETTINGS = {
  ageIdentity: { ...file, description: 'the keys from age-keygen that open secrets; it is read again when needed' },
  vaultAddr: { argument: 'url', read: value.httpUrl, description: 'the Vault that holds secrets' },
  vaultTokenFile: { ...file, description: "a file that holds Vault's token; it is read again for each request" },
  vaultCaFile: { ...file, description: "the authority that signed Vault's certificate" },
} as const satisfies SettingGroup;

export const SERVER_SETTINGS = {
  listen: {
    argument: 'address',
    read: value.endpoints,
    repeats: true,
    description: 'serve the API and the dashboard on HOST:PORT, on unix:PATH, or on the sockets that "systemd" passes',
  },
  apiToken: { ...secret, reloads: true, description: 'a bearer token that the API accepts over TCP' },
  apiTokenFile: { ...file, reloads: true, description: 'bearer tokens that the API accepts over TCP, one a line' },
  autoTls: {
    ...toggle,
    description: "serve TLS with certificates from the cluster's own authority, made at first start",
  },
  authorityDir: {
    argument: 'dir',
    read: value.text,
    description: 'where --auto-tls keeps the authority; by default `authority` beside the default store',
  },
  tlsCertFile: { ...file, reloads: true, description: "the API's certificate; turns on TLS for TCP" },
  tlsKeyFile: { ...file, reloads: true, description: "that certificate's key" },
  tlsClientCaFile: { ...file, reloads: true, description: 'accept clients whose certificate this authority signed' },
  insecureNoAuth: { ...toggle, description: 'let anyone who reaches the TCP address be root on every machine' },
  etcdCompact: { ...toggle, description: 'compact the whole etcd while leading; only for one that nothing else uses' },
  maxRebooting: {
    argument: 'count',
    read: value.count,
    default: '1',
    description: 'how many machines may reboot at a time',
  },
  honorTaints: { ...toggle, description: 'keep units off Kubernetes nodes whose taints they do not tolerate' },
  drainOnCordon: { ...toggle, description: 'drain a machine whose Kubernetes node is cordoned' },
  ...SECRET_SETTINGS,
  agent: { ...toggle, description: 'also run an agent in this process' },
} as const satisfies SettingGroup;

export const AGENT_SETTINGS = {
  name: {
    argument: 'name',
    read: value.machineName,
    description: "the Machine's name; by default the one that it has had, or else the host name",
  },
  metadata: {
    argument: 'k=v,...',
    read: value.pairs,
    repeats: true,
    reloads: true,
    description: 'metadata for placement rules, such as region=eu,class=db',
  },
  allowedSigners: { ...file, reloads: true, description: 'run only units that a key in this OpenSSH file signed' },
  artifactCaFile: {
    ...file,
    description: 'more authorities to trust for artifacts; it is read again for each download',
  },
  rebootSentinel: {
    argument: 'file',
    read: value.absolutePath,
    description: 'ask for a reboot while this file exists on the host, such as /run/reboot-required',
  },
  user: { ...toggle, description: "drive this user's systemd manager instead of the system's" },
  machineId: { argument: 'id', read: value.text, description: "the machine ID; by default the host's" },
  machineIdFile: { ...file, description: 'read the machine ID from this file' },
  stateDir: { argument: 'dir', read: value.text, description: 'where the agent keeps its lasting notes' },
  logsListen: {
    argument: 'host:port',
    read: value.loopbackEndpoint,
    description: "in a pod, serve units' journals on this loopback address, for `flotilla logs` to port-forward to",
  },
} as const satisfies SettingGroup;

export const SETTING_GROUPS: Readonly<Record<string, SettingGroup>> = {
  Store: STORE_SETTINGS,
  'Server and agent': DAEMON_SETTINGS,
  Server: SERVER_SETTINGS,
  Agent: AGENT_SETTINGS,
};

export type Settings<Group extends SettingGroup> = {
  readonly [Key in keyof Group]:
    | ReturnType<Group[Key]['read']>
    | (Group[Key] extends { default: string } ? never : undefined);
};

/** `etcd-ca-file` for `etcdCaFile`: the flag without its dashes, and the key in the file. */
export function nameOf(key: string): string {
  return key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function variableOf(key: string): string {
  return `FLOTILLA_${nameOf(key).replaceAll('-', '_').toUpperCase()}`;
}
