import { once } from 'node:events';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { authorityCertificate, newKey, pemOf, serverCertificate } from '../../src/api/certificates.ts';
import { BACKLOG_BYTES } from '../../src/api/objects/feed.ts';
import { CREDENTIAL } from '../../src/crd/annotations.ts';
import { parseToken, pinnedMetadata, tokenLeaseName } from '../../src/crd/token.ts';
import { StoreError } from '../../src/store/store.ts';
import { eventually } from '../support/eventually.ts';
import { call } from '../support/http.ts';
import { MemoryStore } from '../support/memory-store.ts';
import { anAssignment, aUnit, failure, follow, never } from '../support/store-contract.ts';
import { serveStoreForTest } from '../support/store-server.ts';

const refusal = (code: string, text: string) =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

async function start() {
  const real = new MemoryStore();
  const server = await serveStoreForTest(real);
  const token = await server.issue('admin', {}, 'alice');
  return { ...server, real, token, admin: (await server.connect(token)).store };
}

async function listening(server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

describe('a client of a server', () => {
  test.each([
    ['has another authority', () => newKey(), false],
    ["shows the right authority's certificate beside its own", () => newKey(), true],
  ])('sends not a byte to one that %s', async (_, makeKey, borrows) => {
    const { token, connect, ca } = await start();
    const [authority, key, now] = [makeKey(), newKey(), new Date()];
    const chain = borrows ? ca : await authorityCertificate(authority, now);
    const cert = (await serverCertificate(authority, key, ['127.0.0.1'], now)) + chain;
    const received = [];
    const impostor = createTlsServer({ cert, key: pemOf(key), ALPNProtocols: ['h2'] }, (socket) =>
      socket.on('error', () => {}).on('data', (data) => received.push(data)),
    );
    const closed = once(impostor, 'connection').then(([socket]) => once(socket, 'close'));
    const { store } = await connect(token, { store: `https://${await listening(impostor)}` });
    await expect(store.identity(never)).rejects.toEqual(refusal('Unavailable', "not from the token's authority"));
    await closed;
    expect(received).toEqual([]);
  });

  test('refuses a certificate that has expired', async () => {
    const { connect, issue } = await serveStoreForTest(new MemoryStore(), { issuedAt: new Date('2020-01-01') });
    const { store } = await connect(await issue('admin'));
    await expect(store.identity(never)).rejects.toEqual(refusal('Unavailable', 'expired on Mar 31'));
  });

  test('passes over a server that is down, one that is mute and one without its store, for a write too', async () => {
    const { url, token, connect, real } = await start();
    const broken = new MemoryStore();
    vi.spyOn(broken, 'get').mockRejectedValue(new StoreError('Unavailable', 'the disk is gone'));
    const [mute, lost] = [await listening(createServer()), await serveStoreForTest(broken)];
    const settings = (...hosts) => ({ store: `https://${hosts.join(',')}`, storeTimeoutMs: 5000 });
    const writer = await connect(token, settings('127.0.0.1:1', mute, url));
    const made = await writer.store.create(aUnit(), never);
    expect(real.all('Unit')).toEqual([made]);
    const reader = await connect(token, settings(lost.url.slice(8), url));
    expect(await reader.store.get('Unit', made.metadata.name, never)).toEqual(made);
  });

  test('never repeats a write that may have arrived', async () => {
    const { url, token, connect, real } = await start();
    const second = await serveStoreForTest(real);
    const create = vi.spyOn(real, 'create').mockRejectedValueOnce(new StoreError('Unavailable', 'no answer'));
    const { store } = await connect(token, { store: `${url},${second.url}` });
    await expect(store.create(aUnit(), never)).rejects.toEqual(failure('Unavailable'));
    expect(create).toHaveBeenCalledOnce();
  });

  test('has its watch broken when the server stops', async () => {
    const { admin, api } = await start();
    const watch = await follow(admin, 'Unit');
    await admin.create(aUnit(), never);
    await watch.reaches(1);
    api.close();
    expect(await watch.ended).toEqual(failure('Unavailable'));
  });
});

describe('a server', () => {
  test('watches its store once for all clients, and sends each only its part', async () => {
    const { real, agent, admin } = await start();
    const upstream = vi.spyOn(real, 'watch');
    const names = ['a', 'b', 'c'];
    const agents = await Promise.all(names.map((name) => agent(name)));
    const watches = await Promise.all(agents.map(({ store }, i) => follow(store, 'Assignment', { machine: names[i] })));
    const all = await follow(admin, 'Assignment');
    for (const name of names) await real.delete(await real.create(anAssignment(name, `on-${name}`), never), never);
    await Promise.all([all.reaches(6), ...watches.map(({ reaches }) => reaches(2))]);
    expect(watches.map(({ summary }) => summary())).toEqual(
      names.map((name) => [`put on-${name}`, `delete on-${name}`]),
    );
    expect(upstream.mock.calls.filter(([kind]) => kind === 'Assignment')).toHaveLength(1);
  });

  test('drops a client that does not read, and goes on serving the others', async () => {
    const { real, admin, connect, token } = await start();
    const { store: slow } = await connect(token);
    const { revision } = await slow.list('Unit', {}, never);
    const stalled = slow.watch('Unit', {}, revision, never)[Symbol.asyncIterator]();
    const quick = await follow(admin, 'Unit');
    let unit = await real.create(aUnit(), never);
    await stalled.next();
    const count = (2 * BACKLOG_BYTES) / 2 ** 20;
    for (let index = 1; index <= count; index++) {
      unit = await real.update(unit, { spec: { content: String(index % 10).repeat(2 ** 20) } }, never);
      await quick.reaches(index + 1);
    }
    let seen = 0;
    const drain = async () => {
      for (;;) seen += (await stalled.next()).value.length;
    };
    await expect(drain()).rejects.toEqual(refusal('Expired', 'too far behind'));
    expect(seen).toBeLessThan(count / 2);
    expect((await slow.list('Unit', {}, never)).items).toEqual([unit]);
  });

  test('that cannot reach its store answers with errors, never with what it last knew', async () => {
    const { real, agent } = await start();
    const { store } = await agent('a');
    await store.identity(never);
    const own = await real.create(anAssignment('a'), never);
    const watch = await follow(store, 'Assignment', { machine: 'a' });
    const down = new StoreError('Unavailable', 'etcd is down');
    for (const method of ['get', 'list', 'identity']) vi.spyOn(real, method).mockRejectedValue(down);
    for (const request of [
      () => store.list('Assignment', { machine: 'a' }, never),
      () => store.get('Assignment', own.metadata.name, never),
      () => store.identity(never),
    ]) {
      await expect(request()).rejects.toEqual(refusal('Unavailable', 'etcd is down'));
    }
    real.breakWatches();
    expect(await watch.ended).toEqual(failure('Unavailable'));
    expect(watch.changes).toEqual([]);
  });

  test('refuses to watch on from a revision that a restore has undone', async () => {
    const { real, admin } = await start();
    const snapshot = real.snapshot();
    for (let count = 0; count < 3; count++) await admin.create(aUnit(), never);
    const { revision } = await admin.list('Unit', {}, never);
    real.restore(snapshot);
    const watch = await follow(admin, 'Unit', {}, revision);
    expect(await watch.ended).toEqual(failure('Expired'));
  });

  test("logs each of a person's writes under the token's name, on every route, and no token", async () => {
    const { admin, logged, url, ca, token, connect, issue, agent } = await start();
    const made = await admin.create(aUnit('web'), never);
    const { store: viewer } = await connect(await issue('viewer', {}, 'bob'));
    await expect(viewer.delete(made, never)).rejects.toEqual(failure('Denied'));
    await call(`${url}/fleet/v1/units/web.service`, {
      method: 'DELETE',
      ca,
      headers: { authorization: `Bearer ${token}` },
    });
    await (await agent('a', { token: await issue('join', {}, 'rack') })).store.identity(never);
    const audits = logged.filter(({ message }) => message === 'audit');
    expect(audits.map(({ by, op, object, outcome }) => `${by} ${op} ${object}: ${outcome}`)).toEqual([
      'alice create unit/web: done',
      'bob delete unit/web: bob may not delete Unit web: a viewer only reads',
      'alice DELETE /fleet/v1/units/web.service: 204',
      'rack join machine/a: done',
    ]);
    expect(JSON.stringify(logged)).not.toContain(parseToken(token).secret);
  });
});

describe('an open watch ends', () => {
  test('when its token is revoked, through another server too', async () => {
    const { real, admin, token, url, ca, logged } = await start();
    const watch = await follow(admin, 'Unit');
    const dashboard = call(`${url}/dashboard/events`, { ca, headers: { authorization: `Bearer ${token}` } }).catch(
      String,
    );
    await admin.create(aUnit(), never);
    await watch.reaches(1);
    await real.delete(real.peek('Lease', tokenLeaseName('alice')), never);
    expect(await watch.ended).toEqual(refusal('Denied', 'revoked'));
    await expect(admin.identity(never)).rejects.toEqual(refusal('Denied', 'revoked'));
    expect(logged.filter(({ op }) => op === 'authenticate')).toMatchObject([{ by: 'alice' }]);
    expect(await dashboard).not.toMatchObject({ status: 200 });
  });

  test('when its token expires', async () => {
    const { connect, issue } = await start();
    const expires = Date.now() + 3_600_000;
    const { store } = await connect(await issue('viewer', { expires: new Date(expires).toISOString() }));
    const { revision } = await store.list('Unit', {}, never);
    vi.useFakeTimers({ toFake: ['Date'], now: expires - 500, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    expect(await (await follow(store, 'Unit', {}, revision)).ended).toEqual(refusal('Denied', 'expired'));
  });

  test('when its Machine is deleted, and the host gets back in only while its join token works', async () => {
    const { real, agent, issue } = await start();
    const { store } = await agent('a', { token: await issue('join', {}, 'rack') });
    const watch = await follow(store, 'Assignment', { machine: 'a' });
    const left = await real.create(anAssignment('a'), never);
    await watch.reaches(1);
    await real.delete(real.peek('Machine', 'a'), never);
    expect(await watch.ended).toEqual(refusal('Denied', 'the Machine deleted'));
    await expect(store.identity(never)).rejects.toEqual(refusal('Denied', 'still has Assignments'));
    await real.delete(left, never);
    expect(await store.get('Machine', 'a', never)).toEqual(real.peek('Machine', 'a'));

    await real.delete(real.peek('Lease', tokenLeaseName('rack')), never);
    await store.identity(never);
    await real.delete(real.peek('Machine', 'a'), never);
    await eventually(() =>
      expect(store.identity(never)).rejects.toEqual(refusal('Denied', 'rack is wrong, or was revoked')),
    );
    expect(real.all('Machine')).toEqual([]);
  });
});

describe('a join token', () => {
  const joins = async (backend) => (await backend).store.identity(never);

  test('takes over no Machine, by its name or by its machine ID', async () => {
    const { real, agent, issue } = await start();
    await joins(agent('a', { machineID: '0123456789abcdef' }));
    await real.create({ ...aUnit('declared'), kind: 'Machine', spec: {} }, never);
    const before = real.all('Machine');
    for (const [name, options, text] of [
      ['a', {}, 'another host has joined under that name'],
      ['a', { machineID: '0123456789abcdef' }, 'another host has joined under that name'],
      ['a', { token: await issue('join', { machine: 'a' }) }, 'another host has joined under that name'],
      ['declared', {}, '--machine declared'],
      ['b', { machineID: '0123456789abcdef' }, 'is that of a'],
      ['b', { machineID: '01234567' }, 'is that of a'],
      ['b', { machineID: 'declared' }, 'is that of declared'],
      ['0123456789abcdef', { machineID: 'other' }, 'is that of a'],
      ['b', { token: await issue('join', { machine: 'declared' }) }, 'it is for the machine declared'],
    ]) {
      await expect(joins(agent(name, options))).rejects.toEqual(refusal('Denied', text));
    }
    expect(real.all('Machine')).toEqual(before);
    await joins(agent('declared', { token: await issue('join', { machine: 'declared' }) }));
  });

  test('is traded once: the credential outlasts it, and the store has neither secret', async () => {
    const { real, agent, issue } = await start();
    const [token, disk] = [await issue('join', {}, 'rack'), { text: undefined }];
    await joins(agent('a', { token, disk }));
    const everything = JSON.stringify([...real.snapshot().objects]);
    for (const each of [token, JSON.parse(disk.text).token]) expect(everything).not.toContain(parseToken(each).secret);
    await real.delete(real.peek('Lease', tokenLeaseName('rack')), never);
    await joins(agent('a', { token, disk }));
  });

  test('leaves a pin in force when it replaces a credential', async () => {
    const { real, agent, issue } = await start();
    await joins(agent('a', { token: await issue('join', { metadata: { role: 'web' } }) }));
    const machine = real.peek('Machine', 'a');
    const { [CREDENTIAL]: _, ...annotations } = machine.metadata.annotations;
    await real.update(machine, { annotations }, never);
    await joins(agent('a', { token: await issue('join', { machine: 'a' }) }));
    expect(pinnedMetadata(real.peek('Machine', 'a'))).toEqual({ role: 'web' });
  });

  test('can be used again when the answer was lost, but not by a clone of the disk', async () => {
    const { real, agent } = await start();
    const [create, disk] = [real.create.bind(real), { text: undefined }];
    const { store } = await agent('a', { disk });
    vi.spyOn(real, 'create').mockImplementationOnce(async (...args) => {
      await create(...args);
      throw new StoreError('Unavailable', 'no answer');
    });
    await expect(store.identity(never)).rejects.toEqual(failure('Unavailable'));
    await store.identity(never);
    await expect(joins(agent('a', { disk, machineID: 'cloned' }))).rejects.toEqual(failure('Denied'));
  });
});

describe('logs through a server', () => {
  async function withAgent(journal) {
    const server = await start();
    const { store, servers } = await server.agent('a');
    await store.identity(never);
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    for (const serve of servers.serveLogs('a', journal)) serve(stop.signal).catch(() => {});
    const { logs } = await server.connect(await server.issue('viewer'));
    const open = () =>
      eventually(async () => {
        const reader = logs.read('a', { unitName: 'web.service' }, never)[Symbol.asyncIterator]();
        return { reader, first: (await reader.next()).value };
      });
    return { ...server, logs, open, stop };
  }

  test('are read no faster than they are taken, stop with their reader, and pass through no store', async () => {
    let [produced, ended] = [0, false];
    const { open, real } = await withAgent(async function* () {
      try {
        for (; produced < 1000; produced++) yield ['x'.repeat(60_000)];
      } finally {
        ended = true;
      }
    });
    const writes = { ...real.writes };
    const { reader } = await open();
    for (let count = 0; count < 50; count++) await reader.next();
    await reader.return();
    await eventually(() => ended);
    expect(produced).toBeLessThan(100);
    expect(real.writes).toEqual(writes);
  });

  test("end with the agent's refusal, or with its connection", async () => {
    let fails = true;
    const { open, stop, logs } = await withAgent(async function* (_, signal) {
      yield ['one'];
      if (fails) throw new Error('the journal is gone');
      await once(signal, 'abort');
    });
    await expect((await open()).reader.next()).rejects.toThrow('the journal is gone');
    fails = false;
    const { reader, first } = await open();
    expect(first).toEqual(['one']);
    stop.abort();
    await expect(reader.next()).rejects.toThrow('the agent of a has disconnected');
    await expect(logs.read('b', { unitName: 'web.service' }, never).next()).rejects.toEqual(failure('NotFound'));
  });
});
