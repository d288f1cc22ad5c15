import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { machineAliases } from '../../src/controllers/aliases/machine-aliases.ts';
import { StoreError } from '../../src/store/store.ts';
import { context, serveApi, TOKEN } from '../support/api.ts';
import { eventually } from '../support/eventually.ts';
import { call } from '../support/http.ts';

const sleeping = (seconds = 9) => [{ section: 'Service', name: 'ExecStart', value: `/bin/sleep ${seconds}` }];
const content = '# kept\n[Service]\nExecStart=/bin/sleep 9\n';

describe('units', () => {
  test('are ordinary Units, which a read sees at once', async () => {
    const { fleet, store } = await serveApi();
    expect((await fleet('GET', 'units')).json).toEqual({});
    expect((await fleet('PUT', 'units/My_App%401.service', { options: sleeping() })).status).toBe(201);
    expect(store.all('Unit').map(({ spec }) => spec)).toEqual([
      { unitName: 'My_App@1.service', desiredState: 'inactive', content: '[Service]\nExecStart=/bin/sleep 9\n' },
    ]);
    expect((await fleet('PUT', 'units/My_App@1.service', { desiredState: 'loaded' })).status).toBe(204);
    const entity = { name: 'My_App@1.service', desiredState: 'loaded', currentState: 'inactive', options: sleeping() };
    expect((await fleet('GET', 'units/My_App@1.service')).json).toEqual(entity);
    expect((await fleet('GET', 'units')).json).toEqual({ units: [entity] });
    expect((await fleet('DELETE', 'units/My_App@1.service')).status).toBe(204);
    expect((await fleet('GET', 'units/My_App@1.service')).status).toBe(404);
  });

  test('are created with one request to the store', async () => {
    const { fleet, store } = await serveApi();
    await fleet('GET', 'units');
    const spies = (['get', 'list', 'identity', 'create'] as const).map((method) => vi.spyOn(store, method));
    expect((await fleet('PUT', 'units/a.service', { desiredState: 'launched', options: sleeping() })).status).toBe(201);
    expect(spies.map((spy) => spy.mock.calls.length)).toEqual([0, 0, 0, 1]);
  });

  test('are found under any metadata.name, even while the watch lags', async () => {
    const { fleet, store, addUnit, stop } = await serveApi();
    await addUnit('first', { unitName: 'a.service', content });
    expect((await fleet('PUT', 'units/a.service', { options: sleeping(1), desiredState: 'loaded' })).status).toBe(201);
    expect(store.all('Unit').map(({ metadata }) => metadata.name)).toEqual(['first']);
    await stop();

    vi.spyOn(store, 'watch').mockImplementation(async function* (_kind, _selector, _after, signal) {
      yield await new Promise<never>((_, reject) => signal.addEventListener('abort', reject));
    });
    const lagging = await serveApi(store);
    await lagging.addUnit('second', { unitName: 'b.service', content });
    expect((await lagging.fleet('GET', 'units/b.service')).json.desiredState).toBe('launched');
  });

  test('survive concurrent writers', async () => {
    const { fleet, store } = await serveApi();
    const put = () => fleet('PUT', 'units/a.service', { desiredState: 'launched', options: sleeping() });
    const statuses = (await Promise.all([put(), put(), put()])).map(({ status }) => status);
    expect(statuses.sort()).toEqual([201, 204, 204]);
    expect(store.all('Unit')).toHaveLength(1);
  });

  test('that are invalid can be seen, replaced and deleted', async () => {
    const { fleet, addUnit } = await serveApi();
    await addUnit('a', { content: 'no section' });
    await addUnit('b', { content: 7 } as never);
    expect((await fleet('GET', 'units')).json.units).toMatchObject([{ name: 'a.service' }, { name: 'b.service' }]);
    expect((await fleet('PUT', 'units/a.service', { options: sleeping() })).status).toBe(201);
    expect((await fleet('DELETE', 'units/b.service')).status).toBe(204);
  });

  test.each([
    ['a.service', { desiredState: 'launched' }, 409, 'options field empty'],
    ['a.service', '{', 400, 'unable to decode body'],
    ['a.service', { desiredState: 'running', options: sleeping() }, 400, 'desiredState'],
    ['a.service', { name: 'b.service', options: sleeping() }, 400, 'differs'],
    ['a.bad', { options: sleeping() }, 400, 'unit type'],
    ['a%2Fb.service', { options: sleeping() }, 400, 'may hold only'],
    ['a%zz.service', { options: sleeping() }, 400, 'percent escape'],
    ['a@.service', { desiredState: 'loaded', options: sleeping() }, 400, 'cannot activate template'],
    ['a.service', { options: [{ section: 'Unit', name: 'A', value: 'b\n[Service]\nC=d' }] }, 400, 'one setting'],
    ['a.service', { options: [{ section: 'X-Fleet', name: 'Conflict', value: 'b' }] }, 400, 'did you mean'],
  ])('PUT %s %j is refused with %i', async (name, body, code, message) => {
    const { fleet, store } = await serveApi();
    const { status, json } = await fleet('PUT', `units/${name}`, body);
    expect({ status, ...json }).toEqual({ status: code, error: { code, message: expect.stringContaining(message) } });
    expect(store.all('Unit')).toEqual([]);
  });
});

