/** What an upgrade must leave as it is. */
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Cluster } from '../../support/cluster.ts';
import type { ClusterMachine } from '../../support/cluster-machine.ts';
import { starts } from '../../support/scenario.ts';

export const FILES = '/var/lib/flotilla/files';
export const UNIT_FOLDERS = ['/run/systemd/system', '/etc/systemd/system'];

/** The checksums of the workload's unit files and delivered files, by path. Links are followed. */
export async function filesOn(host: ClusterMachine): Promise<string[]> {
  const ours = ['-type', 'f', '-path', '*/app-*', '!', '-path', '*.d/*'];
  const { stdout } = await host.attempt('find', '-L', ...UNIT_FOLDERS, FILES, ...ours, '-exec', 'cksum', '{}', '+');
  return stdout.split('\n').filter(Boolean).sort();
}

/** The hosts' own account of the workload. */
export async function observeHosts(cluster: Cluster) {
  const processes = {};
  const files = {};
  for (const host of Object.values(cluster.machines)) {
    for (const unit of await host.activeUnits('app-*')) {
      processes[`${unit} on ${host.name}`] = await host.show(unit, 'MainPID', 'InvocationID');
    }
    files[host.name] = await filesOn(host);
  }
  return { starts: starts(cluster, 'app-'), processes, files };
}

/** The workload's objects by kind and name, as the working tree reads them. */
export async function observeStore(cluster: Cluster) {
  const reader = cluster.spawn([process.execPath, join(import.meta.dirname, 'read-store.js')]);
  const { code, stdout, stderr } = await reader.ended;
  expect(code, stderr).toBe(0);
  const objects = JSON.parse(stdout);
  const byName = (kind, pick = ({ spec }) => spec) => {
    const ours = objects[kind].filter(({ metadata, spec }) => !(spec.unitName ?? metadata.name).startsWith('canary'));
    return Object.fromEntries(ours.map((object) => [object.metadata.name, pick(object)]));
  };
  return {
    units: byName('Unit'),
    sources: byName('Source'),
    machines: byName('Machine', ({ spec, status: { agent } }) => ({ spec, hold: agent.hold, problem: agent.problem })),
    revisions: byName('Revision'),
    assignments: byName('Assignment', ({ metadata, spec, status }) => ({ uid: metadata.uid, spec, job: status?.job })),
  };
}
