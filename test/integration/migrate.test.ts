import { join } from 'node:path';
import Libsql from 'libsql';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { etcdSettings } from '../../src/config/etcd-settings.ts';
import { openBackend } from '../../src/config/open-backend.ts';
import { API_VERSION, KIND_NAMES, keyOf } from '../../src/crd/resource.ts';
import { Arrival } from '../../src/store/etcd/arrival.ts';
import { migrate, undoMigration } from '../../src/store/migration.ts';
import { Departure } from '../../src/store/sqlite/departure.ts';
import type { Store } from '../../src/store/store.ts';
import { atVersion } from '../../src/store/writes.ts';
import { flotilla } from '../support/cli.ts';
import { type Etcd, startEtcd } from '../support/etcd.ts';
import { folderWith } from '../support/folder.ts';
import { openStore, PATIENT } from '../support/open-store.ts';
import {
  anAssignment,
  aUnit,
  failure,
  follow,
  never,
  storeContract,
  unique,
  unitSpec,
} from '../support/store-contract.ts';
import { requires } from '../support/tools.ts';

const OLD_AGE = 300_000_000;
const TIMEOUT_MS = PATIENT.storeTimeoutMs;

function sql(path: string, statement: string): void {
  const database = new Libsql(path);
  try {
    database.exec(statement);
  } finally {
    database.close();
  }
}

async function contentsOf(store: Store) {
  const listings = await Promise.all(KIND_NAMES.map((kind) => store.list(kind, {}, never)));
  const objects = listings.flatMap(({ items }) => items.map((each) => [keyOf(each), atVersion(each, '')]));
  return { identity: await store.identity(never), objects: Object.fromEntries(objects) };
}

