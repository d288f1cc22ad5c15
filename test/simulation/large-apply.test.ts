import { expect, it } from 'vitest';
import { LeaseKind, machineLeaseName, renewed } from '../../src/crd/lease.ts';
import { toAmounts } from '../../src/crd/quantity.ts';
import { draft } from '../../src/crd/resource.ts';
import { machineDraft, unitDraft } from '../support/objects.ts';
import { service } from './workload.ts';
import { World } from './world.ts';

const NEVER = new AbortController().signal;
const REPLICAS = 6000;

/** A machine that takes placements and has no agent to carry them out. */
async function addBulkMachine(world: World) {
  const lease = renewed({}, 'bulk', 86_400, world.clock.date());
  await world.store.create(draft(LeaseKind, { name: machineLeaseName('bulk') }, lease), NEVER);
  const machine = await world.store.create(machineDraft('bulk', { metadata: { pool: 'bulk' } }), NEVER);
  const agent = { id: 'bulk', bootID: 'bulk', version: '0', format: 1, capacity: toAmounts() };
  await world.store.updateStatus(machine, { agent }, NEVER);
}

it.each(['move', 'fence'])(
  'a %s failover goes ahead of the writes of a large apply, and then those are finished',
  async (onMachineLoss) => {
    const world = await World.started();
    await world.deploy(unitDraft('web.service', { content: service(1), onMachineLoss }));
    const [victim] = world.hostsOf('web.service');
    await addBulkMachine(world);
    const bulk = () => world.store.all('Assignment').filter(({ spec }) => spec.machine === 'bulk').length;
    await world.editUnit('web.service', {
      placement: { matchExpressions: [{ key: 'pool', operator: 'DoesNotExist' }] },
    });

    // Each write takes a second, so the plan's take over twenty.
    const { link } = world.leader;
    const create = link.create.bind(link);
    link.create = async (each, signal) => {
      if (each.spec.machine === 'bulk') await new Promise((resolve) => world.clock.after(1000, resolve));
      return create(each, signal);
    };
    world.machine(victim).powerOff();
    await world.clock.advance(9000);
    const placement = { machineMetadata: { pool: ['bulk'] } };
    await world.apply(unitDraft('app@.service', { content: service(1), replicas: REPLICAS, placement }));

    await world.until(() => world.hostsOf('web.service').some((host) => host !== victim));
    expect(bulk()).toBeGreaterThan(0);
    expect(bulk()).toBeLessThan(0.75 * REPLICAS);
    await world.until(() => world.unit('app@.service').status?.replicas === REPLICAS);
    expect(bulk()).toBe(REPLICAS);
    expect(world.violations).toEqual([]);
  },
);
