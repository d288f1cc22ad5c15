import { afterEach, describe, expect, test } from 'vitest';
import { etcdStore, sqliteStore, THROUGH_SERVER, unitManifest } from '../support/cluster.ts';
import { AGENT_UNIT } from '../support/cluster-machine.ts';
import { consistently, eventually } from '../support/eventually.ts';
import {
  canRunHosts,
  deleteEverything,
  hostOf,
  leftovers,
  machinesOf,
  running,
  service,
  starts,
  untilLost,
  untilUnit,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

// No lease runs out here, so whatever moves was told to.
describe.runIf(canRunHosts())('machines that go and come in good order', () => {
  const cluster = useCluster({ store: sqliteStore, ttlSeconds: 300, machines: { a: {}, b: {} } });
  afterEach(() => deleteEverything(cluster));

  test('a shutdown hands `move` units over at once, and the returning machine starts only what waited', async () => {
    const { a, b } = cluster.machines;
    await cluster.flotilla('cordon', 'b');
    await cluster.apply(
      unitManifest('mover', { content: service(cluster) }),
      unitManifest('waiter', { onMachineLoss: 'wait', content: service(cluster) }),
    );
    await cluster.wait('--all');
    await cluster.flotilla('uncordon', 'b');

    await a.shutDown();
    expect(await hostOf(cluster, 'mover')).toBe(b);
    await a.powerOn();
    expect(await hostOf(cluster, 'waiter')).toBe(a);

    expect(starts(cluster, 'mover').map(({ machine }) => machine)).toEqual(['a', 'b']);
    expect(starts(cluster, 'waiter').map(({ machine }) => machine)).toEqual(['a', 'a']);
  });

  test('a leave unloads every unit, removes the Machine and ends the agent', async () => {
    const { a, b } = cluster.machines;
    await cluster.apply(
      unitManifest('pair', { unitName: 'pair@.service', replicas: 2, content: service(cluster) }),
      unitManifest('everywhere', { placement: { global: true }, content: service(cluster) }),
    );
    await cluster.wait('--all');
    expect(await machinesOf(cluster, 'pair@')).toEqual(['a', 'b']);

    await cluster.flotilla('leave', 'a');
    await eventually(async () => expect(await a.activeState(AGENT_UNIT)).toBe('inactive'));
    expect(await leftovers(a)).toEqual([]);
    expect((await cluster.get('machines')).map(({ metadata }) => metadata.name)).toEqual([b.name]);
    await eventually(async () => expect(await machinesOf(cluster, 'pair@')).toEqual(['b', 'b']));
    expect(await machinesOf(cluster, 'everywhere')).toEqual(['b']);

    await a.startAgent();
    await eventually(async () => expect(await machinesOf(cluster, 'everywhere')).toEqual(['a', 'b']));
  });
});

describe.runIf(canRunHosts('etcd', 'nft'))('machines that vanish', () => {
  const TTL_MS = 4000;
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: TTL_MS / 1000, machines: { a: {}, b: {}, c: {} } });
  afterEach(() => deleteEverything(cluster));

  test('an agent that is stopped for longer than its lease, as for an upgrade, loses no unit', async () => {
    await cluster.apply(unitManifest('app', { content: service(cluster) }));
    const host = await hostOf(cluster, 'app');
    const before = await running(cluster, 'app*');

    await host.stopAgent();
    await consistently(async () => expect(await running(cluster, 'app*')).toEqual(before), 1.5 * TTL_MS, 500);
    await host.startAgent();
    await cluster.wait('app');
    expect(await running(cluster, 'app*')).toEqual(before);
  });

  test('after a power cut a `move` unit has left, and a `wait` unit has waited', async () => {
    const placement = { machineMetadata: { home: ['yes'] } };
    await cluster.flotilla('label', 'a', 'home=yes');
    await cluster.apply(
      unitManifest('mover', { placement, content: service(cluster) }),
      unitManifest('sticky', { placement, onMachineLoss: 'wait', content: service(cluster) }),
    );
    await cluster.wait('--all');
    await cluster.flotilla('label', 'b', 'home=yes');
    const { a, b } = cluster.machines;

    await a.powerOff();
    expect(await hostOf(cluster, 'mover')).toBe(b);
    await a.powerOn();
    expect(await hostOf(cluster, 'sticky')).toBe(a);

    expect(starts(cluster, 'mover').map(({ machine }) => machine)).toEqual(['a', 'b']);
    expect(starts(cluster, 'sticky').map(({ machine }) => machine)).toEqual(['a', 'a']);
  });

  test('a `wait` unit on a host that is cut off gets no second copy until it is released', async () => {
    await cluster.apply(unitManifest('data', { onMachineLoss: 'wait', content: service(cluster) }));
    const host = await hostOf(cluster, 'data');

    await cluster.network.cut(host.port);
    await untilLost(cluster, host);
    await untilUnit(cluster, 'data', /^(False|Unknown).*release/);
    await consistently(() => expect(starts(cluster)).toHaveLength(1), TTL_MS);

    await cluster.flotilla('release', 'data');
    await eventually(() => expect(starts(cluster)).toHaveLength(2));
    await cluster.network.heal(host.port);
    await hostOf(cluster, 'data', host);
  });

  test('a persistent unit starts after a power cut, with its files, while the store is out of reach', async () => {
    const { c } = cluster.machines;
    const content = service(cluster, '$$GREETING', 'EnvironmentFile=%S/flotilla/files/%n/env\n');
    const spec = { persistent: true, placement: { machineID: 'c' }, files: { env: 'GREETING=ahoy\n' }, content };
    await cluster.apply(unitManifest('resolver', spec));
    await cluster.wait('resolver');

    await c.powerOff();
    await cluster.network.cut(c.port);
    await c.powerOn();
    await hostOf(cluster, 'resolver');
    const booted = await running(cluster, 'resolver*');

    await cluster.network.heal(c.port);
    await eventually(async () => {
      const [{ status }] = (await cluster.get('assignments')).filter(({ spec }) => spec.unit === 'resolver');
      expect(status).toMatchObject({ outcome: 'Ready', bootID: await c.sh('cat /proc/sys/kernel/random/boot_id') });
    });
    expect(await running(cluster, 'resolver*')).toEqual(booted);
    expect(starts(cluster).map(({ version }) => version)).toEqual(['ahoy', 'ahoy']);
  });
});

