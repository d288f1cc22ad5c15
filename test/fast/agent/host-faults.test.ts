import { describe, expect, test } from 'vitest';
import { newLeak } from '../../../src/apply/fenced-groups.ts';
import { draft } from '../../../src/crd/resource.ts';
import { withoutPause } from '../../../src/crd/steps.ts';
import { UnitKind } from '../../../src/crd/unit.ts';
import { checkVersion } from '../../../src/systemd/manager.ts';
import { UnfitManager } from '../../../src/systemd/systemd.ts';
import { AgentProcess, FENCED, SERVICE, version } from '../../support/agent-desk.ts';
import { agentWorld } from '../../support/agent-world.ts';
import { testContext } from '../../support/virtual-clock.ts';

const PAM = `${SERVICE}PAMName=login\n`;

describe('a persistent unit that the boot has started', () => {
  const kept = { persistent: true, onMachineLoss: 'wait' } as const;

  test('is stopped, even if the agent reads the store before it first sees the unit', async () => {
    const world = await agentWorld();
    await world.launch('db.service', kept);
    await world.killAgent();
    world.host.powerOff();
    await world.desk.assign('db.service', { desiredState: 'loaded' });
    world.host.powerOn();
    world.host.setBus(false);
    await world.startAgent();
    await world.clock.advance(10_000);
    expect(world.host.running()).toEqual(['db.service']);
    world.host.setBus(true);
    await world.clock.advance(20_000);
    expect(world.host.running()).toEqual([]);
  });

  test('takes a new revision, even if its queued start comes while the files change', async () => {
    const world = await agentWorld({
      latencyMs: () => 20,
      behave: (unit) => (unit === 'gate.service' ? { startMs: 60_000 } : undefined),
    });
    const { host, clock } = world;
    const db = (n: number) => ({ ...kept, content: `${version(n)}[Unit]\nAfter=gate.service\n` });
    await world.launch('db.service', db(1));
    await world.killAgent();
    host.powerOff();
    await world.desk.assign('db.service', db(2));
    await host.files.write('/etc/systemd/system/gate.service', SERVICE);
    host.systemd.enqueue('start', 'gate.service');
    host.powerOn();
    host.beforeChange = (what) => {
      if (what === 'write /etc/systemd/system/db.service') host.systemd.enqueue('stop', 'gate.service');
    };
    await world.startAgent();
    await clock.advance(20_000);
    expect(host.systemd.processes.get('db.service').content).toContain('VERSION=2');
  });
});

test('a unit is not stopped for files that have no room', async () => {
  const world = await agentWorld();
  await world.launch('web.service');
  world.host.files.free.set('/var/lib/flotilla/files', 0);
  expect(await world.assign('web.service', { content: SERVICE, files: { a: 'b' } })).toMatchObject({
    reason: 'HostError',
  });
  expect(world.events).toEqual(['start web.service']);
  world.host.files.free.clear();
  await world.clock.advance(10_000);
  expect(world.starts('web.service')).toBe(2);
});

