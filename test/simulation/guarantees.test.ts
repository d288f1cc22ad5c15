import { describe, expect, it } from 'vitest';
import { RELEASE } from '../../src/crd/annotations.ts';
import { AssignmentKind } from '../../src/crd/assignment.ts';
import { draft } from '../../src/crd/resource.ts';
import { slotAssignmentName } from '../../src/unit/object-names.ts';
import { fromVault } from '../support/fake-vault.ts';
import { machineDraft, SERVICE, unitDraft } from '../support/objects.ts';
import {
  API,
  API_PORT,
  BACKUP,
  BACKUP_DISK,
  crashing,
  healthWorkload,
  server,
  TIMER,
  TIMER_PERIOD_MS,
  unmet,
  WORKER,
} from './health-workload.ts';
import { secretOf } from './supply-invariants.ts';
import { broken, service, WEB } from './workload.ts';
import { FIRST_SECRET, TTL_MS, World } from './world.ts';

const stops = (world) => world.history.filter(({ type }) => type === 'stop');
const story = (world, unit) =>
  world.history.filter((event) => event.unit === unit).map(({ type, machine }) => `${type} ${machine}`);

async function running(...units) {
  const world = await World.started();
  await world.deploy(...units);
  return world;
}

describe('1. a healthy unit is never stopped because the store, a controller or the agent went away', () => {
  it.each([4000, 9000, 14_000, 5 * TTL_MS])('through a store outage of %i ms', async (ms) => {
    const world = await running(unitDraft('web@.service', { replicas: 6 }));
    await world.clock.advance(4500);
    world.setStoreDown(true);
    await world.clock.advance(ms);
    world.setStoreDown(false);
    await world.clock.advance(3 * TTL_MS);
    expect([world.history.length, world.allReady()]).toEqual([6, true]);
  });

  it('through an upgrade of its agent that takes longer than the TTL, fenced or not', async () => {
    const world = await running(
      unitDraft('web@.service', { replicas: 3 }),
      unitDraft('lock@.service', { replicas: 3, onMachineLoss: 'fence' }),
    );
    world.machine('m1').agent.terminate();
    await world.clock.advance(4 * TTL_MS);
    world.machine('m1').startAgent();
    await world.clock.advance(10 * TTL_MS);
    expect([world.history.length, world.allReady()]).toEqual([6, true]);
  });
});

describe('2. a fenced instance never runs twice, and a wait instance never moves by itself', () => {
  it('starts the replacement only after a copy that ignores SIGTERM is killed', async () => {
    const world = await World.started({ machines: { m1: { stopMs: Infinity }, m2: {}, m3: {} } });
    await world.deploy(unitDraft('lock.service', { onMachineLoss: 'fence' }));
    world.machine('m1').agent.pause();
    await world.until(() => world.hostsOf('lock.service').includes('m2'));
    expect(story(world, 'lock.service')).toEqual(['start m1', 'stop m1', 'start m2']);
  });

  it('gives up no copy on a machine that has returned unseen', async () => {
    const world = await World.started({ machines: { m1: {}, m2: {} } });
    await world.editMachine('m2', { unschedulable: true });
    await world.deploy(unitDraft('lock.service', { onMachineLoss: 'fence' }));
    const { link } = world.machine('m1').agent;
    link.cut = true;
    await world.clock.advance(3 * TTL_MS);
    world.leader.link.hungWatches = (kind) => kind === 'Lease';
    link.cut = false;
    await world.until(() => world.hostsOf('lock.service').length === 1);
    link.hungWatches = () => true;
    await world.editMachine('m2', { unschedulable: false });
    await world.clock.advance(5000);
    expect(world.hostsOf('lock.service')).toEqual(['m1']);
    link.hungWatches = world.leader.link.hungWatches = () => false;
    await world.until(() => world.hostsOf('lock.service').length === 1 && story(world, 'lock.service').length === 5);
    expect(story(world, 'lock.service').map((step) => step.split(' ')[0])).toEqual([
      'start',
      'stop',
      'start',
      'stop',
      'start',
    ]);
  });

  it("starts no second copy, and breaks no Conflicts rule, for a deposed leader's late write", async () => {
    const world = await running(unitDraft('web@.service', { replicas: 2, placement: { conflicts: ['web@*'] } }));
    await world.editMachine('m1', { drain: true });
    await world.until(() => world.machineCondition('m1', 'Drained')?.status === 'True');
    const { spec } = world.assignments().find((each) => each.spec.unitName === 'web@1.service');
    const before = [...world.history];
    world.leader.pause();
    const late = (unitName, machine) =>
      draft(
        AssignmentKind,
        { name: slotAssignmentName(unitName, 0) },
        { ...spec, unitName, machine, succeeds: undefined },
      );
    await world.apply(late('web@1.service', 'm1'), late('web@3.service', 'm2'));
    await world.clock.advance(3000);
    expect(
      world
        .assignments()
        .flatMap(({ status }) => status.reason ?? [])
        .sort(),
    ).toEqual(['Conflict', 'Duplicate']);
    world.leader.resume();
    await world.until(() => world.assignments().length === 2 && world.allReady());
    expect(world.history).toEqual(before);
  });

  it('holds a wait instance through loss and drain, until it is released', async () => {
    const world = await running(unitDraft('disk.service', { onMachineLoss: 'wait' }));
    await world.editMachine('m1', { drain: true });
    world.machine('m1').agent.link.cut = true;
    await world.clock.advance(40 * TTL_MS);
    expect(story(world, 'disk.service')).toEqual(['start m1']);
    expect(world.readiness('disk.service').message).toBe(
      'disk.service: m1 is lost, but it stays until disk.service is released (onMachineLoss: wait)',
    );
    await world.annotate('Assignment', 'disk.0', RELEASE, 'true');
    await world.until(() => world.allReady());
    world.machine('m1').agent.link.cut = false;
    await world.until(() => world.hostsOf('disk.service').length === 1);
    expect(story(world, 'disk.service')).toEqual(['start m1', 'start m2', 'stop m1']);
  });
});

