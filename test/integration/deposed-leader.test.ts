import { describe, expect, it, onTestFinished } from 'vitest';
import { LEADER_LEASE } from '../../src/crd/lease.ts';
import { MachineKind } from '../../src/crd/machine.ts';
import { draft } from '../../src/crd/resource.ts';
import { SourceKind } from '../../src/crd/source.ts';
import { runServer } from '../../src/daemon/server.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { noLog, noMetrics } from '../../src/runtime/context.ts';
import { untilAborted } from '../../src/runtime/wait.ts';
import { AGENT, SERVICE } from '../support/command-store.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { Repository } from '../support/git.ts';
import { MemoryStore } from '../support/memory-store.ts';
import { requires } from '../support/tools.ts';

const { signal } = new AbortController();

/** A server whose next renewal is far off, so that nothing but its own checks can tell it that it leads no more. */
async function leadingServer(backend = {}) {
  const store = new MemoryStore();
  const complaints: string[] = [];
  const complain = (fields) => complaints.push(JSON.stringify(fields));
  let pausedMs = 0;
  const clock = { ...systemClock, now: () => systemClock.now() + pausedMs };
  const context = {
    clock,
    log: { ...noLog, warn: complain, error: complain },
    metrics: noMetrics,
    random: Math.random,
  };
  const stop = new AbortController();
  const running = runServer({ backend: { store, ...backend }, context, ttlSeconds: 3600 }, stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });
  const lease = await eventually(() => store.peek('Lease', LEADER_LEASE) ?? false);
  return {
    store,
    refused: () => eventually(() => expect(complaints.join()).toContain('the leadership Lease')),
    replaced: () => store.update(lease, { spec: { ...lease.spec, holderIdentity: 'other' } }, signal),
    paused() {
      pausedMs = 3_600_000;
    },
  };
}

describe.runIf(requires('git')).each(['replaced', 'paused'])('a leader that was %s', (how) => {
  it.each([
    ['as a fetch ends', 'list', { a: SERVICE, b: SERVICE }],
    ['between an update and a prune', 'update', { a: `${SERVICE}# 2\n`, b: SERVICE }],
  ])('%s syncs nothing more', async (_, method, expected) => {
    const server = await leadingServer();
    const { store } = server;
    const repo = new Repository(folderWith());
    const commit = repo.commit({ 'a.service': SERVICE, 'b.service': SERVICE });
    await store.create(draft(SourceKind, { name: 's' }, { repo: repo.path, prune: true, intervalSeconds: 1 }), signal);
    await eventually(() => store.peek('Source', 's').status?.commit === commit);

    const original = store[method].bind(store);
    store[method] = async (...args) => {
      const result = await original(...args);
      if ((args[0].kind ?? args[0]) !== 'Unit') return result;
      store[method] = original;
      await server[how]();
      return result;
    };
    repo.commit({ 'a.service': `${SERVICE}# 2\n`, 'b.service': null });
    await server.refused();
    expect(Object.fromEntries(store.all('Unit').map((each) => [each.metadata.name, each.spec.content]))).toEqual(
      expected,
    );
    expect(store.peek('Source', 's').status).toMatchObject({ commit, conditions: [{ reason: 'Synced' }] });
  });
});

describe('a leader that was replaced', () => {
  it('moves no metadata from an ID to its host', async () => {
    const { store, replaced, refused } = await leadingServer();
    await store.create(draft(MachineKind, { name: AGENT.id }, { metadata: { rack: '1' } }), signal);
    const host = await store.create(draft(MachineKind, { name: 'host' }, {}), signal);
    await Promise.all([replaced(), store.updateStatus(host, { agent: AGENT }, signal)]);
    await refused();
    expect(store.all('Machine').map(({ spec }) => spec)).toEqual([{ metadata: { rack: '1' } }, {}]);
  });

  it("copies no node's labels", async () => {
    async function* follow(running) {
      yield new Map([['host', { labels: { zone: 'a' } }]]);
      await untilAborted(running);
    }
    const { store, replaced, refused } = await leadingServer({ nodes: { follow } });
    await replaced();
    await store.create(draft(MachineKind, { name: 'host' }, {}), signal);
    await refused();
    expect(store.peek('Machine', 'host').status?.node).toBeUndefined();
  });
});
