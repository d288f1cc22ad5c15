import { copyFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { describe, expect, test } from 'vitest';
import { openBackend } from '../../src/config/open-backend.ts';
import { type Cluster, type Site, sqliteStore, unitManifest } from '../support/cluster.ts';
import { startEtcd } from '../support/etcd.ts';
import { eventually } from '../support/eventually.ts';
import { canRunHosts, machinesOf, running, service, starts, template } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

/** An embedded store whose revision is far above that of the etcd beside it. */
async function oldStore(site: Site) {
  const path = join(site.folder, 'store.db');
  const { url } = await sqliteStore(site);
  const { store } = await openBackend({ store: url });
  await store.identity(new AbortController().signal).finally(() => store.close());
  const database = new Libsql(path);
  database.exec("INSERT INTO changes VALUES (300000000, 0, 'Unit', 'gone', NULL, NULL)");
  database.close();
  const etcd = await startEtcd({ netns: site.network.netns, address: site.network.address });
  return { url, etcd, stop: () => etcd.stop() };
}

const stopServers = (cluster: Cluster) => Promise.all(cluster.servers.splice(0).map(({ process }) => process.stop()));

/** The agents go through the server, and keep running. */
async function restartServer(cluster: Cluster, url: string, meanwhile: () => unknown): Promise<void> {
  const [{ port }] = cluster.servers;
  await stopServers(cluster);
  await meanwhile();
  cluster.store.url = url;
  await cluster.addServer(undefined, port);
}

describe.runIf(canRunHosts('etcd', 'etcdctl'))('a cluster that outgrows the embedded store', () => {
  const cluster = useCluster({ store: oldStore, throughServer: true, machines: { a: {}, b: {} } });
  const leaseOf = async (name: string) =>
    JSON.parse(await cluster.store.etcd.ctl('get', `/flotilla/leases/machine-${name}`, '--print-value-only'));

  test('moves to etcd with no unit restarted, and no agent holds, even when its Lease is revoked', async () => {
    const { etcd } = cluster.store;
    await cluster.apply(
      template('web', { replicas: 2, content: service(cluster) }),
      unitManifest('lock', { onMachineLoss: 'fence', content: service(cluster) }),
      unitManifest('disk', { onMachineLoss: 'wait', content: service(cluster) }),
    );
    await cluster.wait('--all');
    const all = () => running(cluster, 'web*', 'lock*', 'disk*', 'flotilla-agent*');
    const before = await all();
    expect(before).toHaveLength(6);

    await cluster.flotilla('migrate', '--to', etcd.url);
    // Spares the test the wait for the old leader's Lease, which it could not give up.
    await restartServer(cluster, etcd.url, () => etcd.ctl('del', '/flotilla/leases/leader'));
    await cluster.apply(unitManifest('everywhere', { placement: { global: true }, content: service(cluster) }));
    await cluster.wait('--all');
    expect(await all()).toEqual(before);

    // Only an agent without its Lease compares the store's revision with those on its disk.
    const [{ machine: fenced }] = await running(cluster, 'lock*');
    const other = fenced === 'a' ? 'b' : 'a';
    await cluster.machines[other].signalAgent('SIGSTOP');
    await restartServer(cluster, etcd.url, async () => {
      const revoked = { ...(await leaseOf(other)), spec: { leaseTransitions: 1 } };
      await etcd.ctl('put', `/flotilla/leases/machine-${other}`, JSON.stringify(revoked));
      // A leader would move the machine's units before its agent is back.
      await etcd.ctl(
        'put',
        '/flotilla/leases/leader',
        JSON.stringify({
          ...revoked,
          metadata: { ...revoked.metadata, name: 'leader' },
          spec: { holderIdentity: 'nobody', leaseDurationSeconds: 600 },
        }),
      );
    });
    await cluster.machines[other].signalAgent('SIGCONT');
    await eventually(async () => expect((await leaseOf(other)).spec.holderIdentity).toBeDefined());
    for (const name of ['a', 'b']) expect(cluster.agentLog(name)).not.toContain('distrusting');
    expect(await all()).toEqual(before);
    expect(starts(cluster)).toHaveLength(6);
  });
});

describe.runIf(canRunHosts())('a cluster on the embedded store', () => {
  const cluster = useCluster({ store: sqliteStore, throughServer: true, ttlSeconds: 5, machines: { a: {} } });
  const holding = async () => (await cluster.get('machines')).filter(({ status }) => status?.agent?.hold);

  test('is restored from a backup that was taken while it ran, and stops nothing until that is accepted', async () => {
    const path = join(cluster.folder, 'store.db');
    const plain = (name: string) => unitManifest(name, { content: service(cluster) });
    await cluster.apply(plain('kept'));
    await cluster.wait('kept');
    await cluster.flotilla('backup', `${path}.backup`);
    await cluster.apply(plain('newer'));
    await cluster.wait('newer');
    const before = await running(cluster, 'kept*', 'newer*');

    await restartServer(cluster, cluster.store.url, () => {
      for (const file of [path, `${path}-journal`]) renameSync(file, `${file}.lost`);
      copyFileSync(`${path}.backup`, path);
    });
    await eventually(async () => expect(await holding()).toHaveLength(1));
    expect(await running(cluster, 'kept*', 'newer*')).toEqual(before);

    await cluster.flotilla('accept-store');
    await eventually(async () => expect(await machinesOf(cluster, 'newer')).toEqual([]));
    await eventually(async () => expect(await holding()).toEqual([]));
    expect(await running(cluster, 'kept*')).toEqual(before.slice(0, 1));
  });
});