describe('3. an unsynced cache or a wiped store never counts as "nothing is wanted"', () => {
  it('stops nothing on a wiped store until an operator accepts it', async () => {
    const world = await running(unitDraft('web@.service', { replicas: 3 }));
    world.store.wipe();
    await world.clock.advance(10 * TTL_MS);
    expect(stops(world)).toEqual([]);
    await world.acceptStore();
    await world.until(() => stops(world).length === 3);
  });

  it('stops nothing on the word of a cache of Units that is behind', async () => {
    const world = await World.started({ controllers: 2 });
    const standby = world.controllers.find((process) => process !== world.leader);
    await world.deploy(unitDraft('web.service'));
    const list = standby.link.list.bind(standby.link);
    standby.link.list = async (kind, ...rest) => ({
      ...(await list(kind, ...rest)),
      ...(kind === 'Unit' ? { items: [] } : {}),
    });
    world.leader.terminate();
    await world.clock.advance(TTL_MS);
    expect([world.leader === standby, stops(world)]).toEqual([true, []]);
  });
});

describe('4. a write with an unknown outcome is read again, not assumed', () => {
  it('places each instance once although half of all replies are lost', async () => {
    const world = await World.started();
    const { link } = world.leader;
    const create = link.create.bind(link);
    let lost = 0;
    link.create = async (...args) => {
      const created = await create(...args);
      if (lost++ % 2 === 0) throw new Error('the reply was lost');
      return created;
    };
    await world.deploy(unitDraft('web@.service', { replicas: 3, placement: { conflicts: ['web@*'] } }));
    expect(world.history.map(({ type, machine }) => `${type} ${machine}`).sort()).toEqual([
      'start m1',
      'start m2',
      'start m3',
    ]);
  });
});

describe('5. the agent touches only units that it owns', () => {
  it("refuses the name of a host's own unit, and the instance goes elsewhere", async () => {
    const world = await World.started();
    const { files } = world.machine('m1').host;
    await files.write('/lib/systemd/system/sshd.service', SERVICE);
    await world.deploy(unitDraft('sshd.service'));
    expect(story(world, 'sshd.service')).toEqual(['start m2']);
    expect(files.under('/run/systemd/system')).toEqual([]);
  });
});

describe('6. a stop finishes before the file goes or the name is reused', () => {
  it('when a Unit is deleted and created again', async () => {
    const world = await World.started({ machines: { m1: { stopMs: 20_000 } } });
    await world.deploy(unitDraft('web.service', { content: service(1) }));
    await world.delete('Unit', 'web');
    await world.clock.advance(1000);
    await world.apply(unitDraft('web.service', { content: service(2) }));
    await world.clock.advance(15_000);
    expect(world.machine('m1').host.files.peek('/run/systemd/system/web.service')).toBe(service(1));
    await world.until(() => world.allReady());
    expect(world.history.map(({ type, content }) => [type, content])).toEqual([
      ['start', service(1)],
      ['stop', service(1)],
      ['start', service(2)],
    ]);
  });
});

