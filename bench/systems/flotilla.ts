import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DEFAULT_TTL_SECONDS } from '../../src/crd/lease.ts';
import type { Store } from '../../src/store/store.ts';
import { Cluster, type ClusterStore, type Site } from '../../test/support/cluster.ts';
import { Etcd } from '../../test/support/etcd.ts';
import { eventually } from '../../test/support/eventually.ts';
import { connect } from '../history.ts';
import { loopback } from '../isolation.ts';
import { http, numbered } from '../measure.ts';
import { Service } from '../service.ts';
import type { Kubernetes } from './kubernetes.ts';
import { type Defer, type System, WORKERS } from './system.ts';

export interface Flotilla<S extends ClusterStore = ClusterStore> extends System {
  readonly cluster: Cluster<S>;
  /** The benchmark's own connection. */
  readonly store: Store;
}

/** The built `flotilla` with its defaults: one server, and an agent on each worker. Submits through fleet's API. */
export async function startFlotilla<S extends ClusterStore>(
  defer: Defer,
  startStore: (site: Site) => Promise<S>,
  workers = WORKERS,
  throughServer = false,
): Promise<Flotilla<S>> {
  const socket = join(tmpdir(), `flotilla-bench-${process.pid}.sock`);
  const cluster = new Cluster({
    store: startStore,
    machines: Object.fromEntries(numbered('worker', workers).map((name) => [name, {}])),
    ttlSeconds: DEFAULT_TTL_SECONDS,
    // Both ways are then submitted to alike, and differ only in how the agents reach the store.
    serverFlags: ['--listen', `unix:${socket}`],
    throughServer,
    network: loopback(),
    sharedNetwork: true,
  });
  defer(() => cluster.stop());
  await cluster.start();
  await eventually(() => http(socket, 'GET', '/fleet/v1/machines'));
  const store = await connect(cluster.store);
  defer(() => store.close());
  const service = new Service(cluster.folder);
  return {
    cluster,
    store,
    service,
    workers: Object.values(cluster.machines),
    control: { server: cluster.servers[0].process.pid, ...storeProcesses(cluster.store) },
    submit: (name) =>
      http(socket, 'PUT', `/fleet/v1/units/${name}.service`, {
        desiredState: 'launched',
        options: [{ section: 'Service', name: 'ExecStart', value: `${service.script} ${name}` }],
      }),
  };
}

export function storeProcesses(store: ClusterStore | Kubernetes): Record<string, number> {
  if ('api' in store) return { 'kube-apiserver': Number(store.api.pid), ...storeProcesses(store.api.etcd) };
  return store instanceof Etcd ? { etcd: Number(store.members[0].pid) } : {};
}
