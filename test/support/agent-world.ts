import { expect, onTestFinished } from 'vitest';
import type { AgentSettings } from '../../src/controllers/agent/state/settings.ts';
import { AgentProcess, Desk, type Order } from './agent-desk.ts';
import { FakeHost, type FakeHostOptions } from './fake-host.ts';
import { MemoryStore } from './memory-store.ts';
import { testContext, VirtualClock } from './virtual-clock.ts';

/** A real agent on a stand-in host and virtual time, already joined. */
export async function agentWorld(options: FakeHostOptions = {}, settings: Partial<AgentSettings> = {}) {
  const clock = new VirtualClock();
  const context = testContext(clock);
  const store = new MemoryStore(clock);
  /** "start NAME" and "stop NAME", in order. */
  const events: string[] = [];
  const host = new FakeHost(clock, {
    onStart: ({ unit }) => events.push(`start ${unit}`),
    onStop: ({ unit }) => events.push(`stop ${unit}`),
    ...options,
  });
  const desk = new Desk(store);
  const spawn = (on: FakeHost, overrides: Partial<AgentSettings> = {}) => {
    const process = new AgentProcess(store, context, on.connect(), { ...settings, ...overrides });
    onTestFinished(() => clock.resolve(process.kill()));
    return process;
  };
  const world = {
    clock,
    store,
    host,
    desk,
    events,
    spawn,
    process: spawn(host),
    starts: (unit: string) => events.filter((event) => event === `start ${unit}`).length,
    /** Long enough for everything that is due to happen. */
    settle: () => clock.advance(3000),
    async assign(unit: string, order?: Order) {
      await desk.assign(unit, order);
      await world.settle();
      return desk.status(unit, order?.slot);
    },
    async launch(unit: string, order?: Order) {
      expect(await world.assign(unit, order)).toMatchObject({ outcome: 'Ready' });
    },
    async startAgent(overrides?: Partial<AgentSettings>) {
      world.process = spawn(host, overrides);
      await world.settle();
    },
    killAgent: () => clock.resolve(world.process.kill()),
    stopAgent: () => clock.resolve(world.process.stop()),
    async reboot() {
      await world.killAgent();
      host.powerOff();
      host.powerOn();
      await world.startAgent();
      await clock.advance(10_000);
    },
    /** All on the host that belongs to a unit. */
    leftovers: () => host.files.under('').filter((path) => !/\/(agent\.json|deadline|stamp-.*)$/.test(path)),
  };
  await world.settle();
  return world;
}