describe('7. one bad unit, object or machine never blocks another', () => {
  it('beside an invalid Unit, a failing one, an invalid Machine and one whose writes the store refuses', async () => {
    const world = await World.started();
    const { link } = world.leader;
    const create = link.create.bind(link);
    link.create = (draft, signal) =>
      draft.metadata.name === 'denied.0' ? Promise.reject(new Error('denied')) : create(draft, signal);
    await world.apply(
      unitDraft('invalid.service', { replicas: 'many' }),
      unitDraft('failing.service', { content: broken(1) }),
      unitDraft('denied.service'),
      machineDraft('odd', { drain: 'perhaps' }),
      unitDraft('good.service'),
    );
    await world.until(
      () =>
        world.readiness('good.service')?.status === 'True' && world.readiness('failing.service')?.reason === 'Failed',
    );
    expect(world.readiness('invalid.service').reason).toBe('Invalid');
    expect(world.readiness('failing.service').message).toMatch(/exit-code, status 1/);
    expect(world.machineCondition('odd')).toMatchObject({
      reason: 'Invalid',
      message: expect.stringContaining('spec.drain'),
    });
  });
});

describe('8. deleting never waits without bound on a dead machine', () => {
  it('drops the Assignment once the Lease is revoked, and the returning agent removes the leftover', async () => {
    const world = await running(unitDraft('web.service'));
    world.machine('m1').killAgent();
    await world.delete('Unit', 'web');
    await world.until(() => world.assignments().length === 0, 2 * TTL_MS);
    world.machine('m1').startAgent();
    await world.until(() => world.hostsOf('web.service').length === 0);
    await world.until(() => world.store.all('Revision').length === 0);
    expect(world.machine('m1').host.files.under('/run/systemd/system')).toEqual([]);
  });
});

describe("9. controllers never write a user's spec", () => {
  it('not even to revert a bad revision', async () => {
    const good = unitDraft('web@.service', { replicas: 3, content: service(1), update: { onFailure: 'revert' } });
    const world = await running(good);
    await world.clock.advance(TTL_MS);
    await world.editUnit('web@.service', { content: broken(2) });
    await world.until(() => world.readiness('web@.service')?.reason === 'RolloutReverted');
    await world.clock.advance(TTL_MS);
    expect(world.unit('web@.service')).toMatchObject({
      metadata: { generation: 2 },
      spec: { ...good.spec, content: broken(2) },
    });
    expect(story(world, 'web@1.service')).toEqual(['start m1', 'stop m1', 'start m1', 'stop m1', 'start m1']);
    expect(world.history.at(-1).content).toBe(service(1));
    expect(stops(world).every(({ unit }) => unit === 'web@1.service')).toBe(true);
  });
});

describe('10. Ready is true', () => {
  const draftOf = (unitName, content?) => unitDraft(unitName, healthWorkload(false).specOf(unitName, content));

  /** The values that Ready takes over this time. */
  async function readyDuring(world, unitName, ms) {
    const seen = new Set();
    for (let passed = 0; passed < ms; passed += 100) {
      await world.clock.advance(100);
      seen.add(world.readiness(unitName)?.status);
    }
    return [...seen];
  }

  it.each([
    ['answers 500', API, server(1, API_PORT, 500)],
    ['has an unmet Condition', WORKER, unmet(WORKER, 1)],
  ])('not for a revision that %s, which costs one replica', async (_, unitName, content) => {
    const world = await running(draftOf(unitName));
    await world.apply(draftOf(unitName, content));
    await world.until(() => world.readiness(unitName));
    expect(await readyDuring(world, unitName, 4 * TTL_MS)).toEqual(['False']);
    expect(new Set(stops(world).map(({ unit }) => unit)).size).toBe(1);
  });

  it('not between the crashes of a loop, whose revision is not the last good one', async () => {
    const world = await running(draftOf(WORKER));
    const { lastGoodRevision } = world.unit(WORKER).status.scheduling;
    await world.apply(draftOf(WORKER, crashing(WORKER, 1, 12, 0)));
    await world.clock.advance(3 * TTL_MS);
    expect(await readyDuring(world, WORKER, 4 * TTL_MS)).toEqual(['False']);
    expect(world.unit(WORKER).status.scheduling.lastGoodRevision).toBe(lastGoodRevision);
  });

  it('not while a process hangs, until its liveness probe has restarted it', async () => {
    const world = await running(draftOf(API));
    world.machine('m1').host.systemd.freeze('api@1.service');
    await world.until(() => !world.allReady(), TTL_MS);
    expect(stops(world)).toEqual([]);
    await world.until(() => world.allReady());
    expect(story(world, 'api@1.service')).toEqual(['start m1', 'stop m1', 'start m1']);
  });

  it("not from a failed run of a timer's job until one that succeeds", async () => {
    const world = await running(draftOf(TIMER), draftOf(BACKUP));
    await world.until(() => stops(world).length === 1);
    expect(await readyDuring(world, BACKUP, 2 * TIMER_PERIOD_MS)).toEqual(['False']);
    await world.machine('m1').host.files.write(BACKUP_DISK, '');
    await world.until(() => world.allReady());
    expect(stops(world).at(-1).exit.status).toBe(0);
  });
});

