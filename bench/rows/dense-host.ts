import { setTimeout as sleep } from 'node:timers/promises';
import { etcdStore } from '../../test/support/cluster.ts';
import { bookmark, leaseHealth } from '../history.ts';
import { timed } from '../measure.ts';
import { atLeast, atMost, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { startFlotilla } from '../systems/flotilla.ts';
import { withCleanup } from '../systems/system.ts';
import { agentMebibytes, burst } from './peers.ts';

/** Through dbus-daemon to systemd and back. `systemctl` would use systemd's private socket instead. */
const BUS_CALL = ['busctl', 'call', 'org.freedesktop.systemd1', '/', 'org.freedesktop.DBus.Peer', 'Ping'];

export function denseHost({ dense }: Sizes): Promise<void> {
  return withCleanup(async (defer) => {
    const flotilla = await startFlotilla(defer, etcdStore(), 1);
    const [host] = flotilla.workers;
    const replay = await bookmark(flotilla.store);
    let starting = true;
    const probeBus = async () => {
      let slowest = 0;
      do {
        slowest = Math.max(slowest, await timed(() => host.exec(...BUS_CALL)));
        await sleep(500);
      } while (starting);
      return slowest;
    };
    const startAll = burst(flotilla, dense).finally(() => {
      starting = false;
    });
    const [elapsed, slowestCall] = await Promise.all([startAll, probeBus()]);
    // Long enough for one more heartbeat, which closes the last gap.
    await sleep(5000);
    const { missed, longestGapMs } = leaseHealth((await replay()).Lease);

    heading('dense', `${dense} units on one host`);
    line('all running after', elapsed, 'ms');
    atLeast('active, by systemctl', (await host.activeUnits('burst-*')).length, '', dense);
    line("slowest of another client's bus calls", slowestCall, 'ms');
    atMost('leases missed', missed, '', 0);
    line('longest time between heartbeats', longestGapMs, 'ms');
    line("agent's RSS", await agentMebibytes(flotilla), 'MiB');
  });
}
