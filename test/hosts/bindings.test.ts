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
  template,
  untilUnit,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('etcd'))('a wait instance and its data', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: 5, machines: { a: {}, b: {} } });
  afterEach(() => deleteEverything(cluster));

  const waiting = () => ({ onMachineLoss: 'wait', content: service(cluster) }) as const;
  const machinesThatStarted = (prefix: string) => starts(cluster, prefix).map(({ machine }) => machine);
  const untilUnassigned = (unit: string) =>
    eventually(async () =>
      expect((await cluster.get('assignments')).filter(({ spec }) => spec.unit === unit)).toEqual([]),
    );

  test('it returns to its machine after scaling down, unloading and deleting, until it is released', async () => {
    await cluster.flotilla('cordon', 'b');
    const others = ['x', 'y', 'z'].map((name) => unitManifest(name, { content: service(cluster) }));
    await cluster.apply(template('db', { ...waiting(), replicas: 1 }), unitManifest('queue', waiting()), ...others);
    await cluster.wait('--all');
    await cluster.flotilla('uncordon', 'b');

    await cluster.flotilla('scale', 'db', '0');
    await cluster.flotilla('unload', 'queue');
    await Promise.all([untilUnassigned('db'), untilUnassigned('queue')]);
    expect(await cluster.flotilla('describe', 'db')).toMatch(/db@1.service +a +[0-9a-f]{32} +\S+ +unused/);
    await cluster.flotilla('scale', 'db', '1', '--wait');
    await cluster.flotilla('start', 'queue', '--wait');

    await cluster.flotilla('delete', 'queue');
    await untilUnassigned('queue');
    expect(await cluster.flotilla('describe', 'machine', 'a')).toMatch(
      /db@1.service .* in use\n.*queue.service .* unused/,
    );
    await cluster.apply(unitManifest('queue', waiting()));
    await cluster.wait('queue');
    expect([machinesThatStarted('db'), machinesThatStarted('queue')]).toEqual([
      ['a', 'a'],
      ['a', 'a', 'a'],
    ]);

    await cluster.flotilla('delete', 'queue');
    await untilUnassigned('queue');
    expect(await cluster.flotilla('release', 'queue')).toBe('queue.service released from a');
    await eventually(async () =>
      expect(await cluster.machines.a.exec('ls', '/var/lib/flotilla/bindings')).toBe('db@1.service'),
    );
    await cluster.apply(unitManifest('queue', waiting()));
    expect((await hostOf(cluster, 'queue')).name).toBe('b');
  });

  test('deleting its Assignment by hand restarts nothing and holds no machine', async () => {
    const pinned = (version) =>
      unitManifest('next', { placement: { machineID: 'a' }, content: service(cluster, version) });
    await cluster.apply(
      unitManifest('kept', { placement: { machineID: 'a' }, content: service(cluster) }),
      pinned('v1'),
    );
    await cluster.wait('--all');
    const before = await running(cluster, 'kept*');
    await cluster.store.ctl('del', '/flotilla/assignments/a/kept.0');
    await cluster.store.ctl('del', '/flotilla/assignment-names/kept.0');
    await cluster.apply(pinned('v2'));
    await cluster.wait('next');
    await eventually(async () => expect(await cluster.flotilla('get', 'assignments', 'kept')).toContain('Ready'));
    expect(await running(cluster, 'kept*')).toEqual(before);
    expect(await cluster.flotilla('get', 'machines')).not.toContain('Holding');
  });

  test('it starts on no reimaged host, and nowhere else, until it is released', async () => {
    const follower = unitManifest('dump', { placement: { machineOf: ['mail.service'] }, content: service(cluster) });
    await cluster.apply(unitManifest('mail', waiting()), follower);
    await cluster.wait('--all');
    const { name, down } = await hostOf(cluster, 'mail');
    await down();
    await cluster.addMachine(name);
    await untilUnit(cluster, 'mail', /^False DataElsewhere: .* had the machine ID .*flotilla release mail.service/);
    // The new host is at work, so it has had its chance.
    await cluster.apply(unitManifest('other', { placement: { machineID: name }, content: service(cluster) }));
    await cluster.wait('other');
    expect([await machinesOf(cluster, 'mail'), await machinesOf(cluster, 'dump')]).toEqual([[], []]);

    await cluster.flotilla('release', 'mail.service');
    await eventually(() => cluster.wait('mail', 'dump'));
    expect([machinesThatStarted('mail'), await machinesOf(cluster, 'dump')]).toEqual([[name, name], [name]]);
    await eventually(async () => expect(await cluster.flotilla('describe', 'mail')).not.toContain('earlier host'));
  });
});
