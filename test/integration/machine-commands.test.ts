import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withCondition } from '../../src/crd/conditions.ts';
import { SELF_REGISTERED } from '../../src/crd/machine.ts';
import { unitManifest } from '../support/cluster.ts';
import { AGENT, assignmentSpec, commandStore, conditionsOf, SERVICE } from '../support/command-store.ts';
import { folderWith } from '../support/folder.ts';

const live = { agent: AGENT, conditions: conditionsOf('ready', 'Live', '') };
const dead = { agent: { ...AGENT, id: 'f'.repeat(32) }, conditions: conditionsOf('working', 'Lost', '') };

test("label sets, removes and hides keys, on a machine named by its ID's start", async () => {
  const db = commandStore();
  const agent = { ...AGENT, metadata: { region: 'eu', disk: 'hdd' } };
  await db.add('Machine', 'm1', { metadata: { old: 'a', disk: 'ssd' } }, { ...live, agent });
  const { code, stderr } = await db.run('label 01234567 rack=7 old- region= disk-');
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('still gives disk=hdd') });
  expect((await db.get('Machine', 'm1')).spec).toEqual({ metadata: { rack: '7', region: '' } });
  expect(await db.ok('get machines')).toContain(' disk=hdd,rack=7 ');
  expect(await db.run('label m1 rack')).toMatchObject({ code: 2 });
});

test('drain says what it waits for and ends at Drained; uncordon undoes it and a cordon', async () => {
  const db = commandStore();
  const drained = (status, message, generation) => ({
    ...live,
    conditions: withCondition(
      live.conditions,
      { type: 'Drained', status, reason: 'R', message },
      generation,
      new Date(),
    ),
  });
  await db.add('Machine', 'm1', {}, drained('True', 'an earlier drain', 1));
  await db.ok('cordon m1');
  const drain = db.start('drain m1');
  await drain.says('waiting for a controller');
  expect((await db.get('Machine', 'm1')).spec).toEqual({ unschedulable: true, drain: true });
  await db.setStatus('Machine', 'm1', drained('False', 'web@1.service fits nowhere', 3));
  await drain.says('machine/m1: web@1.service fits nowhere');
  await db.setStatus('Machine', 'm1', drained('True', 'empty', 3));
  expect(await drain.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('drained (empty)') });
  await db.ok('uncordon m1');
  expect((await db.get('Machine', 'm1')).spec).toEqual({});
});

test('reboot asks all or none, follows the phases, and can be called off; an export repeats no request', async () => {
  const db = commandStore();
  const able = { ...live, agent: { ...AGENT, features: ['reboot'] } };
  await db.add('Machine', 'm1', { metadata: { rack: '1' } }, able);
  await db.add('Machine', 'old', {}, { ...live, agent: { ...AGENT, id: 'e'.repeat(32), features: [] } });
  expect(await db.run('reboot')).toMatchObject({ code: 2 });
  expect((await db.run('reboot -l rack=2')).stderr).toContain('no machine matches');
  expect((await db.run('reboot m1 old')).stderr).toContain('too old');
  expect((await db.get('Machine', 'm1')).spec.reboot).toBeUndefined();

  const command = db.start('reboot -l rack=1');
  await command.says('waiting for a controller');
  const { reboot: request } = (await db.get('Machine', 'm1')).spec;
  const now = new Date().toISOString();
  const reboot = { phase: 'Evicting', message: 'waits for a pod', requestedAt: now, since: now, bootID: 'a', request };
  await db.setStatus('Machine', 'm1', { ...able, reboot });
  await command.says('Evicting: waits for a pod');
  expect(await db.ok('describe machine m1')).toContain('waits for a pod');
  expect(await db.ok('export')).toContain('spec:\n  metadata:\n    rack: "1"\n---');
  await db.ok('reboot --cancel m1');
  expect((await db.get('Machine', 'm1')).metadata.annotations).toEqual({ 'flotilla.dev/cancel-reboot': now });
  await db.setStatus('Machine', 'm1', { ...able, reboot: { ...reboot, phase: 'Cancelled' } });
  expect(await command.exited).toMatchObject({ code: 1 });
});

test('rebalance gives every machine one fresh token, and waits only for the Ready ones', async () => {
  const db = commandStore();
  await db.add('Machine', 'm1', { rebalance: 'earlier' }, { ...live, rebalanced: 'earlier' });
  await db.add('Machine', 'm2', {}, dead);
  const rebalance = db.start('rebalance');
  await rebalance.says('machine/m1: not balanced yet');
  const { spec } = await db.get('Machine', 'm1');
  expect((await db.get('Machine', 'm2')).spec).toEqual(spec);
  await db.setStatus('Machine', 'm1', { ...live, rebalanced: spec.rebalance });
  expect(await rebalance.exited).toMatchObject({ code: 0 });
});

