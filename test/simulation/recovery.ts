/** An operator's worst days, and what must hold on them. The operator follows the runbooks. */
import { bindingsOf } from '../../src/crd/machine.ts';
import { objectNameFor } from '../../src/unit/object-names.ts';
import type { Event } from './faults.ts';
import { type Invariant, onProcess } from './invariants.ts';
import type { Story } from './story.ts';
import { DB, service, WEB, waits } from './workload.ts';
import { TTL_MS } from './world.ts';

const WAITING = ['db@1.service', 'db@2.service', 'mail.service'];

/** Guarantee 12. A host is told from its successor by its disk, and not by anything that Flotilla says. */
export const waitStartsOnItsData: Invariant = onProcess('start', ({ unit, machine }, story) => {
  // Being persistent, it also starts at boot on a host that it was released from.
  if (!waits(unit) || (story.released && unit === 'disk.service')) return false;
  const { host } = story.world.machine(machine);
  const data = story.data.get(unit);
  story.data.set(unit, host);
  return data && data !== host && !story.mayMove.delete(unit) && `${unit} starts on ${machine}, away from its data`;
});

export const waitRunsOnceUnlessReleased: Invariant = onProcess('start', ({ unit }, { world, everReleased }) => {
  const hosts = world.hostsOf(unit);
  return waits(unit) && !everReleased.has(unit) && hosts.length > 1 && `${unit} runs on ${hosts} without a release`;
});

async function release(story: Story, unit: string) {
  story.mayMove.add(unit);
  story.everReleased.add(unit);
  await story.world.release(unit);
}

const isDestroyed = ({ world, data }: Story, unit: string) =>
  data.has(unit) && ![...world.machines.values()].some(({ host }) => host === data.get(unit));

/** What waits for a host that is gone needs an operator. */
export async function releaseDisplaced(story: Story) {
  const pending = story.world.units().flatMap(({ status }) => status?.scheduling?.pending ?? []);
  for (const { unit, reason } of pending)
    if (waits(unit) && reason.includes('had the machine ID')) await release(story, unit);
}

const backUp: Event = (story) => {
  story.backups.push(story.world.store.snapshot());
  return 'the store is backed up';
};

/** Without a backup, the store is wiped. */
async function recoverFrom(story: Story, backup: Story['backup'] | undefined) {
  const { world, author, workload } = story;
  const manifests = world.units().map(({ apiVersion, kind, metadata: { name }, spec }) => ({
    apiVersion,
    kind,
    metadata: { name },
    spec,
  }));
  if (backup) world.store.restore(backup);
  else world.store.wipe();
  world.say(`>>> the store is ${backup ? 'restored' : 'wiped'}`);
  // Only the store could know where the data of a host that no longer exists was.
  const known = world.store.all('Machine').flatMap(bindingsOf);
  for (const unit of WAITING.filter((each) => isDestroyed(story, each))) {
    const { machineID } = story.data.get(unit);
    if (!known.some((each) => each.instance === unit && each.machineID === machineID)) story.mayMove.add(unit);
  }
  await world.clock.advance(story.pick([0, 100, 3000, 20_000]));
  if (!backup || story.chance(0.7)) await world.apply(...manifests);
  for (const name of workload.names.filter((each) => !world.unit(each)))
    await world.apply(author.draft(name, author.latest(name).content));
  // Every machine must have reported. With no fault, that takes no longer than a look at the dry run.
  await world.clock.advance(Math.max(0, story.faultsEnd - world.clock.now()));
  const isBack = ({ name, host }) =>
    world.lease(name)?.spec.holderIdentity?.match(`^${host.machineID}/.*/${host.bootID}$`);
  await story.waitFor(() => [...world.machines.values()].every(isBack), 10 * TTL_MS);
  await world.clock.advance(story.pick([3500, 20_000]));
  await world.acceptStore();
  await story.waitFor(() => world.store.all('Machine').every(({ status }) => !status?.agent?.hold), 4 * TTL_MS);
  await world.acceptStore();
  return 'the store is accepted';
}

