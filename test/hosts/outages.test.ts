import { beforeEach, describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import {
  type Copy,
  canRunHosts,
  hostOf,
  leader,
  machinesOf,
  running,
  service,
  starts,
  untilLost,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

const TTL_MS = 5000;

describe.runIf(canRunHosts('etcd', 'nft'))('hosts in their own networks, on three etcd members', () => {
  const cluster = useCluster({
    store: etcdStore({ members: 3 }),
    ttlSeconds: TTL_MS / 1000,
    servers: 2,
    machines: { a: {}, b: {}, c: {} },
  });
  const replicas = (name: string, count: number) =>
    unitManifest(name, { unitName: `${name}@.service`, replicas: count, content: service(cluster) });

  /** Six bystanders, as they ran when the test began. */
  let before: Copy[];
  beforeEach(async () => {
    await cluster.apply(replicas('steady', 6));
    await cluster.untilReady('a', 'b', 'c');
    await cluster.wait('steady');
    before = await running(cluster, 'steady@*');
    expect(before).toHaveLength(6);
  });
  const expectUndisturbed = async () => expect(await running(cluster, 'steady@*')).toEqual(before);

  /** A new unit reaches every host, which takes the store, a leader and all agents. */
  async function expectClusterWorks(name: string): Promise<void> {
    await eventually(() =>
      cluster.apply(unitManifest(name, { placement: { global: true }, content: service(cluster) })),
    );
    await eventually(async () => expect(await machinesOf(cluster, name)).toEqual(['a', 'b', 'c']));
  }

  /** The bystanders of `lost` run elsewhere, once each, and the others were left alone. */
  async function expectMovedFrom(lost: string): Promise<void> {
    await eventually(async () => {
      const elsewhere = (await running(cluster, 'steady@*')).filter(({ machine }) => machine !== lost);
      expect(elsewhere.map(({ unit }) => unit)).toEqual(before.map(({ unit }) => unit));
      expect(elsewhere).toEqual(expect.arrayContaining(before.filter(({ machine }) => machine !== lost)));
    });
  }

  test("killing etcd's leader restarts nothing", async () => {
    const statuses = JSON.parse(await cluster.store.ctl('endpoint', 'status', '--write-out=json'));
    const { Endpoint } = statuses.find(({ Status }) => Status.leader === Status.header.member_id);
    const [member] = cluster.store.members.filter(({ clientURL }) => clientURL === Endpoint);

    await member.kill();
    await Promise.all([expectClusterWorks('after-election'), consistently(expectUndisturbed, TTL_MS + 2000, 500)]);
    await member.start();
    await expectUndisturbed();
  });

  test('losing quorum for five lease times restarts and moves nothing', async () => {
    await Promise.all(cluster.store.members.slice(0, 2).map((member) => member.kill()));
    await consistently(expectUndisturbed, 5 * TTL_MS, 1000);
    await cluster.store.start();

    await expectClusterWorks('after-outage');
    await consistently(expectUndisturbed, TTL_MS, 500);
  });

  test('a controller killed in mid-work is succeeded, and starts each instance once', async () => {
    const { process } = await leader(cluster);
    const applied = cluster.apply(replicas('batch', 60));
    await eventually(() => process.stderr.includes('batch@'), { intervalMs: 1 });
    await process.stop('SIGKILL');
    await applied;

    await cluster.wait('batch');
    expect(await running(cluster, 'batch@*')).toHaveLength(60);
    expect(starts(cluster, 'batch')).toHaveLength(60);
    await expectUndisturbed();
    await cluster.flotilla('delete', 'batch');
    await eventually(async () => expect(await running(cluster, 'batch@*')).toEqual([]));
  });

  test('an agent killed in mid-work finishes it when it returns, and starts each instance once', async () => {
    const { a } = cluster.machines;
    // The tenth instance to start kills the agent.
    const trap = `ExecStartPost=/bin/sh -c 'echo >>/run/count; [ $$(wc -l </run/count) -lt 10 ] || ! mkdir /run/sprung || systemctl kill -s KILL flotilla-agent'\n`;
    const spec = { replicas: 80, placement: { machineID: 'a' }, content: service(cluster, 'v1', trap) };
    await cluster.apply(unitManifest('heap', { unitName: 'heap@.service', ...spec }));
    await eventually(async () => (await a.activeState('flotilla-agent')) === 'failed');
    await a.startAgent();

    await cluster.wait('heap');
    expect(await running(cluster, 'heap@*')).toHaveLength(80);
    expect(starts(cluster, 'heap')).toHaveLength(80);
    await expectUndisturbed();
    await cluster.flotilla('delete', 'heap');
    await eventually(async () => expect(await running(cluster, 'heap@*')).toEqual([]));
  });

  test('a host that is cut off keeps its units until it rejoins, and then picks up what changed', async () => {
    const { b } = cluster.machines;
    const pinned = (version: string) =>
      unitManifest('pinned', { placement: { machineID: 'b' }, content: service(cluster, version) });
    await cluster.apply(pinned('v1'));
    await hostOf(cluster, 'pinned');
    const logged = cluster.agentLog('b').length;

    await cluster.network.cut(b.port);
    await cluster.apply(pinned('v2'));
    await untilLost(cluster, b);
    await expectMovedFrom('b');
    await eventually(() => expect(cluster.agentLog('b').slice(logged)).toMatch(/cannot .*lease/i));
    expect(await running(cluster, 'steady@*')).toEqual(expect.arrayContaining(before));

    await cluster.network.heal(b.port);
    await eventually(async () => expect(await machinesOf(cluster, 'steady@')).not.toContain('b'));
    await expectMovedFrom('b');
    await eventually(() => expect(starts(cluster, 'pinned').map(({ version }) => version)).toEqual(['v1', 'v2']));
  });

  test("a frozen host's units move, and its stale copies stop when it thaws", async () => {
    const { c } = cluster.machines;
    expect(before.map(({ machine }) => machine)).toContain('c');

    await c.freeze();
    await expectMovedFrom('c');
    const moved = await running(cluster, 'steady@*');
    await c.thaw();

    await eventually(async () => expect(await running(cluster, 'steady@*')).toEqual(moved));
    await expectClusterWorks('after-thaw');
  });
});
