import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import type { UnitSpec } from '../../src/crd/unit.ts';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { FIRST_PORT, HTTP_SERVER, PollingClient } from '../support/polling-client.ts';
import {
  canRunHosts,
  deleteEverything,
  leader,
  machinesOf,
  recordStart,
  running,
  service,
  starts,
  template,
  untilUnit,
  versionsOf,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('etcd', 'nft'))('rollouts', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: 6, servers: 2, machines: { a: {}, b: {}, c: {} } });
  afterEach(() => deleteEverything(cluster));

  test('four of five replicas answer throughout an update, a drain, a broken revision and its revert', async () => {
    const script = join(cluster.folder, 'server.cjs');
    writeFileSync(script, HTTP_SERVER);
    const web = (version: string, update: UnitSpec['update'] = {}) =>
      template('web', {
        replicas: 5,
        update: { minReadySeconds: 0, ...update },
        content: [
          '[Service]\nType=notify\nNotifyAccess=all',
          `ExecStartPre=/bin/sh -c '${recordStart(cluster, version)}'`,
          `ExecStart=${process.execPath} ${script} ${FIRST_PORT} %i ${version}`,
        ].join('\n'),
      });
    await cluster.apply(web('v1'));
    const client = new PollingClient(cluster, 5);
    const untilAnswers = (...versions: string[]) => eventually(() => expect(client.latest).toEqual(versions));
    await untilAnswers('v1', 'v1', 'v1', 'v1', 'v1');
    await cluster.wait('web');
    client.forget();

    await cluster.apply(web('v2'));
    await cluster.flotilla('rollout', 'status', 'web');
    await untilAnswers('v2', 'v2', 'v2', 'v2', 'v2');

    expect(await machinesOf(cluster, 'web@')).toContain('a');
    await cluster.flotilla('drain', 'a');
    expect(await machinesOf(cluster, 'web@')).not.toContain('a');
    await cluster.flotilla('uncordon', 'a');

    await cluster.apply(web('broken'));
    await untilUnit(cluster, 'web', /^False.*web@\d\.service.*status 3/);
    await untilAnswers('v2', 'v2', 'v2', 'v2');
    expect((await cluster.attempt('rollout', 'status', 'web')).code).toBe(1);

    await cluster.apply(web('broken', { onFailure: 'revert' }));
    await untilAnswers('v2', 'v2', 'v2', 'v2', 'v2');
    expect(versionsOf(cluster, 'web').filter((version) => version === 'broken')).toHaveLength(1);
    expect(client.fewestAnswers).toBe(4);
    await client.stop();
  });

  test('every instance takes a changed template, those added with it included', async () => {
    await cluster.apply(template('pool', { replicas: 3, content: service(cluster, 'v1') }));
    await cluster.wait('pool');
    const update = { minReadySeconds: 0 };
    await cluster.apply(template('pool', { replicas: 4, update, content: service(cluster, 'v2') }));
    await cluster.wait('pool');

    expect(versionsOf(cluster, 'pool')).toEqual(['v1', 'v1', 'v1', 'v2', 'v2', 'v2', 'v2']);
    const [{ status }] = await cluster.get('units');
    const revisions = (await cluster.get('assignments')).map((assignment) => assignment.status?.revision);
    expect(revisions).toEqual(Array(4).fill(status?.scheduling?.revision));
  });

  test.each(['killed', 'cut off'])('a leader that is %s in mid-rollout restarts no instance twice', async (fault) => {
    const pool = (version: string) =>
      template('pool', { replicas: 4, update: { minReadySeconds: 1 }, content: service(cluster, version) });
    await cluster.apply(pool('v1'));
    await cluster.wait('pool');
    const { process, port } = await leader(cluster);

    await cluster.apply(pool('v2'));
    await eventually(() => versionsOf(cluster, 'pool').length > 5, { intervalMs: 5 });
    await (fault === 'killed' ? process.stop('SIGKILL') : cluster.network.cut(port));
    expect(versionsOf(cluster, 'pool').length).toBeLessThan(8);
    await cluster.wait('pool');
    await (fault === 'killed' ? cluster.addServer() : cluster.network.heal(port));

    const updated = () =>
      starts(cluster, 'pool')
        .slice(4)
        .map(({ unit, version }) => `${unit} ${version}`);
    await consistently(() => expect(updated().sort()).toEqual([1, 2, 3, 4].map((n) => `pool@${n}.service v2`)), 1000);
  });

  test('a global unit updates one machine at a time, and a bad version stops at the first', async () => {
    await Promise.all([cluster.addMachine('d'), cluster.addMachine('e')]);
    await cluster.untilReady('d', 'e');
    // Each copy holds a mark while it is up, and on going down notes how many are left.
    const marks = join(cluster.folder, 'up');
    const hooks = [
      `ExecStartPost=/bin/sh -c 'sleep 0.1; mkdir -p ${marks}/%H'`,
      `ExecStop=/bin/sh -c 'rmdir ${marks}/%H; sleep 0.1; ls ${marks} | wc -l >>${marks}.log'`,
    ].join('\n');
    const daemon = (version: string, check = 'true') =>
      unitManifest('daemon', {
        placement: { global: true },
        update: { minReadySeconds: 0 },
        content: service(cluster, version, `ExecStartPre=/bin/${check}\n${hooks}\n`),
      });
    await cluster.apply(daemon('v1'));
    await cluster.wait('daemon');
    await cluster.apply(daemon('v2'));
    await cluster.wait('daemon');
    const good = await running(cluster, 'daemon*');
    expect(good).toHaveLength(5);

    await cluster.apply(daemon('bad', 'false'));
    await untilUnit(cluster, 'daemon', /^False.*exit-code/);
    await consistently(
      () => expect(versionsOf(cluster, 'daemon').slice(5)).toEqual([...Array(5).fill('v2'), 'bad']),
      1500,
    );
    const survivors = await running(cluster, 'daemon*');
    expect(survivors).toHaveLength(4);
    expect(good).toEqual(expect.arrayContaining(survivors));
    expect(await cluster.machines.a.sh(`cat ${marks}.log`)).toBe(Array(6).fill(4).join('\n'));
  });
});
