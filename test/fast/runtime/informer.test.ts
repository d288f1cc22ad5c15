import { describe, expect, it, onTestFinished } from 'vitest';
import { UnitKind } from '../../../src/crd/unit.ts';
import { Informer } from '../../../src/runtime/informer.ts';
import { MemoryStore } from '../../support/memory-store.ts';
import { unitDraft } from '../../support/objects.ts';
import { StoreLink } from '../../support/store-link.ts';
import { testContext, VirtualClock } from '../../support/virtual-clock.ts';

async function started() {
  const clock = new VirtualClock();
  const context = testContext(clock);
  const store = new MemoryStore(clock);
  const link = new StoreLink(store, clock, context.random);
  const informer = new Informer(link, UnitKind, context);
  const stop = new AbortController();
  const { signal } = stop;
  const first = await store.create(unitDraft('a.service'), signal);
  void informer.run(signal);
  onTestFinished(() => stop.abort());
  await clock.until(() => informer.synced);
  return { clock, store, link, informer, signal, first };
}

describe('an informer', () => {
  it('keeps what it knew, unsynced, through an outage, and then catches up', async () => {
    const { clock, store, link, informer, signal, first } = await started();
    link.cut = true;
    await store.delete(first, signal);
    await store.create(unitDraft('b.service'), signal);
    await clock.advance(20_000);
    expect([informer.synced, ...informer.names()]).toEqual([false, 'a']);
    link.cut = false;
    await clock.until(() => informer.synced);
    expect([...informer.names()]).toEqual(['b']);
  });

  it("never falls back behind its own process's writes", async () => {
    const { clock, store, link, informer, signal, first } = await started();
    link.hungWatches = () => true;
    const second = await store.updateStatus(first, { ready: 1 }, signal);
    const third = await store.updateStatus(second, { ready: 2 }, signal);
    informer.observe(third);
    informer.observe(second);
    await store.delete(third, signal);
    informer.observeDeleted(third);
    const seen = [];
    informer.onChange((name) => seen.push(informer.get(name)));
    link.hungWatches = () => false;
    await clock.advance(2000);
    informer.observe(third);
    expect([seen, informer.get('a')]).toEqual([[], undefined]);
  });

  it('follows a store back to an earlier revision', async () => {
    const { clock, store, informer, signal, first } = await started();
    const snapshot = store.snapshot();
    informer.observe(await store.updateStatus(first, { ready: 1 }, signal));
    store.restore(snapshot);
    await clock.advance(2000);
    expect(informer.get('a').status).toBeUndefined();
  });

  it('tells an invalid object from an absent one', async () => {
    const { clock, store, informer, signal } = await started();
    await store.create(unitDraft('bad.service', { replicas: -1 }), signal);
    await clock.advance(100);
    expect(informer.get('bad')).toBeUndefined();
    expect(informer.entry('bad')).toMatchObject({ valid: false, problem: expect.stringContaining('spec.replicas') });
  });
});
