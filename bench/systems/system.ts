import { mkdtempSync, readFileSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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
  /** Its processes outside the workers. */
  readonly controlPIDs: readonly number[];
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

/** CPU time so far of the control processes and of everything on the workers, systemd included. */
export function clusterCpuMs({ controlPIDs, workers }: System): number {
  const ofWorker = ({ hostname }: TestHost) => {
    const cgroup = readFileSync(join(process.env.TESTHOST_STATE ?? '/run/testhost', hostname, 'cgroup'), 'utf8').trim();
    return Number(/usage_usec (\d+)/.exec(readFileSync(join(cgroup, 'cpu.stat'), 'utf8'))?.[1]) / 1000;
  };
  return sum([...controlPIDs.map(cpuMs), ...workers.map(ofWorker)]);
}