// A machine that misses its lease does lose its name, so here the lease is one that a busy host still keeps.
// Through a server they cannot even join, which one-server.test.ts shows.
if (!THROUGH_SERVER)
  describe.runIf(canRunHosts('etcd'))('hosts that claim to be a live machine', () => {
    const TTL_MS = 12_000;
    const cluster = useCluster({ store: etcdStore(), ttlSeconds: TTL_MS / 1000, machines: { a: {}, b: {} } });

    test('run nothing and name the clash, through a stall of the store, while the real one may reboot', async () => {
      const { a, b } = cluster.machines;
      await cluster.apply(unitManifest('everywhere', { placement: { global: true }, content: service(cluster) }));
      await cluster.wait('everywhere');
      const clone = await cluster.addHost('clone');
      await clone.write('/etc/machine-id', await a.sh('cat /etc/machine-id'));
      const namesake = await cluster.addHost('namesake', { flags: ['--name', 'b'] });
      const lastWord = () =>
        cluster
          .agentLog('namesake')
          .match(/.*the machine's Lease.*/g)
          ?.at(-1);
      const onlyOriginals = async () => expect(await machinesOf(cluster, 'everywhere')).toEqual(['a', 'b']);

      await Promise.all([clone.startAgent(), namesake.startAgent()]);
      await eventually(() => expect(cluster.agentLog('clone')).toMatch(/machine.?ID/i));
      await eventually(() => expect(lastWord()).toContain('held by another agent'));

      // The namesake sees b's last renewal, and is the first to reach the store a whole TTL later.
      await b.signalAgent('SIGSTOP');
      await consistently(onlyOriginals, 1500, 500);
      cluster.store.freeze();
      await consistently(onlyOriginals, TTL_MS, 1000);
      await eventually(() => expect(lastWord()).toContain('cannot renew'));
      cluster.store.thaw();
      await eventually(() => expect(lastWord()).toContain('held by another agent'));
      await b.signalAgent('SIGCONT');
      await consistently(onlyOriginals, 1.25 * TTL_MS, 1000);
      await Promise.all([clone.powerOff(), namesake.powerOff()]);

      await a.powerOff();
      await a.powerOn();
      await eventually(onlyOriginals);
    });
  });
