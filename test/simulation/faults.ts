/** What a seed can do to a cluster. Each fault undoes itself after a time, and returns its story. */
import { KIND_NAMES } from '../../src/crd/resource.ts';
import type { Story } from './story.ts';
import type { SimulatedMachine } from './world.ts';

export type Event = (story: Story) => string | undefined | Promise<string | undefined>;

/** Runs on a machine that has no other fault. `begin` returns what ends the fault. */
const onMachine =
  (what: string, begin: (machine: SimulatedMachine, story: Story) => () => void, longest?: number): Event =>
  (story) => {
    // Most can go wrong where the units with the strongest promises run.
    const [precious] = story.world.hostsOf(story.pick(['lock.service', 'lock.service', 'disk.service', 'none']));
    const machine = precious ? story.world.machine(precious) : story.pick([...story.world.machines.values()]);
    return story.fault(machine.name, what, () => begin(machine, story), longest);
  };

const onController =
  (what: string, begin: (index: number, story: Story) => () => void): Event =>
  (story) => {
    const { controllers, leader } = story.world;
    const index = leader && story.chance(0.8) ? controllers.indexOf(leader) : story.pick([0, 1]);
    return story.fault(`controller ${index}`, what, () => begin(index, story));
  };

export function degrade({ link }, story: Story, only?: string[]) {
  const kind = story.pick([...KIND_NAMES, undefined]);
  const trouble = story.pick(
    [
      { cut: true },
      { cut: true },
      { lossRate: 0.3 },
      { strayRate: 0.3 },
      { latencyMs: 900 },
      { hungWatches: (watched) => kind === undefined || watched === kind },
    ].filter((each) => only?.some((key) => key in each) ?? true),
  );
  story.world.say(`  ${Object.keys(trouble)} (${kind})`);
  const healthy = Object.fromEntries(Object.keys(trouble).map((key) => [key, link[key]]));
  Object.assign(link, trouble);
  return () => Object.assign(link, healthy);
}

export function pause(process) {
  process.pause();
  return () => process.resume();
}

function restartAgent(machine: SimulatedMachine) {
  machine.killAgent();
  machine.startAgent();
}

export const CONTROLLER_FAULTS: Event[] = [
  onController('is killed', (index, { world }) => {
    world.controllers[index].kill();
    return () => world.startController(index);
  }),
  onController('is stopped', (index, { world }) => {
    const process = world.controllers[index];
    process.terminate();
    return () => {
      process.kill();
      world.startController(index);
    };
  }),
  onController('is paused', (index, { world }) => pause(world.controllers[index])),
  onController('has a bad link', (index, story) => degrade(story.world.controllers[index], story)),
  onController('has a bad link', (index, story) => degrade(story.world.controllers[index], story)),
  ({ world }) => {
    world.store.compact();
    world.store.breakWatches();
    world.storeRestartedAt = world.clock.now();
    return 'the store compacts and restarts';
  },
];

/** An upgrade or a rollback, if the story has several versions. */
export const changeVersion = onMachine(
  'has its agent replaced',
  (machine, story) => {
    const next = story.pick(story.versions.filter((each) => each !== machine.version)) ?? machine.version;
    story.world.say(`  from ${machine.version.name} to ${next.name}`);
    machine.agent.terminate();
    return () => {
      machine.version = next;
      restartAgent(machine);
    };
  },
  3000,
);

/** Too short to cost the machine its Lease. */
export const AGENT_RESTARTS: Event[] = [
  changeVersion,
  onMachine(
    'has its agent killed in mid-work',
    (machine, story) => {
      let changes = story.pick([0, 1, 2, 3, 5, 8]);
      machine.host.beforeChange = (what) => {
        if (what.includes('agent.json') || changes-- !== 0) return;
        story.world.say(`the agent of ${machine.name} dies before: ${what}`);
        machine.killAgent();
      };
      return () => {
        machine.host.beforeChange = () => {};
        // Another version may have to finish what this one left half done.
        machine.version = story.pick(story.versions);
        restartAgent(machine);
      };
    },
    3000,
  ),
];

export const MACHINE_FAULTS: Event[] = [
  onMachine('has its agent killed', (machine) => {
    machine.killAgent();
    return () => machine.startAgent();
  }),
  onMachine('has its agent stopped', (machine) => {
    machine.agent.terminate();
    return () => restartAgent(machine);
  }),
  onMachine('has its agent frozen', ({ agent }) => pause(agent)),
  onMachine('has a bad link', ({ agent }, story) => degrade(agent, story)),
  onMachine('has a bad link', ({ agent }, story) => degrade(agent, story)),
  onMachine('loses power', (machine) => {
    machine.powerOff();
    return () => machine.powerOn();
  }),
  onMachine('shuts down', (machine, { world }) => {
    machine.host.shuttingDown = true;
    machine.agent.terminate();
    const cancel = world.clock.after(1000, () => machine.powerOff());
    return () => {
      cancel();
      machine.powerOff();
      machine.powerOn();
    };
  }),
  onMachine('loses its bus', ({ host }) => {
    host.setBus(false);
    return () => host.setBus(true);
  }),
  (story) =>
    story.fault('the store', 'is down', () => {
      story.world.setStoreDown(true);
      return () => story.world.setStoreDown(false);
    }),
  (story) =>
    story.fault('the store', 'moves', () => {
      story.world.setStoreDown(true);
      story.world.store.move();
      return () => story.world.setStoreDown(false);
    }),
];
