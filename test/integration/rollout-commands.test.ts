import { describe, expect, test } from 'vitest';
import { LEADER_VERSION, PROMOTE, RELOAD, RESTART, RESTART_INSTANCES, STOP } from '../../src/crd/annotations.ts';
import { instanceRestarts } from '../../src/crd/requests.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import { unitManifest } from '../support/cluster.ts';
import { assignmentSpec, commandStore, conditionsOf, rowsOf, SERVICE } from '../support/command-store.ts';
import { folderWith } from '../support/folder.ts';

const RELOADS = `${SERVICE}ExecReload=/bin/true\n`;
const template = { unitName: 'web@.service', replicas: 3, content: RELOADS };
const failure = (text, code = 1) => ({ code, stderr: expect.stringContaining(text) });
const annotationsOf = async (db, name) => (await db.get('Unit', name)).metadata.annotations ?? {};
const runAll = (db, lines: string[]) => Promise.all(lines.map((line) => db.run(line)));
const statusOf = (state, reason, message, more = {}) => ({
  observedGeneration: 1,
  conditions: conditionsOf(state, reason, message),
  ...more,
});
const running = { observedGeneration: 1, bootID: 'b', outcome: 'Ready', reason: 'Triggered', activeState: 'active' };
const compiled = (spec) => compileUnit({ metadata: { name: 'web' }, spec });

describe('requests', () => {
  test('reload asks nothing of any Unit unless all can reload', async () => {
    const db = commandStore();
    await db.add('Unit', 'web', template);
    await db.add('Unit', 'srv.mount', { content: '[Mount]\nWhat=tmpfs\n' });
    await db.add('Unit', 'plain', { content: SERVICE });
    await db.add('Unit', 'a.timer', { content: '[Timer]\nOnCalendar=daily\n' });
    expect(await runAll(db, ['reload web plain', 'reload a.timer', 'reload web@1'])).toMatchObject([
      failure('unit/plain cannot be reloaded: it has neither ExecReload='),
      failure('only services and mounts'),
      failure('is one instance of unit/web'),
    ]);
    expect(await annotationsOf(db, 'web')).toEqual({});
    await db.ok('reload web srv.mount');
    for (const name of ['web', 'srv.mount']) expect(Object.keys(await annotationsOf(db, name))).toEqual([RELOAD]);
  });

  test("restart of an instance keeps the others' tokens, and drops those of instances that are gone", async () => {
    const db = commandStore();
    await db.add('Unit', { name: 'site', annotations: { [RESTART_INSTANCES]: '1=old,2=old,7=old' } }, template);
    expect(await db.run('restart web@2 web@4')).toMatchObject(failure('unit/site has no such instance'));
    expect(await db.ok('restart web@2.service site@3')).toBe(
      'unit/site restart requested for web@2.service, web@3.service\n',
    );
    const annotations = await annotationsOf(db, 'site');
    const fresh = expect.not.stringContaining('old');
    expect(Object.fromEntries(instanceRestarts(annotations))).toEqual({ 1: 'old', 2: fresh, 3: fresh });
    expect(annotations[RESTART]).toBeUndefined();

    await db.ok('restart web@1 site');
    expect(await annotationsOf(db, 'site')).toEqual({ ...annotations, [RESTART]: fresh });
  });

  test('restart of an instance warns that a halted rollout may hold it up', async () => {
    const db = commandStore();
    for (const name of ['a', 'b']) {
      await db.add(
        'Unit',
        name,
        { ...template, unitName: `${name}@.service` },
        statusOf('stalled', 'RolloutFailed', ''),
      );
    }
    expect(await runAll(db, ['restart a@2', 'restart b'])).toMatchObject([
      failure('waits for maxUnavailable', 0),
      { code: 0, stderr: '' },
    ]);
  });

  test('stop asks a loaded Unit to end its process; load does not, and start withdraws it', async () => {
    const db = commandStore();
    await db.add('Unit', 'echo', { content: SERVICE, desiredState: 'loaded' });
    await db.add('Assignment', 'echo.0', assignmentSpec('echo', 'echo.service', 'm'), running);
    expect(await db.ok('load echo')).toBe('unit/echo unchanged\n');
    expect((await db.run('stop echo')).stderr).toContain('its trigger can start unit/echo again');
    expect(Object.keys(await annotationsOf(db, 'echo'))).toEqual([STOP]);
    await db.ok('start echo');
    expect(await annotationsOf(db, 'echo')).toEqual({});
  });

  test('start refuses a template that its socket starts', async () => {
    const db = commandStore();
    const placement = { global: true };
    await db.add('Unit', 'echo', { unitName: 'echo@.service', content: SERVICE, desiredState: 'loaded', placement });
    expect(await db.run('start echo@')).toMatchObject(failure('start the socket instead'));
  });

  test('suspend and resume take Sources', async () => {
    const db = commandStore();
    await db.add('Source', 'prod', { repo: '/r' });
    expect(await db.run('suspend source/prod web')).toMatchObject(failure('either Units or Sources', 2));
    expect(await db.ok('suspend source/prod')).toBe('source/prod suspended\n');
    expect(await db.ok('export --sources')).toContain('suspend: true');
    const resume = db.start('resume source/prod --wait');
    await resume.says('waiting for a controller');
    expect((await db.get('Source', 'prod')).spec).toEqual({ repo: '/r' });
    await db.setStatus('Source', 'prod', {
      observedGeneration: 3,
      conditions: conditionsOf('ready', 'Synced', 'done', 3),
    });
    expect((await resume.exited).code).toBe(0);
  });

  test('a leader that would ignore them gets none, nor the newer fields', async () => {
    const db = commandStore();
    await db.add('Lease', { name: 'leader', annotations: { [LEADER_VERSION]: '0.1.0' } }, { holderIdentity: 'old' });
    await db.add('Unit', 'web', template);
    await db.add('Source', 'prod', { repo: '/r' });
    for (const name of ['echo', 'idle']) await db.add('Unit', name, { content: SERVICE, desiredState: 'loaded' });
    await db.add('Assignment', 'echo.0', assignmentSpec('echo', 'echo.service', 'm'), running);
    const folder = folderWith({
      'a.yaml': unitManifest('a', { content: SERVICE, update: { canary: 1 } }),
      's.yaml': 'apiVersion: flotilla.dev/v1\nkind: Source\nmetadata: {name: s}\nspec: {repo: /r, suspend: true}',
    });
    const lines = ['reload web', 'restart web@1', 'stop echo', 'rollout promote web', 'rollout undo web'];
    lines.push('suspend source/prod', `apply -f ${folder}/a.yaml`, `apply -f ${folder}/s.yaml`);
    expect(await runAll(db, lines)).toMatchObject(lines.map(() => failure('upgrade the servers first')));
    expect(await db.ok('stop idle web')).toBe('unit/idle unchanged\nunit/web set to loaded\n');
  });
});

