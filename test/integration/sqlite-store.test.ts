import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Libsql from 'libsql';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { KINDS } from '../../src/crd/kinds.ts';
import { decode, type Resource } from '../../src/crd/resource.ts';
import { SqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { LOG_BYTES } from '../../src/store/sqlite/tables.ts';
import { eventually } from '../support/eventually.ts';
import { openStore, PATIENT } from '../support/open-store.ts';
import {
  anAssignment,
  aUnit,
  failure,
  follow,
  namesOf,
  never,
  storeContract,
  unique,
} from '../support/store-contract.ts';
import { throughServer } from '../support/store-server.ts';
import { REPO_ROOT } from '../support/tools.ts';

const folder = mkdtempSync(join(tmpdir(), 'flotilla-sqlite-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function open(path = join(folder, unique(), 'store.db'), storeTimeoutMs = PATIENT.storeTimeoutMs) {
  return { path, store: await openStore({ store: `sqlite:${path}`, storeTimeoutMs }) };
}

function startWriter(path: string, increments: number) {
  const script = join(REPO_ROOT, 'test/support/store-writer.ts');
  const child = spawn(process.execPath, ['--import=tsx', script, `sqlite:${path}`, String(increments)], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  child.stdout.on('data', (chunk) => {
    output += chunk;
  });
  return { child, closed: once(child, 'close'), acknowledged: () => output.split('\n').slice(0, -1).map(Number) };
}

const countOf = (counter?: Resource) => Number(counter?.metadata.labels?.count);
const upTo = (last: number) => Array.from({ length: last }, (_, index) => index + 1);

storeContract('SQLite', () => new SqliteStore(join(folder, 'contract.db'), PATIENT.storeTimeoutMs));
storeContract('a server in front of SQLite', () =>
  throughServer(new SqliteStore(join(folder, 'served.db'), PATIENT.storeTimeoutMs)),
);

test('keeps its file and folder to their owner', async () => {
  const { path, store } = await open();
  await store.create(aUnit(), never);
  const modes = [path, `${path}-journal`, join(path, '..')].map((each) => statSync(each).mode & 0o777);
  expect(modes).toEqual([0o600, 0o600, 0o700]);
});

test('keeps its stored layout', async () => {
  const { path, store } = await open();
  const { metadata } = await store.create(anAssignment('m1', 'web-0'), never);
  const rows = (table: string) => new Libsql(path).prepare(`SELECT * FROM ${table}`).all();
  const value = expect.stringMatching(`^{"metadata":{"uid":"${metadata.uid}","name":"web-0","generation":1,`);
  const row = { kind: 'Assignment', name: 'web-0', machine: 'm1', revision: 1, value };
  expect(rows('objects')).toEqual([row]);
  expect(rows('changes')).toEqual([{ ...row, total: expect.any(Number) }]);
  expect(rows('identity')).toEqual([{ value: `{"id":"${(await store.identity(never)).id}","format":1}` }]);
});

test("loses no update among processes, and a watch sees each of the others' writes", async () => {
  const { path, store } = await open();
  await store.create(aUnit('counter'), never);
  const watch = await follow(store, 'Unit');
  const writers = [1, 2, 3].map(() => startWriter(path, 40));
  expect(await Promise.all(writers.map(({ closed }) => closed))).toEqual(Array(3).fill([0, null]));
  expect(writers.flatMap((writer) => writer.acknowledged()).sort((a, b) => a - b)).toEqual(upTo(120));
  await watch.reaches(120);
  expect(watch.changes.map((change) => change.type === 'put' && countOf(change.object))).toEqual(upTo(120));
});

test('keeps every acknowledged write when writers are killed', async () => {
  const { path, store } = await open();
  await store.create(aUnit('counter'), never);
  for (let round = 0; round < 3; round++) {
    const writer = startWriter(path, 100_000);
    await eventually(() => writer.acknowledged().length > 10);
    writer.child.kill('SIGKILL');
    await writer.closed;
    const unacknowledged = countOf(await store.get('Unit', 'counter', never)) - Math.max(...writer.acknowledged());
    expect([0, 1]).toContain(unacknowledged);
  }
  expect(new Libsql(path).prepare('PRAGMA integrity_check').all()).toEqual([{ integrity_check: 'ok' }]);
});

test('stores concurrent writes together, and replays a long backlog in order', async () => {
  const { path, store } = await open();
  const { revision } = await store.list('Unit', {}, never);
  const commits = () => readFileSync(path).readUInt32BE(24);
  const before = commits();
  await Promise.all(upTo(1100).map((index) => store.create(aUnit(`u${index}`), never)));
  expect(commits() - before).toBe(5);
  const watch = await follow(store, 'Unit', {}, revision);
  await watch.reaches(1100);
  expect(watch.summary()).toEqual(upTo(1100).map((index) => `put u${index}`));
});

test('bounds its change log, and ends a watch that has fallen off it', async () => {
  const { path, store } = await open();
  let unit = await store.create({ ...aUnit(), spec: { content: 'x'.repeat(1_000_000) } }, never);
  const { revision } = await store.list('Unit', {}, never);
  for (const count of upTo(30)) unit = await store.update(unit, { labels: { count: String(count) } }, never);
  expect(statSync(path).size).toBeLessThan(LOG_BYTES + 4_000_000);
  expect(await (await follow(store, 'Unit', {}, revision)).ended).toEqual(failure('Expired'));
});

test('becomes a new store when its file is deleted, and tells apart objects that share a name and a version', async () => {
  const { path, store } = await open();
  const identity = await store.identity(never);
  const watch = await follow(store, 'Unit');
  const first = await store.create(aUnit('web'), never);
  await watch.reaches(1);
  rmSync(path);
  expect(await watch.ended).toEqual(failure('Expired'));
  expect((await store.identity(never)).id).not.toBe(identity.id);
  const second = await store.create(aUnit('web'), never);
  expect(second.metadata.resourceVersion).toBe(first.metadata.resourceVersion);
  await expect(store.delete(first, never)).rejects.toEqual(failure('Conflict'));
});

test.each([
  ['moved over it', renameSync],
  ['copied into it', copyFileSync],
])('ends watches when a backup is %s, and then serves the backup', async (_, restore) => {
  const { path, store } = await open();
  await store.create(aUnit('old'), never);
  copyFileSync(path, `${path}.backup`);
  const watch = await follow(store, 'Unit');
  await store.create(aUnit('new'), never);
  await watch.reaches(1);
  restore(`${path}.backup`, path);
  expect(await watch.ended).toEqual(failure('Expired'));
  expect(namesOf((await store.list('Unit', {}, never)).items)).toEqual(['old']);
});

test('shows a corrupt value as an invalid object, which blocks nothing and can be deleted', async () => {
  const { path, store } = await open();
  await Promise.all(['bad', 'binary', 'good'].map((name) => store.create(aUnit(name), never)));
  new Libsql(path).exec(`
    UPDATE objects SET value = '{not json' WHERE name = 'bad';
    UPDATE objects SET value = x'ff00fe' WHERE name = 'binary'`);
  const { items } = await store.list('Unit', {}, never);
  const invalid = items.filter((item) => !decode(KINDS.Unit, item).valid);
  expect(namesOf(invalid)).toEqual(['bad', 'binary']);
  await Promise.all(invalid.map((item) => store.delete(item, never)));
  expect(namesOf((await store.list('Unit', {}, never)).items)).toEqual(['good']);
});

test('names itself when the file stays locked, and writes nothing for a caller that gave up', async () => {
  const { path, store: patient } = await open();
  const { store: hasty } = await open(path, 100);
  await patient.identity(never);
  const other = new Libsql(path);
  other.exec('BEGIN EXCLUSIVE');
  const impatience = new AbortController();
  const abandoned = patient.create(aUnit('abandoned'), impatience.signal);
  const waiting = patient.create(aUnit('waited'), never);
  const locked = `cannot use sqlite:${path}: another process keeps it locked`;
  await expect(hasty.create(aUnit(), never)).rejects.toThrow(locked);
  await expect(hasty.list('Unit', {}, never)).rejects.toThrow(locked);
  impatience.abort(new Error('enough'));
  await expect(abandoned).rejects.toThrow('enough');
  other.exec('ROLLBACK');
  await waiting;
  expect(namesOf((await hasty.list('Unit', {}, never)).items)).toEqual(['waited']);
});

test('leaves alone a file that is not a store', async () => {
  const [text, foreign] = [join(folder, 'notes.txt'), join(folder, 'foreign.db')];
  writeFileSync(text, 'not a database\n'.repeat(100));
  new Libsql(foreign).exec('CREATE TABLE recipes (name TEXT)');
  for (const path of [text, foreign]) {
    const before = readFileSync(path);
    const { store } = await open(path);
    await expect(store.create(aUnit(), never)).rejects.toThrow(`cannot use sqlite:${path}: `);
    expect(readFileSync(path)).toEqual(before);
  }
  await expect((await open(folder)).store.identity(never)).rejects.toThrow(`cannot use sqlite:${folder}: `);
});
