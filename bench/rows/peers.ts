import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_TTL_SECONDS } from '../../src/crd/lease.ts';
import { type ClusterStore, etcdStore, type Site, sqliteStore } from '../../test/support/cluster.ts';
import { AGENT_UNIT } from '../../test/support/cluster-machine.ts';
import { bookmark, writesIn } from '../history.ts';
import { inParallel, mebibytes, median, now, numbered, sum, timed } from '../measure.ts';
import { atMost, heading, line, profile } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { startFloor } from '../systems/floor.ts';
import { type Flotilla, startFlotilla } from '../systems/flotilla.ts';
import { kubernetesStore } from '../systems/kubernetes.ts';
import { startNomad } from '../systems/nomad.ts';
import { profiled, type System, withCleanup } from '../systems/system.ts';

export const PEER_ROWS = ['start', 'burst', 'idle', 'memory', 'failover'];

const SUBMITTERS = 8;
const AGENT_MIB = 86;
/** Lets a system finish what follows the starts, such as Nomad's deployments and Flotilla's status. */
const SETTLE_MS = 15_000;

/** NaN for what was not asked for. */
type Figure =
  'startMs' | 'burstMs' | 'idlePercent' | 'ownIdlePercent' | 'failoverMs' | 'writesEach' | 'idleWrites' | 'agentMiB';
type Phase = 'start' | 'burst' | 'idle';
type Figures = Record<Figure, number> & { readonly cpu: Record<Phase, Record<string, number>> };

/** Submits at once, and gives the time until the last one runs. */
export async function burst(system: System, count: number): Promise<number> {
  const names = numbered('burst', count);
  const since = now();
  await inParallel(names, SUBMITTERS, system.submit);
  return system.service.allStarted(names, since);
}

export async function agentMebibytes({ workers }: Flotilla): Promise<number> {
  const statuses = workers.map(async (worker) => worker.exec('cat', `/proc/${await worker.pid(AGENT_UNIT)}/status`));
  return Math.max(...(await Promise.all(statuses)).map((status) => mebibytes(status, 'VmRSS')));
}

export async function singles(system: System, count: number): Promise<number> {
  const times: number[] = [];
  for (const name of numbered('single', count)) {
    const since = now();
    await system.submit(name);
    times.push(await system.service.allStarted([name], since));
  }
  return median(times);
}

async function failover({ service, workers: [victim] }: System): Promise<number> {
  const names = service.starts().flatMap(({ name, hostname }) => (hostname === victim.hostname ? [name] : []));
  if (names.length === 0) throw new Error('the worker to power off runs nothing');
  const since = now();
  await victim.powerOff();
  return service.allStarted(names, since);
}

/** Each phase builds on the services of those before it. */
async function measure(system: System | Flotilla, sizes: Sizes, rows: ReadonlySet<string>): Promise<Figures> {
  const flotilla = 'store' in system ? system : undefined;
  const countWrites = async () => {
    const replay = flotilla && (await bookmark(flotilla.store));
    return async () => (replay ? writesIn(await replay()) : Number.NaN);
  };
  const when = async (wanted: unknown, phase: () => Promise<number>) => (wanted ? phase() : Number.NaN);

  await sleep(1000);
  const [startMs, startCpu] = await profiled(system, () => singles(system, sizes.singles));
  await sleep(1000);
  const burstWrites = await countWrites();
  const [burstMs, burstCpu] = await profiled(system, () =>
    when([...rows].join() !== 'start', () => burst(system, sizes.burst)),
  );
  const writesEach = (await burstWrites()) / sizes.burst;
  if (rows.has('idle') || (rows.has('memory') && flotilla)) await sleep(SETTLE_MS);
  const writesWhileIdle = await countWrites();
  const [idleMs, idleCpu] = await profiled(system, () =>
    when(rows.has('idle'), () => timed(() => sleep(sizes.idleSeconds * 1000))),
  );
  const idlePercent = (100 * sum(Object.values(idleCpu))) / idleMs;
  const ownIdlePercent = (100 * (idleCpu.server + idleCpu.agents)) / idleMs;
  const idleWrites = await when(rows.has('idle'), writesWhileIdle);
  const agentMiB = flotilla ? await agentMebibytes(flotilla) : Number.NaN;
  const failoverMs = await when(rows.has('failover'), () => failover(system));
  const cpu = { start: startCpu, burst: burstCpu, idle: idleCpu };
  return { startMs, burstMs, writesEach, idlePercent, ownIdlePercent, idleWrites, agentMiB, failoverMs, cpu };
}

