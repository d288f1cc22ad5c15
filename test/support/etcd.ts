import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { StoreSettings } from '../../src/config/store-settings.ts';
import { type Authority, createAuthority, type KeyPair } from './certificates.ts';
import { eventually } from './eventually.ts';
import { freePort } from './ports.ts';
import { freeze } from './process.ts';
import { tool } from './tools.ts';
import { noteVersion } from './versions.ts';

export interface EtcdOptions {
  readonly members?: number;
  /** A network namespace of `ip netns`, and the address in it that clients dial. Default: this one's loopback. */
  readonly netns?: string;
  readonly address?: string;
  /** `mutual` also demands a client certificate. */
  readonly tls?: 'server' | 'mutual';
  /** Turns authentication on, with this password for the user `root`. */
  readonly password?: string;
  readonly flags?: readonly string[];
}

function inNamespace(netns: string | undefined, program: string, args: readonly string[]): [string, string[]] {
  return netns ? [tool('nsenter'), [`--net=/run/netns/${netns}`, tool(program), ...args]] : [tool(program), [...args]];
}

export class EtcdMember {
  readonly name: string;
  /** HOST:PORT for clients. */
  readonly endpoint: string;
  readonly peerURL: string;
  readonly dataDir: string;
  readonly #cluster: Etcd;
  #process: ChildProcess | undefined;

  constructor(cluster: Etcd, name: string, endpoint: string, peerURL: string) {
    this.#cluster = cluster;
    this.name = name;
    this.endpoint = endpoint;
    this.peerURL = peerURL;
    this.dataDir = join(cluster.folder, name);
  }

  get pid(): number | undefined {
    return this.#process?.pid;
  }

  get clientURL(): string {
    return `${this.#cluster.options.tls ? 'https' : 'http'}://${this.endpoint}`;
  }

  /** The flags that etcd and a snapshot's restore share. */
  get membership(): string[] {
    return [
      `--name=${this.name}`,
      `--data-dir=${this.dataDir}`,
      `--initial-advertise-peer-urls=${this.peerURL}`,
      `--initial-cluster=${this.#cluster.members.map(({ name, peerURL }) => `${name}=${peerURL}`).join(',')}`,
    ];
  }

