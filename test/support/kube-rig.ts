import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from './eventually.ts';
import { ApiServer, NAMESPACE } from './kube-apiserver.ts';
import { inNamespace, Network } from './network.ts';
import { Process, run } from './process.ts';
import { TestHost } from './testhost.ts';
import { REPO_ROOT, tool } from './tools.ts';

export const RIG_PROGRAMS = [
  ...['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kubectl', 'helm'],
  ...['containerd', 'ctr', 'runc', 'buildah', 'catatonit', 'openssl'],
];
export const NODE = 'node-1';
export const IMAGE = { name: 'localhost/flotilla-under-test', tag: 'built' };

const NODE_SCRIPT = join(import.meta.dirname, 'kube-node');

/** A one-node Kubernetes cluster whose node is a test host, with Flotilla's image built from this checkout. */
export class KubeRig {
  api!: ApiServer;
  host!: TestHost;
  network!: Network;
  readonly #cleanups: (() => Promise<unknown>)[] = [];

  /** Call `stop` even if it fails. */
  async start(): Promise<void> {
    this.network = await Network.create();
    this.#cleanups.push(() => this.network.remove());
    const { netns, address } = this.network;
    const prefix = address.replace(/\d+$/, '');
    // On the first service address and its port, the API server is reached by pods without kube-proxy.
    const flags = [`--service-cluster-ip-range=${prefix}0/25`, '--kubelet-preferred-address-types=InternalIP'];
    this.api = await ApiServer.up({ netns, address, port: 443, flags });
    this.#cleanups.push(() => this.api.stop());
    const { admin, authority, folder, signingKey } = this.api;
    this.#control('kube-scheduler');
    this.#control(
      'kube-controller-manager',
      `--root-ca-file=${authority.caFile}`,
      `--service-account-private-key-file=${signingKey}`,
    );

    const npmCache = await run(['npm', 'config', 'get', 'cache']);
    // A pod mounts a /proc of its own, and must see the same boot as the kubelet.
    const bootID = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    this.host = new TestHost({ prefix: 'node', netns, binds: [folder, npmCache], bootID });
    this.#cleanups.push(this.host.down);
    await this.host.powerOn();
    await this.host.exec(NODE_SCRIPT, 'runtime', 'hub', `${prefix}0/24`, `${prefix}128`);
    await this.host.exec(NODE_SCRIPT, 'kubelet', tool('kubelet'), admin.kubeconfig, NODE, address);
    await this.host.exec(NODE_SCRIPT, 'image', `${IMAGE.name}:${IMAGE.tag}`, buildContext(folder), npmCache);
    await eventually(() => admin.waitFor('Ready', `node/${NODE}`), { intervalMs: 500 });
  }

  async stop(): Promise<void> {
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
  }

  helm(...args: string[]): Promise<string> {
    const home = join(this.api.folder, 'helm');
    const env = { KUBECONFIG: this.api.admin.kubeconfig, HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home };
    return run(inNamespace(this.network.netns, [tool('helm'), ...args]), { env });
  }

  /** The state of Flotilla's pods, and what they last logged. */
  async logs(): Promise<string> {
    const commands = [
      ['get', 'pods,events'],
      ['logs', '--selector=app.kubernetes.io/name', '--prefix', '--tail=40'],
    ];
    const outcomes = commands.map((args) => this.api.admin.attempt(...args, `--namespace=${NAMESPACE}`));
    return (await Promise.all(outcomes)).map(({ stdout, stderr }) => stdout + stderr).join('');
  }

  #control(program: string, ...flags: string[]): void {
    const command = [
      tool(program),
      `--kubeconfig=${this.api.admin.kubeconfig}`,
      '--leader-elect=false',
      '--secure-port=0',
    ];
    const child = new Process([
      'setpriv',
      '--pdeathsig=KILL',
      ...inNamespace(this.network.netns, [...command, ...flags]),
    ]);
    this.#cleanups.push(() => child.stop('SIGKILL'));
  }
}

/**
 * A copy of what the image is built from. Offline, npm takes a package from its cache only if the lock file gives
 * it an address.
 */
function buildContext(parent: string): string {
  const context = join(parent, 'context');
  mkdirSync(context);
  const included = readFileSync(join(REPO_ROOT, '.dockerignore'), 'utf8').match(/(?<=^!).*/gm);
  for (const name of ['Containerfile', ...included]) {
    cpSync(join(REPO_ROOT, name), join(context, name), { recursive: true });
  }
  const lock = JSON.parse(readFileSync(join(REPO_ROOT, 'package-lock.json'), 'utf8'));
  for (const [path, entry] of Object.entries<{ resolved?: string; version: string }>(lock.packages)) {
    if (path) entry.resolved = `https://offline.invalid/${path}-${entry.version}.tgz`;
  }
  writeFileSync(join(context, 'package-lock.json'), JSON.stringify(lock));
  return context;
}
