import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LEADER_LEASE } from '../../src/crd/lease.ts';
import { Keys } from '../../src/store/etcd/keys.ts';
import { Member } from '../../src/store/etcd/member.ts';
import type { Change } from '../../src/store/store.ts';
import { type Cluster, etcdStore, type Site } from '../../test/support/cluster.ts';
import type { Etcd } from '../../test/support/etcd.ts';
import { eventually } from '../../test/support/eventually.ts';
import { leaseHealth, observe } from '../history.ts';
import { mebibytes, median, now, numbered } from '../measure.ts';
import { atLeast, atMost, figure, heading, line, profile } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { LONG_WAIT, type Simulated, startSimulated } from '../systems/simulated.ts';
import { profiled, withCleanup } from '../systems/system.ts';

export const AGENT_ROWS = ['agents', 'one-more', 'global'];
export const SCALE_ROWS = ['scale', 'new-leader'];

/** As many real agents as one process can keep up with. */
export function withAgents(
  { agents: { machines, instances }, singles }: Sizes,
  rows: ReadonlySet<string>,
): Promise<void> {
  return withCleanup(async (defer) => {
    const system = await startSimulated(defer, watchedEtcd, machines);
    if (rows.has('global')) await globalUnit(system, machines);
    if (!rows.has('agents') && !rows.has('one-more')) return;
    const empty = await oneMore(system, numbered('before', singles));
    heading('agents', `etcd, ${figure(instances)} instances on ${figure(machines)} machines with real agents`);
    await fill(system, instances, { perSecond: 2000, mebibytes: 1024 });
    if (!rows.has('one-more')) return;
    const full = await oneMore(system, numbered('after', singles));
    heading('one-more', `one more unit, created to Ready, median of ${singles} (simulated machines)`);
    line('on the empty cluster', empty.medianMs, 'ms');
    line(`beside ${figure(instances)} instances`, full.medianMs, 'ms');
    atMost('full / empty', full.medianMs / empty.medianMs, '×', 2);
    atMost('agents woken by one unit', full.mostWoken, '', 1);
  });
}

export function scale({ etcd: { machines, instances } }: Sizes, rows: ReadonlySet<string>): Promise<void> {
  return withCleanup(async (defer) => {
    const system = await startSimulated(defer, watchedEtcd, machines, { light: true });
    heading('scale', `etcd, ${figure(instances)} instances on ${figure(machines)} machines with light agents`);
    await fill(system, instances, { perSecond: 3000, mebibytes: 1536 });
    if (rows.has('new-leader')) await newLeader(system, instances);
  });
}

/** etcd, under servers that note how long their event loops are blocked. */
function watchedEtcd(site: Site): Promise<Etcd> {
  const cluster = site as Cluster;
  const [node, ...rest] = cluster.program;
  const hook = new URL(`../systems/watch-loop.js?folder=${site.folder}`, import.meta.url);
  cluster.program = [node, '--import', hook.href, ...rest];
  return etcdStore()(site);
}

function longestBlockMs({ cluster }: Simulated<Etcd>, pid: number): number {
  return Number(readFileSync(join(cluster.folder, `longest-block-${pid}`), 'utf8'));
}

/** The Unit that waits for it comes last in every order, so that all others have been planned by then. */
async function newLeader(system: Simulated<Etcd>, instances: number): Promise<void> {
  const { cluster, store } = system;
  const leases: (Change & { time: number })[] = [];
  const stopObserving = await observe(store, 'Lease', (change) => leases.push({ ...change, time: now() }));
  const { process: standby } = await cluster.addServer([]);
  await sleep(3000);
  await cluster.servers[0].process.stop('SIGKILL');
  const lostAt = now();
  await system.create('zz-last');
  const readyAt = await system.readyAt(['zz-last']);
  await stopObserving();
  const isLeaders = ({ name }: Change) => name === LEADER_LEASE;
  const electedAt = leases.find((change) => isLeaders(change) && change.time > lostAt + 100)?.time ?? Number.NaN;

  heading('new-leader', `the leader of ${figure(instances)} instances is killed, and a Unit is created`);
  line('until the standby has the Lease', (electedAt - lostAt) / 1000, 's');
  atMost('from then until the Unit is Ready', (readyAt - electedAt) / 1000, 's', 20);
  atMost('the longest block of its event loop', longestBlockMs(system, standby.pid), 'ms', 250);
  line('its peak RSS', mebibytes(readFileSync(`/proc/${standby.pid}/status`, 'utf8'), 'VmHWM'), 'MiB');
  atMost("machines' leases missed", leaseHealth(leases.filter((change) => !isLeaders(change))).missed, '', 0);
}