describe('a Unit that holds more than fleet knows', () => {
  test('keeps its other fields, and its comments unless the options change', async () => {
    const { fleet, store, addUnit } = await serveApi();
    const more = { files: { 'a.env': 'A=1' }, placement: { spreadBy: ['zone'] }, fromTheFuture: 1 };
    await addUnit('a', { content, ...more });
    expect((await fleet('PUT', 'units/a.service', { desiredState: 'loaded', options: sleeping() })).status).toBe(204);
    expect(store.peek('Unit', 'a')?.spec).toEqual({ content, desiredState: 'loaded', ...more });
    expect((await fleet('PUT', 'units/a.service', { options: sleeping(1) })).status).toBe(201);
    expect(store.peek('Unit', 'a')?.spec).toMatchObject({ desiredState: 'inactive', ...more });
  });

  test('shows each replica, and lets no request about one name reach the others', async () => {
    const { fleet, store, addUnit } = await serveApi();
    const unit = await addUnit('web', { unitName: 'web@.service', replicas: 2, content });
    expect((await fleet('GET', 'units')).json.units).toMatchObject([
      { name: 'web@.service', desiredState: 'inactive' },
      { name: 'web@1.service', desiredState: 'launched' },
      { name: 'web@2.service', desiredState: 'launched' },
    ]);
    const replies = await Promise.all([
      fleet('PUT', 'units/web@1.service', { desiredState: 'launched' }),
      fleet('PUT', 'units/web@.service', { desiredState: 'inactive' }),
      fleet('PUT', 'units/web@1.service', { desiredState: 'loaded' }),
      fleet('PUT', 'units/web@1.service', { options: sleeping(1) }),
      fleet('PUT', 'units/web@.service', { options: sleeping(1) }),
      fleet('DELETE', 'units/web@1.service'),
      fleet('DELETE', 'units/web@.service'),
      fleet('PUT', 'units/web.service', { options: sleeping(1) }),
    ]);
    expect(replies.map(({ status }) => status)).toEqual([204, 204, 409, 409, 409, 409, 409, 409]);
    expect(store.all('Unit')).toEqual([unit]);
  });

  test.each([
    [{ signature: 'x' }, 'is signed'],
    [{ onMachineLoss: 'wait' as const }, 'has its data'],
  ])('is not replaced with %j', async (more, message) => {
    const { fleet, store, addUnit } = await serveApi();
    const unit = await addUnit('a', { content, ...more });
    expect((await fleet('PUT', 'units/a.service', { options: sleeping(1) })).json.error.message).toContain(message);
    expect(store.all('Unit')).toEqual([unit]);
  });
});

test.each([
  [{}, {}, 'launched'],
  [{ outcome: 'Failed', activeState: 'failed' }, {}, 'launched'],
  [{ outcome: 'Pending', activeState: 'inactive' }, {}, 'loaded'],
  [{ activeState: 'inactive' }, { desiredState: 'loaded' }, 'loaded'],
  [{ observedGeneration: 0 }, { desiredState: 'loaded' }, 'launched'],
  [{ outcome: 'Pending', activeState: 'deactivating' }, { desiredState: 'inactive' }, 'launched'],
  [{ outcome: 'Refused' }, {}, 'inactive'],
] as const)('the status %j of an Assignment with %j is the current state %s', async (status, spec, currentState) => {
  const { fleet, addUnit, addMachine, assign } = await serveApi();
  await Promise.all([addUnit('a', { content }), addMachine('m'), assign('a.service', 'm', status, spec)]);
  expect((await fleet('GET', 'units/a.service')).json).toMatchObject({ currentState, machineID: 'id-m' });
});

