/** A tick runs once, wherever its timer goes. */
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { etcdStore } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { beside, unit } from '../support/one-host.ts';
import { canRunHosts, hostOf, linesOf, machineOfHostname } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

const utc = (time: number) => `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

describe.runIf(canRunHosts('etcd', 'nft'))('timers', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: 8, machines: { a: {}, b: {} } });
  const log = (name: string) => join(cluster.folder, `${name}.ticks`);
  const job = (name: string) =>
    `[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo %H $$(date +%%s) >>${log(name)}'\n`;
  const timer = (name: string, schedule: string) =>
    unit(`${name}.timer`, `[Timer]\n${schedule}\nAccuracySec=1ms\n`, { update: { minReadySeconds: 4 } });
  const timed = (name: string, schedule: string) => [
    timer(name, schedule),
    unit(`${name}.service`, job(name), beside(`${name}.timer`)),
  ];
  const ticks = (name: string) =>
    linesOf(log(name)).map(([host, second]) => ({ machine: machineOfHostname(host), second: Number(second) }));
  const machines = (name: string) => ticks(name).map(({ machine }) => machine);
  const drain = async (from: string, to: string) => {
    await cluster.flotilla('uncordon', to);
    await cluster.flotilla('drain', from);
  };

  test('through a drain and back', async () => {
    const PERIOD = 6;
    for (const host of Object.values(cluster.machines))
      await host.write('/lib/systemd/system/often.service', job('often'));
    await cluster.flotilla('cordon', 'b');
    await cluster.apply(
      timer('often', `OnCalendar=*:*:0/${PERIOD}`),
      ...timed('active', 'OnActiveSec=1s\nOnUnitActiveSec=1h'),
      ...timed('boot', 'OnBootSec=1s\nOnUnitActiveSec=1h'),
      ...timed('chain', 'OnActiveSec=1s\nOnUnitActiveSec=3s'),
      ...timed('once', 'OnCalendar=2099-01-01\nPersistent=true'),
    );
    await eventually(() => ['often', 'active', 'boot', 'chain'].every((name) => ticks(name).length > 0));
    // A stamp from this stay is left behind, for the timer to find when it comes back.
    await drain('a', 'b');
    await hostOf(cluster, 'once.timer', cluster.machines.a);
    await cluster.apply(...timed('once', `OnCalendar=${utc(Date.now() + 12_000)}\nPersistent=true`));
    await eventually(() => ['often', 'chain', 'once'].every((name) => machines(name).includes('b')));
    await drain('b', 'a');
    await eventually(() => ['often', 'chain'].every((name) => machines(name).slice(-2).join() === 'a,a'));

    expect(['active', 'boot', 'once'].map(machines)).toEqual([['a'], ['a'], ['b']]);
    const slots = ticks('often').map(({ second }) => Math.floor(second / PERIOD));
    expect(slots).toEqual(slots.map((_, index) => slots[0] + index));
    for (const name of ['active', 'boot'])
      expect(await cluster.machines.a.systemctl('list-timers', `${name}.timer`)).toMatch(/5\dmin (?!ago)/);
    await cluster.flotilla('delete', '--all');
  });

  test('through a failover, a tick is made up for only if the timer is Persistent=', async () => {
    const first = Date.now() + 12_000;
    const schedule = [first, first + 8000].map((time) => `OnCalendar=${utc(time)}`).join('\n');
    await cluster.apply(...timed('kept', `${schedule}\nPersistent=true`), ...timed('lost', schedule));
    await eventually(() => ticks('kept').length + ticks('lost').length === 2);
    await eventually(async () => {
      const timers = (await cluster.get('assignments')).filter(({ spec }) => /^(kept|lost).timer/.test(spec.unitName));
      return timers.every(({ status }) => status?.lastTrigger);
    });
    await cluster.machines.a.powerOff();
    await eventually(() => Date.now() > first + 8000);
    await cluster.flotilla('uncordon', 'b');
    await eventually(() => ticks('kept').length === 2);
    await cluster.wait('kept.timer', 'lost.timer');
    expect([machines('kept'), machines('lost')]).toEqual([['a', 'b'], ['a']]);
  });
});
