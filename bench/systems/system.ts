import { existsSync, mkdtempSync, readFileSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AGENT_UNIT } from '../../test/support/cluster-machine.ts';
import { deferred } from '../../test/support/process.ts';
import { TestHost } from '../../test/support/testhost.ts';
import { loopback } from '../isolation.ts';
import { cpuMs, sum } from '../measure.ts';
import { Service } from '../service.ts';

export const WORKERS = 3;

/** Something that runs services on workers: Flotilla, Nomad or the floor. */
export interface System {
  readonly service: Service;
  readonly workers: readonly TestHost[];
  /** The IDs of its processes outside the workers, by name. */
  readonly control: Readonly<Record<string, number>>;
  submit(name: string): Promise<unknown>;
}

/** Collects what to undo, so that a benchmark that fails halfway leaves nothing behind. */
export type Defer = (cleanup: () => Promise<unknown>) => void;

export async function withCleanup<T>(work: (defer: Defer) => Promise<T>): Promise<T> {
  const cleanups: (() => Promise<unknown>)[] = [];
  try {
    return await work((cleanup) => cleanups.unshift(cleanup));
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

export function temporaryFolder(defer: Defer): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'flotilla-bench-')));
  defer(deferred(['rm', '-rf', folder]));
  return folder;
}

/** Hosts with nothing on them, and a folder that they share. */
export async function bareWorkers(defer: Defer): Promise<{ folder: string; service: Service; workers: TestHost[] }> {
  const folder = temporaryFolder(defer);
  const options = { prefix: 'worker', netns: loopback().netns, binds: [folder] };
  const workers = Array.from({ length: WORKERS }, () => new TestHost(options));
  for (const worker of workers) defer(worker.down);
  await Promise.all(workers.map((worker) => worker.powerOn()));
  return { folder, service: new Service(folder), workers };
}

type Processes = Pick<System, 'control' | 'workers'>;

/** Paths within a worker, by name. */
type Cgroups = Readonly<Record<string, string>>;

const SERVICES: Cgroups = {
  systemd: 'init.scope',
  'dbus-daemon': 'system.slice/dbus.service',
  journald: 'system.slice/systemd-journald.service',
  agents: `system.slice/${AGENT_UNIT}`,
};

/** Milliseconds of CPU time so far, for each control process and for each part of the workers. */
function cpuProfile({ control, workers }: Processes, more: Cgroups): Record<string, number> {
  const state = process.env.TESTHOST_STATE ?? '/run/testhost';
  const cgroups = workers.map(({ hostname }) => readFileSync(join(state, hostname, 'cgroup'), 'utf8').trim());
  const usage = (file: string) => (existsSync(file) ? /usage_usec (\d+)/.exec(readFileSync(file, 'utf8'))?.[1] : 0);
  const onWorkers = (path: string) =>
    sum(cgroups.map((cgroup) => Number(usage(join(cgroup, path, 'cpu.stat'))) / 1000));
  const services = Object.entries({ ...SERVICES, ...more }).map(([name, path]) => [name, onWorkers(path)] as const);
  return Object.fromEntries([
    ...Object.entries(control).map(([name, pid]) => [name, cpuMs(pid)]),
    ...services,
    ['services', onWorkers('.') - sum(services.map(([, ms]) => ms))],
  ]);
}

/** Does the work, and gives the CPU time that it took beside its result. */
export async function profiled<T>(
  system: Processes,
  work: () => Promise<T>,
  more: Cgroups = {},
): Promise<[T, Record<string, number>]> {
  const before = cpuProfile(system, more);
  const result = await work();
  return [
    result,
    Object.fromEntries(Object.entries(cpuProfile(system, more)).map(([name, ms]) => [name, ms - before[name]])),
  ];
}