describe('11. no edit takes down more than maxUnavailable', () => {
  it.each([
    ['content', { content: service(2) }],
    ['files', { files: { 'web.conf': 'new' } }],
    ['placement', { placement: { machineID: 'm1' } }],
  ])('whether it changes %s', async (_, fields) => {
    const world = await running(unitDraft(WEB, { replicas: 3, update: { maxUnavailable: 1 } }));
    await world.editUnit(WEB, fields);
    await world.until(() => stops(world).length >= 2 && world.allReady());
    let up = 3;
    const counts = world.history.slice(3).map(({ type }) => (type === 'start' ? ++up : --up));
    expect(Math.min(...counts)).toBeGreaterThanOrEqual(2);
    expect(up).toBe(3);
  });
});

describe('12. a wait instance starts only where its data is', () => {
  const DB = unitDraft('db.service', { onMachineLoss: 'wait' });
  const startsOf = (world) => story(world, 'db.service').filter((each) => each.startsWith('start'));

  /** Its machine is the fullest, so that placement by itself would choose another. */
  async function unloaded() {
    const world = await running(DB);
    await world.deploy(unitDraft('neighbour.service', { placement: { machineID: 'm1' } }));
    await world.editUnit('db.service', { desiredState: 'inactive' });
    await world.until(() => world.assignments().length === 1);
    return world;
  }

  it.each([
    ['is lost', (world) => world.machine('m1').powerOff()],
    ['is cordoned', (world) => world.editMachine('m1', { unschedulable: true })],
    ['had the machine ID id-m1', (world) => world.reinstall('m1')],
  ])('and nowhere while its machine %s, until it is released', async (cause, befall) => {
    const world = await unloaded();
    await befall(world);
    await world.clock.advance(2 * TTL_MS);
    await world.apply(DB);
    await world.clock.advance(4 * TTL_MS);
    expect(world.readiness('db.service')).toMatchObject({
      reason: 'DataElsewhere',
      message: expect.stringContaining(cause),
    });
    expect(startsOf(world)).toEqual(['start m1']);
    await world.release('db.service');
    await world.until(() => startsOf(world).length === 2);
  });

  it('after a wipe and a reboot, when only its disk knows', async () => {
    const world = await unloaded();
    world.machine('m1').powerOff();
    world.store.wipe();
    await world.apply(DB);
    await world.clock.advance(4 * TTL_MS);
    world.machine('m1').powerOn();
    await world.until(() => world.allReady());
    expect(startsOf(world)).toEqual(['start m1', 'start m1']);
  });

  it('after a restore that its new machine cannot notice', async () => {
    const world = await World.started();
    const snapshot = world.store.snapshot();
    await world.editMachine('m1', { unschedulable: true });
    await world.deploy(DB);
    world.machine('m2').agent.link.cut = true;
    world.store.restore(snapshot);
    await world.apply(DB);
    await world.clock.advance(TTL_MS / 2);
    world.machine('m2').agent.link.cut = false;
    await world.clock.advance(10 * TTL_MS);
    expect([story(world, 'db.service'), world.allReady()]).toEqual([['start m2'], true]);
  });

  it.each([
    ['is deleted', (world) => world.delete('Machine', 'm1')],
    ['leaves', (world) => world.editMachine('m1', { leave: true })],
  ])('until its Machine %s, which the host learns too', async (_, end) => {
    const world = await unloaded();
    const notes = () => world.machine('m1').host.files.under('/var/lib/flotilla/bindings');
    expect(notes()).toHaveLength(1);
    await end(world);
    await world.until(() => notes().length === 0);
    await world.apply(DB);
    await world.until(() => startsOf(world).length === 2);
    expect(startsOf(world)).toEqual(['start m1', 'start m2']);
  });

  it('on a reinstalled host once its Machine is deleted', async () => {
    const world = await running(DB);
    world.reinstall('m1');
    await world.until(() => world.readiness('db.service')?.reason === 'DataElsewhere');
    await world.delete('Machine', 'm1');
    await world.until(() => world.allReady());
    expect(startsOf(world)).toHaveLength(2);
  });

  it('even if its Condition is unmet when it returns', async () => {
    const world = await World.started();
    for (const { host } of world.machines.values()) await host.files.write('/data', '');
    const db = unitDraft('db.service', {
      onMachineLoss: 'wait',
      content: `[Unit]\nConditionPathExists=/data\n${SERVICE}`,
    });
    await world.deploy(db);
    await world.delete('Unit', 'db');
    await world.until(() => world.assignments().length === 0);
    await world.machine('m1').host.files.remove('/data');
    await world.apply(db);
    await world.clock.advance(10 * TTL_MS);
    expect([startsOf(world), world.allReady()]).toEqual([['start m1'], false]);
  });

  it('but a machine that has turned it away does not bind it', async () => {
    const world = await World.started();
    await world.machine('m3').host.files.write('/data', '');
    await world.deploy(
      unitDraft('db.service', { onMachineLoss: 'wait', content: `[Unit]\nConditionPathExists=/data\n${SERVICE}` }),
    );
    const bound = ['m1', 'm2', 'm3'].map((name) => world.store.peek('Machine', name).status.bindings?.length ?? 0);
    expect([startsOf(world), bound]).toEqual([['start m3'], [0, 0, 1]]);
  });
});