async function oneMore(system: Simulated<Etcd>, names: readonly string[]) {
  const times: number[] = [];
  let mostWoken = 0;
  await sleep(3000);
  await system.woken();
  for (const name of names) {
    const since = now();
    await system.create(name);
    times.push((await system.readyAt([name])) - since);
    mostWoken = Math.max(mostWoken, (await system.woken()).length);
  }
  return { medianMs: median(times), mostWoken };
}

async function fill(
  system: Simulated<Etcd>,
  instances: number,
  target: { perSecond: number; mebibytes: number },
): Promise<void> {
  // Counting in etcd is far cheaper than a watch, which would compete for the processor with what it measures.
  const member = new Member(system.cluster.store.members[0].endpoint, {});
  const request_range = { ...new Keys('/flotilla').range('Assignment', {}), count_only: true };
  const stored = async () =>
    Number((await member.txn({ success: [{ request_range }] }, Date.now() + 60_000)).responses[0].response_range.count);
  const leases: Change[] = [];
  const stopObserving = await observe(system.store, 'Lease', (change) => leases.push(change));
  const wanted = (await stored()) + instances;

  const since = now();
  const [names, placing] = await profiled(system, async () => {
    const created = await system.createInstances(instances);
    await eventually(async () => (await stored()) >= wanted, { ...LONG_WAIT, intervalMs: 1000 });
    return created;
  });
  const storedMs = now() - since;
  const [readyAt, starting] = await profiled(system, () => system.readyAt(names));
  member.close();
  await stopObserving();
  const { missed, longestGapMs } = leaseHealth(leases);

  atLeast('placements stored', instances / (storedMs / 1000), '/s', target.perSecond);
  line('all Ready after', (readyAt - since) / 1000, 's');
  atMost(
    "the controller's peak RSS",
    mebibytes(readFileSync(`/proc/${system.control.server}/status`, 'utf8'), 'VmHWM'),
    'MiB',
    target.mebibytes,
  );
  atMost('the longest block of its event loop', longestBlockMs(system, system.control.server), 'ms', 250);
  atMost('leases missed', missed, '', 0);
  line('longest time between heartbeats', longestGapMs / 1000, 's');
  profile('until stored', placing);
  profile('from then until Ready', starting);
}

async function globalUnit(system: Simulated<Etcd>, machines: number): Promise<void> {
  const since = now();
  await system.create('everywhere', { placement: { global: true } });
  const readyMs = (await system.readyAt(['everywhere'])) - since;
  const writes = (system.versions.get('everywhere') ?? []).filter(({ unit }) => unit.status);
  const perSecond = writes.map(
    (first) => writes.filter(({ time }) => time >= first.time && time < first.time + 1000).length,
  );

  heading('global', `a global unit on ${figure(machines)} simulated machines`);
  line('Ready after', readyMs / 1000, 's');
  line('status writes', writes.length);
  atMost('most in one second', Math.max(...perSecond), '', 5);
  line('largest status', Math.max(...writes.map(({ unit }) => JSON.stringify(unit.status).length)), 'bytes');

  // The other rows start from an empty cluster.
  await eventually(() => system.cluster.flotilla('delete', 'everywhere'));
  await eventually(async () => (await system.cluster.get('assignments')).length === 0, {
    ...LONG_WAIT,
    intervalMs: 1000,
  });
}
