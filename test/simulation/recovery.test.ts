import { describe, expect, it } from 'vitest';
import { RESTART } from '../../src/crd/annotations.ts';
import { bindingsOf } from '../../src/crd/machine.ts';
import { unitDraft } from '../support/objects.ts';
import { countWebUp } from './invariants.ts';
import { service, WEB } from './workload.ts';
import { TTL_MS, World } from './world.ts';

const web = (version: number, replicas = 4) =>
  unitDraft(WEB, { replicas, content: service(version), update: { minReadySeconds: 2 } });
const holds = (world: World) => world.store.all('Machine').flatMap(({ status }) => status?.agent?.hold ?? []);

/** The fewest replicas that run at any time from now on, and how many stop. */
function watch(world: World) {
  const seen = { fewest: 4, stops: 0 };
  const up = countWebUp(world, 4);
  world.listeners.push(({ type }) => {
    seen.fewest = Math.min(seen.fewest, up());
    if (type === 'stop') seen.stops++;
  });
  return seen;
}

async function restored(change: (world: World) => Promise<unknown>, first = web(1)) {
  const world = await World.started();
  await world.deploy(first);
  const snapshot = world.store.snapshot();
  await world.clock.advance(TTL_MS);
  await change(world);
  await world.until(() => world.allReady());
  const seen = watch(world);
  world.store.restore(snapshot);
  return { world, seen };
}

async function accept(world: World) {
  await world.acceptStore();
  await world.until(() => holds(world).length === 0);
  await world.clock.advance(4 * TTL_MS);
  expect(world.allReady()).toBe(true);
}

describe('accepting a restored store', () => {
  it("goes back to its revision at the Unit's pace, even if no leader has seen the hold yet", async () => {
    const { world, seen } = await restored((each) => each.deploy(web(2)));
    world.controllers[0].kill();
    await world.until(() => holds(world).length === 3);
    await world.acceptStore();
    await world.clock.advance(2 * TTL_MS);
    expect(seen.stops).toBe(0);
    world.startController(0);
    await accept(world);
    expect(seen).toEqual({ fewest: 3, stops: 4 });
  });

  it('restarts nothing that the manifests ask for, however late they are applied', async () => {
    const { world, seen } = await restored(
      async (each) => {
        await each.deploy(web(2));
        await each.restart(WEB);
      },
      web(1, 2),
    );
    await world.clock.advance(60 * TTL_MS);
    expect(world.readiness(WEB)?.reason).toBe('Held');
    const named = (effect) =>
      holds(world)
        .flatMap((hold) => hold[effect].first)
        .sort();
    expect([named('changes'), named('stops')]).toEqual([
      ['web@1.service', 'web@2.service'],
      ['web@3.service', 'web@4.service'],
    ]);
    await world.apply(web(2));
    await accept(world);
    expect(seen.stops).toBe(0);
  });

  it('keeps what has failed over since, although the snapshot calls the dead machine Ready', async () => {
    const { world, seen } = await restored(async (each) => {
      each.machine('m1').powerOff();
      await each.clock.advance(2 * TTL_MS);
    });
    await world.until(() => holds(world).length === 2);
    const before = world.history.length;
    await accept(world);
    expect([seen.stops, world.history.length]).toEqual([0, before]);
  });

  it('writes nothing but heartbeats while it waits for that', async () => {
    const { world } = await restored((each) => each.deploy(web(2), unitDraft('new.service')));
    await world.clock.advance(4 * TTL_MS);
    const versions = () => ['Assignment', 'Machine', 'Unit'].flatMap((kind) => world.store.all(kind));
    const before = versions();
    await world.clock.advance(4 * TTL_MS);
    expect([holds(world).length, versions()]).toEqual([3, before]);
  });
});

describe('an Assignment that cannot be read', () => {
  it.each([
    ['a field of a newer version', { desiredState: 'paused' }],
    ['no name', { unitName: 7 }],
  ])('with %s keeps its instance from starting elsewhere, under a new leader too', async (_, damage) => {
    const world = await World.started();
    await world.deploy(unitDraft('one.service'));
    await world.editMachine('m1', { drain: true });
    await world.until(() => world.assignments().length === 1 && world.assignments()[0].metadata.name === 'one.1');
    await world.editMachine('m1', { drain: false });
    const before = world.history.length;
    const { spec } = world.assignments()[0];
    await world.edit('Assignment', 'one.1', () => ({ spec: { ...spec, ...damage } }));
    await world.clock.advance(TTL_MS);
    world.controllers[0].kill();
    world.startController(0);
    await world.clock.advance(4 * TTL_MS);
    expect([world.history.length, world.assignments().length]).toEqual([before, 1]);
    expect(world.readiness('one.service')).toMatchObject({
      reason: 'InvalidAssignment',
      message: expect.stringContaining('one.1'),
    });
    await ('unitName' in damage
      ? world.edit('Assignment', 'one.1', () => ({ spec }))
      : world.delete('Assignment', 'one.1'));
    await world.until(() => world.allReady());
    expect([world.history.length, holds(world)]).toEqual([before, []]);
  });
});

it("a deposed leader writes no Machine's status", async () => {
  const world = await World.started({ controllers: 2 });
  const old = world.leader;
  old.pause();
  await world.until(() => world.leader !== old && world.leader);
  world.leader.kill();
  await world.editMachine('m1', { drain: true });
  const before = world.store.all('Machine');
  old.link.hungWatches = (kind) => kind === 'Lease';
  old.resume();
  await world.clock.advance(TTL_MS / 2);
  expect(world.store.all('Machine')).toEqual(before);
});

