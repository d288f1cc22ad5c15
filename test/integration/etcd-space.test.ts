import { describe, expect, onTestFinished, test } from 'vitest';
import { openBackend } from '../../src/config/open-backend.ts';
import { AssignmentKind } from '../../src/crd/assignment.ts';
import { draft } from '../../src/crd/resource.ts';
import { flotilla, startFlotilla } from '../support/cli.ts';
import { assignmentSpec } from '../support/command-store.ts';
import { type EtcdOptions, startEtcd } from '../support/etcd.ts';
import { eventually } from '../support/eventually.ts';
import { samplesOf } from '../support/metrics.ts';
import { openStore, PATIENT } from '../support/open-store.ts';
import { freePort } from '../support/ports.ts';
import { aUnit, failure, follow, namesOf, never, unique } from '../support/store-contract.ts';
import { requires } from '../support/tools.ts';

const QUOTA = 2 ** 20;
const FULL = /etcd is out of space.*compact and defragment it, then disarm/;
const sized = (bytes: number, name = unique()) => ({ ...aUnit(name), spec: { content: 'x'.repeat(bytes) } });

async function smallEtcd(options: EtcdOptions = {}) {
  const etcd = await startEtcd({ ...options, flags: [`--quota-backend-bytes=${QUOTA}`] });
  onTestFinished(() => etcd.stop());
  return etcd;
}

async function serve(store: string, ...flags: string[]) {
  const address = `127.0.0.1:${await freePort()}`;
  const server = startFlotilla(['server', '--store', store, '--health-listen', address, ...flags]);
  onTestFinished(async () => void (await server.stop('SIGKILL')));
  const scrape = async () => samplesOf(await (await fetch(`http://${address}/metrics`)).text(), 'flotilla_store_');
  return { ...server, scrape };
}

describe.runIf(requires('etcd', 'etcdctl', 'openssl'))('etcd and its quota', () => {
  test('batched puts stop at it; reads, watches and deletes go on', async () => {
    const store = await openStore((await smallEtcd()).settings());
    await store.identity(never);
    const [web, db, kept] = await Promise.all(['web', 'db', 'kept'].map((name) => store.create(aUnit(name), never)));
    await store.create(draft(AssignmentKind, { name: 'one' }, assignmentSpec('web', 'web.service', 'a')), never);
    const batch = () => Promise.allSettled([1, 2, 3].map(() => store.create(sized(100_000), never)));
    await eventually(async () => (await batch()).every(({ status }) => status === 'rejected'));

    await expect(store.create(aUnit(), never)).rejects.toThrow(FULL);
    await expect(store.updateStatus(web, {}, never)).rejects.toThrow(FULL);
    const { items, revision } = await store.list('Unit', {}, never);
    expect(items.length).toBeLessThan(30);
    expect(namesOf(await Promise.all(['db', 'web'].map((name) => store.get('Unit', name, never))))).toEqual([
      'db',
      'web',
    ]);
    expect(await store.get('Assignment', 'one', never)).toBeDefined();

    const watch = await follow(store, 'Unit', {}, revision);
    const stale = { ...kept, metadata: { ...kept.metadata, uid: 'another' } };
    const mixed = [
      store.delete(web, never),
      store.create(aUnit(), never),
      store.delete(db, never),
      store.delete(stale, never),
    ];
    expect(await Promise.allSettled(mixed)).toMatchObject([
      { status: 'fulfilled' },
      { status: 'rejected' },
      { status: 'fulfilled' },
      { reason: failure('Conflict') },
    ]);
    await watch.reaches(2);
  });

  test('one object that would pass it is refused, and so is every batch while the alarm is raised', async () => {
    const store = await openStore((await smallEtcd()).settings());
    await store.identity(never);
    await expect(store.create(sized(QUOTA), never)).rejects.toThrow(FULL);
    await Promise.all([1, 2].map(() => expect(store.create(aUnit(), never)).rejects.toThrow(FULL)));
    expect((await store.list('Unit', {}, never)).items).toEqual([]);
  });

  test('status and metrics warn before it, and name the alarm', async () => {
    const etcd = await smallEtcd();
    const { store, upkeep } = await openBackend({ ...PATIENT, ...etcd.settings('/neighbour') });
    onTestFinished(() => store.close());
    const server = await serve(etcd.url);
    const status = async () => (await flotilla(['status', '--store', etcd.url])).stdout;
    await eventually(async () => expect(await status()).toMatch(/Size: .* \d+% of a quota of 1.0 MiB\n.*good\n$/s));
    while ((await upkeep.space(never)).usedBytes <= QUOTA * 0.7) await store.create(sized(10_000), never);
    await eventually(async () => expect(await status()).toMatch(/good.*etcd is running out of space/s));
    const scraped = await server.scrape();
    expect(scraped['flotilla_store_size_bytes{store="etcd"}']).toBeGreaterThan(QUOTA * 0.7);
    expect(scraped).toMatchObject({
      'flotilla_store_quota_bytes{store="etcd"}': QUOTA,
      'flotilla_store_alarm{alarm="NOSPACE"}': 0,
    });

    await expect(store.create(sized(QUOTA / 2), never)).rejects.toThrow(FULL);
    expect(await flotilla(['status', '--check', '--store', etcd.url])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('store: etcd is out of space and has raised the alarm NOSPACE'),
    });
    expect(await server.scrape()).toMatchObject({ 'flotilla_store_alarm{alarm="NOSPACE"}': 1 });
  });

  test('a user who is not root learns it, over mutual TLS', async () => {
    const etcd = await smallEtcd({ tls: 'mutual', password: 'secret' });
    await etcd.ctl('role', 'add', 'own');
    await etcd.ctl('role', 'grant-permission', 'own', '--prefix', 'readwrite', '/flotilla/');
    await etcd.ctl('user', 'add', 'own:secret');
    await etcd.ctl('user', 'grant-role', 'own', 'own');
    const { store, upkeep } = await openBackend({ ...PATIENT, ...etcd.settings(), etcdUsername: 'own' });
    onTestFinished(() => store.close());
    await upkeep.checkServer(never);
    await expect(store.create(sized(QUOTA), never)).rejects.toThrow(FULL);
    expect(await upkeep.space(never)).toMatchObject({ quotaBytes: QUOTA, quotaAssumed: false, alarms: ['NOSPACE'] });
  });

  test('--etcd-compact makes the leader drop old history, and watches go on', async () => {
    const etcd = await smallEtcd();
    const store = await openStore(etcd.settings());
    const watch = await follow(store, 'Machine');
    const server = await serve(etcd.url, '--etcd-compact', '--ttl', '2s');
    await eventually(() => expect(etcd.ctl('get', '/', '--rev=2')).rejects.toThrow('has been compacted'));
    await etcd.ctl('get', '/', `--rev=${(await etcd.revision()) - 3}`);
    await store.create({ ...aUnit('a'), kind: 'Machine', spec: {} }, never);
    await watch.reaches(1);
    expect(server.output.stderr).not.toMatch(/cannot (watch|compact)/);
  });
});

test('--etcd-compact is refused on another store', async () => {
  expect(await flotilla(['server', '--etcd-compact', '--store', 'sqlite:/dev/null/store.db'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--etcd-compact needs an etcd'),
  });
});
