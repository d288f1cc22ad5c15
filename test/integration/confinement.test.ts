import { once } from 'node:events';
import { connect } from 'node:http2';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KUBECTL_LAST_APPLIED } from '../../src/crd/annotations.ts';
import { KINDS } from '../../src/crd/kinds.ts';
import { effectiveMetadata } from '../../src/crd/machine.ts';
import { API_VERSION, decode, KIND_NAMES } from '../../src/crd/resource.ts';
import { call as callSchema, STORE_PATH } from '../../src/store/http/protocol.ts';
import { call } from '../support/http.ts';
import { MemoryStore } from '../support/memory-store.ts';
import { failure, follow, never } from '../support/store-contract.ts';
import { serveStoreForTest } from '../support/store-server.ts';

const HUSH = 'hushhush';
const probe = { httpGet: { port: 80, httpHeaders: [{ name: 'Key', value: HUSH }] } };
const WORKLOAD = {
  unitName: 'web.service',
  content: '[Service]\nExecStart=/bin/true\n',
  files: { env: HUSH },
  hostFiles: { '/etc/app': { content: HUSH } },
  secrets: { key: { age: `-----BEGIN AGE ENCRYPTED FILE-----\n${HUSH}\n-----END AGE ENCRYPTED FILE-----` } },
  artifacts: {
    app: {
      url: `https://me:${HUSH}@example.com/app?sig=${HUSH}`,
      sha256: 'a'.repeat(64),
      headers: [{ name: 'Key', value: HUSH }],
    },
  },
  readinessProbe: probe,
  livenessProbe: probe,
  fromALaterVersion: HUSH,
};
const placed = (machine, unit = machine) => ({
  machine,
  unit,
  unitName: `${unit}.service`,
  revision: unit,
  desiredState: 'launched',
  onMachineLoss: 'move',
  sealed: HUSH,
});
const reportOf = (machine, more = {}) => ({
  agent: { id: `${machine}-id`, bootID: 'b', version: '1', format: 1, ...more },
});

/** For each kind: the name and spec of what goes with a machine, and a status for it. */
const objectsOf = (machine) => ({
  Unit: [machine, WORKLOAD, {}],
  Revision: [machine, WORKLOAD, {}],
  Machine: [machine, {}, reportOf(machine)],
  Assignment: [`${machine}.0`, placed(machine), { observedGeneration: 1, bootID: 'b', outcome: 'Ready' }],
  Lease: [`machine-${machine}`, { holderIdentity: machine }, {}],
  Source: [machine, { repo: `https://me:${HUSH}@example.com/repo` }, {}],
});
const draftOf = (kind, name, spec, annotations?) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name, annotations },
  spec,
});

/** Two machines, `own` and `other`, each with one object of every kind. The agent is that of `own`. */
async function start(grant = {}) {
  const real = new MemoryStore();
  const server = await serveStoreForTest(real);
  const disk = { text: undefined };
  const agent = await server.agent('own', { disk, token: await server.issue('join', grant) });
  for (const { store } of [agent, await server.agent('other')]) await store.identity(never);
  for (const [kind, [name, spec]] of ['own', 'other'].flatMap((machine) => Object.entries(objectsOf(machine)))) {
    if (kind !== 'Machine') await real.create(draftOf(kind, name, spec, { [KUBECTL_LAST_APPLIED]: HUSH }), never);
  }
  const tokens = { agent: JSON.parse(disk.text).token, nobody: undefined };
  for (const role of ['admin', 'viewer', 'join']) tokens[role] = await server.issue(role);
  const session = connect(server.url, { ca: server.ca });
  onTestFinished(() => session.destroy());

  /** As any program could. A stream that stays open is read no further than its first frame. */
  function post(role, body, headers = {}) {
    const authorization = tokens[role] && `Bearer ${tokens[role]}`;
    const stream = session.request({ ':method': 'POST', ':path': STORE_PATH, authorization, ...headers });
    stream.on('error', () => {});
    if (!stream.writableEnded)
      stream.end(typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body));
    return stream;
  }
  const statusOf = async (stream) => (await once(stream, 'response'))[0][':status'];
  return { ...server, real, agent: agent.store, tokens, post, statusOf };
}

const READS = ['get', 'list', 'list-partition', 'watch', 'watch-partition'];
const OPERATIONS = [...READS, 'create', 'update', 'updateStatus', 'delete'];

/** All that an agent may do, and only to what goes with its own machine. */
const AGENT_MAY = {
  Unit: [],
  Revision: ['get'],
  Machine: ['get', 'list-partition', 'watch-partition', 'updateStatus', 'delete'],
  Assignment: ['get', 'list-partition', 'watch-partition', 'updateStatus'],
  Lease: ['get', 'create', 'update'],
  Source: [],
};
const MAY = {
  admin: () => true,
  viewer: (_, operation) => READS.includes(operation),
  agent: (kind, operation, owner) => owner === 'own' && AGENT_MAY[kind].includes(operation),
  join: () => false,
  nobody: () => false,
};