describe.runIf(requires('etcd', 'etcdctl'))('flotilla migrate', () => {
  let etcd: Etcd;
  beforeAll(async () => {
    etcd = await startEtcd();
  });
  afterAll(() => etcd?.stop());

  async function site() {
    const path = join(folderWith(), 'store.db');
    const prefix = `/${unique()}`;
    const to = etcd.url + prefix;
    const source = await openStore({ store: `sqlite:${path}` });
    await source.create(aUnit('first'), never);
    sql(path, `UPDATE changes SET revision = ${OLD_AGE}`);
    const web = await source.create(aUnit('web'), never);
    const run = (...args: string[]) => flotilla([...args, '--store', `sqlite:${path}`]);
    /** What one run of the command works with. */
    const attempt = async (url = to) => {
      const from = new Departure(path, TIMEOUT_MS);
      const into = new Arrival({ ...(await etcdSettings(url, {})), timeoutMs: TIMEOUT_MS });
      onTestFinished(() => from.close());
      onTestFinished(() => into.close());
      return { from, into, run: (signal = never) => migrate(from, into, signal) };
    };
    const keys = async () => (await etcd.ctl('get', '--prefix', '--keys-only', prefix)).split('\n').filter(Boolean);
    return { path, prefix, to, source, target: await openStore({ store: to }), web, run, attempt, keys };
  }
  const says = (code: number, text: string) => ({ code, stderr: expect.stringContaining(text) });

  storeContract('etcd after a migration', async () => {
    await etcd.ctl('put', '/shifted/identity', JSON.stringify({ id: unique(), format: 1, offset: OLD_AGE }));
    return (await openBackend({ ...etcd.settings('/shifted'), ...PATIENT })).store;
  });

  test('keeps the ID and every object, with all that it holds', async () => {
    const { path, to, source, target, web, run } = await site();
    await source.updateStatus(await source.update(web, { spec: unitSpec('false') }, never), { novel: 1 }, never);
    for (const kind of KIND_NAMES.filter((each) => each !== 'Assignment')) {
      const metadata = { name: 'any', annotations: { secret: 'ß' }, novel: true };
      await source.create({ apiVersion: API_VERSION, kind, metadata, spec: { novel: 'x'.repeat(700_000) } }, never);
    }
    await Promise.all(Array.from({ length: 150 }, (_, index) => source.create(anAssignment('m1', `a${index}`), never)));
    sql(path, "UPDATE objects SET value = 'damaged' WHERE name = 'first'");
    const before = await contentsOf(source);

    expect(await run('migrate', '--to', to)).toMatchObject({ code: 0, stdout: expect.stringContaining('157 objects') });
    expect(await contentsOf(target)).toEqual(before);
    await expect(target.create(anAssignment('m2', 'a7'), never)).rejects.toEqual(failure('AlreadyExists'));
    expect(await run('migrate', '--to', to)).toMatchObject({ code: 0, stdout: expect.stringContaining('already') });
    expect(await run('migrate', '--to', `${to}-other`)).toMatchObject(says(1, `has already moved to ${to}`));
  });

  test("goes on from the source's versions, so that nothing read there passes for current", async () => {
    const { to, target, web, attempt } = await site();
    await (await attempt()).run();
    const { items, revision } = await target.list('Unit', {}, never);
    for (const { metadata } of items) expect(Number(metadata.resourceVersion)).toBeGreaterThan(OLD_AGE + 1);
    expect(Number(revision)).toBeLessThan(OLD_AGE + 10);

    const fresh = await openStore({ store: to });
    await expect(fresh.update(web, {}, never)).rejects.toEqual(failure('Conflict'));
    await expect(fresh.delete(atVersion(web, '1'), never)).rejects.toEqual(failure('Conflict'));
    expect(await (await follow(fresh, 'Unit', {}, web.metadata.resourceVersion)).ended).toEqual(failure('Expired'));
    await fresh.update(items[0], {}, never);
  });

  test('leaves a store that can be compacted, and that starts afresh when it is wiped', async () => {
    const { to, prefix, attempt } = await site();
    await (await attempt()).run();
    const { store, upkeep } = await openBackend({ store: to, ...PATIENT });
    onTestFinished(() => store.close());
    const before = await etcd.revision();
    await upkeep.compact((await store.create(aUnit(), never)).metadata.resourceVersion, never);
    await expect(etcd.ctl('get', prefix, `--rev=${before}`)).rejects.toThrow('compacted');
    await etcd.ctl('del', '--prefix', prefix);
    expect(Number((await store.list('Unit', {}, never)).revision)).toBe(await etcd.revision());
  });

  test('freezes the source, for older versions too, and loses no write that it has acknowledged', async () => {
    const { path, to, source, target, web, run } = await site();
    const watch = await follow(source, 'Lease');
    const acknowledged = [];
    const writing = (async () => {
      for (;;) acknowledged.push(keyOf(await source.create(aUnit(), never)));
    })().catch((error) => error);
    expect(await run('migrate', '--to', to, '--store-timeout', '30s')).toMatchObject({ code: 0 });
    expect([await writing, await watch.ended]).toEqual([failure('Unavailable'), failure('Unavailable')]);
    const { objects } = await contentsOf(target);
    expect(Object.keys(objects).sort()).toEqual([...acknowledged, 'unit/first', 'unit/web'].sort());

    const moved = `it has moved to ${to}`;
    await expect(source.delete(web, never)).rejects.toThrow(moved);
    await expect(source.get('Unit', 'web', never)).rejects.toThrow(moved);
    expect(() => sql(path, "INSERT INTO changes VALUES (NULL, 0, 'Unit', 'web', NULL, NULL)")).toThrow(moved);
    expect(await run('backup', `${path}.copy`)).toMatchObject(says(1, moved));
  });

  test.each(['identity', 'other/units/web'])('refuses a target that holds %s, and changes nothing', async (key) => {
    const { to, prefix, source, run, keys } = await site();
    await etcd.ctl('put', `${prefix}/${key}`, '{"id":"another","format":1}');
    expect(await run('migrate', '--to', to)).toMatchObject(says(1, `is not empty: it holds the key ${prefix}/${key}`));
    expect(await keys()).toEqual([`${prefix}/${key}`]);
    await source.create(aUnit(), never);
  });

  test('refuses a target that fills after it has looked', async () => {
    const { prefix, attempt } = await site();
    const { into } = await attempt();
    await etcd.ctl('put', `${prefix}/units/web`, '{}');
    await expect(into.claim('id', undefined, never)).rejects.toThrow('something else has written');
  });

  test('refuses to leave a kind behind', async () => {
    const { path, source, attempt, keys } = await site();
    sql(path, "INSERT INTO objects VALUES ('Novelty', 'n', NULL, 1, '{}')");
    await expect((await attempt()).run()).rejects.toThrow(/holds a Novelty.*\n.*is in use as before/);
    expect(await keys()).toEqual([]);
    await source.create(aUnit(), never);
  });

  test('undoes everything when it is interrupted in the copy', async () => {
    const { source, attempt, keys } = await site();
    const { into, run } = await attempt();
    const interrupt = new AbortController();
    const fill = into.fill.bind(into);
    vi.spyOn(into, 'fill').mockImplementation(async (claim, records, signal) => {
      await fill(claim, records.slice(0, 1), signal);
      interrupt.abort(new Error('interrupted'));
      await fill(claim, records.slice(1), signal);
    });
    await expect(run(interrupt.signal)).rejects.toThrow('interrupted');
    expect(await keys()).toEqual([]);
    await source.create(aUnit(), never);
  });

  /** Runs an attempt up to a step. `resume` lets it go on, as a process that was only paused would. */
  async function stalled({ from, into, run }, step: string) {
    const owner = step in from ? from : into;
    const original = owner[step].bind(owner);
    let outcome: Promise<unknown>;
    const go = await new Promise<() => void>((reached) => {
      owner[step] = (...args) => new Promise<void>(reached).then(() => original(...args));
      outcome = run();
    });
    return () => {
      go();
      return outcome;
    };
  }
  const STEPS = ['freeze', 'fill', 'markCopied', 'open'];

  test.each(STEPS)('can be repeated after an attempt that got no further than %s', async (step) => {
    const { source, target, attempt } = await site();
    const before = await contentsOf(source);
    const resume = await stalled(await attempt(), step);
    await expect(target.identity(never)).rejects.toThrow('is not ready');
    await expect(target.list('Unit', {}, never)).rejects.toThrow('is not ready');
    await expect(target.create(aUnit(), never)).rejects.toThrow('is not ready');

    expect(await (await attempt()).run()).toBe(2);
    await expect(resume()).rejects.toThrow();
    expect(await contentsOf(target)).toEqual(before);
    await expect(source.create(aUnit(), never)).rejects.toThrow('has moved');
  });

  test('drops from an earlier copy what was deleted since', async () => {
    const { source, target, web, attempt } = await site();
    await stalled(await attempt(), 'markCopied');
    await undoMigration((await attempt()).from, () => Promise.reject(new Error('the target does not matter yet')));
    await source.delete(web, never);
    await (await attempt()).run();
    expect(await target.get('Unit', 'web', never)).toBeUndefined();
  });

  test.each(STEPS.slice(1))('can be undone after an attempt that got no further than %s', async (step) => {
    const { source, run, attempt, keys } = await site();
    const resume = await stalled(await attempt(), step);
    expect(await run('migrate', '--undo')).toMatchObject({ code: 0 });
    await expect(resume()).rejects.toThrow();
    expect(await keys()).toEqual([]);
    await source.create(aUnit(), never);
  });

  test('goes back only once the copy is gone, or by force', async () => {
    const { to, prefix, source, run, attempt } = await site();
    const before = await contentsOf(source);
    await (await attempt()).run();
    expect(await run('migrate', '--undo')).toMatchObject(says(1, 'still holds this store'));
    await etcd.ctl('del', '--prefix', `${prefix}/`);
    await expect((await attempt()).run()).rejects.toThrow('is no longer there');
    expect(await run('migrate', '--undo')).toMatchObject({ code: 0 });
    expect(await contentsOf(source)).toEqual(before);

    await (await attempt()).run();
    expect(await run('migrate', '--undo', '--force')).toMatchObject({ code: 0 });
    await source.create(aUnit(), never);
    expect(await run('migrate', '--to', to)).toMatchObject(says(1, 'holds another copy of this store'));
  });

  test('names what is wrong with its arguments', async () => {
    const { to, path, run, keys } = await site();
    expect(await run('migrate')).toMatchObject(says(2, 'give --to'));
    expect(await run('migrate', '--to', 'sqlite:other.db')).toMatchObject(says(2, '--to: an etcd store is written'));
    expect(await flotilla(['migrate', '--to', to, '--store', to])).toMatchObject(says(2, 'needs the embedded store'));
    const typo = await flotilla(['migrate', '--to', to, '--store', `sqlite:${path}x`]);
    expect(typo).toMatchObject(says(1, 'there is no store at'));
    expect(await keys()).toEqual([]);
  });
});
