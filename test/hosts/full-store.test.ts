import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { inNamespace } from '../support/network.ts';
import { run } from '../support/process.ts';
import { canRunHosts, running, service, starts } from '../support/scenario.ts';
import { REPO_ROOT, tool } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';

const RUNBOOK = /## A full store\n.*?```sh\n(.*?)```/s.exec(readFileSync(join(REPO_ROOT, 'docs/etcd.md'), 'utf8'))?.[1];

describe.runIf(canRunHosts('etcd', 'etcdctl'))('a host whose store', () => {
  const cluster = useCluster({
    store: etcdStore({ flags: ['--quota-backend-bytes=1000000'] }),
    ttlSeconds: 4,
    machines: { a: {} },
  });
  const unit = (name: string, more = {}) => unitManifest(name, { content: service(cluster), ...more });
  const pids = () => running(cluster, 'moving*', 'waiting*');

  test("fills up keeps all but its fenced units, and the manual's steps bring the cluster back", async () => {
    await cluster.apply(
      unit('moving'),
      unit('waiting', { onMachineLoss: 'wait' }),
      unit('fenced', { onMachineLoss: 'fence' }),
    );
    await cluster.wait('moving', 'waiting', 'fenced');
    const before = await pids();
    expect(before).toHaveLength(2);

    const history = () => cluster.store.ctl('put', '/history', 'x'.repeat(100_000));
    await eventually(() => expect(history()).rejects.toThrow('database space exceeded'));
    await expect(cluster.apply(unit('later'))).rejects.toThrow('etcd is out of space');
    for (const read of ['get units', 'get units moving', 'describe moving', 'export']) {
      expect(await cluster.flotilla(...read.split(' '))).toContain('moving');
    }
    await eventually(async () => expect(await running(cluster, 'fenced*')).toEqual([]));
    await cluster.machines.a.systemctl('restart', 'flotilla-agent');
    expect(await pids()).toEqual(before);

    const env = {
      PATH: `${dirname(tool('etcdctl'))}:${process.env.PATH}`,
      ETCDCTL_ENDPOINTS: cluster.store.clientURLs,
    };
    await run(inNamespace(cluster.network.netns, ['sh', '-ec', `${RUNBOOK}`]), { env });
    await cluster.apply(unit('later'));
    await cluster.wait('later', 'fenced');
    await eventually(() => cluster.flotilla('status', '--check'));
    expect(await pids()).toEqual(before);
    expect(
      starts(cluster)
        .map(({ unit }) => unit.replace('.service', ''))
        .sort(),
    ).toEqual(['fenced', 'fenced', 'later', 'moving', 'waiting']);
  });

  test('gets a newer format says so, as its leader does, and neither writes or stops anything', async () => {
    await cluster.apply(unit('moving'));
    await cluster.wait('moving');
    const before = await pids();
    const { store } = cluster;
    const identity = JSON.parse(await store.ctl('get', '/flotilla/identity', '--print-value-only'));
    const logs = () => [cluster.servers[0].process.stderr, cluster.agentLog('a')];
    await store.ctl('put', '/flotilla/identity', JSON.stringify({ ...identity, format: 2 }));
    await eventually(() => logs().every((log) => log.includes('the store has a newer format')));

    await store.ctl('del', '/flotilla/units/moving');
    const revision = await store.revision();
    const refusals = () => logs()[0].split('cannot stand for election').length;
    const seen = refusals();
    await eventually(() => refusals() > seen + 5);
    expect(await store.revision()).toBe(revision);
    expect(await pids()).toEqual(before);
  });
});
