import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { API_VERSION, type Draft, type KindName, type Resource } from '../../src/crd/resource.ts';
import { type Change, type Selector, STORE_FORMAT, type Store } from '../../src/store/store.ts';
import { eventually } from './eventually.ts';

export const never = new AbortController().signal;

/** Names are unique, so tests can share a store that already holds objects. */
export const unique = (stem = 'o') => `${stem}-${randomUUID().slice(0, 8)}`;

const object = (kind: KindName, name: string, spec: unknown): Draft => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name },
  spec,
});
export const unitSpec = (command: string) => ({ content: `[Service]\nExecStart=/bin/${command}\n` });
export const aUnit = (name = unique()) => object('Unit', name, unitSpec('true'));
export const anAssignment = (machine: string, name = unique()) =>
  object('Assignment', name, {
    machine,
    unit: 'web',
    unitName: 'web.service',
    revision: 'r1',
    desiredState: 'launched',
    onMachineLoss: 'move',
  });
const report = (message: string) => ({ observedGeneration: 1, bootID: 'boot', outcome: 'Ready', message });

export const failure = (code: string) => expect.objectContaining({ code });
export const namesOf = (items: readonly Resource[]) => items.map(({ metadata }) => metadata.name).sort();

/** Watches until the test ends, from `after` or from now. `ended` resolves to what the watch threw. */
export async function follow(store: Store, kind: KindName, selector: Selector = {}, after?: string) {
  const revision = after ?? (await store.list(kind, selector, never)).revision;
  const stop = new AbortController();
  const changes: Change[] = [];
  const read = async () => {
    for await (const batch of store.watch(kind, selector, revision, stop.signal)) changes.push(...batch);
    return 'the watch ended quietly';
  };
  const ended: Promise<unknown> = read().catch((error) => error);
  onTestFinished(() => stop.abort());
  const summary = () => changes.map(({ type, name }) => `${type} ${name}`);
  const reaches = (count: number) => eventually(() => expect(changes.length).toBeGreaterThanOrEqual(count));
  return { changes, ended, stop, summary, reaches };
}