describe.each(Object.keys(MAY))('the role %s', (role) => {
  test.each(KIND_NAMES)('may do only its part with a %s, its own or not', async (kind) => {
    const [wanted, found] = [{}, {}];
    const { real, post, statusOf } = await start();
    const initial = real.snapshot();
    for (const owner of ['other', 'own']) {
      for (const operation of OPERATIONS) {
        const [name, spec, status] = objectsOf(owner)[kind];
        const [op, partition] = operation.split('-');
        const { uid, resourceVersion } = (real.peek(kind, name) ?? initial.objects.get(`${kind}/${name}`)).metadata;
        const selector = partition ? { machine: owner } : {};
        const before = real.snapshot().revision;
        // A watch from before time began is answered at once, whoever may have it.
        const stream = post(role, { op, kind, name, uid, resourceVersion, spec, status, selector, after: '0' });
        const [code, answer] = await Promise.all([statusOf(stream), text(stream)]);
        const denied = code === 401 || code === 403;
        if (denied) expect([real.snapshot().revision, answer.split('\n').length]).toEqual([before, 2]);
        else expect(answer).toMatch(op === 'watch' ? /"Expired"/ : op === 'create' ? /"AlreadyExists"/ : /"done":true/);
        found[`${operation} ${owner}`] = !denied;
        wanted[`${operation} ${owner}`] = MAY[role](kind, operation, owner);
      }
    }
    expect(found).toEqual(wanted);
  });

  test('may do only its part beside the objects', async () => {
    const { post, statusOf, url, ca, tokens } = await start();
    const calls = {
      identity: { op: 'identity' },
      join: { op: 'join', machine: 'new', machineID: 'new-id', sha256: 'a'.repeat(64) },
      'read logs': { op: 'logs', machine: 'own', query: { unitName: 'own.service' } },
      'send own logs': { op: 'logLines', machine: 'own', id: 1, lines: [] },
      "send another's logs": { op: 'logLines', machine: 'other', id: 1, lines: [] },
      'read a token': { op: 'get', kind: 'Lease', name: 'token-x' },
      'make a token': { op: 'create', kind: 'Lease', name: 'token-x', spec: {} },
      'take the leadership': { op: 'create', kind: 'Lease', name: 'leader', spec: {} },
    };
    const codes = {};
    for (const [name, body] of Object.entries(calls)) codes[name] = await statusOf(post(role, body));
    const headers = tokens[role] ? { authorization: `Bearer ${tokens[role]}` } : {};
    for (const route of ['GET /fleet/v1/units', 'GET /dashboard/units/own', 'DELETE /fleet/v1/units/web.service']) {
      const [method, path] = route.split(' ');
      codes[route] = (await call(url + path, { method, ca, headers })).status;
    }
    const reads = ['identity', 'read logs', 'read a token', 'GET /fleet/v1/units', 'GET /dashboard/units/own'];
    const allowed = Object.keys(codes).filter((name) => ![401, 403].includes(codes[name]));
    expect(allowed).toEqual(
      {
        admin: Object.keys(codes).filter((name) => name !== 'join'),
        viewer: reads,
        agent: ['identity', 'send own logs'],
        join: ['join'],
        nobody: [],
      }[role],
    );
    if (role !== 'admin')
      expect([401, 403]).toContain(await statusOf(post(role, { op: 'logRequests', machine: 'other' })));
  });
});

describe('a viewer', () => {
  test('is shown valid objects with no file, secret or credential in them, by any route', async () => {
    const { real, connect, tokens, url, ca } = await start();
    const { store } = await connect(tokens.viewer);
    const watch = await follow(store, 'Machine');
    const hold = { token: 't', message: 'm', unadopted: [placed('own')] };
    await real.updateStatus(real.peek('Machine', 'own'), reportOf('own', { hold }), never);
    await watch.reaches(1);
    const listed = (await Promise.all(KIND_NAMES.map((kind) => store.list(kind, {}, never)))).flatMap(
      ({ items }) => items,
    );
    expect(listed.filter((each) => !decode(KINDS[each.kind], each).valid)).toEqual([]);
    await real.create(draftOf('Unit', 'broken', { content: 1, files: { env: HUSH } }), never);
    const headers = { authorization: `Bearer ${tokens.viewer}` };
    const pages = ['/dashboard/units/own', '/fleet/v1/units'].map((path) => call(url + path, { ca, headers }));
    const shown = [
      listed,
      watch.changes,
      await store.get('Unit', 'broken', never),
      (await Promise.all(pages)).map(({ text }) => text),
    ];
    expect(JSON.stringify(shown)).toContain('ExecStart');
    expect(JSON.stringify(shown)).not.toContain(HUSH);
  });
});