const loseStore: Event = (story) =>
  recoverFrom(story, story.chance(0.3) ? undefined : story.pick([story.backup, ...story.backups, ...story.backups]));

/** Every replica then differs from its restored Assignment, which the other events seldom bring about. */
const loseRollout: Event = async (story) => {
  const { world, author } = story;
  const backup = world.store.snapshot();
  const version = story.nextVersion();
  await world.editUnit(WEB, author.revise(WEB, service(version)));
  world.say(`>>> the store is backed up, and ${WEB} gets version ${version}`);
  await world.clock.advance(3 * TTL_MS);
  return recoverFrom(story, backup);
};

const revise: Event = async (story) => {
  const name = story.pick([WEB, WEB, ...story.workload.names]);
  const version = story.nextVersion();
  await story.world.editUnit(name, story.author.revise(name, service(version)));
  return `${name} gets version ${version}`;
};

/** Its machine is cordoned meanwhile, or others are emptier, so that only its binding can bring it back. */
const comeAndGo: Event = async (story) => {
  const { world, author } = story;
  const name = story.pick([DB, 'mail.service']);
  const how = story.pick(['unloaded', 'deleted', 'started', ...(name === DB ? ['scaled down'] : [])]);
  if (how === 'unloaded') await world.editUnit(name, { desiredState: 'inactive' });
  if (how === 'scaled down') await world.editUnit(name, { replicas: story.pick([0, 1]) });
  if (how === 'deleted') await world.delete('Unit', objectNameFor(name));
  await world.clock.advance(story.pick([0, 20, 3000]));
  if (how === 'deleted' || how === 'started') await world.apply(author.draft(name, author.latest(name).content));
  return `${name} is ${how}`;
};

const releaseOne: Event = async (story) => {
  const unit = story.pick(WAITING);
  await release(story, unit);
  return `${unit} is released`;
};

const deleteAssignment: Event = async (story) => {
  const { world } = story;
  // Only a leader that saw it can put it back before anything else happens.
  const isCalm = () => story.faultsEnd + 2 * TTL_MS <= world.clock.now() && world.allReady();
  await story.waitFor(isCalm, 4 * TTL_MS);
  const assignment = story.pick(world.assignments().filter(({ spec }) => spec.desiredState !== 'inactive'));
  if (!assignment || !isCalm()) return undefined;
  const before = world.history.length;
  await world.delete('Assignment', assignment.metadata.name);
  await world.clock.advance(3 * TTL_MS);
  const held = world.store.all('Machine').find(({ status }) => status?.agent?.hold);
  const own = world.history.slice(before).find(({ unit }) => unit === assignment.spec.unitName);
  if (held) world.violate(`deleting one Assignment has held ${held.metadata.name}`);
  if (own && !story.mayMove.has(own.unit)) world.violate(`deleting its Assignment made ${own.unit} ${own.type}`);
  return `${assignment.metadata.name} was deleted by hand`;
};

export const reinstall: Event = (story) => {
  const { world } = story;
  const [name = story.pick([...world.machines.keys()])] = world.hostsOf(story.pick(WAITING));
  return story.faultInSteps([name], `${name} is reinstalled`, async () => {
    world.machine(name).powerOff();
    await world.clock.advance(story.pick([0, 5000, 2 * TTL_MS]));
    const { host } = world.reinstall(name);
    await story.waitFor(() => world.store.peek('Machine', name)?.status?.agent?.id === host.machineID, 8 * TTL_MS);
    await world.clock.advance(story.pick([0, 5000]));
    if (story.chance(0.5)) await releaseDisplaced(story);
  });
};

export const RECOVERIES: Event[] = [
  backUp,
  backUp,
  loseStore,
  loseStore,
  loseRollout,
  revise,
  revise,
  revise,
  comeAndGo,
  comeAndGo,
  comeAndGo,
  releaseOne,
  deleteAssignment,
];
