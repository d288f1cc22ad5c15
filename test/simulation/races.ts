/** Faults of several steps that chance would hardly ever line up. The seed still picks the victims and the timing. */
import { isHeld } from '../../src/crd/lease.ts';
import type { Event } from './faults.ts';
import { TTL_MS } from './world.ts';

/**
 * The leader freezes between checking its term and sending a create, while an operator drains one machine after
 * another. The next leader moves the instance on, so the name may be free again when the create arrives.
 */
export const lateCreate: Event = (story) => {
  const { world } = story;
  const { leader } = world;
  if (!leader) return undefined;
  const unit = story.pick(['web@1.service', 'web@2.service', 'app.service', 'queue@1.service']);
  const victim = `controller ${world.controllers.indexOf(leader)}`;
  return story.faultInSteps([victim], `${victim} freezes as it moves ${unit}`, async () => {
    leader.link.beforeCreate = ({ kind, spec }) => kind === 'Assignment' && spec.unitName === unit && leader.pause();
    for (let drains = story.pick([1, 2, 2, 2]); drains > 0; drains--) {
      const [home] = world.hostsOf(unit);
      if (!home) break;
      const hasLeft = () => !world.assignments().some(({ spec }) => spec.unitName === unit && spec.machine === home);
      await world.editMachine(home, { drain: true });
      await story.waitFor(hasLeft, 3 * TTL_MS);
      await world.editMachine(home, { drain: false });
    }
    await world.clock.advance(story.pick([0, 200, 5000]));
    leader.link.beforeCreate = () => {};
    leader.resume();
  });
};

/**
 * A machine is lost while its fenced unit has nowhere to go. It returns while the leader's watch of Leases hangs, and
 * its own link fails again just as room appears elsewhere.
 */
export const unseenReturn: Event = (story) => {
  const { world } = story;
  const { leader } = world;
  const unit = story.pick(['lock.service', 'queue@1.service']);
  const [home] = world.hostsOf(unit);
  if (!leader || !home) return undefined;
  const { link } = world.machine(home).agent;
  const cordonOthers = async (unschedulable: boolean) => {
    for (const name of world.machines.keys()) if (name !== home) await world.editMachine(name, { unschedulable });
  };
  const victims = [home, `controller ${world.controllers.indexOf(leader)}`];
  return story.faultInSteps(victims, `${home} is lost with ${unit}, and returns unseen`, async () => {
    await cordonOthers(true);
    link.cut = true;
    await story.waitFor(() => world.lease(home) && !isHeld(world.lease(home)), 2 * TTL_MS);
    await world.clock.advance(world.random() * TTL_MS);
    leader.link.hungWatches = (kind) => kind === 'Lease';
    link.cut = false;
    await story.waitFor(() => world.hostsOf(unit).includes(home), story.pick([1000, TTL_MS, TTL_MS]));
    Object.assign(link, story.pick([{ cut: true }, { hungWatches: () => true }]));
    await cordonOthers(false);
    await world.clock.advance(world.random() * TTL_MS);
    link.cut = false;
    link.hungWatches = leader.link.hungWatches = () => false;
  });
};
