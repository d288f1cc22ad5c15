import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { API_VERSION } from '../../src/crd/resource.ts';
import type { Unit, UnitSpec } from '../../src/crd/unit.ts';
import type { ClusterStore, Site } from '../../test/support/cluster.ts';
import { eventually } from '../../test/support/eventually.ts';
import { never, observe } from '../history.ts';
import { inParallel, now, numbered } from '../measure.ts';
import { type Flotilla, startFlotilla } from './flotilla.ts';
import type { Defer } from './system.ts';

const CONTENT = '[Service]\nExecStart=/bin/sleep 3600\n';
const REPLICAS = 100;
export const LONG_WAIT = { timeoutMs: 900_000, intervalMs: 100 };

interface Conditions {
  readonly conditions?: readonly { type: string; status: string }[];
}
const isReady = (status: unknown) =>
  (status as Conditions | undefined)?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

export interface Simulated<S extends ClusterStore> extends Flotilla<S> {
  /** Each version of each Unit, with the time when it was seen. */
  readonly versions: Map<string, { unit: Unit; time: number }[]>;
  create(name: string, spec?: Partial<UnitSpec>): Promise<unknown>;
  /** Creates templates that have this many instances in all, and gives their names. */
  createInstances(count: number): Promise<string[]>;
  /** When the last of these Units became Ready. */
  readyAt(names: readonly string[]): Promise<number>;
  /** The machines whose watches delivered something since the last call. */
  woken(): Promise<string[]>;
  stopAgents(): Promise<void>;
}

/** A real server and store, and real agents in one other process, each over a stand-in for systemd, or `light` ones. */
export async function startSimulated<S extends ClusterStore>(
  defer: Defer,
  startStore: (site: Site) => Promise<S>,
  machines: number,
  { throughServer = false, light = false } = {},
): Promise<Simulated<S>> {
  const flotilla = await startFlotilla(defer, startStore, 0, throughServer);
  const { cluster, store } = flotilla;

  const readyMachines = new Set<string>();
  const stopCounting = await observe(store, 'Machine', (change) => {
    if (change.type === 'put' && isReady(change.object.status)) readyMachines.add(change.name);
  });
  const [, url, , ...tokenFile] = throughServer ? cluster.joinFlags : ['', cluster.store.url];
  const agents = fork(
    join(import.meta.dirname, light ? 'light-agents.ts' : 'simulated-agents.ts'),
    [url, String(machines), ...tokenFile],
    {
      execArgv: [...process.execArgv, '--max-semi-space-size=64', '--max-old-space-size=8192'],
      env: { ...process.env, ...cluster.store.env },
    },
  );
  const exited = once(agents, 'exit');
  const stopAgents = async () => {
    agents.kill('SIGKILL');
    await exited;
  };
  defer(stopAgents);
  await eventually(() => !agents.connected || readyMachines.size === machines, LONG_WAIT);
  await stopCounting();
  if (!agents.connected) throw new Error('the simulated agents exited');
  await sleep(2000);

  const versions: Simulated<S>['versions'] = new Map();
  defer(
    await observe(store, 'Unit', (change) => {
      if (change.type !== 'put') return;
      versions.set(change.name, [...(versions.get(change.name) ?? []), { unit: change.object as Unit, time: now() }]);
    }),
  );
  const create = (name: string, spec = {}) =>
    store.create(
      { apiVersion: API_VERSION, kind: 'Unit', metadata: { name }, spec: { content: CONTENT, ...spec } },
      never,
    );

  return {
    ...flotilla,
    control: { ...flotilla.control, 'simulated agents': Number(agents.pid) },
    versions,
    create,
    stopAgents,
    async createInstances(count) {
      const names = numbered('app', count / REPLICAS);
      await inParallel(names, 64, (name) => create(name, { unitName: `${name}@.service`, replicas: REPLICAS }));
      return names;
    },
    readyAt: (names) =>
      eventually(() => {
        const times = names.map((name) => versions.get(name)?.find(({ unit }) => isReady(unit.status))?.time);
        const waiting = times.filter((time) => time === undefined).length;
        if (waiting > 0) throw new Error(`${waiting} of ${names.length} Units are not Ready`);
        return Math.max(...times.map(Number));
      }, LONG_WAIT),
    async woken() {
      agents.send('woken?');
      return (await once(agents, 'message'))[0];
    },
  };
}
