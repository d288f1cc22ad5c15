import { describe, expect, onTestFinished, test } from 'vitest';
import { prometheusMetrics } from '../../src/api/metrics.ts';
import { runControlPlane } from '../../src/controllers/control-plane.ts';
import { LEADER_LEASE } from '../../src/crd/lease.ts';
import { draft } from '../../src/crd/resource.ts';
import { UnitKind } from '../../src/crd/unit.ts';
import { sleep } from '../../src/runtime/wait.ts';
import { AgentProcess, SERVICE } from '../support/agent-desk.ts';
import { FakeHost } from '../support/fake-host.ts';
import { MemoryStore } from '../support/memory-store.ts';
import { figuresOf, samplesOf } from '../support/metrics.ts';
import { testContext, VirtualClock } from '../support/virtual-clock.ts';

/** The real controllers and a real agent that share their metrics, as in `flotilla server --agent`. */
async function world() {
  const clock = new VirtualClock();
  const metrics = prometheusMetrics();
  const context = { ...testContext(clock), metrics };
  const store = new MemoryStore(clock);
  const host = new FakeHost(clock);
  const connection = host.connect();
  const agent = new AgentProcess(store, context, connection);
  const stopping = new AbortController();
  const { signal } = stopping;
  const leading = runControlPlane({ backend: { store }, context, identity: 'one', ttlSeconds: 15 }, signal);
  onTestFinished(async () => {
    stopping.abort();
    await clock.resolve(Promise.all([leading, agent.kill()]));
  });
  const settle = () => clock.advance(20_000);
  await settle();
  return {
    clock,
    store,
    host,
    agent,
    signal,
    settle,
    systemd: connection.systemd,
    scrape: () => clock.resolve(metrics.text()),
    async create(name: string, spec = {}) {
      await store.create(draft(UnitKind, { name }, { content: SERVICE, ...spec }), signal);
      await settle();
    },
    async edit(name: string, spec: object) {
      const unit = store.peek('Unit', name);
      await store.update(unit, { spec: { ...unit.spec, ...spec } }, signal);
      await settle();
    },
  };
}

describe("a Unit's series", () => {
  test('follow it from running to stopped to deleted', async () => {
    const { create, edit, scrape, store, signal, settle } = await world();
    await create('web', { unitName: 'web@.service', replicas: 2 });
    expect(figuresOf(await scrape(), 'web')).toEqual({
      ready: 1,
      available: 1,
      desired: 2,
      serving: 2,
      restarts_total: 0,
    });
    await edit('web', { desiredState: 'loaded' });
    expect(figuresOf(await scrape(), 'web')).toMatchObject({ ready: 1, available: 0, desired: 2, serving: 0 });
    await store.delete(store.peek('Unit', 'web'), signal);
    await settle();
    expect(await scrape()).not.toContain('unit="web"');
  });

  test.each([{ replicas: 'many' }, { content: 'no unit file' }])(
    'say only "not Ready" once it has %j',
    async (spec) => {
      const { create, edit, scrape } = await world();
      await create('web');
      await edit('web', spec);
      expect(figuresOf(await scrape(), 'web')).toEqual({ ready: 0 });
    },
  );

  test('vanish when another server takes the lead', async () => {
    const { create, scrape, store, signal, settle } = await world();
    await create('web');
    const lease = store.peek('Lease', LEADER_LEASE);
    await store.update(lease, { spec: { ...lease.spec, holderIdentity: 'two', leaseDurationSeconds: 600 } }, signal);
    await settle();
    expect(await scrape()).toContain('\nflotilla_leader 0');
    expect(samplesOf(await scrape(), 'flotilla_unit_')).toEqual({});
  });
});

describe("an instance's series", () => {
  const usage = (text: string) => samplesOf(text, 'flotilla_instance_');
  const of = (unit: string) => ({
    [`flotilla_instance_cpu_seconds_total{unit="${unit}",name="${unit}.service"}`]: 0.01,
    [`flotilla_instance_memory_bytes{unit="${unit}",name="${unit}.service"}`]: 2 ** 20,
  });

  test('exist only while systemd knows the values and the agent runs', async () => {
    const { create, scrape, host, agent, clock } = await world();
    await create('web');
    await create('idle', { desiredState: 'loaded' });
    expect(usage(await scrape())).toEqual(of('web'));
    host.setBus(false);
    expect(usage(await scrape())).toEqual({});
    host.setBus(true);
    expect(usage(await scrape())).toEqual(of('web'));
    await clock.resolve(agent.stop());
    expect(usage(await scrape())).toEqual({});
  });

  test('are read only for a scrape, once for several, and without waiting for one that hangs', async () => {
    const { create, scrape, systemd, clock } = await world();
    const asked: string[] = [];
    const answer = systemd.usage;
    systemd.usage = async (name, signal) => {
      asked.push(name);
      if (name === 'slow.service') await sleep(clock, 60_000, signal);
      return answer(name, signal);
    };
    await create('slow');
    await create('web');
    expect(asked).toEqual([]);
    const began = clock.now();
    expect((await Promise.all([scrape(), scrape()])).map(usage)).toEqual([of('web'), of('web')]);
    expect(clock.now() - began).toBeLessThan(10_000);
    expect(asked).toEqual(['slow.service', 'web.service']);
  });
});