  /** Starts it unless it runs, and waits until it answers, which takes a quorum. */
  async start(): Promise<void> {
    const logFile = `${this.dataDir}.log`;
    if (!this.#process) {
      const log = openSync(logFile, 'w');
      const [program, args] = inNamespace(this.#cluster.options.netns, 'etcd', [
        ...this.membership,
        `--listen-peer-urls=${this.peerURL}`,
        `--listen-client-urls=${this.clientURL}`,
        `--advertise-client-urls=${this.clientURL}`,
        ...this.#cluster.flags,
      ]);
      // The parent-death signal ends it even when the test runner is killed.
      const child = spawn(tool('setpriv'), ['--pdeathsig=KILL', program, ...args], { stdio: ['ignore', log, log] });
      this.#process = child.once('exit', () => {
        this.#process = undefined;
      });
      closeSync(log);
    }
    await eventually(() => !this.#process || /serving (insecure )?client/.test(readFileSync(logFile, 'utf8')));
    if (!this.#process) throw new Error(`etcd exited:\n${readFileSync(logFile, 'utf8').slice(-2000)}`);
  }

  async kill(): Promise<void> {
    if (!this.#process) return;
    this.#process.kill('SIGKILL');
    await once(this.#process, 'exit');
  }

  freeze(): void {
    freeze(this.#process);
  }

  thaw(): void {
    this.#process?.kill('SIGCONT');
  }
}

/** A real etcd cluster. Its methods act on all members; `members` has them one by one. */
export class Etcd {
  readonly options: EtcdOptions;
  readonly folder = mkdtempSync(join(tmpdir(), 'flotilla-etcd-'));
  readonly members: EtcdMember[] = [];
  readonly flags: string[];
  readonly authority: Authority | undefined;
  readonly #client: KeyPair | undefined;

  constructor(options: EtcdOptions) {
    this.options = options;
    // A lone member would otherwise idle for up to a second before it elects itself.
    const timing = (options.members ?? 1) === 1 ? ['--election-timeout=500'] : [];
    this.flags = [...timing, '--bcrypt-cost=4', ...(options.flags ?? [])];
    if (!options.tls) return;
    this.authority = createAuthority(join(this.folder, 'tls'));
    const server = this.authority.issue('server', { addresses: options.address ? [options.address] : [] });
    this.flags.push(`--cert-file=${server.certFile}`, `--key-file=${server.keyFile}`);
    if (options.tls !== 'mutual') return;
    this.flags.push('--client-cert-auth', `--trusted-ca-file=${this.authority.caFile}`);
    this.#client = this.authority.issue('client');
  }

  /** For `--store`. Append `/PREFIX` to give a test a store of its own. */
  get url(): string {
    return `${this.options.tls ? 'etcds' : 'etcd'}://${this.members.map(({ endpoint }) => endpoint).join(',')}`;
  }

  /** For other clients, such as kube-apiserver's `--etcd-servers`. */
  get clientURLs(): string {
    return this.members.map(({ clientURL }) => clientURL).join(',');
  }

  /** For `openBackend`, with the credentials that this cluster asks for. */
  settings(prefix = ''): StoreSettings {
    return {
      store: this.url + prefix,
      etcdCaFile: this.authority?.caFile,
      etcdCertFile: this.#client?.certFile,
      etcdKeyFile: this.#client?.keyFile,
      etcdUsername: this.options.password && 'root',
      etcdPassword: this.options.password,
    };
  }

  /** Runs etcdctl and gives its output. */
  async ctl(...args: string[]): Promise<string> {
    const { netns, password } = this.options;
    const flags = [
      `--endpoints=${this.clientURLs}`,
      '--dial-timeout=20s',
      '--command-timeout=20s',
      ...(this.authority ? [`--cacert=${this.authority.caFile}`] : []),
      ...(this.#client ? [`--cert=${this.#client.certFile}`, `--key=${this.#client.keyFile}`] : []),
      ...(password ? [`--user=root:${password}`] : []),
    ];
    const [program, all] = inNamespace(netns, 'etcdctl', [...flags, ...args]);
    const env = { ...process.env, ETCDCTL_API: '3' };
    return (await promisify(execFile)(program, all, { env, maxBuffer: 2 ** 30 })).stdout;
  }

  async revision(): Promise<number> {
    return JSON.parse(await this.ctl('get', '/', '--write-out=json')).header.revision;
  }

  /** Drops all history before the present revision. */
  async compact(): Promise<void> {
    await this.ctl('compact', '--physical', String(await this.revision()));
  }

  async start(): Promise<void> {
    await Promise.all(this.members.map((member) => member.start()));
  }

  async kill(): Promise<void> {
    await Promise.all(this.members.map((member) => member.kill()));
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  freeze(): void {
    for (const member of this.members) member.freeze();
  }

  thaw(): void {
    for (const member of this.members) member.thaw();
  }

  /** Starts afresh at the same addresses, with no data. */
  async wipe(): Promise<void> {
    await this.#erase();
    await this.start();
    if (!this.options.password) return;
    await this.ctl('user', 'add', `root:${this.options.password}`);
    await this.ctl('user', 'grant-role', 'root', 'root');
    await this.ctl('auth', 'enable');
  }

  /** Saves a snapshot of a one-member cluster and gives its path. */
  async snapshot(): Promise<string> {
    const file = join(this.folder, `${randomUUID()}.snapshot`);
    await this.ctl('snapshot', 'save', file);
    return file;
  }

  async restore(snapshot: string): Promise<void> {
    await this.#erase();
    for (const member of this.members) await this.ctl('snapshot', 'restore', snapshot, ...member.membership);
    await this.start();
  }

  /** Ends it for good and removes its files. */
  async stop(): Promise<void> {
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true });
  }

  async #erase(): Promise<void> {
    await this.kill();
    for (const { dataDir } of this.members) rmSync(dataDir, { recursive: true, force: true });
  }
}

export async function startEtcd(options: EtcdOptions = {}): Promise<Etcd> {
  const etcd = new Etcd(options);
  for (let index = 1; index <= (options.members ?? 1); index++) {
    const endpoint = `${options.address ?? '127.0.0.1'}:${await freePort()}`;
    etcd.members.push(new EtcdMember(etcd, `member-${index}`, endpoint, `http://127.0.0.1:${await freePort()}`));
  }
  try {
    await etcd.wipe();
    await noteVersion('etcd', async () => {
      return JSON.parse(await etcd.ctl('endpoint', 'status', '--write-out=json'))[0].Status.version;
    });
  } catch (error) {
    await etcd.stop();
    throw error;
  }
  return etcd;
}
