import { describe, expect, it, onTestFinished } from 'vitest';
import { campaign } from '../../../src/runtime/leader-election.ts';
import { untilAborted } from '../../../src/runtime/wait.ts';
import { MemoryStore } from '../../support/memory-store.ts';
import { StoreLink } from '../../support/store-link.ts';
import { testContext, VirtualClock } from '../../support/virtual-clock.ts';

function election() {
  const clock = new VirtualClock();
  const store = new MemoryStore(clock);
  const leaders = new Set();
  const stand = (identity) => {
    const context = testContext(clock, identity.charCodeAt(0));
    const link = new StoreLink(store, clock, context.random);
    const stop = new AbortController();
    const lead = async (_, signal) => {
      leaders.add(identity);
      await untilAborted(signal);
      leaders.delete(identity);
    };
    void campaign(link, context, { identity, leaseSeconds: 10, annotations: { by: identity }, lead }, stop.signal);
    onTestFinished(() => stop.abort());
    return { link, stop };
  };
  return { clock, store, leaders, stand };
}

async function withStandby() {
  const world = election();
  const first = world.stand('a');
  await world.clock.advance(100);
  world.stand('b');
  await world.clock.advance(60_000);
  expect([...world.leaders]).toEqual(['a']);
  return { ...world, first };
}

describe('leader election', () => {
  it('pauses between terms when its work fails at once', async () => {
    const { clock, store } = election();
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const context = testContext(clock, 1);
    let terms = 0;
    const lead = async () => {
      if (++terms > 100) stop.abort();
      throw new Error('broken');
    };
    void campaign(store, context, { identity: 'a', leaseSeconds: 10, lead }, stop.signal);
    await clock.advance(10_000);
    expect(terms).toBeGreaterThan(1);
    expect(terms).toBeLessThan(20);
  });

  it('hands over at once after a clean stop', async () => {
    const { clock, store, leaders, first } = await withStandby();
    expect(store.peek('Lease', 'leader').metadata.annotations).toEqual({ by: 'a' });
    first.stop.abort();
    await clock.advance(100);
    expect([...leaders]).toEqual(['b']);
    expect(store.peek('Lease', 'leader').metadata.annotations).toEqual({ by: 'b' });
  });

  it('replaces a leader that is cut off within the lease time, and that leader steps down', async () => {
    const { clock, leaders, first } = await withStandby();
    first.link.cut = true;
    await clock.until(() => leaders.has('b'), 10_100);
    await clock.advance(5000);
    expect([...leaders]).toEqual(['b']);
  });

  it('keeps leading through lost replies', async () => {
    const { clock, store, leaders, first } = await withStandby();
    first.link.lossRate = 1;
    await clock.advance(3000);
    first.link.lossRate = 0;
    await clock.advance(60_000);
    expect([...leaders]).toEqual(['a']);
    expect(store.peek('Lease', 'leader').spec.holderIdentity).toBe('a');
  });

  it('steps down within its lease time when the format is raised, and writes no more', async () => {
    const { clock, store, leaders } = await withStandby();
    store.format = 2;
    await clock.until(() => leaders.size === 0, 10_000);
    const writes = structuredClone(store.writes);
    await clock.advance(60_000);
    expect([leaders.size, store.writes]).toEqual([0, writes]);
  });

  it('writes nothing to a store of a newer format', async () => {
    const { clock, store, leaders, stand } = election();
    store.format = 2;
    stand('a');
    await clock.advance(60_000);
    expect([leaders.size, store.writes]).toEqual([0, {}]);
  });
});