describe('rollout promote', () => {
  const canary = { ...template, update: { canary: 1 } };
  const after = (lastGoodRevision) => ({ scheduling: { lastGoodRevision } });

  test('names the revision that waits, and `rollout status` waits on for it', async () => {
    const db = commandStore();
    await db.add('Unit', 'web', canary, statusOf('working', 'AwaitingPromotion', '1 of 3 updated', after('old')));
    const status = db.start('rollout status web');
    await status.says('`flotilla rollout promote web`');
    await db.ok('rollout promote web');
    const requests = { [PROMOTE]: compiled(canary).revisionName };
    expect(await annotationsOf(db, 'web')).toEqual(requests);
    await db.setStatus('Unit', 'web', statusOf('ready', 'Running', '', { scheduling: { requests } }));
    expect((await status.exited).code).toBe(0);
  });

  test('is accepted until the revision is the last good one, whatever the counts', async () => {
    const db = commandStore();
    await db.add(
      'Unit',
      'web',
      canary,
      statusOf('working', 'RollingOut', '', { updated: 3, desired: 3, ...after('old') }),
    );
    expect(await db.run('rollout promote web')).toMatchObject(failure('was not waiting for that yet', 0));
    expect(await annotationsOf(db, 'web')).toEqual({ [PROMOTE]: compiled(canary).revisionName });
  });

  test('is an error where nothing waits', async () => {
    const db = commandStore();
    await db.add('Unit', 'plain', template);
    await db.add('Unit', 'first', canary);
    await db.add('Unit', 'done', canary, statusOf('ready', 'Running', '', after(compiled(canary).revisionName)));
    const lines = ['plain', 'first', 'done'].map((name) => `rollout promote ${name}`);
    expect(await runAll(db, lines)).toMatchObject(
      ['no update.canary', 'the first one does not wait', 'no instance waits'].map((text) => failure(text)),
    );
  });
});

