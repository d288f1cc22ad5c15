import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_TTL_SECONDS, LEADER_LEASE, machineLeaseName } from '../../src/crd/lease.ts';
import { etcdStore } from '../../test/support/cluster.ts';
import { eventually } from '../../test/support/eventually.ts';
import { unitDraft } from '../../test/support/objects.ts';
import { never, observe } from '../history.ts';
import { inParallel, now, numbered } from '../measure.ts';
import { atMost, figure, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { type Flotilla, startFlotilla } from '../systems/flotilla.ts';
import { Puppets } from '../systems/puppets.ts';
import { withCleanup } from '../systems/system.ts';

const UNITS = 20;
/** The large apply comes this long before the lost machine's Lease runs out, so that the two meet. */
const LEAD_MS = 1500;

/** Powers a worker off just after a heartbeat, so that the time to find that out is the same in every run. */
async function failover({ store, service, cluster }: Flotilla, meanwhile: () => Promise<unknown>): Promise<number> {
  const { hostname } = service.starts().at(-1);
  const [name, victim] = Object.entries(cluster.machines).find(([, host]) => host.hostname === hostname);
  let beaten = false;
  let terms = 0;
  let transitions: number | undefined;
  const stop = await observe(store, 'Lease', (change) => {
    beaten ||= change.name === machineLeaseName(name);
    if (change.name !== LEADER_LEASE || change.object.spec.leaseTransitions === transitions) return;
    transitions = change.object.spec.leaseTransitions;
    terms++;
  });
  await eventually(() => beaten, { intervalMs: 10 });
  const since = now();
  await victim.powerOff();
  const load = sleep(since + DEFAULT_TTL_SECONDS * 1000 - LEAD_MS - now()).then(meanwhile);
  const ms = await service.allStarted(['web'], since);
  await load;
  await stop();
  if (terms > 1) throw new Error('the leader lost its Lease');
  return ms;
}

/** One cluster fails over twice: when it is quiet, and then during the apply. */
function measure(instances: number, machines: number) {
  return withCleanup(async (defer) => {
    const system = await startFlotilla(defer, etcdStore());
    const { store, service } = system;
    const puppets = new Puppets(store);
    const pool = { pool: 'bulk' };
    if (machines > 0) await puppets.start(defer, numbered('puppet', machines), pool);
    const real = [{ key: 'pool', operator: 'DoesNotExist' }];
    const content = `[Service]\nExecStart=${service.script} web\n`;
    await store.create(unitDraft('web.service', { content, placement: { matchExpressions: real } }), never);
    await service.allStarted(['web'], 0);

    const quiet = await failover(system, async () => {});
    const placement = { machineMetadata: { pool: [pool.pool] } };
    const drafts = numbered('app', UNITS).map((name) =>
      unitDraft(`${name}@.service`, { replicas: instances / UNITS, placement }),
    );
    const busy = await failover(system, () => inParallel(drafts, UNITS, (each) => store.create(each, never)));
    return { quiet, busy };
  });
}

export async function busyFailover({ etcd: { machines, instances } }: Sizes): Promise<void> {
  for (const [what, count] of [
    ['fit no machine', 0],
    [`go to ${figure(machines)} other machines`, machines],
  ] as const) {
    const { quiet, busy } = await measure(instances, count);
    heading('busy', `a failover while ${figure(instances)} instances are planned that ${what}`);
    line('on the quiet cluster', quiet / 1000, 's');
    atMost('during the apply', busy / 1000, 's', quiet / 1000 + 2);
  }
}
