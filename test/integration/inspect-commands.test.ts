import { appendFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { LEADER_VERSION, LOG_DIRECTORY } from '../../src/crd/annotations.ts';
import { VERSION } from '../../src/version.ts';
import { flotilla, flotillaOk } from '../support/cli.ts';
import { AGENT, assignmentSpec, commandStore, conditionsOf, rowsOf, SERVICE } from '../support/command-store.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';

const HOSTILE = 'a\x1b[2J\x9b1m\u202e\rb\nc';
const RAW_CONTROL = /(?![\n\t])[\p{Cc}\u202e]/u;
const ready = { observedGeneration: 1, desired: 2, ready: 2, conditions: conditionsOf('ready', 'Running', '2 run') };
const template = { unitName: 'web@.service', replicas: 10, content: SERVICE };

describe('get', () => {
  test('lists Units with their state, invalid ones too', async () => {
    const db = commandStore();
    await db.add('Unit', 'web', template, ready);
    await db.add('Unit', 'old', { content: SERVICE }, { ...ready, observedGeneration: 0 });
    await db.add('Unit', 'bad', { content: 7 });
    const age = expect.any(String);
    expect(rowsOf(await db.ok('get units'))).toEqual([
      ['NAME', 'UNIT', 'DESIRED', 'READY', 'STATUS', 'RESTARTS', 'AGE', 'MESSAGE'],
      ['bad', '-', '-', '-', 'Invalid', '-', age, expect.stringContaining('spec.content')],
      ['old', 'old.service', 'launched', '2/2', 'Unobserved', '-', age, expect.any(String)],
      ['web', 'web@.service', 'launched', '2/2', 'Ready', '-', age, '2 run'],
    ]);
  });

  test("finds Assignments by their Unit's or their own systemd name, in natural order", async () => {
    const db = commandStore();
    await db.add('Assignment', 'a', assignmentSpec('web', 'web@10.service', 'm1'));
    await db.add('Assignment', 'b', assignmentSpec('web', 'web@2.service', 'm2'));
    await db.add('Assignment', 'c', assignmentSpec('db', 'db.service', 'm2'));
    expect(await db.ok('get assignments web -o name')).toBe('assignment/b\nassignment/a\n');
    expect(JSON.parse(await db.ok('get assignments web@2 -o json'))).toEqual({
      items: [await db.get('Assignment', 'b')],
    });
  });

  test('prints JSON and YAML without loss, and no control character in any form', async () => {
    const db = commandStore();
    const status = { observedGeneration: 1, conditions: conditionsOf('stalled', 'Failed', HOSTILE) };
    await db.add('Unit', 'web', { content: `${SERVICE}# ${HOSTILE}`, newer: 'no' }, status);
    const lines = ['get units -o json', 'get unit/web -o yaml', 'get units', 'describe web', 'status'];
    const outputs = await Promise.all(lines.map((line) => db.ok(line)));
    const [json, yaml, table] = outputs;
    const stored = await db.get('Unit', 'web');
    expect(JSON.parse(json)).toEqual({ items: [stored] });
    expect(parse(yaml, { version: '1.1' })).toEqual(stored);
    expect(rowsOf(table)).toHaveLength(2);
    for (const output of outputs) {
      expect(output).toContain('\\u001b[2J');
      expect(output).not.toMatch(RAW_CONTROL);
    }
  });

  test("shows a Source's commit and error, but not its password", async () => {
    const db = commandStore();
    await db.add(
      'Source',
      'ops',
      { repo: 'https://me:hunter2@git.invalid/ops' },
      { commit: 'c0ffee', lastError: 'refused' },
    );
    for (const output of await Promise.all([db.ok('get sources -o wide'), db.ok('describe source ops')])) {
      expect(output).toMatch(/https:\/\/git.invalid\/ops.*c0ffee.*refused/s);
      expect(output).not.toContain('hunter2');
    }
  });

  test('-w prints each change, and ends quietly when its reader leaves', async () => {
    const db = commandStore();
    const watch = db.start('get units -w');
    await watch.says('NAME');
    await db.add('Unit', 'web', template, ready);
    await watch.says('2 run');
    await db.remove('Unit', 'web');
    await watch.says('Deleted');
    watch.child.stdout.destroy();
    await db.add('Unit', 'db', { content: SERVICE });
    expect(await watch.exited).toMatchObject({ code: 0, stderr: '' });
  });

  test('calls an instance Ready only on a live machine, in the boot that it was seen in', async () => {
    const db = commandStore();
    const live = { agent: AGENT, conditions: conditionsOf('ready', 'Live', '') };
    const report = { observedGeneration: 1, bootID: AGENT.bootID, outcome: 'Ready' };
    await db.add('Unit', 'web', template, ready);
    await db.add('Machine', 'm1', {}, live);
    await db.add('Assignment', 'a', assignmentSpec('web', 'web@1.service', 'm1'), report);
    const watch = db.start('get assignments -w');
    for (const [machine, state] of [
      [live, 'Ready'],
      [{ ...live, agent: { ...AGENT, bootID: 'next' } }, 'Pending'],
      [{ ...live, conditions: conditionsOf('working', 'Lost', '') }, 'Unknown'],
    ]) {
      await db.setStatus('Machine', 'm1', machine);
      await watch.says(state);
      const row = new RegExp(`web@1.service +m1 +${state}`);
      for (const line of ['get assignments', 'describe web']) expect(await db.ok(line)).toMatch(row);
    }
  });

  test('suggests what a mistyped kind or name meant', async () => {
    const db = commandStore();
    await db.add('Unit', 'frontend', template);
    expect(await db.run('get unist')).toMatchObject({ code: 2, stderr: expect.stringContaining('mean "units"') });
    expect(await db.run('get units web')).toEqual({
      code: 1,
      stdout: '',
      stderr: 'error: Unit "web" not found; did you mean "web@.service"?\n',
    });
  });
});

test("describe finds a Unit by an instance's name, and leaves the contents of its files out", async () => {
  const db = commandStore();
  const spec = { ...template, files: { 'app.env': 'KEY=hunter2' } };
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(spec), team: 'blue' };
  await db.add('Unit', { name: 'web', annotations }, spec, ready);
  await db.add('Assignment', 'a', assignmentSpec('web', 'web@2.service', 'm2'));
  await db.add('Revision', 'r', { unitName: 'web@.service', content: SERVICE, files: spec.files });
  const [unit, revision] = await Promise.all([db.ok('describe web@2'), db.ok('describe revision r')]);
  expect(await db.ok('describe')).toContain('web@.service');
  expect(unit).toMatch(/Conditions:.*Running.*web@2.service +m2.*team: blue.*app.env +11 bytes.*ExecStart=/s);
  expect(revision).toContain('app.env');
  expect(unit + revision).not.toContain('hunter2');
});