/** What `Store` promises, for every back end. `open` is called once, and the store is closed at the end. */
export function storeContract(name: string, open: () => Store | Promise<Store>): void {
  describe(`the store contract on ${name}`, () => {
    let store: Store;
    beforeAll(async () => {
      store = await open();
    });
    afterAll(() => store?.close());
    const create = (draft: Draft) => store.create(draft, never);
    const reread = ({ kind, metadata }: Draft) => store.get(kind, metadata.name, never);
    const version = (of: Resource) => Number(of.metadata.resourceVersion);

    test('keeps one identity, in the present format', async () => {
      const identity = await store.identity(never);
      expect(identity).toEqual({ id: expect.stringMatching(/./), format: STORE_FORMAT });
      await create(aUnit());
      expect(await store.identity(never)).toEqual(identity);
    });

    test('gives back what was created, with a UID, a version and generation 1', async () => {
      const metadata = { name: unique(), labels: { tier: 'web' }, annotations: { note: 'ü "quoted"\n' } };
      const spec = { content: "[Service]\r\nExecStart=/bin/echo \\ \t'\u2028 😀\n" };
      const made = await create({ ...aUnit(), metadata, spec });
      expect(made).toMatchObject({
        apiVersion: API_VERSION,
        kind: 'Unit',
        metadata: { ...metadata, generation: 1 },
        spec,
      });
      expect(made.metadata.uid).not.toBe('');
      expect(made.metadata.resourceVersion).toMatch(/^\d+$/);
      expect(Date.parse(made.metadata.creationTimestamp)).toBeGreaterThan(0);
      expect(await reread(made)).toEqual(made);
      expect((await store.list('Unit', {}, never)).items).toContainEqual(made);
    });

    test('has nothing under a name that only another kind uses', async () => {
      const { metadata } = await create(aUnit());
      expect(await store.get('Machine', metadata.name, never)).toBeUndefined();
      expect(await store.get('Assignment', metadata.name, never)).toBeUndefined();
    });

    test('refuses a name that is taken, and one that is no object name', async () => {
      const first = await create(aUnit());
      await expect(create(aUnit(first.metadata.name))).rejects.toEqual(failure('AlreadyExists'));
      await expect(create(aUnit('Web@1'))).rejects.toEqual(failure('Invalid'));
      expect(await reread(first)).toEqual(first);
    });

    test("takes no status from an object's creator", async () => {
      const made = await create({ ...anAssignment('m'), status: report('forged') } as Draft);
      expect(made.status).toBeUndefined();
    });

    test('raises the generation for a changed spec only, and the version for every change', async () => {
      const made = await create(anAssignment('m'));
      const labelled = await store.update(made, { labels: { a: 'b' } }, never);
      const reported = await store.updateStatus(labelled, report('up'), never);
      const changed = await store.update(reported, { spec: { ...(made.spec as object), revision: 'r2' } }, never);
      const steps = [made, labelled, reported, changed];
      expect(steps.map(({ metadata }) => metadata.generation)).toEqual([1, 1, 1, 2]);
      expect([...new Set(steps.map(version))].sort((a, b) => a - b)).toEqual(steps.map(version));
      expect(changed).toMatchObject({ metadata: { uid: made.metadata.uid, labels: { a: 'b' } }, status: report('up') });
      expect(await reread(made)).toEqual(changed);
    });

    test('replaces each part that an edit gives, and keeps the others', async () => {
      const metadata = { name: unique(), labels: { old: '1' }, annotations: { kept: '1' } };
      const made = await create({ ...aUnit(), metadata, spec: { ...unitSpec('true'), desiredState: 'loaded' } });
      const edited = await store.update(made, { labels: { new: '1' }, spec: unitSpec('false') }, never);
      expect([edited.metadata.labels, edited.metadata.annotations]).toEqual([{ new: '1' }, { kept: '1' }]);
      expect(edited.spec).toEqual(unitSpec('false'));
    });

    test('keeps fields that it does not know', async () => {
      const draft = anAssignment('m');
      const made = await create({ ...draft, spec: { ...(draft.spec as object), later: { x: [1] } } });
      const reported = await store.updateStatus(made, { ...report('up'), later: true }, never);
      await store.update(reported, { labels: { a: 'b' } }, never);
      expect(await reread(made)).toMatchObject({ spec: { later: { x: [1] } }, status: { later: true } });
    });

    const conditionalWrites: [string, (current: Resource) => Promise<unknown>][] = [
      ['an update', (current) => store.update(current, { labels: { by: 'late' } }, never)],
      ['a status update', (current) => store.updateStatus(current, report('late'), never)],
      ['a delete', (current) => store.delete(current, never)],
    ];
    test.each(conditionalWrites)('refuses %s of an object that was changed, deleted or replaced', async (_, write) => {
      const draft = anAssignment('m');
      const stale = await create(draft);
      const changed = await store.updateStatus(stale, report('first'), never);
      await expect(write(stale)).rejects.toEqual(failure('Conflict'));
      expect(await reread(draft)).toEqual(changed);

      await store.delete(changed, never);
      await expect(write(changed)).rejects.toEqual(failure('NotFound'));
      expect(await reread(draft)).toBeUndefined();

      const successor = await create(draft);
      expect(successor.metadata.uid).not.toBe(stale.metadata.uid);
      await expect(write(changed)).rejects.toEqual(failure('Conflict'));
      expect(await reread(draft)).toEqual(successor);
    });

    test('lets exactly one of many racing writers win, and the writes beside them succeed', async () => {
      const [contested, name] = [await create(aUnit()), unique()];
      const indexes = [0, 1, 2, 3, 4, 5];
      const [updates, creates, others] = await Promise.all([
        Promise.allSettled(indexes.map((i) => store.update(contested, { spec: unitSpec(`v${i}`) }, never))),
        Promise.allSettled(indexes.map((i) => create(anAssignment(`m${i}`, name)))),
        Promise.all(indexes.map(() => create(aUnit()))),
      ]);
      for (const [results, code] of [[updates, 'Conflict'] as const, [creates, 'AlreadyExists'] as const]) {
        const winners = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
        const losers = results.flatMap((result) => (result.status === 'rejected' ? [result.reason.code] : []));
        expect(losers).toEqual(Array(5).fill(code));
        expect(await Promise.all(winners.map(reread))).toEqual(winners);
      }
      expect(await Promise.all(others.map(reread))).toEqual(others);
    });

    test('finds an Assignment by its name alone, and frees the name for another machine on delete', async () => {
      const first = await create(anAssignment('one'));
      expect(await reread(first)).toEqual(first);
      await store.delete(first, never);
      const second = await create(anAssignment('two', first.metadata.name));
      expect(await reread(first)).toEqual(second);
    });

    test("refuses to change an Assignment's machine or a Revision", async () => {
      const assignment = await create(anAssignment('one'));
      const moved = store.update(assignment, { spec: anAssignment('two').spec }, never);
      await expect(moved).rejects.toEqual(failure('Invalid'));
      const spec = { unitName: 'web.service', ...unitSpec('true') };
      const revision = await create(object('Revision', unique(), spec));
      const rewritten = store.update(revision, { spec: { ...spec, ...unitSpec('false') } }, never);
      await expect(rewritten).rejects.toEqual(failure('Invalid'));
    });

    test('renews and revokes a Lease by compare-and-swap', async () => {
      const spec = { holderIdentity: 'a', leaseDurationSeconds: 15, renewTime: '2026-01-02T03:04:05.678000Z' };
      const held = await create(object('Lease', unique(), spec));
      expect((await reread(held))?.spec).toEqual(spec);
      const revoked = await store.update(held, { spec: { ...spec, holderIdentity: undefined } }, never);
      expect(revoked.spec).not.toHaveProperty('holderIdentity');
      await expect(store.update(held, { spec }, never)).rejects.toEqual(failure('Conflict'));
    });

    test("lists and watches one machine's partition, apart from a machine whose name it starts", async () => {
      const machine = unique('m');
      const assignments = await follow(store, 'Assignment', { machine });
      const machines = await follow(store, 'Machine', { machine });
      await create(anAssignment(`${machine}0`));
      await create(object('Machine', `${machine}0`, {}));
      const own = await create(anAssignment(machine));
      await create(object('Machine', machine, {}));
      expect((await store.list('Assignment', { machine }, never)).items).toEqual([own]);
      expect(namesOf((await store.list('Machine', { machine }, never)).items)).toEqual([machine]);
      await store.delete(own, never);
      await Promise.all([assignments.reaches(2), machines.reaches(1)]);
      expect(assignments.summary()).toEqual([`put ${own.metadata.name}`, `delete ${own.metadata.name}`]);
      expect(machines.summary()).toEqual([`put ${machine}`]);
    });

    test('replays every change after a listing in order, then follows new ones', async () => {
      const machine = unique('m');
      const listed = await create(anAssignment(machine));
      const { revision } = await store.list('Assignment', { machine }, never);
      const first = await store.updateStatus(listed, report('1'), never);
      const second = await store.updateStatus(first, report('2'), never);
      await store.delete(second, never);
      const watch = await follow(store, 'Assignment', { machine }, revision);
      await watch.reaches(3);
      const third = await create(anAssignment(machine));
      await watch.reaches(4);
      const put = (of: Resource) => ({
        type: 'put',
        name: of.metadata.name,
        revision: String(version(of)),
        object: of,
      });
      const deleted = { type: 'delete', name: listed.metadata.name, revision: expect.any(String) };
      expect(watch.changes).toEqual([put(first), put(second), deleted, put(third)]);
      expect(Number(watch.changes[2]?.revision)).toBeGreaterThan(version(second));
    });

    test('joins a listing and its watch without gap or overlap while others write', async () => {
      const machine = unique('m');
      const writeTen = async () => {
        const made = [];
        while (made.length < 10) made.push(await create(anAssignment(machine)));
        return made;
      };
      const early = await writeTen();
      const writers = Promise.all([writeTen(), writeTen(), writeTen()]);
      await create(aUnit());
      const { items, revision } = await store.list('Assignment', { machine }, never);
      const watch = await follow(store, 'Assignment', { machine }, revision);
      const all = [...early, ...(await writers).flat()];
      await watch.reaches(all.length - items.length);
      expect([...namesOf(items), ...watch.changes.map((change) => change.name)].sort()).toEqual(namesOf(all));
    });

    test("ends a watch and refuses calls with the signal's reason", async () => {
      const watch = await follow(store, 'Unit');
      const made = await create(aUnit());
      await watch.reaches(1);
      const reason = new Error('enough');
      watch.stop.abort(reason);
      const { signal } = watch.stop;
      expect(await watch.ended).toBe(reason);
      await expect(store.list('Unit', {}, signal)).rejects.toBe(reason);
      await expect(store.delete(made, signal)).rejects.toBe(reason);
      expect(await reread(made)).toEqual(made);
    });
  });
}
