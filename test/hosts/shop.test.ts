/** docs/tutorial.md, on three hosts and under steady requests through nginx. The tests follow one stack, in order. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { etcdStore } from '../support/cluster.ts';
import type { ClusterMachine } from '../support/cluster-machine.ts';
import { eventually } from '../support/eventually.ts';
import { filesBelow, leaksIn } from '../support/leaks.ts';
import { canRunHosts, hostOf, machinesOf, running, untilUnit } from '../support/scenario.ts';
import { SHOP_PROGRAMS, SHOP_UNITS, Shop } from '../support/shop.ts';
import { useCluster } from '../support/use-cluster.ts';

const TTL_SECONDS = 10;
const UPSTREAM = '/var/lib/flotilla/endpoints/shop-proxy.service/upstream.conf';

describe.runIf(canRunHosts('etcd', ...SHOP_PROGRAMS))('the shop', () => {
  const cluster = useCluster({
    store: etcdStore(),
    ttlSeconds: TTL_SECONDS,
    servers: 0,
    machines: { a: {}, b: {}, c: {} },
  });
  const outputs = {};
  let shop: Shop;
  /** The database's machine, whose nginx takes the requests. */
  let front: ClusterMachine;

  const flotilla = async (...args: string[]) => {
    const { code, stdout, stderr } = await cluster.attempt(...args);
    outputs[`${Object.keys(outputs).length}: ${args.join(' ')}`] = stdout + stderr;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };
  const apply = () => flotilla('apply', '-f', shop.folder);
  const upstream = async () => (await front.read(UPSTREAM)).split('\n').filter(Boolean);
  /** nginx tries another replica after a refused connection, which must not hide one that stopped while it was listed. */
  const expectNoLoss = async () => {
    expect(shop.lost).toEqual([]);
    expect(await front.journal('shop-proxy')).not.toMatch(/upstream/);
  };
  const other = async () => cluster.machines[(await machinesOf(cluster, 'shop@')).find((name) => name !== front.name)];

  beforeAll(async () => {
    shop = new Shop(cluster.folder, cluster.network);
    await shop.prepare();
    for (const host of Object.values(cluster.machines)) await shop.install(host);
    await cluster.addServer(['--age-identity', shop.identity, '--log-level', 'debug']);
    await cluster.untilReady('a', 'b', 'c');
  });
  afterAll(() => shop?.stop());

  test('comes up from one folder, with three replicas behind nginx', async () => {
    expect(await flotilla('plan', '-f', shop.folder)).toMatch(
      /shop@1\.service.*needs the artifact shop, the secret db-password/,
    );
    await apply();
    await flotilla('wait', ...SHOP_UNITS, '--timeout', '120s');
    front = await hostOf(cluster, 'shop-db');
    await eventually(async () => expect(await upstream()).toHaveLength(3));
    await eventually(async () => expect(await front.exec('curl', '-sf', 'http://127.0.0.1:8080/')).toContain('rope'));
    shop.startRequests(front.port.address);
    await shop.untilAll(({ products }) => products?.join() === 'anchor,compass,rope');

    const listed = await flotilla('get', 'endpoints', 'shop', '-o', 'name');
    expect(
      listed
        .trim()
        .split('\n')
        .map((each) => `server ${each};`),
    ).toEqual(await upstream());
    expect(listed).toMatch(/^(10\.77\.0\.\d+:2\d{4}\n){3}$/);
  });

  test('backs up on request', async () => {
    await flotilla('run', 'shop-backup', '--wait');
    const host = await hostOf(cluster, 'shop-backup.timer');
    expect(await host.sh('cat /var/lib/shop-backup/*.json')).toContain('compass');
  });

  test('loses no request to a new artifact', async () => {
    await shop.release((program) => program.replace('VERSION = "1"', 'VERSION = "2"'));
    outputs.diff = (await cluster.attempt('diff', '-f', shop.folder)).stdout;
    await apply();
    await shop.untilAll(({ version }) => version === '2');
    await flotilla('rollout', 'status', 'shop');
    await expectNoLoss();
  });

  test('loses no request to a rotated secret', async () => {
    const before = shop.answers.at(-1).signature;
    await shop.newSecret('signing-key');
    await apply();
    await shop.untilAll(({ signature }) => signature && signature !== before);
    await flotilla('rollout', 'status', 'shop');
    await expectNoLoss();
  });

  test('loses no request to a drain', async () => {
    const { name, port } = await other();
    await flotilla('drain', name);
    expect(await machinesOf(cluster, 'shop@')).not.toContain(name);
    await shop.untilAll(({ error }) => !error);
    expect((await upstream()).join()).not.toContain(port.address);
    await flotilla('uncordon', name);
    await expectNoLoss();
  });

  test('reverts a broken version by itself, with the download server switched off', async () => {
    const before = await running(cluster, 'shop@*');
    await shop.release((program) =>
      program.replace('send_response(200)', 'send_response(500)').replace('VERSION = "2"', 'VERSION = "3"'),
    );
    await apply();
    await untilUnit(cluster, 'shop', /HTTP 500/);
    await shop.stopDownloads();
    await untilUnit(cluster, 'shop', /RolloutReverted/);
    await shop.untilAll(({ version }) => version === '2');
    const spared = (await running(cluster, 'shop@*')).filter(({ pid, unit }) =>
      before.some((each) => each.unit === unit && each.pid === pid),
    );
    expect(spared).toHaveLength(2);
    await expectNoLoss();
  });

  test('keeps every secret out of the store, the logs and what commands print', async () => {
    for (const kind of ['units', 'assignments', 'revisions', 'machines']) {
      await flotilla('get', kind, '-o', 'yaml');
      await flotilla('describe', kind);
    }
    for (const args of [['export'], ['status'], ['get', 'endpoints'], ['rollout', 'history', 'shop']])
      await flotilla(...args);
    const texts = { ...outputs, ...filesBelow(cluster.store.folder), server: cluster.servers[0].process.stderr };
    for (const [name, host] of Object.entries(cluster.machines)) {
      texts[`agent ${name}`] = readFileSync(join(cluster.folder, `agent-${name}.log`));
      texts[`journal ${name}`] = await host.journal();
      texts[`settings ${name}`] = await host.systemctl('show', '--all', 'shop*');
      texts[`processes ${name}`] = await host.exec('ps', 'axww');
      texts[`records ${name}`] = await host.sh('cat /run/flotilla/units/* /var/lib/flotilla/units/* 2>/dev/null || :');
    }
    expect(Object.values(filesBelow(cluster.store.folder)).some((bytes) => bytes.includes('"sealed"'))).toBe(true);
    const credential = await front.read('/var/lib/flotilla/secrets/shop-db.service/db-password');
    expect(leaksIn({ ...texts, credential }, shop.secrets)).toEqual(['credential']);
  });

  test("takes a replica off nginx's list within the TTL and 2 s of a power cut", async () => {
    const victim = await other();
    expect((await upstream()).join()).toContain(`${victim.port.address}:`);
    await victim.powerOff();
    const cutAt = Date.now();
    await eventually(async () => expect((await upstream()).join()).not.toContain(`${victim.port.address}:`), {
      intervalMs: 500,
    });
    const writtenAt = Number(await front.exec('date', '-r', UPSTREAM, '+%s%3N'));
    expect(writtenAt - cutAt).toBeLessThanOrEqual((TTL_SECONDS + 2) * 1000);
  });
});