describe('a fence that cannot hold', () => {
  test('keeps a surrendered unit from starting until its files have gone', async () => {
    const world = await agentWorld();
    const { host, desk, clock } = world;
    await world.launch('db.service', FENCED);
    await world.launch('web.service');
    host.files.readOnly.add('/run/flotilla').add('/run/systemd');
    await clock.advance(20_000);
    expect(desk.status('db.service')).toMatchObject({ outcome: 'Refused', reason: 'CannotFence' });
    await desk.retire('db.service');
    await clock.advance(10_000);
    expect(desk.status('db.service')).toMatchObject({ outcome: 'Unloaded' });

    // The deadline could be written again, while the unit's file is still there for a trigger to start.
    host.files.readOnly.delete('/run/flotilla');
    await clock.advance(10_000);
    host.systemd.enqueue('start', 'db.service');
    await world.settle();
    expect([world.starts('db.service'), host.running()]).toEqual([1, ['web.service']]);

    await desk.delete('db.service');
    host.files.readOnly.clear();
    await clock.advance(20_000);
    expect(desk.hold).toBeUndefined();
    await world.launch('next.service', FENCED);
  });

  test('starts a unit that had nowhere to go once the host is mended', async () => {
    const world = await agentWorld();
    world.host.lacks = 'sleep';
    expect(await world.assign('db.service', FENCED)).toMatchObject({
      outcome: 'Refused',
      message: expect.stringContaining('needs sleep'),
    });
    world.host.lacks = undefined;
    await world.clock.advance(10_000);
    expect(world.host.running()).toEqual(['db.service']);
  });

  test('is not given to a unit whose processes would escape it, and stops nothing', async () => {
    const world = await agentWorld();
    const refusal = { reason: 'CannotFence', message: expect.stringContaining('line 3: PAMName=login') };
    expect(await world.assign('new.service', { ...FENCED, content: PAM })).toMatchObject(refusal);
    await world.launch('edited.service', { ...FENCED, content: version(1) });
    expect(await world.assign('edited.service', { content: PAM })).toMatchObject(refusal);
    await world.launch('joined.service', { content: PAM });
    await world.assign('joined.service', FENCED);
    expect(world.desk.assignment('joined.service').status).toMatchObject(refusal);
    expect(world.events).toEqual(['start edited.service', 'start joined.service']);
  });

  test('leaves a unit running that an earlier agent has fenced so, also after a boot, and warns', async () => {
    const world = await agentWorld();
    await world.launch('db.service', { content: PAM });
    await world.launch('other.service', FENCED);
    await world.killAgent();
    const { spec } = await world.desk.assign('db.service', FENCED);
    const path = '/run/flotilla/units/db.service';
    const record = JSON.parse(world.host.files.peek(path));
    await world.host.files.write(path, JSON.stringify({ ...record, assignment: { ...record.assignment, spec } }));
    await world.startAgent();
    expect(world.desk.status('db.service')).toMatchObject({
      outcome: 'Ready',
      warnings: [expect.stringContaining('PAMName=login')],
    });
    expect(world.starts('db.service')).toBe(1);
    await world.reboot();
    await world.clock.advance(30_000);
    expect(world.host.running()).toContain('db.service');
  });

  test("is refused when a change brings it about in a Unit's group", () => {
    const unit = (name, spec) => draft(UnitKind, { name }, { content: SERVICE, ...spec });
    const [db, login] = [unit('db', { onMachineLoss: 'fence' }), unit('login', { content: PAM })];
    const bridge = (spec = {}) => unit('bridge', { placement: { machineOf: ['db', 'login'] }, ...spec });
    expect(withoutPause(newLeak([db, login], [db, login, bridge()]))).toMatch(/login: .*PAMName=login .* from .*db$/);
    expect(withoutPause(newLeak([], [db, login]))).toBeUndefined();
    expect(withoutPause(newLeak([], [db, login, bridge({ onMachineLoss: 'wait' })]))).toBeUndefined();
    expect(withoutPause(newLeak([db, login, bridge()], [db, login, bridge(), unit('web', {})]))).toBeUndefined();
  });
});

describe("systemd's version", () => {
  test('ends an agent that learns of it only later, and stops no unit', async () => {
    const world = await agentWorld();
    await world.launch('web.service');
    await world.stopAgent();
    world.host.systemdFault = new UnfitManager('too old');
    const { done } = new AgentProcess(world.store, testContext(world.clock), world.host.connect());
    await world.clock.resolve(expect(done).rejects.toThrow('too old'));
    expect(world.host.running()).toEqual(['web.service']);
  });

  test.each(['247.3-7+deb11u5', '249.11+suse.124.g2bc0b2c447', '252-46.el9_5.3', 'v255.4^', '258~rc1', 'g1a2b3c'])(
    '%s will do',
    (text) => expect(() => checkVersion(text)).not.toThrow(),
  );

  test.each(['systemd 219', '239 (239-78.el8)', 'v243.8-1.fc31', '245.4-4ubuntu3.24', '246'])('%s is too old', (text) =>
    expect(() => checkVersion(text)).toThrow(`needs systemd 247 or later, and this host has ${text}`),
  );
});
