import { afterEach, describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { canRunHosts, deleteEverything, hostOf, machinesOf, running, service } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

const TTL_MS = 5000;

describe.runIf(canRunHosts('etcd'))('a store that lost data', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: TTL_MS / 1000, machines: { a: {}, b: {} } });
  afterEach(() => deleteEverything(cluster));

  const pinned = (name: string, machineID: string, version?: string) =>
    unitManifest(name, { placement: { machineID }, content: service(cluster, version) });

  async function untilBothAgentsHold(): Promise<void> {
    await eventually(async () => {
      const holding = (await cluster.get('machines')).filter(({ status }) => status?.agent?.hold);
      expect(holding).toHaveLength(2);
    });
  }

  test('a wipe stops only fenced units, until an operator accepts the new store', async () => {
    const fenced = unitManifest('fenced', { onMachineLoss: 'fence', content: service(cluster) });
    await cluster.apply(pinned('kept', 'a'), pinned('forgotten', 'b'), fenced);
    await cluster.wait('--all');
    const before = await running(cluster, 'kept*', 'forgotten*');
    expect(before).toHaveLength(2);

    await cluster.store.wipe();
    await cluster.issueJoinToken();
    await untilBothAgentsHold();
    await eventually(async () => expect(await machinesOf(cluster, 'fenced')).toEqual([]));
    expect((await cluster.attempt('status')).stdout).toContain('accept-store');
    await cluster.apply(pinned('kept', 'a'));
    await cluster.wait('kept');
    expect(await running(cluster, 'kept*', 'forgotten*')).toEqual(before);

    await cluster.flotilla('accept-store');
    await eventually(async () => expect(await machinesOf(cluster, 'forgotten')).toEqual([]));
    expect(await running(cluster, 'kept*')).toEqual(before.filter(({ unit }) => unit === 'kept.service'));
  });

  test('an old snapshot stops and reverts nothing, until an operator accepts it', async () => {
    await cluster.apply(pinned('same', 'a'), pinned('changed', 'a', 'v1'));
    await cluster.wait('--all');
    const snapshot = await cluster.store.snapshot();
    await cluster.apply(pinned('changed', 'a', 'v2'), pinned('newer', 'b'));
    await cluster.wait('--all');
    const all = () => running(cluster, 'same*', 'changed*', 'newer*');
    const before = await all();
    expect(before).toHaveLength(3);

    await cluster.store.restore(snapshot);
    await untilBothAgentsHold();
    await consistently(async () => expect(await all()).toEqual(before), TTL_MS, 500);

    await cluster.flotilla('accept-store');
    await eventually(async () => expect(await machinesOf(cluster, 'newer')).toEqual([]));
    const host = await hostOf(cluster, 'changed');
    await eventually(async () => expect(await host.systemctl('cat', 'changed')).toContain(' v1 '));
    expect(await running(cluster, 'same*')).toEqual(before.filter(({ unit }) => unit === 'same.service'));
  });
});
