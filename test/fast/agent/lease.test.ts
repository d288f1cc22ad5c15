import { describe, expect, test } from 'vitest';
import { RESTARTING } from '../../../src/crd/annotations.ts';
import { RESTART_GRACE_SECONDS } from '../../../src/crd/lease.ts';
import { FENCED, version } from '../../support/agent-desk.ts';
import { agentWorld } from '../../support/agent-world.ts';
import { FakeHost } from '../../support/fake-host.ts';

const WEB = 'web.service';
const ONE = 'one.service';
const forever = new AbortController().signal;

async function namesakeOf(host, clock, kind) {
  const other = new FakeHost(clock, { machineID: kind === 'another host' ? undefined : host.machineID });
  const notes = '/var/lib/flotilla/agent.json';
  if (kind === 'a copy of its disk') await other.files.write(notes, host.files.peek(notes) ?? '');
  return other;
}

describe('joining and leaving', () => {
  test('registers its Machine, and again if that is deleted', async () => {
    const { desk, store, settle, host, process } = await agentWorld({}, { metadata: { region: 'eu' } });
    await store.delete(desk.machine, forever);
    await settle();
    expect(desk.machine.status?.agent).toMatchObject({
      id: host.machineID,
      bootID: host.bootID,
      metadata: { region: 'eu' },
    });
    expect(process.agent.readiness()).toBeUndefined();
  });

  test.each(['stopAgent', 'killAgent'] as const)('adopts its units after %s without touching them', async (end) => {
    const world = await agentWorld();
    await world.launch(WEB);
    await world.launch(ONE, FENCED);
    await world[end]();
    const changes: string[] = [];
    world.host.beforeChange = (what) => changes.push(what);
    await world.startAgent();
    expect(changes.filter((what) => !/agent\.json|deadline/.test(what))).toEqual([]);
    expect(new Set(world.process.writes)).toEqual(new Set(['update Lease']));
    expect([world.events.length, world.process.agent.readiness()]).toEqual([2, undefined]);
  });

  test('gives up its Lease when the host shuts down', async () => {
    const { host, stopAgent, desk, launch, settle } = await agentWorld();
    await launch(ONE, FENCED);
    host.shuttingDown = true;
    await stopAgent();
    await settle();
    expect([desk.lease.spec.holderIdentity, host.running()]).toEqual([undefined, []]);
  });

  test('a leave unloads everything while heartbeating, then removes the Machine', async () => {
    const { launch, desk, clock, process, leftovers } = await agentWorld({ stopMs: 40_000 });
    await launch(WEB, { persistent: true });
    await launch(ONE, FENCED);
    await desk.setMachine({ leave: true });
    await clock.advance(30_000);
    expect(process.agent.readiness()).toBeUndefined();
    await clock.resolve(process.done);
    expect([desk.machine, desk.lease.spec.holderIdentity, desk.status(WEB)?.outcome]).toEqual([
      undefined,
      undefined,
      'Unloaded',
    ]);
    expect(leftovers()).toEqual([]);
  });

  test.each(['another host', 'a clone', 'a copy of its disk', 'the same host'])(
    'an agent of the same name on %s runs nothing',
    async (kind) => {
      const { launch, spawn, clock, host, desk, process } = await agentWorld();
      await launch(WEB);
      const { holderIdentity } = desk.lease.spec;
      const other = await namesakeOf(host, clock, kind);
      const second = spawn(kind === 'the same host' ? host : other);
      await clock.advance(120_000);
      expect([second.agent.readiness(), second.writes, other.running()]).toEqual([
        expect.stringContaining('clash'),
        [],
        [],
      ]);
      expect([desk.lease.spec.holderIdentity, process.agent.readiness()]).toEqual([holderIdentity, undefined]);
    },
  );

  test.each(['another host', 'a copy of its disk'])(
    'an agent of the same name on %s gains nothing by being the first back after an outage of the store',
    async (kind) => {
      const { launch, spawn, clock, host, desk, process, killAgent } = await agentWorld();
      await launch(WEB);
      const { holderIdentity } = desk.lease.spec;
      const second = spawn(await namesakeOf(host, clock, kind));
      await clock.advance(20_000);
      for (const each of [process, second]) each.broken.add('all');
      await clock.advance(60_000);
      second.broken.clear();
      await clock.advance(3000);
      process.broken.clear();
      await clock.advance(60_000);
      expect([desk.lease.spec.holderIdentity, second.writes]).toEqual([holderIdentity, []]);

      await killAgent();
      await clock.advance(20_000);
      expect(second.agent.readiness()).toBeUndefined();
    },
  );

  test('is back after a quick reboot before its Lease runs out, and adopts a persistent unit', async () => {
    const { launch, killAgent, host, startAgent, clock, desk, starts } = await agentWorld();
    await launch(WEB, { persistent: true });
    await launch('other.service');
    await killAgent();
    host.powerOff();
    host.powerOn();
    await clock.advance(100);
    expect(host.running()).toEqual([WEB]);
    await startAgent();
    await clock.advance(5000);
    expect([host.running().length, starts(WEB), desk.status(WEB)?.bootID]).toEqual([2, 2, host.bootID]);
  });

  test('touches nothing in a store that is too new', async () => {
    const { launch, killAgent, store, startAgent, desk, host, ...world } = await agentWorld();
    await launch(WEB);
    await killAgent();
    const { id } = await store.identity(forever);
    store.identity = async () => ({ id, format: 99 });
    await desk.retire(WEB);
    const process = world.spawn(host);
    await world.settle();
    expect([process.agent.readiness(), process.writes, host.running()]).toEqual([
      expect.stringContaining('upgrade'),
      [],
      [WEB],
    ]);
  });
});