describe('a snapshot from before', () => {
  const DB = unitDraft('db.service', { onMachineLoss: 'wait' });
  const since = (world: World, count: number) =>
    world.history.slice(count).map(({ type, unit, machine }) => `${type} ${unit} ${machine}`);

  /** Returns what happens on the hosts from the restore on. */
  async function recover(before, after, meanwhile = async (_: World) => {}) {
    const world = await World.started({ machines: { m1: {}, m2: {} } });
    await before(world);
    const snapshot = world.store.snapshot();
    await world.clock.advance(TTL_MS);
    await after(world);
    await world.clock.advance(3 * TTL_MS);
    const count = world.history.length;
    world.store.restore(snapshot);
    await world.clock.advance(3 * TTL_MS);
    await meanwhile(world);
    await accept(world);
    return since(world, count);
  }

  const releasedFrom = (fault) => async (world: World) => {
    fault(world.machine('m1'));
    await world.until(() => world.readiness('db.service').reason === 'MachineLost');
    await world.release('db.service');
  };

  it('a release stops the copy that was cut off, even if the other machine is accepted first', async () => {
    const events = await recover(
      (world) => world.deploy(DB),
      releasedFrom(({ agent }) => Object.assign(agent.link, { cut: true })),
      async (world) => {
        world.machine('m1').agent.link.cut = false;
        await world.until(() => holds(world).length === 2);
        await world.clock.advance(TTL_MS);
        const { hold } = world.store.peek('Machine', 'm2').status.agent;
        expect(
          holds(world)
            .map(({ token, stops }) => [token === hold.token, stops.first])
            .sort(),
        ).toEqual([
          [false, ['db.service']],
          [true, []],
        ]);
        await world.editMachine('m2', { acceptStore: hold.token });
        await world.clock.advance(5000);
      },
    );
    expect(events).toEqual(['stop db.service m1']);
  });

  it('a release starts nothing on the former host when that boots', async () => {
    const events = await recover(
      (world) => world.deploy(DB),
      releasedFrom((machine) => machine.powerOff()),
      async (world) => {
        world.machine('m1').powerOn();
        await world.clock.advance(4 * TTL_MS);
      },
    );
    expect(events).toEqual([]);
  });

  it('an unload does not repeat the release that a reinstall had taken', async () => {
    const events = await recover(
      async (world) => {
        await world.deploy(DB);
        world.reinstall('m1');
        await world.until(() => world.readiness('db.service').reason === 'DataElsewhere');
        await world.release('db.service');
        await world.until(() => world.allReady());
      },
      async (world) => {
        await world.editUnit('db.service', { desiredState: 'inactive' });
        await world.until(() => world.assignments().length === 0);
        await world.deploy(DB);
      },
    );
    expect(events).toEqual([]);
  });

  it.each([undefined, 'second'])('a second restart repeats none, with %s applied again', async (token) => {
    const restart = (world: World, value: string) => world.annotate('Unit', 'db', RESTART, value);
    const events = await recover(
      async (world) => {
        await world.deploy(DB);
        await restart(world, 'first');
        await world.clock.advance(TTL_MS);
      },
      (world) => restart(world, 'second'),
      async (world) => void (token && (await restart(world, token))),
    );
    expect(events).toEqual([]);
  });

  it('a rename never runs both names', async () => {
    const events = await recover(
      (world) => world.deploy(unitDraft('db.service')),
      (world) => world.editUnit('db.service', { unitName: 'pg.service' }),
    );
    expect(events).toEqual(['stop pg.service m1', 'start db.service m1']);
  });
});

it('a new store keeps a revision to its canaries, and is not obeyed before it has a leader', async () => {
  const world = await World.started();
  const canary = (version) => unitDraft(WEB, { ...web(version).spec, update: { canary: 1 } });
  await world.deploy(canary(1));
  await world.apply(canary(2));
  await world.until(() => world.readiness(WEB)?.reason === 'AwaitingPromotion');
  const seen = watch(world);
  world.controllers[0].kill();
  world.store.wipe();
  await world.apply(canary(2));
  await world.until(() => holds(world).length === 3);
  await world.acceptStore();
  await world.clock.advance(2 * TTL_MS);
  world.startController(0);
  await world.clock.advance(8 * TTL_MS);
  expect([holds(world), seen.stops, world.readiness(WEB).reason]).toEqual([[], 0, 'AwaitingPromotion']);
});

it('a release that is withdrawn moves nothing later', async () => {
  const world = await World.started({ machines: { m1: {}, m2: {} } });
  await world.editMachine('m2', { unschedulable: true });
  await world.deploy(unitDraft('db.service', { onMachineLoss: 'wait' }));
  await world.release('db.service');
  await world.clock.advance(TTL_MS);
  await world.edit('Assignment', 'db.0', () => ({ annotations: {} }));
  await world.editMachine('m2', { unschedulable: false });
  await world.clock.advance(4 * TTL_MS);
  const bindings = world.store.all('Machine').flatMap(bindingsOf);
  expect([world.history.length, bindings]).toEqual([1, [expect.objectContaining({ machineID: 'id-m1' })]]);
});

it('a machine that was away during a restore does not start a fenced unit beside the copy that replaced it', async () => {
  const slow = { stopMs: 12_000 };
  const world = await World.started({ machines: { m1: slow, m2: slow } });
  await world.deploy(unitDraft('lock.service', { content: service(1), onMachineLoss: 'fence' }));
  world.machine('m1').killAgent();
  const snapshot = world.store.snapshot();
  await world.until(() => world.hostsOf('lock.service').join() === 'm2');
  let most = 0;
  world.listeners.push(() => (most = Math.max(most, world.hostsOf('lock.service').length)));
  world.store.restore(snapshot);
  await world.clock.advance(1000);
  world.machine('m1').startAgent();
  await world.until(() => world.hostsOf('lock.service').join() === 'm1');
  expect(most).toBe(1);
});