function measureFlotilla(store: (site: Site) => Promise<ClusterStore>, sizes: Sizes, rows: ReadonlySet<string>) {
  return withCleanup(async (defer) => measure(await startFlotilla(defer, store), sizes, rows));
}

export async function peers(sizes: Sizes, chosen: ReadonlySet<string>): Promise<void> {
  const rows = new Set(PEER_ROWS.filter((row) => chosen.has(row)));
  const flotilla = await measureFlotilla(etcdStore(), sizes, rows);
  if (rows.delete('memory')) {
    heading('memory', `an agent with ${Math.round((sizes.singles + sizes.burst) / 3)} services, on etcd`);
    atMost('largest RSS of the three', flotilla.agentMiB, 'MiB', AGENT_MIB);
  }
  if (rows.size === 0) return;
  const nomad = await withCleanup(async (defer) => measure(await startNomad(defer), sizes, rows));
  // The floor has no scheduler, so nothing fails over.
  const floorRows = new Set([...rows].filter((row) => row !== 'failover'));
  const floor = await withCleanup(async (defer) => measure(await startFloor(defer), sizes, floorRows));

  const compare = (phase: Phase, figure: Figure, unit: string) => {
    const systems = Object.entries({ Flotilla: flotilla, Nomad: nomad, floor });
    for (const [name, figures] of systems) line(name, figures[figure], unit);
    for (const [name, { cpu }] of systems) profile(name, cpu[phase]);
  };
  if (rows.has('start')) {
    heading('start', `submit to process running, median of ${sizes.singles}`);
    compare('start', 'startMs', 'ms');
    atMost('Flotilla / Nomad', flotilla.startMs / nomad.startMs, '×', 0.4);
    atMost('Flotilla / floor', flotilla.startMs / floor.startMs, '×', 1.4);
  }
  if (rows.has('burst')) {
    heading('burst', `${sizes.burst} services from ${SUBMITTERS} submitters, all running`);
    compare('burst', 'burstMs', 'ms');
    atMost('Flotilla / floor', flotilla.burstMs / floor.burstMs, '×', 1.4);
    line('store writes per instance', flotilla.writesEach);
  }
  if (rows.has('idle')) {
    heading('idle', `CPU of the cluster with ${sizes.singles + sizes.burst} services (100% is one core)`);
    compare('idle', 'idlePercent', '%');
    atMost("Flotilla's server and agents alone", flotilla.ownIdlePercent, '%', 0.4);
    atMost('store writes but heartbeats', flotilla.idleWrites, '', 0);
  }
  if (rows.has('failover')) {
    heading('failover', 'power off a worker, until all its services run elsewhere');
    atMost('Flotilla', flotilla.failoverMs, 'ms', (DEFAULT_TTL_SECONDS + 3) * 1000);
    line('Nomad', nomad.failoverMs, 'ms');
  }
}

export async function otherStores(sizes: Sizes): Promise<void> {
  const etcd = await measureFlotilla(etcdStore(), sizes, new Set(['start', 'burst']));
  for (const [name, store, maxRatio] of [
    ['Kubernetes', kubernetesStore, 1.75],
    ['SQLite', sqliteStore, undefined],
  ] as const) {
    const figures = await measureFlotilla(store, sizes, new Set(['start', 'burst', 'memory']));
    heading('stores', `Flotilla on ${name}`);
    line(`submit to process running, median of ${sizes.singles}`, figures.startMs, 'ms');
    line(`${sizes.burst} services, all running`, figures.burstMs, 'ms');
    line('the same on etcd', etcd.burstMs, 'ms');
    profile(name, figures.cpu.burst);
    profile('etcd', etcd.cpu.burst);
    if (maxRatio) atMost(`${name} / etcd`, figures.burstMs / etcd.burstMs, '×', maxRatio);
    line('store writes per instance', figures.writesEach);
    atMost('largest RSS of the three agents', figures.agentMiB, 'MiB', AGENT_MIB);
  }
}