describe('revocation', () => {
  test.each(['live', 'crashed', 'collected'])(
    'a %s agent removes what was released and keeps the rest',
    async (how) => {
      const world = await agentWorld();
      const { desk, host } = world;
      await world.launch(WEB, { persistent: true });
      await world.launch('stays.service');
      if (how !== 'live') await world.killAgent();
      await (how === 'collected' ? world.store.delete(desk.lease, forever) : desk.revoke());
      await desk.delete(WEB);
      if (how !== 'live') await world.startAgent();
      await world.settle();
      expect([host.running(), world.starts('stays.service'), desk.hold]).toEqual([['stays.service'], 1, undefined]);
      expect(host.files.under('/etc')).toEqual([]);
    },
  );

  test('keeps the process of a unit that was released and then assigned here again', async () => {
    const { launch, desk, killAgent, startAgent, starts } = await agentWorld();
    await launch(WEB);
    await killAgent();
    await desk.revoke();
    await desk.delete(WEB);
    await desk.assign(WEB, { restart: 'earlier' });
    await startAgent();
    expect([desk.status(WEB)?.outcome, starts(WEB)]).toEqual(['Ready', 1]);
  });
});

describe('a store that cannot be trusted', () => {
  test.each(['wiped', 'restored', 'restored and revoked', 'edited by hand'])(
    'one that was %s stops nothing until it is accepted',
    async (how) => {
      const world = await agentWorld();
      const { desk, store, host, clock } = world;
      const snapshot = store.snapshot();
      await clock.advance(10_000);
      await world.launch(WEB);
      await world.launch(ONE, FENCED);
      if (how === 'wiped') store.wipe();
      else if (how.startsWith('restored')) store.restore(snapshot);
      else await Promise.all([desk.delete(WEB), desk.delete(ONE)]);
      if (how.endsWith('revoked')) await desk.revoke();
      await clock.advance(60_000);
      expect(desk.hold?.message).toContain('flotilla accept-store');
      await world.killAgent();
      await world.startAgent();
      await world.launch('new.service');
      expect([host.running(), world.starts(WEB)]).toEqual([['new.service', WEB], 1]);
      expect(desk.hold).toMatchObject({ stops: { count: 2, first: [ONE, WEB] }, changes: { count: 0 } });
      await desk.acceptStore();
      await world.settle();
      expect([host.running(), desk.hold]).toEqual([['new.service'], undefined]);
    },
  );

  test('an older revision in a restored store restarts nothing until it is accepted', async () => {
    const { launch, store, clock, desk, host, settle } = await agentWorld();
    await launch(WEB, { content: version(1) });
    const snapshot = store.snapshot();
    await launch(WEB, { content: version(2) });
    store.restore(snapshot);
    await clock.advance(30_000);
    expect([desk.status(WEB)?.reason, host.systemd.processes.get(WEB)?.content]).toEqual(['Held', version(2)]);
    expect(desk.hold).toMatchObject({ stops: { count: 0 }, changes: { first: [WEB] } });
    await desk.acceptStore();
    await settle();
    expect([desk.hold, host.systemd.processes.get(WEB)?.content]).toEqual([undefined, version(1)]);
  });

  test.each([
    ['an older restart request', { restart: 'first' }, { restart: 'second' }],
    ['a revision that is no longer staged', { content: version(2) }, { content: version(2), staged: true }],
  ])('a hold names the unit that %s would restart', async (_, restored, latest) => {
    const { launch, store, clock, desk, starts, settle, stopAgent, startAgent } = await agentWorld();
    await launch(WEB, { content: version(1) });
    await stopAgent();
    await desk.assign(WEB, restored);
    const snapshot = store.snapshot();
    await desk.assign(WEB, latest);
    await startAgent();
    await settle();
    const before = starts(WEB);
    store.restore(snapshot);
    await clock.advance(30_000);
    expect([desk.hold?.changes?.first, starts(WEB)]).toEqual([[WEB], before]);
    await desk.acceptStore();
    await settle();
    expect(starts(WEB)).toBe(before + 1);
  });

  test('a second restore during a hold makes fenced units wait out the old leases again', async () => {
    const { launch, store, desk, settle, host, clock } = await agentWorld();
    const snapshot = store.snapshot();
    await clock.advance(10_000);
    await launch(WEB);
    store.restore(snapshot);
    await clock.advance(180_000);
    store.restore(snapshot);
    await launch(WEB);
    await desk.assign(ONE, FENCED);
    await desk.acceptStore();
    await settle();
    expect([desk.hold, host.running()]).toEqual([undefined, [WEB]]);
    await clock.advance(125_000);
    expect(host.running()).toEqual([ONE, WEB]);
  });

  test('adopts what matches in a new store, and starts no fenced unit while another copy may run', async () => {
    const { launch, store, desk, host, clock, starts } = await agentWorld();
    await launch(WEB);
    store.wipe();
    await launch(WEB);
    expect(desk.hold).toMatchObject({ stops: { count: 0 }, changes: { count: 0 } });
    await desk.assign(ONE, FENCED);
    await desk.acceptStore();
    // An agent that was being upgraded when the store was lost has a fence that lasts this long.
    await clock.advance(RESTART_GRACE_SECONDS * 1000 - 10_000);
    expect(host.running()).toEqual([WEB]);
    await clock.advance(15_000);
    expect([host.running(), starts(WEB)]).toEqual([[ONE, WEB], 1]);
  });

  test('a host without units just takes the new store, once the others have had time to report', async () => {
    const { store, desk, launch, assign, clock } = await agentWorld();
    store.wipe();
    expect((await assign(WEB))?.reason).toBe('Recovering');
    await clock.advance(20_000);
    await launch(WEB);
    expect([desk.hold, (await assign(WEB, { desiredState: 'inactive' }))?.outcome]).toEqual([undefined, 'Unloaded']);
  });

  test('stops nothing while the identity cannot be read, or for an invalid Assignment', async () => {
    const { launch, process, assign, host, settle } = await agentWorld();
    await launch(WEB);
    await launch('other.service');
    await assign('other.service', { desiredState: 'gone' as never });
    process.broken.add('identity');
    await assign(WEB, { desiredState: 'inactive' });
    expect(host.running()).toHaveLength(2);
    process.broken.clear();
    await settle();
    expect(host.running()).toEqual(['other.service']);
  });
});