describe('an agent', () => {
  test("sees only the outline of its instance's other copy", async () => {
    const { real, agent } = await start();
    await real.create(draftOf('Assignment', 'own.1', placed('other', 'own')), never);
    const seen = await agent.get('Assignment', 'own.1', never);
    expect(seen.spec).toEqual({ ...placed('other', 'own'), revision: '', sealed: undefined });
  });

  test('cannot slip a spec or a condition in beside its report, or report as another host', async () => {
    const { real, agent } = await start();
    const machine = real.peek('Machine', 'own');
    for (const status of [{ ...reportOf('own'), node: { labels: { role: 'db' } } }, reportOf('other'), { agent: 1 }]) {
      await expect(agent.updateStatus(machine, status, never)).rejects.toEqual(failure('Denied'));
    }
    await agent.updateStatus({ ...machine, spec: { metadata: { role: 'db' } } }, reportOf('own'), never);
    expect(real.peek('Machine', 'own').spec).toEqual({});
    const foreign = real.peek('Assignment', 'other.0');
    const disguised = { ...foreign, spec: placed('own') };
    await expect(agent.updateStatus(disguised, objectsOf('own').Assignment[2], never)).rejects.toEqual(
      failure('Denied'),
    );
  });

  test('cannot store what is too deep for others to read', async () => {
    const { real, agent } = await start();
    const spec = { later: JSON.parse('['.repeat(1000) + ']'.repeat(1000)) };
    await expect(agent.update(real.peek('Lease', 'machine-own'), { spec }, never)).rejects.toEqual(failure('Invalid'));
  });

  test('has the metadata that its join token pins, whatever it reports', async () => {
    const { real, agent } = await start({ metadata: { role: 'web' } });
    await agent.updateStatus(
      real.peek('Machine', 'own'),
      reportOf('own', { metadata: { role: 'db', pci: 'yes' } }),
      never,
    );
    expect(effectiveMetadata(real.peek('Machine', 'own'))).toEqual({ role: 'web' });
  });
});

test('no call, however malformed, breaks the server or lets a lesser role change or see what it may not', async () => {
  const { real, post, logged, statusOf } = await start();
  const foreign = () => [...real.snapshot().objects].filter(([key]) => /other|^(Unit|Revision|Source)/.test(key));
  const before = foreign();
  const word = fc.oneof(
    fc.constantFrom('own', 'other', 'own.0', 'other.0', 'machine-other', '../other', '__proto__', ''),
    fc.string(),
  );
  const anything = fc.jsonValue({ maxDepth: 3 });
  const mostly = (usual) => fc.oneof({ arbitrary: usual, weight: 15 }, { arbitrary: anything, weight: 1 });
  const versions = [...real.snapshot().objects.values()].map(({ kind, metadata }) => ({
    kind,
    ...metadata,
    labels: undefined,
  }));
  const shaped = fc.record({
    op: mostly(fc.constantFrom(...callSchema.options.map(({ shape }) => shape.op.value))),
    kind: mostly(fc.constantFrom(...KIND_NAMES)),
    name: mostly(word),
    uid: mostly(word),
    resourceVersion: mostly(word),
    machine: mostly(word),
    machineID: mostly(word),
    sha256: fc.constant('a'.repeat(64)),
    selector: mostly(fc.record({ machine: word }, { requiredKeys: [] })),
    after: mostly(fc.constantFrom('0', '9'.repeat(16), '-1')),
    query: mostly(fc.record({ unitName: word })),
    id: mostly(fc.integer()),
    lines: mostly(fc.array(word)),
    spec: anything,
    status: anything,
  });
  const aimed = fc.tuple(shaped, fc.constantFrom(...versions)).map(([body, target]) => ({ ...body, ...target }));
  const nested = fc.constant(
    `{"op":"create","kind":"Lease","name":"machine-own","spec":{"a":${'['.repeat(1e5)}${']'.repeat(1e5)}}}`,
  );
  const body = fc.oneof(
    { arbitrary: shaped, weight: 20 },
    { arbitrary: aimed, weight: 20 },
    anything,
    fc.uint8Array(),
    nested,
  );
  const headers = fc.oneof(
    { arbitrary: fc.constant({}), weight: 20 },
    fc.constantFrom(
      { ':method': 'GET' },
      { ':path': '/%' },
      { origin: 'https://example.com' },
      { authorization: 'Bearer flotilla1.admin' },
    ),
  );
  const codes = new Set();
  const tries = fc.asyncProperty(
    fc.constantFrom('viewer', 'agent', 'agent', 'join', 'nobody'),
    body,
    headers,
    async (role, sent, extra) => {
      // These two would rightly stay open, or end the agent's part in the test.
      fc.pre(
        role !== 'agent' ||
          !(sent?.op === 'logRequests' || (sent?.op === 'delete' && sent.kind === 'Machine' && sent.name === 'own')),
      );
      const stream = post(role, sent, extra);
      const [code, answer] = await Promise.all([statusOf(stream), text(stream)]);
      codes.add(code);
      expect(JSON.parse(answer.trimEnd().split('\n').at(-1))).toSatisfy(({ done, error }) => done || error.message);
      expect(code).not.toBe(500);
      if (role !== 'agent') expect(answer).not.toContain(HUSH);
    },
  );
  await fc.assert(tries, { seed: 18, numRuns: 3000 });
  expect([...codes]).toEqual(expect.arrayContaining([200, 400, 401, 403, 404, 409]));
  expect(foreign().slice(0, before.length)).toEqual(before);
  expect(logged.filter(({ message }) => message !== 'audit')).toEqual([]);
});
