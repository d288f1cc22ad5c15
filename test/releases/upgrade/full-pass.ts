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
  const [first, last] = await Promise.all([canary(cluster, workload), canary(cluster, workload)]);
  // An agent starts a new unit only once it holds its Lease and has listed its Assignments.
  await workload.apply(first.manifest);
  await first.untilStarted();
  // With that authority it then visits each unit.
  await Promise.all(Object.values(cluster.machines).map(repairsDrift));
  // Passes never overlap, so the one that starts this unit follows those visits.
  workload.commit({ [`prod/${last.name}.yaml`]: last.manifest });
  await last.untilStarted();
  await workload.untilReady();
}

/** A new unit that every machine runs. */
async function canary(cluster: Cluster, workload: Workload) {
  const name = uniqueName('canary');
  const spec = await workload.sign(name, { content: service(cluster), placement: { global: true } });
  const machines = () => starts(cluster, name).map(({ machine }) => machine);
  const all = Object.keys(cluster.machines).sort();
  const untilStarted = () => eventually(() => expect(machines().sort(), 'where a new unit ran').toEqual(all));
  return { name, manifest: unitManifest(name, spec), untilStarted };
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