describe('the fence', () => {
  test.each(['killed', 'cut off'])(
    'kills within lease and grace when the agent is %s, and the unit comes back',
    async (how) => {
      const world = await agentWorld({ stopMs: Infinity });
      await world.launch(WEB);
      await world.launch(ONE, FENCED);
      if (how === 'killed') await world.killAgent();
      else world.process.broken.add('all');
      await world.clock.advance(20_000);
      expect(world.host.running()).toEqual([WEB]);
      if (how === 'killed') await world.startAgent();
      world.process.broken.clear();
      // Nobody has revoked its Lease, as after a restore. So it first waits out another machine's.
      await world.clock.advance(15_000);
      expect(world.host.running()).toEqual([WEB]);
      await world.clock.advance(10_000);
      expect([world.host.running(), world.desk.status(ONE)?.outcome]).toEqual([[ONE, WEB], 'Ready']);
    },
  );

  test('outlasts a clean restart, but only as far as the store agreed', async () => {
    const world = await agentWorld();
    const { host, clock, desk } = world;
    await world.launch(ONE, FENCED);
    await world.stopAgent();
    expect([desk.lease.spec.leaseDurationSeconds, desk.lease.metadata.annotations?.[RESTARTING]]).toEqual([
      120,
      'true',
    ]);
    await clock.advance(60_000);
    await world.startAgent();
    expect([world.starts(ONE), desk.lease.metadata.annotations?.[RESTARTING]]).toEqual([1, undefined]);
    world.process.broken.add('all');
    await world.stopAgent();
    await clock.advance(16_000);
    expect(host.running()).toEqual([]);
  });

  test('is not renewed for a unit that was released, though the watch hangs', async () => {
    const { launch, desk, process, clock, host } = await agentWorld({ stopMs: Infinity });
    await launch(ONE, FENCED);
    process.broken.add('watch').add('list');
    await desk.revoke();
    await desk.delete(ONE);
    await clock.advance(20_000);
    expect(host.running()).toEqual([]);
  });

  test('lets no trigger start a unit that a distrusted store does not have', async () => {
    const { launch, store, clock, host, starts } = await agentWorld();
    await launch(ONE, { ...FENCED, desiredState: 'loaded' });
    store.wipe();
    await clock.advance(20_000);
    host.systemd.enqueue('start', ONE);
    await clock.advance(1000);
    expect(starts(ONE)).toBe(0);
  });

  test('comes and goes without a restart, and leaves no helper behind', async () => {
    const { launch, starts, host, killAgent, clock } = await agentWorld();
    await launch(WEB);
    await launch(WEB, FENCED);
    expect(host.systemd.unit(WEB).definition.bindsTo).toHaveLength(1);
    await launch(WEB, { onMachineLoss: 'move', fenceGraceSeconds: undefined });
    expect(host.files.under('/run/systemd')).toEqual([`/run/systemd/system/${WEB}`]);
    await killAgent();
    await clock.advance(60_000);
    expect([host.running(), starts(WEB)]).toEqual([[WEB], 1]);
  });
});
