// light-agents.ts STORE COUNT: machines that ask of the store what agents do, and do nothing else. Each has a connection
// and a watch of its own, renews its Lease at the default pace, and reports each Assignment as running.
import { setTimeout as sleep } from 'node:timers/promises';
import { openBackend } from '../../dist/config/open-backend.js';
import { DEFAULT_TTL_SECONDS, renewed } from '../../dist/crd/lease.js';
import { never } from '../history.ts';
import { numbered } from '../measure.ts';
import { Puppets } from './puppets.ts';

const [url, count] = process.argv.slice(2);
process.on('disconnect', () => process.exit());

for (const machine of numbered('machine', Number(count))) {
  const { store } = await openBackend({ store: url, storeTimeoutMs: 60_000 });
  const puppets = new Puppets(store, { keeps: false });
  await puppets.follow({ machine });
  let lease = await puppets.register(machine, {}, DEFAULT_TTL_SECONDS);
  void (async () => {
    for (;;) {
      await sleep((DEFAULT_TTL_SECONDS * 1000) / 3);
      lease = await store.update(lease, { spec: renewed(lease.spec, machine, DEFAULT_TTL_SECONDS, new Date()) }, never);
    }
  })();
}
