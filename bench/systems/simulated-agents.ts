// simulated-agents.ts STORE COUNT: real agents, each with its own connection to the store and a stand-in for its host.
import { setMaxListeners } from 'node:events';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { openBackend } from '../../src/cli/open-backend.ts';
import { Agent } from '../../src/controllers/agent/agent.ts';
import { DEFAULT_TTL_SECONDS } from '../../src/crd/lease.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { noLog, noMetrics } from '../../src/runtime/context.ts';
import { FakeHost } from '../../test/support/fake-host.ts';
import { numbered } from '../measure.ts';

const [url, count] = process.argv.slice(2);
const { signal } = new AbortController();
setMaxListeners(0, signal);

const woken = new Set<string>();
process.on('message', () => {
  process.send?.([...woken]);
  woken.clear();
});
process.on('disconnect', () => process.exit());

let complaints = 0;
const complain = (fields: object, message: string) => {
  if (++complaints <= 10) console.error(`  an agent says: ${message}`, JSON.stringify(fields));
};
const log = { ...noLog, warn: complain, error: complain };
const context = { clock: systemClock, log, metrics: noMetrics, random: Math.random };

/**
 * Real machines have a processor each. These share one, so they take up their changes in turns: all at once would
 * leave no time for the heartbeats.
 */
let lastTurn: Promise<unknown> = Promise.resolve();
function turn(): Promise<unknown> {
  lastTurn = lastTurn.then(() => setImmediate());
  return lastTurn;
}

for (const name of numbered('machine', Number(count))) {
  const { store } = await openBackend({ store: url });
  const watch = store.watch.bind(store);
  store.watch = async function* (...request) {
    for await (const changes of watch(...request)) {
      woken.add(name);
      await turn();
      yield changes;
    }
  };
  const settings = { name, ttlSeconds: DEFAULT_TTL_SECONDS, address: undefined, metadata: {}, verify: undefined };
  void new Agent({ store, context, host: new FakeHost(systemClock).connect(), settings }).run(signal);
  // Real machines do not boot in step, so their heartbeats are spread out.
  await sleep(5);
}
