import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openBackend } from '../../src/config/open-backend.ts';
import { KINDS } from '../../src/crd/kinds.ts';
import { decode, type Resource } from '../../src/crd/resource.ts';
import { type Etcd, startEtcd } from '../support/etcd.ts';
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
import { requires } from '../support/tools.ts';

describe.runIf(requires('etcd', 'etcdctl'))('the etcd store', () => {
  let etcd: Etcd;
  beforeAll(async () => {
    etcd = await startEtcd();
  });
  afterAll(() => etcd?.stop());
  const open = (prefix = `/${unique()}`) => openStore(etcd.settings(prefix));

  storeContract('etcd', async () => (await openBackend({ ...etcd.settings(), ...PATIENT })).store);
  storeContract('a server in front of etcd', async () =>
    throughServer((await openBackend({ ...etcd.settings('/served'), ...PATIENT })).store),
  );

  test('keeps its stored layout', async () => {
    const store = await open('/golden');
    const { id } = await store.identity(never);
    const unit = await store.create(aUnit('web'), never);
    const assignment = await store.create(anAssignment('m1', 'web-0'), never);
    const metadata = ({ metadata: { uid, name, creationTimestamp } }: Resource) =>
      `{"metadata":{"uid":"${uid}","name":"${name}","generation":1,"creationTimestamp":"${creationTimestamp}"},"apiVersion":"flotilla.dev/v1"`;
    expect((await etcd.ctl('get', '--prefix', '/golden')).trimEnd().split('\n')).toEqual([
      '/golden/assignment-names/web-0',
      'm1',
      '/golden/assignments/m1/web-0',
      `${metadata(assignment)},"kind":"Assignment","spec":{"machine":"m1","unit":"web","unitName":"web.service","revision":"r1","desiredState":"launched","onMachineLoss":"move"}}`,
      '/golden/identity',
      `{"id":"${id}","format":1}`,
      '/golden/units/web',
      `${metadata(unit)},"kind":"Unit","spec":{"content":"[Service]\\nExecStart=/bin/true\\n"}}`,
    ]);
  });

  test('keeps prefixes apart, even one inside another', async () => {
    const stores = await Promise.all(['/a', '/a0', '/a/units'].map(open));
    for (const [index, store] of stores.entries()) await store.create(aUnit(`u${index}`), never);
    const lists = await Promise.all(stores.slice(0, 2).map((store) => store.list('Unit', {}, never)));
    expect(lists.map(({ items }) => namesOf(items))).toEqual([['u0'], ['u1']]);
    const identities = await Promise.all(stores.map((store) => store.identity(never)));
    expect(new Set(identities.map(({ id }) => id)).size).toBe(3);
  });

  test('stores and reads many objects together, and lists several pages as of one revision', async () => {
    const store = await open();
    const made = await Promise.all(Array.from({ length: 2100 }, () => store.create(anAssignment('m'), never)));
    expect(new Set(made.map(({ metadata }) => metadata.resourceVersion)).size).toBe(21);
    expect(await Promise.all(made.map(({ metadata }) => store.get('Assignment', metadata.name, never)))).toEqual(made);
    let listing = true;
    const writer = (async () => {
      while (listing) made.push(await store.create(anAssignment('z'), never));
    })();
    const { items, revision } = await store.list('Assignment', {}, never);
    listing = false;
    await writer;
    expect(namesOf(items)).toEqual(namesOf(made.filter((each) => +each.metadata.resourceVersion <= +revision)));
  });

  test('writes and lists more than fits in one message, and refuses an object that never could', async () => {
    const store = await open();
    const sized = (bytes: number) => store.create({ ...aUnit(), spec: { content: 'x'.repeat(bytes) } }, never);
    await Promise.all([1, 2, 3, 4, 5].map(() => sized(1_000_000)));
    await expect(sized(2_000_000)).rejects.toEqual(failure('Invalid'));
    expect((await store.list('Unit', {}, never)).items).toHaveLength(5);
  });

  test('ends a watch whose changes were compacted, even if only a delete was', async () => {
    const store = await open();
    const unit = await store.create(aUnit(), never);
    const { revision } = await store.list('Unit', {}, never);
    await store.delete(unit, never);
    await etcd.compact();
    expect(await (await follow(store, 'Unit', {}, revision)).ended).toEqual(failure('Expired'));

    const afresh = await follow(store, 'Unit');
    await store.create(aUnit('next'), never);
    await afresh.reaches(1);
    expect(afresh.summary()).toEqual(['put next']);
  });

  test('takes a deleted prefix for a new store, and reports no deletions', async () => {
    const store = await open('/doomed');
    const before = await store.identity(never);
    const [units, machines] = [await follow(store, 'Unit'), await follow(store, 'Machine')];
    await store.create(aUnit('web'), never);
    await units.reaches(1);
    await etcd.ctl('del', '--prefix', '/doomed/');
    expect([await units.ended, await machines.ended]).toEqual([failure('Expired'), failure('Expired')]);
    expect(units.summary()).toEqual(['put web']);
    expect((await store.identity(never)).id).not.toBe(before.id);
  });

  test('shows a corrupt value as an invalid object, which blocks nothing and can be replaced or deleted', async () => {
    const store = await open('/corrupt');
    const watch = await follow(store, 'Unit');
    await store.create(aUnit('good'), never);
    await store.create(anAssignment('m', 'bad'), never);
    await etcd.ctl('put', '/corrupt/units/bad', '{not json');
    await etcd.ctl('put', '/corrupt/assignments/m/bad', '[]');
    await watch.reaches(2);
    const { items } = await store.list('Unit', {}, never);
    expect(items.map((item) => [item.metadata.name, decode(KINDS.Unit, item).valid])).toEqual([
      ['bad', false],
      ['good', true],
    ]);
    const repaired = await store.update(items[0] as Resource, { spec: aUnit().spec }, never);
    expect(decode(KINDS.Unit, repaired).valid).toBe(true);
    await store.delete((await store.get('Assignment', 'bad', never)) as Resource, never);
    expect(await etcd.ctl('get', '--prefix', '/corrupt/assignment')).toBe('');
  });

  test('frees the name of an Assignment that was removed by hand', async () => {
    const store = await open('/by-hand');
    await store.create(anAssignment('one', 'web-0'), never);
    await etcd.ctl('del', '/by-hand/assignments/one/web-0');
    expect(await store.get('Assignment', 'web-0', never)).toBeUndefined();
    const again = await store.create(anAssignment('two', 'web-0'), never);
    expect(await store.get('Assignment', 'web-0', never)).toEqual(again);
  });

  test('keeps acknowledged writes through kill -9, and names itself while it is down', async () => {
    const store = await open();
    const watch = await follow(store, 'Unit');
    const acknowledged: Resource[] = [];
    const write = async () => {
      for (;;) acknowledged.push(await store.create(aUnit(), never));
    };
    const writers = [write(), write(), write()].map((writer) => writer.catch((error) => error));
    await watch.reaches(30);
    await etcd.kill();
    expect(await Promise.all([...writers, watch.ended])).toEqual(Array(4).fill(failure('Unavailable')));
    await expect(store.list('Unit', {}, never)).rejects.toThrow(
      `cannot use ${store.description}: connect ECONNREFUSED`,
    );
    await etcd.start();
    const { items } = await store.list('Unit', {}, never);
    expect(namesOf(items)).toEqual(expect.arrayContaining(namesOf(acknowledged)));
  });

  test('notices a frozen server in calls and in an idle watch, and recovers', async () => {
    const hasty = await openStore({ ...etcd.settings('/frozen'), storeTimeoutMs: 500 });
    const idle = await open('/frozen');
    const watch = await follow(idle, 'Unit');
    await eventually(() => hasty.create(aUnit(), never));
    await watch.reaches(1);
    etcd.freeze();
    try {
      await expect(hasty.create(aUnit(), never)).rejects.toEqual(failure('Unavailable'));
      await expect(hasty.get('Unit', 'web', never)).rejects.toThrow(`${hasty.description}: no answer in time`);
      expect(await watch.ended).toEqual(failure('Unavailable'));
    } finally {
      etcd.thaw();
    }
    await eventually(() => hasty.create(aUnit(), never));
  });

  test('ends watches when it is restored to an earlier revision', async () => {
    const store = await open();
    const identity = await store.identity(never);
    await store.create(aUnit('old'), never);
    const snapshot = await etcd.snapshot();
    await store.create(aUnit('new'), never);
    const { revision } = await store.list('Unit', {}, never);
    await etcd.restore(snapshot);
    expect(namesOf((await store.list('Unit', {}, never)).items)).toEqual(['old']);
    expect(await store.identity(never)).toEqual(identity);
    expect(String(await (await follow(store, 'Unit', {}, revision)).ended)).toContain('went back in time');
  });

  test('has a new identity after a wipe, and tells objects apart that share a name and a version', async () => {
    const store = await open();
    const begin = async () => {
      await etcd.wipe();
      return { identity: await store.identity(never), unit: await store.create(aUnit('web'), never) };
    };
    const [first, second] = [await begin(), await begin()];
    expect(second.identity.id).not.toBe(first.identity.id);
    expect(second.unit.metadata.resourceVersion).toBe(first.unit.metadata.resourceVersion);
    await expect(store.delete(first.unit, never)).rejects.toEqual(failure('Conflict'));
    expect(await store.get('Unit', 'web', never)).toEqual(second.unit);
  });
});