test("leave asks this host's agent and waits for the Machine to go, but leaves no request on a dead one", async () => {
  const db = commandStore();
  const here = hostname().toLowerCase();
  await db.add('Machine', here, {}, live);
  await db.add('Machine', 'dead', {}, dead);
  const leave = db.start('leave');
  expect(await db.run('leave dead')).toMatchObject({ code: 1, stderr: expect.stringContaining('delete machine dead') });
  expect((await db.get('Machine', 'dead')).spec).toEqual({});
  await leave.says('unloading');
  expect((await db.get('Machine', here)).spec).toEqual({ leave: true });
  await db.remove('Machine', here);
  expect(await leave.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('has left') });
});

test('accept-store says what will stop, and answers only the machines that hold', async () => {
  const db = commandStore();
  const stakes = {
    stops: { count: 3, first: ['a.service', 'b.timer'] },
    changes: { count: 1, first: ['web.service'] },
  };
  const agent = { ...AGENT, hold: { token: 't1', message: 'the store is new', ...stakes } };
  await db.add('Machine', 'm1', {}, { ...live, agent });
  await db.add('Machine', 'm2', {}, live);
  expect(await db.ok('accept-store --dry-run')).toBe(
    'machine/m1: the store is new\n  accepting stops a.service, b.timer and 1 more\n  accepting changes web.service\n',
  );
  expect((await db.get('Machine', 'm1')).spec).toEqual({});
  await db.ok('accept-store');
  expect((await db.get('Machine', 'm1')).spec).toEqual({ acceptStore: 't1' });
  expect((await db.get('Machine', 'm2')).spec).toEqual({});
});

test('release ends a binding that has no Assignment, and a backup carries the others', async () => {
  const db = commandStore();
  const bound = (instance: string) => ({ instance, machineID: dead.agent.id, since: 1_700_000_000_000 });
  const bindings = ['db@1.service', 'db@2.service'].map(bound);
  const metadata = { name: 'm1', labels: { [SELF_REGISTERED]: 'true' } };
  await db.add('Machine', metadata, {}, { ...dead, bindings });
  await db.add('Unit', 'db', { unitName: 'db@.service', replicas: 0, onMachineLoss: 'wait', content: SERVICE });
  expect((await db.run('release db')).stderr).toMatch(/name one:\n +db@1.service --machine m1\n +db@2.service/);
  for (const line of ['release db@3', 'release db@1 --machine m2'])
    expect(await db.run(line)).toMatchObject({ code: 1, stderr: expect.stringContaining('has a machine') });
  expect((await db.run('delete machines --all')).stderr).toContain('db@1.service is held on m1');

  expect(await db.ok('release db@1')).toBe('db@1.service released from m1\n');
  expect((await db.ok('describe db')).match(/db@\d.service .*/g)).toEqual([
    expect.stringMatching(/^db@2.* m1 .* unused$/),
  ]);
  const plain = await db.run('export');
  expect([plain.stdout.includes('kind: Machine'), plain.stderr]).toEqual([
    false,
    expect.stringContaining('--bindings'),
  ]);

  const next = commandStore();
  await next.ok('apply -f', join(folderWith({ 'backup.yaml': await db.ok('export --bindings') }), 'backup.yaml'));
  expect((await next.get('Machine', 'm1')).spec).toEqual({ bindings: [bound('db@2.service')] });
  const spec = { ...(await next.get('Unit', 'db')).spec, replicas: 2 };
  const edit = join(folderWith({ 'db.yaml': unitManifest('db', spec) }), 'db.yaml');
  expect((await next.run('plan -f', edit)).stdout).toMatch(/db@2.service.*its data is on m1/);
});

test('an Assignment can be deleted only if it cannot be read, and cannot be released then', async () => {
  const db = commandStore();
  const spec = assignmentSpec('db', 'db.service', 'm1', { onMachineLoss: 'wait' });
  await db.add('Assignment', 'db.0', { ...spec, desiredState: 'lunched' });
  await db.add('Assignment', 'web.0', assignmentSpec('web', 'web.service', 'm1'));
  expect((await db.run('release db')).stderr).toContain('run `flotilla delete assignment/db.0` first');
  expect(await db.run('delete assignment db.0 web.0')).toMatchObject({ code: 2 });
  await db.ok('delete assignment/db.0');
  expect(await db.names('Assignment')).toEqual(['web.0']);
});
