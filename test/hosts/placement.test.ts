import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import {
  canRunHosts,
  deleteEverything,
  hostOf,
  machinesOf,
  running,
  service,
  starts,
  untilUnit,
} from '../support/scenario.ts';
import { REPO_ROOT } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('etcd'))('three hosts on etcd', () => {
  const cluster = useCluster({
    store: etcdStore(),
    ttlSeconds: 5,
    machines: {
      a: { metadata: { region: 'eu', role: 'db' } },
      b: { metadata: { region: 'eu', role: 'web' } },
      c: { metadata: { region: 'us', role: 'db' } },
    },
  });
  afterEach(() => deleteEverything(cluster));

  test('the examples run where they should, and what can move leaves a host that lost power', async () => {
    await cluster.flotilla('apply', '-f', join(REPO_ROOT, 'examples'));
    await cluster.wait('--all');

    expect(await machinesOf(cluster, 'hello@')).toEqual(['a', 'b', 'c']);
    for (const replica of [1, 2, 3]) {
      expect(await machinesOf(cluster, `sidekick@${replica}`)).toEqual(await machinesOf(cluster, `hello@${replica}`));
    }
    expect(await machinesOf(cluster, 'monitor.service')).toEqual(['a', 'b']);
    const lost = await hostOf(cluster, 'tick.timer');
    await eventually(async () => expect(await lost.journal()).toContain('It is '));
    const services = ['hello@*', 'sidekick@*', 'monitor*'];
    const before = await running(cluster, ...services);

    await lost.powerOff();
    const successor = await hostOf(cluster, 'tick.timer');
    await eventually(async () => expect(await successor.journal()).toContain('It is '));
    expect(await running(cluster, ...services)).toEqual(before.filter(({ machine }) => machine !== lost.name));

    await lost.powerOn();
    await eventually(async () => expect(await machinesOf(cluster, 'sidekick@')).toEqual(['a', 'b', 'c']));
    expect(await machinesOf(cluster, 'tick.timer')).toEqual([successor.name]);

    await deleteEverything(cluster);
    for (const host of Object.values(cluster.machines)) {
      await eventually(async () =>
        expect(await host.systemctl('list-units', '--all', '--no-legend', ...services, 'tick*')).toBe(''),
      );
    }
  });

  test('a changed unit restarts once, in place, and applying it again does nothing', async () => {
    await cluster.apply(unitManifest('app', { content: service(cluster, 'v1') }));
    const { name: machine } = await hostOf(cluster, 'app.service');

    const changed = unitManifest('app', { content: service(cluster, 'v2') });
    await cluster.apply(changed);
    await cluster.wait('app');
    const updated = await running(cluster, 'app*');
    expect(await cluster.apply(changed)).toContain('unchanged');
    await cluster.wait('app');

    expect(await running(cluster, 'app*')).toEqual(updated);
    expect(starts(cluster)).toEqual(['v1', 'v2'].map((version) => ({ unit: 'app.service', machine, version })));
  });

  test('a unit that names several others stays with all of them, or apart from all, through a failover', async () => {
    const units = {
      first: service(cluster),
      second: service(cluster),
      together: service(cluster, 'v1', '[X-Fleet]\nMachineOf=first.service second.service\n'),
      apart: service(cluster, 'v1', '[X-Fleet]\nConflicts=first.service second.service\n'),
    };
    const expectRulesKept = () =>
      eventually(async () => {
        const [first, second, together, apart] = await Promise.all(
          Object.keys(units).map((name) => machinesOf(cluster, name)),
        );
        expect([first.length, apart.length]).toEqual([1, 1]);
        expect([second, together]).toEqual([first, first]);
        expect(apart).not.toEqual(first);
      });
    const applyOneByOne = async (order: (keyof typeof units)[]) => {
      for (const name of order) await cluster.apply(unitManifest(name, { content: units[name] }));
    };

    await applyOneByOne(['apart', 'together', 'second', 'first']);
    await expectRulesKept();
    await deleteEverything(cluster);
    await applyOneByOne(['first', 'second', 'apart', 'together']);
    await expectRulesKept();

    const lost = await hostOf(cluster, 'first.service');
    await lost.powerOff();
    await expectRulesKept();
    await lost.powerOn();

    const impossible = '[X-Fleet]\nMachineOf=first.service apart.service\n';
    await cluster.apply(unitManifest('torn', { content: service(cluster, 'v1', impossible) }));
    await untilUnit(cluster, 'torn', /^False.*(first|apart)\.service/);
    await expectRulesKept();
  });

  test('"not this role" and several unquoted pairs on one line both constrain', async () => {
    await cluster.apply(
      unitManifest('not-db', {
        content: service(cluster),
        placement: { matchExpressions: [{ key: 'role', operator: 'NotIn', values: ['db'] }] },
      }),
      unitManifest('pairs', { content: service(cluster, 'v1', '[X-Fleet]\nMachineMetadata=role=db region=us\n') }),
    );
    expect((await hostOf(cluster, 'not-db')).name).toBe('b');
    expect((await hostOf(cluster, 'pairs')).name).toBe('c');
  });

  test('an instance that fits nowhere names the rule, and starts unaided when a machine joins', async () => {
    const placement = { conflicts: ['rival@*.service'] };
    await cluster.apply(
      unitManifest('rival', { unitName: 'rival@.service', replicas: 4, placement, content: service(cluster) }),
    );
    await untilUnit(cluster, 'rival', /0\/3 machines fit.*conflict.*rival@/);
    const { code, stderr } = await cluster.attempt('wait', 'rival', '--timeout', '1s');
    expect(code).toBe(1);
    expect(stderr).toContain('0/3 machines fit');

    await cluster.addMachine('d');
    await eventually(async () => expect(await machinesOf(cluster, 'rival@')).toEqual(['a', 'b', 'c', 'd']));
    expect(starts(cluster)).toHaveLength(4);
  });
});
