import assert from 'node:assert';
import { existsSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { Assignment } from '../../src/crd/assignment.ts';
import type { Machine } from '../../src/crd/machine.ts';
import type { Unit, UnitSpec } from '../../src/crd/unit.ts';
import { ClusterMachine } from './cluster-machine.ts';
import { type Etcd, type EtcdOptions, startEtcd } from './etcd.ts';
import { eventually } from './eventually.ts';
import { inNamespace, Network, type Port } from './network.ts';
import { attempt, deferred, type Outcome, outputOf, Process, type RunOptions, run } from './process.ts';
import { FLOTILLA } from './testhost.ts';
import { WarmCli } from './warm-cli.ts';

/** Where a store may live: every host reaches `network.address`, and shares `folder`. */
export interface Site {
  network: Network;
  folder: string;
}

export interface ClusterStore {
  /** The value of `--store`. */
  url: string;
  /** What every `flotilla` process needs beside it, such as KUBECONFIG. Files belong in the site's folder. */
  env?: Record<string, string>;
  stop?(): Promise<void>;
}

export async function sqliteStore({ folder }: Site): Promise<ClusterStore> {
  return { url: `sqlite:${join(folder, 'store.db')}` };
}

export function etcdStore(options: EtcdOptions = {}): (site: Site) => Promise<Etcd> {
  return ({ network: { netns, address } }) => startEtcd({ ...options, netns, address });
}

export interface MachineOptions {
  metadata?: Record<string, string>;
  /** More flags for its agent. */
  flags?: readonly string[];
}

export interface ClusterOptions<S extends ClusterStore> {
  store: (site: Site) => Promise<S>;
  machines: Record<string, MachineOptions>;
  /** The default is roomy, for tests in which no lease should run out. */
  ttlSeconds?: number;
  /** How many `flotilla server` processes to start. Default 1. */
  servers?: number;
  serverFlags?: readonly string[];
  /** Puts every host and server in the bridge's own namespace, so that they share its loopback. Nothing can be cut. */
  sharedNetwork?: boolean;
  /** Agents join through the servers, with a token. Commands still use the store itself. */
  throughServer?: boolean;
  /** Default: a new one. */
  network?: Network;
}

/** Set by the test project `through-server`, which runs the fault tests once more. */
export const THROUGH_SERVER = process.env.THROUGH_SERVER === 'true';

export interface Server {
  process: Process;
  port: Port;
}

/** A Unit as YAML. */
export function unitManifest(name: string, spec: UnitSpec): string {
  return stringify({ apiVersion: 'flotilla.dev/v1', kind: 'Unit', metadata: { name }, spec });
}

/** A store, controllers and real systemd hosts with agents, all on a network of their own. */
export class Cluster<S extends ClusterStore = ClusterStore> {
  network!: Network;
  store!: S;
  /** Shared by this machine and every host, under the same path. */
  folder!: string;
  readonly machines: Record<string, ClusterMachine> = {};
  readonly servers: Server[] = [];
  readonly ttlSeconds: number;
  readonly throughServer: boolean;
  /** The `flotilla` that commands run, and the servers and agents that are added or installed from now on. */
  program: readonly string[] = FLOTILLA;
  readonly #options: ClusterOptions<S>;
  readonly #cleanups: (() => Promise<unknown>)[] = [];
  #warm: WarmCli | undefined;

  constructor(options: ClusterOptions<S>) {
    this.#options = options;
    this.ttlSeconds = options.ttlSeconds ?? 30;
    this.throughServer = options.throughServer ?? THROUGH_SERVER;
  }

  /** Resolves when every machine is Ready. Call `stop` even if it fails. */
  async start(): Promise<void> {
    this.folder = realpathSync(mkdtempSync(join(tmpdir(), 'flotilla-cluster-')));
    this.#cleanups.push(deferred(['rm', '-rf', this.folder]));
    this.network = this.#options.network ?? (await Network.create());
    this.#cleanups.push(() => this.network.remove());
    this.store = await this.#options.store(this);
    this.#cleanups.push(async () => this.store.stop?.());
    const { servers = 1, machines } = this.#options;
    for (let count = 0; count < servers; count++) await this.addServer();
    await this.issueJoinToken();
    await Promise.all(Object.entries(machines).map(([name, options]) => this.addMachine(name, options)));
    if (servers > 0) await this.untilReady(...Object.keys(machines));
  }

  async stop(): Promise<void> {
    this.#warm?.close();
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
  }

  /** On a port of its own, or in the place of one that has ended. */
  async addServer(flags = this.#options.serverFlags ?? [], at?: Port): Promise<Server> {
    const port = at ?? (await this.#newPort());
    const api = this.throughServer ? ['--listen=:4443', '--auto-tls', `--authority-dir=${this.folder}/authority`] : [];
    const process = this.spawn([...this.program, 'server', '--ttl', `${this.ttlSeconds}s`, ...api, ...flags], port);
    this.servers.push({ process, port });
    if (this.throughServer) await eventually(() => assert.match(process.stderr, /serving the API/));
    return { process, port };
  }

  /** The flags with which an agent goes through the servers. */
  get joinFlags(): string[] {
    const addresses = new Set(this.servers.map(({ port }) => `${port.address}:4443`));
    return ['--store', `https://${[...addresses].join(',')}`, '--token-file', join(this.folder, 'join.token')];
  }

  /** What an operator does at the start, and after the store has lost its tokens. */
  async issueJoinToken(): Promise<void> {
    if (!this.throughServer) return;
    const token = await eventually(
      async () => {
        const { stdout, stderr } = await this.attempt('token', 'create', '--role=join');
        assert.match(stderr, /created\n$/);
        return stdout;
      },
      { timeoutMs: 90_000, intervalMs: 1000 },
    );
    writeFileSync(join(this.folder, 'join.token'), token);
  }

  /** Boots a host and starts its agent. */
  async addMachine(name: string, options?: MachineOptions): Promise<ClusterMachine> {
    const machine = await this.addHost(name, options);
    await machine.startAgent();
    return machine;
  }

  /** Boots a host and installs its agent, but does not start it. */
  async addHost(name: string, options?: MachineOptions): Promise<ClusterMachine> {
    const machine = new ClusterMachine(name, await this.#newPort(), [this.folder]);
    this.#cleanups.push(machine.down);
    this.machines[name] = machine;
    await machine.powerOn();
    await this.installAgent(machine, options);
    return machine;
  }

  async installAgent(machine: ClusterMachine, { metadata = {}, flags = [] }: MachineOptions = {}): Promise<void> {
    const pairs = Object.entries(metadata).map(([key, value]) => `${key}=${value}`);
    const common = [
      '--ttl',
      `${this.ttlSeconds}s`,
      '--address',
      machine.port.address,
      ...(this.throughServer ? this.joinFlags : []),
    ];
    await machine.installAgent({
      program: this.program,
      flags: [...common, ...(pairs.length > 0 ? ['--metadata', pairs.join(',')] : []), ...flags],
      env: this.#env(),
      logFile: this.#agentLogFile(machine.name),
    });
  }

  /** Starts a program on the cluster's network, with the store in its environment. It ends with the cluster. */
  spawn(command: readonly string[], { netns }: Port = this.network): Process {
    const child = new Process(['setpriv', '--pdeathsig=KILL', ...inNamespace(netns, command)], { env: this.#env() });
    this.#cleanups.push(() => child.stop('SIGKILL'));
    return child;
  }

  /** Runs a `flotilla` command that must succeed, and returns its output. */
  async flotilla(...args: string[]): Promise<string> {
    return outputOf(['flotilla', ...args], await this.attempt(...args));
  }

  /** Runs a `flotilla` command, whatever its exit code. */
  attempt(...args: string[]): Promise<Outcome> {
    const polls = args[0] === 'get' && !args.some((arg) => /^(-w|--watch)$/.test(arg));
    if (!polls || this.program[1] !== FLOTILLA[1]) return attempt(...this.#invocation(args));
    this.#warm ??= new WarmCli(this.network.netns);
    return this.#warm.attempt(args, this.#env());
  }

  /** Applies YAML documents together. */
  apply(...documents: string[]): Promise<string> {
    return run(...this.#invocation(['apply', '-f', '-'], documents.join('\n---\n')));
  }

  /** Waits for these Units to be Ready. */
  async wait(...units: string[]): Promise<void> {
    await this.flotilla('wait', ...units, '--timeout', '90s');
  }

  async get(kind: 'units'): Promise<Unit[]>;
  async get(kind: 'machines'): Promise<Machine[]>;
  async get(kind: 'assignments'): Promise<Assignment[]>;
  async get(kind: string): Promise<unknown[]> {
    return JSON.parse(await this.flotilla('get', kind, '-o', 'json')).items;
  }

  /** Waits for these Machines to be Ready. */
  async untilReady(...names: string[]): Promise<void> {
    await eventually(async () => {
      const ready = (await this.get('machines'))
        .filter(({ status }) => status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'))
        .map(({ metadata }) => metadata.name);
      const missing = names.filter((name) => !ready.includes(name));
      if (missing.length > 0) throw new Error(`machines not Ready: ${missing.join(', ')}`);
    });
  }

  agentLog(name: string): string {
    const file = this.#agentLogFile(name);
    return existsSync(file) ? readFileSync(file, 'utf8') : '';
  }

  /** The last lines that each daemon logged. */
  logs(lines = 60): string {
    const logs = [
      ...this.servers.map(({ process }, index) => [`server ${index}`, process.stderr]),
      ...Object.keys(this.machines).map((name) => [`agent ${name}`, this.agentLog(name)]),
    ];
    return logs.map(([title, text]) => `--- ${title}\n${text.split('\n').slice(-lines).join('\n')}`).join('');
  }

  async #newPort(): Promise<Port> {
    return this.#options.sharedNetwork ? this.network : this.network.addPort();
  }

  #env(): Record<string, string> {
    return { FLOTILLA_STORE: this.store.url, ...this.store.env };
  }

  #invocation(args: readonly string[], input?: string): [string[], RunOptions] {
    return [inNamespace(this.network.netns, [...this.program, ...args]), { env: this.#env(), input }];
  }

  #agentLogFile(name: string): string {
    return join(this.folder, `agent-${name}.log`);
  }
}
