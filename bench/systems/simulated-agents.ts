// simulated-agents.ts STORE COUNT [TOKEN_FILE]: real agents, each with its own connection to the store and a stand-in for its host.
// They come from dist/, because tsx makes every closure slower.
import { setMaxListeners } from 'node:events';
import { Readable } from 'node:stream';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { openBackend } from '../../dist/config/open-backend.js';
import { Agent } from '../../dist/controllers/agent/agent.js';
import { DEFAULT_TTL_SECONDS } from '../../dist/crd/lease.js';
import { systemClock } from '../../dist/runtime/clock.js';
import { noLog, noMetrics } from '../../dist/runtime/context.js';
import { FakeHost } from '../../test/support/fake-host.ts';
import { numbered } from '../measure.ts';

const [url, count, tokenFile] = process.argv.slice(2);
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
const MAX_STARTING = 300;
let starting = 0;
let lastTurn: Promise<unknown> = Promise.resolve();
function turn(): Promise<unknown> {
  lastTurn = lastTurn.then(async () => {
    await setImmediate();
    for (let waited = 0; starting > MAX_STARTING && waited < 200; waited++) await sleep(5);
  });
  return lastTurn;
}

for (const name of numbered('machine', Number(count))) {
  const { store, servers } = await openBackend({ store: url, tokenFile });
  const watch = store.watch.bind(store);
  store.watch = async function* (...request) {
    const arrivals = Readable.from(watch(...request), { highWaterMark: 1000 });
    for await (const first of arrivals) {
      woken.add(name);
      await turn();
      const changes = [...first];
      while (arrivals.readableLength > 0) changes.push(...arrivals.read());
      if (request[0] === 'Assignment') starting += changes.filter(({ object }) => object && !object.status).length;
      yield changes;
    }
  };
  const settings = { name, ttlSeconds: DEFAULT_TTL_SECONDS, address: undefined, metadata: {}, verify: undefined };
  const host = new FakeHost(systemClock, { onStart: () => starting-- }).connect();
  await servers?.actAsMachine({ machine: name, machineID: host.machineID, load: async () => {}, save: async () => {} });
  // As a real agent does, once it has joined.
  for (const serve of servers?.serveLogs(name, async function* () {}) ?? []) {
    void store
      .identity(signal)
      .then(() => serve(signal))
      .catch(() => {});
  }
  void new Agent({ store, context, host, settings }).run(signal);
  // Real machines do not boot in step, so their heartbeats are spread out.
  await sleep(5);
}
