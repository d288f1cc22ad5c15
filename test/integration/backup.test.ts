import { copyFileSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KIND_NAMES } from '../../src/crd/resource.ts';
import type { Store } from '../../src/store/store.ts';
import { flotilla, flotillaOk } from '../support/cli.ts';
import { folderWith } from '../support/folder.ts';
import { openStore } from '../support/open-store.ts';
import { anAssignment, aUnit, never } from '../support/store-contract.ts';

async function site(files = {}) {
  const folder = folderWith(files);
  const path = join(folder, 'store.db');
  const store = await openStore({ store: `sqlite:${path}` });
  await store.create(aUnit('web'), never);
  const backup = (name: string, ...more: string[]) =>
    flotilla(['backup', join(folder, name), '--store', `sqlite:${path}`, ...more]);
  return { folder, path, store, backup };
}

const everything = (store: Store) =>
  Promise.all([store.identity(never), ...KIND_NAMES.map((kind) => store.list(kind, {}, never))]);

describe('flotilla backup', () => {
  test('writes one private file, which restores the store as it was', async () => {
    const { folder, path, store } = await site();
    await store.create(anAssignment('m1'), never);
    const before = await everything(store);
    const into = folderWith();
    const file = join(into, "monday's.db");
    expect(await flotillaOk(['backup', file, '--store', `sqlite:${path}`])).toContain('backed up 2 objects');
    expect(readdirSync(into)).toEqual(["monday's.db"]);
    expect(statSync(file).mode & 0o777).toBe(0o600);

    await store.create(aUnit('later'), never);
    copyFileSync(file, join(folder, 'restored.db'));
    const restored = await openStore({ store: `sqlite:${folder}/restored.db` });
    expect(await everything(restored)).toEqual(before);
    await restored.create(aUnit('later'), never);
  });

  test('copies one moment of a store that is written to without a pause', async () => {
    const { folder, store, backup } = await site();
    let acknowledged = 0;
    let done = false;
    const writing = (async () => {
      for (; !done; acknowledged += 20)
        await Promise.all(Array.from({ length: 20 }, () => store.create(aUnit(), never)));
    })();
    for (const name of ['a.db', 'b.db']) {
      const atLeast = acknowledged + 1;
      expect(await backup(name, '--store-timeout', '30s')).toMatchObject({ code: 0 });
      const { items, revision } = await (await openStore({ store: `sqlite:${folder}/${name}` })).list(
        'Unit',
        {},
        never,
      );
      expect(items.length).toBeGreaterThanOrEqual(atLeast);
      expect(items).toHaveLength(Number(revision));
      expect(items.length % 20).toBe(1);
    }
    done = true;
    await writing;
  });

  test.each([
    ['old.db', 'it exists'],
    ['store.db', 'it exists'],
    ['dangling', 'already exists'],
    ['store.db-wal', 'the store needs that name'],
    ['nowhere/new.db', 'its folder does not exist'],
  ])('refuses to write to %s, and leaves nothing behind', async (name, reason) => {
    const { folder, backup } = await site({ 'old.db': 'precious', dangling: { link: 'gone' } });
    const before = readdirSync(folder);
    expect(await backup(name)).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
    expect(readdirSync(folder)).toEqual(before);
    expect(readFileSync(join(folder, 'old.db'), 'utf8')).toBe('precious');
  });

  test('gives up on a store that stays locked', async () => {
    const { path, backup } = await site();
    const other = new Libsql(path);
    onTestFinished(() => void other.close());
    other.exec('BEGIN EXCLUSIVE');
    expect((await backup('new.db', '--store-timeout', '100ms')).stderr).toContain('keeps it locked');
  });

  test.each([
    ['sqlite:missing.db', 1, 'there is no store at'],
    ['sqlite:notes', 1, 'not a database'],
    ['etcd://127.0.0.1:1', 2, 'etcdctl snapshot save'],
    ['kubernetes:', 2, 'flotilla export'],
    ['https://127.0.0.1:1', 2, "on the server's host"],
  ])('says why it cannot copy %s', async (store, code, reason) => {
    const cwd = folderWith({ notes: 'These are no store. '.repeat(20) });
    const outcome = await flotilla(['backup', 'new.db', '--store', store], { cwd });
    expect(outcome).toMatchObject({ code, stderr: expect.stringContaining(reason) });
    expect(readdirSync(cwd)).toEqual(['notes']);
  });
});