describe('rollout history and undo', () => {
  const apply = (db, spec) => db.ok('apply --owner me -f', folderWith({ 'web.yaml': unitManifest('web', spec) }));
  const specOf = async (db) => (await db.get('Unit', 'web')).spec;

  /** A Unit that has had these specs in turn, of which the first was the last good one. */
  async function withHistory(...specs) {
    const db = commandStore();
    await apply(db, specs.at(-1));
    const revisions = specs.map(compiled);
    for (const { revisionName, revision } of revisions) await db.add('Revision', revisionName, revision);
    const time = new Date().toISOString();
    const history = revisions.map(({ revisionName: revision }, index) => ({ number: index + 1, revision, time }));
    await db.setStatus('Unit', 'web', { scheduling: { history, lastGoodRevision: history[0].revision } });
    return db;
  }

  const v1 = { ...template, files: { 'old.conf': 'hunter2' }, readinessProbe: { tcpSocket: { port: 80 } } };
  const v2 = { ...template, files: { 'new.conf': 'hunter3' } };
  const v3 = { ...v2, content: `${RELOADS}Nice=1\n` };

  test("history marks the current and the last good revision, and shows no file's contents", async () => {
    const db = await withHistory(v1, v2, v3);
    const [table, json, described] = await Promise.all(
      ['rollout history web', 'rollout history web -o json', 'describe web'].map((line) => db.ok(line)),
    );
    expect(rowsOf(table).map(([number, , , state, changed]) => [number, state, changed])).toEqual([
      ['NUMBER', 'STATE', 'CHANGED'],
      ['1', 'last good', '-'],
      ['2', '-', 'files/new.conf, readinessProbe, files/old.conf'],
      ['3', 'current', 'content'],
    ]);
    expect(JSON.parse(json).history[2]).toMatchObject({ number: 3, current: true, changed: ['content'] });
    expect(described).toContain('History:');
    expect(table + json + described).not.toContain('hunter');
  });

  test('undo restores the revision and nothing else, and the newer file then applies as it is written', async () => {
    const db = await withHistory(v1, v2, v3);
    await db.ok('scale web 5');
    expect(await db.ok('rollout undo web')).toBe('unit/web set back to revision 2\n');
    expect(await specOf(db)).toEqual({ ...v2, replicas: 5 });
    await db.ok('rollout undo web --to 1');
    expect(await specOf(db)).toEqual({ ...v1, replicas: 5 });
    expect(await db.ok('rollout undo web --to 1')).toBe('unit/web unchanged\n');
    await apply(db, v3);
    expect(await specOf(db)).toEqual(v3);
  });

  test('undo promotes what it restores, if a canary would hold that up', async () => {
    const db = await withHistory(v1, v2, { ...v3, update: { canary: 1 } });
    await db.ok('rollout undo web');
    expect(await annotationsOf(db, 'web')).toMatchObject({ [PROMOTE]: compiled(v2).revisionName });
  });

  test('undo brings a signature back with its terms, and drops one that does not fit', async () => {
    const signed = {
      unitName: 'web@.service',
      instances: ['a'],
      onMachineLoss: 'wait',
      content: SERVICE,
      signature: 's',
    };
    const db = await withHistory(signed, template);
    await db.ok('rollout undo web');
    expect(await specOf(db)).toEqual(signed);
    expect((await db.run('rollout undo web --to 2')).stderr).toContain('has no signature');
    expect(await specOf(db)).toEqual({ ...signed, content: RELOADS, signature: undefined });
  });

  test('undo changes nothing where it cannot go back whole', async () => {
    const plain = { content: SERVICE };
    const db = await withHistory(template, { content: `${SERVICE}Nice=1\n` }, plain);
    await db.remove('Revision', compiled({ content: `${SERVICE}Nice=1\n` }).revisionName);
    await db.add('Unit', 'new', plain);
    const lines = ['web --to 1', 'web', 'web --to 9', 'web --to x', 'new'].map((words) => `rollout undo ${words}`);
    expect(await runAll(db, lines)).toMatchObject([
      failure('web@.service would have no instances'),
      failure('revision 2 is no longer stored'),
      failure('it has 1, 2, 3'),
      failure('must be a number', 2),
      failure('no earlier revision'),
    ]);
    expect(await specOf(db)).toEqual(plain);
  });

  test('undo leaves a Unit to its Source, unless that is suspended', async () => {
    const db = await withHistory(v2, v3);
    const annotations = { 'flotilla.dev/synced': JSON.stringify({ by: 'source/prod', fields: {} }) };
    await db.store.update(await db.get('Unit', 'web'), { annotations }, new AbortController().signal);
    await db.add('Source', 'prod', { repo: '/r' });
    expect(await db.run('rollout undo web')).toMatchObject(failure('`flotilla suspend source/prod` first'));
    await db.ok('suspend source/prod');
    await db.ok('rollout undo web');
    expect(await specOf(db)).toEqual(v2);
  });
});
