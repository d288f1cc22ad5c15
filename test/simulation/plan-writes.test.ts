import { expect, it } from 'vitest';
import { unitDraft } from '../support/objects.ts';
import { service } from './workload.ts';
import { World } from './world.ts';

/** One plan that retires `old` and places `new` on one machine. Returns the Assignments' writes as they end. */
async function replace(retirement: (write: () => Promise<unknown>, world: World) => Promise<unknown>) {
  const world = await World.started({ machines: { m1: {} } });
  await world.deploy(unitDraft('old.service', { content: service(1) }));
  const { link } = world.leader;
  const [create, update] = [link.create.bind(link), link.update.bind(link)];
  const writes: string[] = [];
  link.create = (draft, signal) =>
    create(draft, signal).finally(() => draft.kind === 'Assignment' && writes.push('create'));
  link.update = (current, ...rest) =>
    current.kind === 'Assignment'
      ? retirement(() => update(current, ...rest), world).finally(() => writes.push('retire'))
      : update(current, ...rest);
  // Its watch holds both changes back, so that they reach one plan.
  link.hungWatches = (kind) => kind === 'Unit';
  await world.delete('Unit', 'old');
  await world.apply(unitDraft('new.service', { content: service(1) }));
  link.hungWatches = () => false;
  await world.until(() => world.hostsOf('new.service').length === 1);
  return writes;
}

it('a placement is written after the retirements on its machine, however slow they are', async () => {
  const slowly = (write, world) => new Promise((resolve) => world.clock.after(1000, resolve)).then(write);
  expect(await replace(slowly)).toEqual(['retire', 'create']);
});

it('a retirement that fails holds up no placement', async () => {
  expect((await replace(() => Promise.reject(new Error('refused')))).slice(0, 2)).toEqual(['retire', 'create']);
});

it("the Revisions in a Unit's history stay until the Unit goes, even those that never ran", async () => {
  const world = await World.started();
  for (let version = 1; version <= 12; version++) {
    await world.apply(unitDraft('web.service', { desiredState: 'inactive', content: service(version) }));
    await world.clock.advance(10_000);
  }
  const stored = () => world.store.all('Revision').map(({ spec }) => spec.content);
  expect(stored().sort()).toEqual([3, 4, 5, 6, 7, 8, 9, 10, 11, 12].map((version) => service(version)).sort());
  await world.delete('Unit', 'web');
  await world.until(() => stored().length === 0);
});

it('a watch that hangs past the deadline does not fail a rollout that went well', async () => {
  const world = await World.started();
  const update = { progressDeadlineSeconds: 10, onFailure: 'revert' };
  await world.deploy(unitDraft('web.service', { content: service(1), update }));
  await world.clock.advance(5000);
  world.leader.link.hungWatches = (kind) => kind === 'Assignment';
  await world.editUnit('web.service', { content: service(2) });
  await world.clock.advance(30_000);
  expect(world.readiness('web.service')).toMatchObject({ status: 'True', reason: 'Running' });
});
