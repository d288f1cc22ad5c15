import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Change } from '../../src/store/store.ts';
import { etcdStore, sqliteStore } from '../../test/support/cluster.ts';
import { leaseHealth, observe } from '../history.ts';
import { mebibytes, median, now, timed } from '../measure.ts';
import { atMost, figure, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { startFlotilla } from '../systems/flotilla.ts';
import { startSimulated } from '../systems/simulated.ts';
import { profiled, withCleanup } from '../systems/system.ts';
import { singles } from './peers.ts';

const ROUNDS = 3;
const INSTANCES_EACH = 10;

/** Agents that joined through a server. */
export async function throughServer(sizes: Sizes): Promise<void> {
  await submitToRunning(sizes);
  await manyAgents(sizes);
}

/** The ways take turns, because the machine's speed drifts. */
async function submitToRunning(sizes: Sizes): Promise<void> {
  const ways = [
    { name: 'etcd directly', store: etcdStore(), through: false, times: [] },
    { name: 'through a server, on etcd', store: etcdStore(), through: true, times: [] },
    { name: 'through a server, on SQLite', store: sqliteStore, through: true, times: [] },
  ];
  for (let round = 0; round < ROUNDS; round++) {
    for (const { store, through, times } of ways) {
      await withCleanup(async (defer) => {
        const system = await startFlotilla(defer, store, undefined, through);
        await sleep(1000);
        times.push(await singles(system, sizes.singles));
      });
    }
  }
  heading('server', `submit to process running, median of ${ROUNDS} medians of ${sizes.singles}`);
  for (const { name, times } of ways) line(name, median(times), 'ms');
  for (const { name, times } of ways.slice(1))
    atMost(`${name} / directly`, median(times) / median(ways[0].times), '×', 1.25);
}

function manyAgents({ served: machines, idleSeconds }: Sizes): Promise<void> {
  return withCleanup(async (defer) => {
    const system = await startSimulated(defer, sqliteStore, machines, { throughServer: true });
    const leases: Change[] = [];
    const stopObserving = await observe(system.store, 'Lease', (change) => leases.push(change));
    const since = now();
    const readyMs = (await system.readyAt(await system.createInstances(machines * INSTANCES_EACH))) - since;
    const [idleMs, cpu] = await profiled(system, () => timed(() => sleep(3 * idleSeconds * 1000)));
    await stopObserving();
    const { missed, longestGapMs } = leaseHealth(leases);

    heading('server', `one server on SQLite, ${figure(machines)} simulated agents`);
    line(`${figure(machines * INSTANCES_EACH)} instances Ready after`, readyMs / 1000, 's');
    atMost('leases missed', missed, '', 0);
    line('longest time between heartbeats', longestGapMs / 1000, 's');
    line("the server's CPU afterwards (100% is one core)", (100 * cpu.server) / idleMs, '%');
    line(
      "the server's peak RSS",
      mebibytes(readFileSync(`/proc/${system.control.server}/status`, 'utf8'), 'VmHWM'),
      'MiB',
    );
  });
}