describe('lists', () => {
  const names = Array.from({ length: 250 }, (_, index) => `u${String(index).padStart(3, '0')}.service`);

  test('of 250 units come in three pages, from any server, whatever is deleted meanwhile', async () => {
    const { fleet, store } = await serveApi();
    for (const name of names.toReversed()) await fleet('PUT', `units/${name}`, { options: sleeping() });
    const first = (await fleet('GET', 'units')).json;
    await fleet('DELETE', `units/${names[0]}`);
    const second = (await fleet('GET', `units?nextPageToken=${first.nextPageToken}`)).json;
    const third = (await (await serveApi(store)).fleet('GET', `units?nextPageToken=${second.nextPageToken}`)).json;
    const pages = [first, second, third].map(({ units }) => units.map(({ name }: { name: string }) => name));
    expect(pages).toEqual([names.slice(0, 100), names.slice(100, 200), names.slice(200)]);
    expect(third.nextPageToken).toBeUndefined();
  });

  test('of states keep their filter from page to page, and leave out lost machines', async () => {
    const { fleet, store, addMachine, assign } = await serveApi();
    await Promise.all([addMachine('m'), addMachine('n'), addMachine('lost', { ready: false })]);
    await Promise.all(names.map((name, index) => assign(name, ['m', 'm', 'm', 'n', 'lost'][index % 5])));
    const { nextPageToken } = (await fleet('GET', 'state?machineID=id-m')).json;
    const rest = (await (await serveApi(store)).fleet('GET', `state?nextPageToken=${nextPageToken}`)).json;
    expect(rest).toEqual({ states: Array(50).fill(expect.objectContaining({ machineID: 'id-m' })) });
    expect((await fleet('GET', 'state?unitName=u003.service')).json.states).toMatchObject([{ machineID: 'id-n' }]);
    expect((await fleet('GET', 'state?machineID=id-lost')).json).toEqual({});
    expect((await fleet('GET', 'state/u004.service')).status).toBe(404);
    expect((await fleet('GET', 'machines')).json.machines).toMatchObject([{ id: 'id-m' }, { id: 'id-n' }]);
  });
});

describe('machine metadata', () => {
  test("is patched in either form, and overrides the agent's", async () => {
    const { fleet, addMachine } = await serveApi();
    await addMachine('m', { metadata: { disk: 'ssd', region: 'eu' } });
    const patch = [
      { op: 'add', path: '/id-m/metadata/a.io~1rack', value: { value: 'r7' } },
      { op: 'replace', path: '/id-m/metadata/region', value: 'us' },
      { op: 'remove', path: '/id-m/metadata/disk' },
    ];
    expect((await fleet('PATCH', 'machines', patch)).status).toBe(204);
    expect((await fleet('GET', 'machines')).json.machines[0].metadata).toEqual({ 'a.io/rack': 'r7', region: 'us' });
  });

  test.each([
    { op: 'move', path: '/x/metadata/y' },
    { op: 'add', path: '/x/metadata/y' },
    { op: 'add', path: '/x/y', value: 'z' },
    { op: 'add', path: '/Not An ID/metadata/y', value: 'z' },
  ])('is left alone by a patch that holds %j', async (bad) => {
    const { fleet, store } = await serveApi();
    expect((await fleet('PATCH', 'machines', [{ op: 'add', path: '/m/metadata/a', value: 'b' }, bad])).status).toBe(
      400,
    );
    expect(store.all('Machine')).toEqual([]);
  });

  test('waits for a machine that has not joined', async () => {
    const { fleet, store, addMachine } = await serveApi();
    const leading = new AbortController();
    onTestFinished(() => leading.abort());
    void machineAliases(store, context)(leading.signal);
    await fleet('PATCH', 'machines', [{ op: 'add', path: '/id-late/metadata/rack', value: 'r1' }]);
    expect((await fleet('GET', 'machines')).json).toEqual({});
    await addMachine('late');
    await eventually(() => expect(store.all('Machine')).toMatchObject([{ metadata: { name: 'late' } }]));
    expect((await fleet('GET', 'machines')).json.machines[0].metadata).toEqual({ rack: 'r1' });
  });
});

test('answers wrong paths, methods, types and page tokens as fleet did, under both prefixes', async () => {
  const { fleet, url } = await serveApi();
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'text/plain' };
  const replies = await Promise.all([
    fleet('GET', 'nosuch'),
    fleet('POST', 'units', {}),
    fleet('GET', 'units?nextPageToken=zzz'),
    call(`${url}/v1-alpha/units/a.service`, { method: 'PUT', headers, body: {} }),
  ]);
  expect(replies.map(({ json }) => json.error.code)).toEqual([404, 405, 400, 415]);
});

test('every list in the discovery document is served', async () => {
  const { fleet } = await serveApi();
  const { resources, schemas } = (await fleet('GET', 'discovery')).json;
  for (const resource of ['Machines', 'Units', 'UnitState']) {
    const { httpMethod, path, response } = resources[resource].methods.List;
    expect((await fleet(httpMethod, path)).status).toBe(200);
    expect(schemas).toHaveProperty(response.$ref);
  }
});

test('a store that is down is 503, never an empty list or a missing unit', async () => {
  const { fleet, store } = await serveApi();
  vi.spyOn(store, 'list').mockRejectedValue(new StoreError('Unavailable', 'the store is down'));
  for (const path of ['units', 'units/a.service', 'state', 'machines']) {
    expect((await fleet('GET', path)).json.error).toEqual({ code: 503, message: 'the store is down' });
  }
});