test('logs -f ends when its reader has left', async () => {
  const db = commandStore();
  const folder = folderWith({ 'web.service.log': 'first\n' });
  const agent = { ...AGENT, address: '127.0.0.1' };
  await db.add('Machine', { name: 'm1', annotations: { [LOG_DIRECTORY]: folder } }, {}, { agent });
  await db.add('Assignment', 'a', assignmentSpec('web', 'web.service', 'm1'));
  const logs = db.start('logs -f web');
  await logs.says('first');
  logs.child.stdout?.destroy();
  await eventually(() => {
    appendFileSync(join(folder, 'web.service.log'), 'more\n');
    expect(logs.child.exitCode).toBe(0);
  });
});

describe('status', () => {
  const live = { agent: { ...AGENT, version: VERSION }, conditions: conditionsOf('ready', 'Live', '') };
  const leaderOf = (version) => ({ name: 'leader', annotations: { [LEADER_VERSION]: version } });
  const lease = (renewTime) => ({ holderIdentity: 'one', leaseDurationSeconds: 600, renewTime });

  test('of a healthy cluster names the leader and counts what is Ready', async () => {
    const db = commandStore();
    await db.add('Lease', leaderOf(VERSION), lease(new Date().toISOString()));
    await db.add('Machine', 'm1', { unschedulable: true }, live);
    await db.add('Unit', 'web', template, ready);
    expect(rowsOf(await db.ok('status --check'))).toEqual([
      ['Store:', expect.stringMatching(/^sqlite:.*format 1/)],
      ['Leader:', 'one'],
      ['Machines:', '1/1 Ready, 1 cordoned'],
      ['Units:', '1/1 Ready'],
      ['Versions:', `${VERSION} here, ${VERSION} on the leader, ${VERSION} on 1 agent`],
      ['Health:', 'good'],
    ]);
  });

  test('lists a silent leader, version skew, holds, host problems and unhealthy Units', async () => {
    const db = commandStore();
    const agent = { ...AGENT, problem: 'disk full', hold: { token: 't', message: 'the store is new' } };
    await db.add('Lease', leaderOf('0.0.2'), lease('2020-01-01T00:00:00Z'));
    await db.add('Machine', 'm1', {}, { ...live, agent });
    await db.add('Machine', 'm2', {}, { ...live, conditions: conditionsOf('working', 'Lost', 'silent') });
    await db.add('Unit', 'web', template, { ...ready, conditions: conditionsOf('stalled', 'Failed', 'exit 3') });
    const { code, stdout } = await db.run('status --check -o json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      healthy: false,
      warnings: [`version skew: 0.0.1, 0.0.2, ${VERSION} are in use`],
      problems: [
        { subject: 'leader', message: expect.stringContaining('it is down') },
        { subject: 'machine/m1', message: 'the store is new' },
        { subject: 'machine/m1', message: 'disk full' },
        { subject: 'machine/m2', message: 'not Ready: silent' },
        { subject: 'unit/web', message: 'Failed: exit 3' },
      ],
    });
  });
});

test('convert prints manifests that read back as the same Units', async () => {
  const cwd = folderWith({
    'My_App.service': `${SERVICE}Environment=A=\x1b\r\n`,
    'My_App.timer': '[Timer]\nOnBootSec=1',
  });
  const yaml = await flotillaOk(['convert', '.'], { cwd });
  expect(parse(yaml.split('---')[0]).spec).toMatchObject({
    unitName: 'My_App.service',
    desiredState: 'loaded',
    content: `${SERVICE}Environment=A=\x1b\n`,
  });
  expect(await flotillaOk(['convert', '-'], { input: yaml })).toBe(yaml);
});

describe('with the store down, a command fails by itself and names the store', () => {
  test('a file that is no database', async () => {
    const path = join(folderWith({ 'store.db': 'not a database'.repeat(100) }), 'store.db');
    const result = await flotilla(['get', 'units', '--store', `sqlite:${path}`]);
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(path) });
  });

  test.each(['get units -w', 'wait web --timeout 1h'])('an etcd that never answers: %s', async (line) => {
    const silent = createServer((socket) => socket.on('error', () => {}).resume());
    await new Promise((resolve) => silent.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void silent.close());
    const address = `127.0.0.1:${silent.address().port}`;
    const result = await flotilla([...line.split(' '), '--store', `etcd://${address}`, '--store-timeout', '300ms']);
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(address) });
  });
});
