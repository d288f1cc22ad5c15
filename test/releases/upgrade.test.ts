import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type Cluster, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { RELEASES, WORKING_TREE } from '../support/releases.ts';
import { canRunHosts, leftovers, service, starts, untilUnit } from '../support/scenario.ts';
import { requires } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';
import { Daemons } from './upgrade/daemons.ts';
import { fullPass } from './upgrade/full-pass.ts';
import { FILES, observeHosts, observeStore } from './upgrade/observe.ts';
import { STORES } from './upgrade/stores.ts';
import { INSTANCES, Workload } from './upgrade/workload.ts';

const ORDERS = [
  ['servers', 'agents'],
  ['agents', 'servers'],
];
const RUNS = STORES.flatMap((store) => ORDERS.map((order) => ({ store, order })));

for (const release of RELEASES) {
  describe.runIf(canRunHosts('ssh-keygen') && requires(...release.needs))(`an upgrade from ${release.name}`, () => {
    beforeAll(() => release.build());

    for (const { store, order } of RUNS) {
      describe.runIf(requires(...store.needs))(`on ${store.name}, ${order[0]} first`, () => {
        const cluster = useCluster({ store: (site) => store.start(site, release), servers: 0, machines: {} });

        it('restarts nothing, repeats no job, keeps every object, and hands the units to the new agents', async () => {
          const workload = new Workload(cluster, release);
          const daemons = new Daemons(cluster, workload.machines);
          // A server that is killed leaves its checkout behind.
          onTestFinished(() => daemons.stopServers());
          const builds = { servers: release, agents: release };
          cluster.program = release.flotilla;
          await daemons.start();
          await workload.create();
          await daemons.expectBuilds(builds);
          const [hosts, stored] = await Promise.all([observeHosts(cluster), observeStore(cluster)]);
          expect(hosts.starts.map(({ unit }) => unit).sort()).toEqual(INSTANCES);
          expect(Object.keys(hosts.processes), 'all but the job').toHaveLength(INSTANCES.length - 1);
          expect(Object.keys(stored.assignments)).toHaveLength(INSTANCES.length);
          expect(Object.keys(stored.revisions)).toHaveLength(Object.keys(workload.units).length);

          await cluster.store.prepareFor?.(WORKING_TREE);
          cluster.program = WORKING_TREE.flotilla;
          // Before the new build writes any Unit, which would put back what it had failed to read.
          await expectStored(cluster, workload, stored);

          for (const part of order) {
            await (part === 'servers' ? daemons.replaceServers() : daemons.replaceAgents());
            builds[part] = WORKING_TREE;
            await daemons.expectBuilds(builds);
            await fullPass(cluster, workload);
            expect(await observeHosts(cluster), `the hosts, with new ${part}`).toEqual(hosts);
            await expectStored(cluster, workload, stored);
          }

          await expectOwnership(cluster, workload);
        });
      });
    }
  });
}

async function expectStored(cluster: Cluster, workload: Workload, before): Promise<void> {
  const now = await observeStore(cluster);
  expect(now.units).toEqual(workload.units);
  expect(now.sources).toEqual({ prod: workload.source });
  expect(now.machines).toEqual(before.machines);
  expect(now.revisions).toEqual(before.revisions);
  // A new scheduler may add fields to an Assignment.
  expect(now.assignments).toMatchObject(before.assignments);
  expect(Object.keys(now.assignments)).toEqual(Object.keys(before.assignments));
}

/** The new agents update and remove what the old ones installed, and accept what the old command signed. */
async function expectOwnership(cluster: Cluster, { units }: Workload): Promise<void> {
  const earlier = starts(cluster, 'app-').length;
  await cluster.apply(
    unitManifest('app-config', {
      ...units['app-config'],
      content: service(cluster, 'v2'),
      files: { 'a.env': 'A=2\n' },
    }),
    unitManifest('app-signed', { ...units['app-signed'], replicas: 2 }),
    unitManifest('app-unsigned', { content: service(cluster), placement: { machineID: 'c' } }),
  );
  await cluster.wait('app-config', 'app-signed');
  await untilUnit(cluster, 'app-unsigned', /not signed/);
  expect(await cluster.machines.a.sh(`cd ${FILES}/app-config.service; grep -r ''`)).toBe('a.env:A=2');

  await cluster.flotilla('delete', 'source', 'prod');
  await cluster.flotilla('delete', '--all');
  for (const host of Object.values(cluster.machines)) {
    await eventually(async () => expect([await leftovers(host), await host.activeUnits('app-*')]).toEqual([[], []]));
  }
  // Also catches a restart that came too late for the earlier comparisons.
  const later = starts(cluster, 'app-').slice(earlier);
  expect(later.map(({ unit, version }) => `${unit} ${version}`).sort()).toEqual([
    'app-config.service v2',
    'app-signed@2.service v1',
  ]);
}
