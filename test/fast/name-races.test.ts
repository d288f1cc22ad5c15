import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { applyObjects } from '../../src/apply/apply.ts';
import { CLAIMING } from '../../src/apply/ownership.ts';
import { clashes } from '../../src/apply/unit-names.ts';
import { draft } from '../../src/crd/resource.ts';
import { UnitKind } from '../../src/crd/unit.ts';
import { serveApi } from '../support/api.ts';
import { MemoryStore } from '../support/memory-store.ts';

const { signal } = new AbortController();
const content = '[Service]\nExecStart=/bin/true\n';
const unit = (name, unitName, more = {}) => draft(UnitKind, { name }, { content, unitName, ...more });

async function apply(store, drafts, policy = {}, report = (_) => {}) {
  const owner = { via: 'apply', id: drafts[0].metadata.name };
  await applyObjects(store, { drafts, policy: { owner, ...policy } }, { random: Math.random, report }, signal);
}

/** The same store, with something to wait for before each call. */
function delayed(store, wait) {
  return new Proxy(store, {
    get:
      (_, method) =>
      async (...args) => {
        await wait(method);
        return store[method](...args);
      },
  });
}

const web = (name, replicas) => unit(name, 'web@.service', { replicas });

describe('two applies that claim one systemd name', () => {
  it.each([
    ['two new Units', [], unit('a', 'x.service'), unit('b', 'x.service')],
    ['a template and its instance', [], web('a', 2), unit('b', 'web@2.service')],
    ['a rename and a new Unit', [unit('b', 'old.service')], unit('a', 'x.service'), unit('b', 'x.service')],
    ['two renames', [unit('a', 'a.service'), unit('b', 'b.service')], unit('a', 'x.service'), unit('b', 'x.service')],
    ['more replicas and a new instance', [web('a', 1)], web('a', 2), unit('b', 'web@2.service')],
  ])('never both succeed, and the loser changes nothing: %s', async (_, earlier, ...racers) => {
    const property = fc.asyncProperty(fc.scheduler(), async (scheduler) => {
      const store = new MemoryStore();
      for (const each of earlier) await apply(store, [each]);
      const slow = delayed(store, () => scheduler.schedule(Promise.resolve()));
      const reported = [];
      const applies = racers.map((each) => apply(slow, [each], {}, () => reported.push(each)));
      const results = await scheduler.waitFor(Promise.allSettled(applies));
      expect([...clashes(store.all('Unit'))]).toEqual([]);
      expect(results.map(({ status }) => status)).toContain('rejected');
      for (const [index, racer] of racers.entries()) {
        const { name } = racer.metadata;
        const [stored, before] = [store.peek('Unit', name), earlier.find((each) => each.metadata.name === name)];
        expect(reported.includes(racer)).toBe(results[index].status === 'fulfilled');
        if (results[index].status === 'fulfilled') {
          expect([stored.spec, stored.metadata.annotations[CLAIMING]]).toEqual([racer.spec, undefined]);
        } else {
          expect(results[index].reason.message).toMatch(/the systemd name \S+ is taken by unit\//);
          expect([stored?.spec, stored?.metadata.generation]).toEqual([before?.spec, before && 1]);
        }
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('prune nothing if they lose', async () => {
    const store = new MemoryStore();
    const policy = { owner: { via: 'sync', id: 'git' }, prune: true };
    await apply(store, [unit('old', 'old.service')], policy);
    const slow = delayed(store, (method) => method === 'create' && apply(store, [unit('a', 'x.service')]));
    await expect(apply(slow, [unit('b', 'x.service')], policy)).rejects.toThrow('unit/b is not stored');
    expect(store.all('Unit').map(({ metadata }) => metadata.name)).toEqual(['old', 'a']);
  });

  it('are not held up by the claim of one that died', async () => {
    const store = new MemoryStore();
    const claiming = (name, wanted) => ({
      ...unit(name, `${name}.service`),
      metadata: { name, annotations: { [CLAIMING]: wanted } },
    });
    for (const each of [claiming('a', 'x.service'), claiming('b', 'y.service'), unit('c', 'c.service')]) {
      await store.create(each, signal);
    }
    await apply(store, [unit('c', 'x.service'), unit('d', 'y.service')]);
    expect(store.all('Unit').map(({ spec }) => spec.unitName)).toEqual([
      'a.service',
      'b.service',
      'x.service',
      'y.service',
    ]);
  });
});

it('the fleet API answers 409 if an apply takes the name while it creates a unit', async () => {
  const { fleet, store } = await serveApi();
  const create = store.create.bind(store);
  store.create = async (...args) => {
    store.create = create;
    await apply(store, [unit('first', 'x.service')]);
    return create(...args);
  };
  const options = [{ section: 'Service', name: 'ExecStart', value: '/bin/true' }];
  const { status, json } = await fleet('PUT', 'units/x.service', { options });
  expect([status, json.error.message]).toEqual([409, expect.stringContaining('is taken by unit/first')]);
  expect(store.all('Unit').map(({ metadata }) => metadata.name)).toEqual(['first']);
});
