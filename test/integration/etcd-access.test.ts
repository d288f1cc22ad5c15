import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { Resource } from '../../src/crd/resource.ts';
import { createAuthority } from '../support/certificates.ts';
import { type Etcd, type EtcdMember, type EtcdOptions, startEtcd } from '../support/etcd.ts';
import { eventually } from '../support/eventually.ts';
import { openStore } from '../support/open-store.ts';
import { aUnit, failure, follow, namesOf, never, unique } from '../support/store-contract.ts';
import { requires } from '../support/tools.ts';

const runnable = requires('etcd', 'etcdctl', 'openssl');

async function etcdForTest(options: EtcdOptions) {
  const etcd = await startEtcd(options);
  onTestFinished(() => etcd.stop());
  return etcd;
}

describe.runIf(runnable)('three etcd members', () => {
  let etcd: Etcd;
  beforeAll(async () => {
    etcd = await startEtcd({ members: 3 });
  });
  afterAll(() => etcd?.stop());

  test.each([
    ['dead', (member: EtcdMember) => member.kill(), (member: EtcdMember) => member.start()],
    ['frozen', (member: EtcdMember) => member.freeze(), (member: EtcdMember) => member.thaw()],
  ])('keep serving whichever one is %s', async (_, fail, recover) => {
    const settings = { ...etcd.settings(`/${unique()}`), storeTimeoutMs: 2000 };
    const store = await openStore(settings);
    const acknowledged: Resource[] = [await eventually(() => store.create(aUnit(), never))];
    // The store cannot tell which member it uses, but failing each in turn includes that one.
    for (const member of etcd.members) {
      await fail(member);
      const newcomer = await openStore(settings);
      acknowledged.push(
        ...(await Promise.all([store, newcomer].map((each) => eventually(() => each.create(aUnit(), never))))),
      );
      await recover(member);
    }
    const { items } = await eventually(() => store.list('Unit', {}, never));
    expect(namesOf(items)).toEqual(expect.arrayContaining(namesOf(acknowledged)));
  });

  test('end a watch and refuse stale reads on a member that lost its quorum', async () => {
    const [survivor, ...others] = etcd.members;
    const store = await openStore({ store: `etcd://${survivor?.endpoint}/minority` });
    await eventually(() => store.identity(never));
    const watch = await follow(store, 'Unit');
    await store.create(aUnit('web'), never);
    await watch.reaches(1);
    await Promise.all(others.map((member) => member.kill()));
    expect(await watch.ended).toEqual(failure('Unavailable'));
    await expect(store.get('Unit', 'web', never)).rejects.toThrow('no leader');
  });
});

describe.runIf(runnable)('etcd with TLS', () => {
  test('needs a trusted server and, if it asks, a client certificate', async () => {
    const etcd = await etcdForTest({ tls: 'mutual' });
    const store = await openStore(etcd.settings());
    const watch = await follow(store, 'Unit');
    await store.create(aUnit(), never);
    await watch.reaches(1);

    const stranger = createAuthority(join(etcd.folder, 'stranger'));
    const { certFile, keyFile } = stranger.issue('client');
    const attempt = async (changes: object) => (await openStore({ ...etcd.settings(), ...changes })).identity(never);
    await expect(attempt({ etcdCaFile: stranger.caFile })).rejects.toThrow(/cannot use etcds:.*certificate/);
    for (const client of [{}, { etcdCertFile: certFile, etcdKeyFile: keyFile }]) {
      await expect(attempt({ etcdCertFile: undefined, etcdKeyFile: undefined, ...client })).rejects.toThrow(
        `cannot use ${store.description}`,
      );
    }
    await expect(attempt({ etcdKeyFile: keyFile })).rejects.toThrow(/cannot use .*client.crt with .*client.key/);
    await expect(attempt({ store: etcd.url.replace('127.0.0.1', 'localhost') })).resolves.toBeDefined();
  });

  test('refuses a certificate that is for another address', async () => {
    const etcd = await etcdForTest({ tls: 'server', address: '127.0.0.2' });
    await (await openStore(etcd.settings())).identity(never);
    etcd.authority?.issue('server');
    await etcd.restart();
    await expect((await openStore(etcd.settings())).identity(never)).rejects.toThrow(
      "127.0.0.2 is not in the cert's list",
    );
  });
});

describe.runIf(runnable)('etcd with passwords', () => {
  test('renews a token that has expired, for writes and for watches', async () => {
    const etcd = await etcdForTest({ password: 'secret', flags: ['--auth-token-ttl=1'] });
    const store = await openStore(etcd.settings());
    const { revision } = await store.list('Unit', {}, never);
    const idle = () => new Promise((resolve) => setTimeout(resolve, 2500));
    await idle();
    await store.create(aUnit('first'), never);
    await idle();
    const watch = await follow(store, 'Unit', {}, revision);
    await watch.reaches(1);
    await etcd.restart();
    await eventually(() => store.create(aUnit(), never));
  });

  test('works with a role limited to its prefix, and says when it is denied', async () => {
    const etcd = await etcdForTest({ password: 'secret' });
    for (const access of ['read', 'readwrite']) {
      await etcd.ctl('role', 'add', access);
      await etcd.ctl('role', 'grant-permission', access, '--prefix', access, '/flotilla/');
      await etcd.ctl('user', 'add', `${access}:hunter2`);
      await etcd.ctl('user', 'grant-role', access, access);
    }
    const as = (etcdUsername?: string, etcdPassword?: string) =>
      openStore({ store: etcd.url, etcdUsername, etcdPassword });
    const [writer, reader] = [await as('readwrite', 'hunter2'), await as('read', 'hunter2')];
    await writer.identity(never);
    const watch = await follow(reader, 'Unit');
    await writer.create(aUnit(), never);
    await watch.reaches(1);
    await expect(reader.create(aUnit(), never)).rejects.toEqual(failure('Denied'));
    await expect((await as()).identity(never)).rejects.toEqual(failure('Denied'));
    const wrong = await (await as('read', 'hunter3')).identity(never).catch((error) => error);
    expect(wrong).toMatchObject({ code: 'Denied', message: expect.stringContaining('invalid user ID or password') });
    expect(wrong.message).not.toContain('hunter3');
  });
});