describe('13. a secret is never in the store or a log in the clear', () => {
  it('through a start, a rotation and a failover', async () => {
    const world = await World.started();
    const seen = [];
    world.onLog = (fields) => seen.push(fields);
    const look = () => seen.push(['Unit', 'Revision', 'Assignment', 'Machine'].map((kind) => world.store.all(kind)));
    await world.deploy(unitDraft('app.service', { secrets: fromVault() }));
    look();
    world.vault.put('secret/app', { key: `${FIRST_SECRET} again` });
    await world.until(() => stops(world).length === 1 && world.allReady());
    world.machine('m1').powerOff();
    await world.until(() => world.hostsOf('app.service').length === 1);
    look();
    expect(secretOf(world.machine(world.hostsOf('app.service')[0]), 'app.service')).toBe(`${FIRST_SECRET} again`);
    expect(JSON.stringify(seen)).toContain('"sealed"');
    expect(JSON.stringify(seen)).not.toContain(FIRST_SECRET);
  });
});

describe('14. a machine that joined through a server has only what is its own', () => {
  const DB = { placement: { machineMetadata: { role: ['db'] } }, secrets: fromVault(), onMachineLoss: 'wait' };

  /** Root on m2 says that it has the role, the data and a running copy of the database on m1. */
  async function lie(options, unit = DB, claimed = {}) {
    const machines = { m1: { metadata: { role: 'db' } }, m2: options, m3: {} };
    const world = await World.started({ machines, throughServers: true });
    await world.deploy(unitDraft('db.service', unit));
    const [{ spec }] = world.assignments();
    world.machine('m2').agent.terminate();
    await world.until(() => !world.machine('m2').agent.running);
    const { metadata, status } = world.store.peek('Machine', 'm2');
    const binding = { instance: 'db.service', machineID: 'id-m2', since: spec.binding.since + 1 };
    const claim = { ...spec, machine: 'm2', binding: { ...spec.binding, ...binding }, sealed: undefined, ...claimed };
    const hold = { token: 'lie', message: 'the store is wrong', unadopted: [claim] };
    const agent = { ...status.agent, metadata: { role: 'db' }, bindings: [binding], hold };
    const call = { op: 'updateStatus', kind: 'Machine', ...metadata, status: { ...status, agent } };
    await Promise.all([world.servers.ask(0, call, world.servers.tokens.get('m2')), world.clock.advance(3 * TTL_MS)]);
    const isAttracted = () => world.assignments().some((each) => each.spec.machine === 'm2');
    const untouched = stops(world).length === 0 && !isAttracted();
    await world.acceptStore();
    await world.clock.advance(3 * TTL_MS);
    return { untouched, attracted: isAttracted() };
  }

  it('and with pinned metadata attracts no secret by lying, even if its hold is accepted', async () => {
    expect(await lie({ pinned: { role: 'web' } })).toEqual({ untouched: true, attracted: false });
  });

  it('and gets no copy of what is tied to another machine by calling it global', async () => {
    const tied = { ...DB, placement: { machineID: 'm1' } };
    expect(await lie({}, tied, { global: true, binding: undefined })).toMatchObject({ untouched: true });
  });

  it('and without them takes a running instance only once its hold is accepted', async () => {
    expect(await lie({})).toEqual({ untouched: true, attracted: true });
  });
});
