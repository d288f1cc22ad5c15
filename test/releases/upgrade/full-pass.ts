import { expect } from 'vitest';
import { type Cluster, unitManifest } from '../../support/cluster.ts';
import type { ClusterMachine } from '../../support/cluster-machine.ts';
import { eventually } from '../../support/eventually.ts';
import { uniqueName } from '../../support/network.ts';
import { service, starts } from '../../support/scenario.ts';
import { FILES, filesOn, UNIT_FOLDERS } from './observe.ts';
import type { Workload } from './workload.ts';

/**
 * Resolves once the daemons that now run have dealt with every unit. Until then "nothing restarted" would also be true
 * of a daemon that has yet to look.
 */
export async function fullPass(cluster: Cluster, workload: Workload): Promise<void> {
  // An agent starts a new unit only once it holds its Lease and has listed its Assignments.
  await runCanary(cluster, workload);
  // With that authority it then visits each unit.
  await Promise.all(Object.values(cluster.machines).map(repairsDrift));
  await workload.touch();
  // Passes never overlap, so this one comes after whatever the visits and the plans set off.
  await runCanary(cluster, workload);
  await cluster.wait(...Object.keys(workload.units));
}

async function runCanary(cluster: Cluster, workload: Workload): Promise<void> {
  const name = uniqueName('canary');
  const spec = { content: service(cluster), placement: { global: true }, update: { minReadySeconds: 0 } };
  await cluster.apply(unitManifest(name, await workload.sign(name, spec)));
  const machines = () => starts(cluster, name).map(({ machine }) => machine);
  await eventually(() =>
    expect(machines().sort(), 'where a new unit ran').toEqual(Object.keys(cluster.machines).sort()),
  );
}

async function repairsDrift(host: ClusterMachine): Promise<void> {
  const intact = await filesOn(host);
  // Delivered files go first: only a change of the unit file makes the agent compare them at once.
  const folders = [FILES, ...UNIT_FOLDERS].join(' ');
  const edited = await host.sh(`
    for file in $(find ${folders} -type f -path '*/app-*' ! -path '*.d/*'); do
      echo '# drift' | tee -a "$file"
    done`);
  expect(edited, `files to edit on ${host.name}`).not.toBe('');
  await eventually(async () => expect(await filesOn(host), `the repaired files of ${host.name}`).toEqual(intact));
}
