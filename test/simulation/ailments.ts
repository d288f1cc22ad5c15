/** What befalls the Units of the health workload, and what their user does. */
import { RUN } from '../../src/crd/annotations.ts';
import { templateOf } from '../../src/unit/name.ts';
import { objectNameFor } from '../../src/unit/object-names.ts';
import type { Event } from './faults.ts';
import {
  ADMIN,
  API,
  API_PORT,
  BACKUP,
  BACKUP_DISK,
  crashing,
  FRONT,
  GPU,
  good,
  LICENSED,
  LIVENESS,
  POLLER,
  portOf,
  server,
  TIMER_PERIOD_MS,
  unmet,
  WORKER,
} from './health-workload.ts';
import type { Story } from './story.ts';
import { TTL_MS } from './world.ts';

async function publish(story: Story, name: string, what: string, content: (version: number) => string) {
  const version = story.nextVersion();
  await story.world.editUnit(name, story.author.revise(name, content(version)));
  return `${name} gets version ${version}, which ${what}`;
}

/** Revises one of these Units, if the story has any. */
const revision =
  (names: string[], what: string, content: (name: string, version: number, story: Story) => string): Event =>
  (story) => {
    const name = story.pick(names.filter((each) => story.workload.names.includes(each)));
    return name && publish(story, name, what, (version) => content(name, version, story));
  };

const goodRevision = revision([API, API, ADMIN, WORKER, WORKER, FRONT, POLLER, GPU, LICENSED, BACKUP], 'is good', good);

/** Revisions that never serve, and so must stop at `maxUnavailable`, among ones that do. */
export const BAD_REVISIONS: Event[] = [
  goodRevision,
  goodRevision,
  revision([API], 'answers 500', (_, version) => server(version, API_PORT, 500)),
  revision([API, WORKER, WORKER, GPU], 'has an unmet Condition', unmet),
];

/** From one that hits systemd's start limit to one that outlasts `minReadySeconds` on every replica. */
const crashLoop = revision([API, API, WORKER, WORKER, GPU], 'keeps crashing', (name, version, story) => {
  const [lifeSeconds, restartSeconds] = story.pick([
    [0.02, 0.1],
    [1, 0],
    [1, 7],
    [4, 0],
    [4, 1],
    [12, 0.1],
  ]);
  return crashing(name, version, lifeSeconds, restartSeconds);
});

/** The user's fix for a revision that crashes late is no better, and each may pass for good before it crashes. */
const failedFix: Event = async (story) => {
  const { world } = story;
  const name = story.pick([API, WORKER].filter((each) => story.workload.names.includes(each)));
  const publishLoop = () => publish(story, name, 'crashes late', (version) => crashing(name, version, 12, 0.1));
  world.say(`>>> ${await publishLoop()}`);
  await story.waitFor(() => world.readiness(name)?.status === 'True', TTL_MS);
  await world.clock.advance(story.pick([0, TTL_MS]));
  world.say(`>>> ${await publishLoop()}`);
  await world.clock.advance(3 * TTL_MS);
  return undefined;
};

/** Its user ends it after a time, since each crash costs the simulation a pass of the agent. */
const endlessCrashes: Event = async (story) => {
  const fast = (version: number) => `${crashing(WORKER, version, 0.3, 0.1)}[Unit]\nStartLimitIntervalSec=0\n`;
  story.world.say(`>>> ${await publish(story, WORKER, 'crashes without limit', fast)}`);
  await story.world.clock.advance(28_000);
  return publish(story, WORKER, 'is good', (version) => good(WORKER, version));
};

/** Picks a process whose unit file passes the test. `harm` returns what it did. */
const onProcess =
  (test: (content: string) => unknown, harm: (systemd, process, story: Story) => string | undefined): Event =>
  (story) => {
    const { name, host } = story.pick([...story.world.machines.values()]);
    const process = story.pick([...host.systemd.processes.values()].filter(({ content }) => test(content)));
    const what = process && harm(host.systemd, process, story);
    if (!what) return undefined;
    story.harmed.add(templateOf(process.unit) ?? process.unit);
    return `${process.unit} ${what} on ${name}`;
  };

const crash = onProcess(
  (content) => content.includes('Restart=always'),
  (systemd, { unit }) => {
    systemd.endProcess(unit);
    return 'is killed';
  },
);

const freeze = onProcess(portOf, (systemd, { unit, invocationID }) => {
  if (systemd.frozen.has(invocationID)) return undefined;
  systemd.freeze(unit);
  return 'is frozen';
});

const stalled = new WeakSet<object>();

/** Too short for the liveness probe's threshold, and once for each process, lest several add up to it. */
const stall = onProcess(portOf, (systemd, process, { world }) => {
  if (stalled.has(process) || systemd.frozen.has(process.invocationID)) return undefined;
  stalled.add(process);
  systemd.freeze(process.unit);
  world.clock.after(LIVENESS.periodSeconds * 1000, () => systemd.frozen.delete(process.invocationID));
  return 'stalls';
});

/** It outlasts the next run, which no pause between events would be sure to. */
const failingJob: Event = async (story) => {
  const { world } = story;
  const disks = [...world.machines.values()].map(({ host }) => host.files);
  if (disks[0].peek(BACKUP_DISK) === undefined) return undefined;
  for (const files of disks) await files.remove(BACKUP_DISK);
  world.clock.after(story.pick([1, 2]) * TIMER_PERIOD_MS, () => {
    world.say(`<<< ${BACKUP} is mended`);
    for (const files of disks) void files.write(BACKUP_DISK, '');
  });
  return `${BACKUP} fails from now on`;
};

const requestRun: Event = async (story) => {
  const token = `run-${story.nextVersion()}`;
  story.runRequests.push({ token, at: story.world.clock.now() });
  await story.world.annotate('Unit', objectNameFor(BACKUP), RUN, token);
  return `${BACKUP} is asked for ${token}`;
};

/** Chance would seldom hit the two seconds for which the job runs. */
const requestRunAndFail: Event = async (story) => {
  const { world } = story;
  world.say(`>>> ${await requestRun(story)}`);
  await story.waitFor(() => world.hostsOf(BACKUP).length > 0, 3000);
  const [home] = world.hostsOf(BACKUP);
  if (!home) return undefined;
  const machine = world.machine(home);
  const power = story.chance(0.7);
  const begin = () => {
    if (power) machine.powerOff();
    else machine.killAgent();
    return () => (power ? machine.powerOn() : machine.startAgent());
  };
  // Mostly it is back before the job has moved, and so finds the request again.
  return story.fault(home, power ? 'loses power' : 'has its agent killed', begin, story.pick([5000, 5000, 2 * TTL_MS]));
};

export const AILMENTS: Event[] = [
  ...BAD_REVISIONS,
  crashLoop,
  crashLoop,
  failedFix,
  endlessCrashes,
  revision([ADMIN], `wants the port of ${API}`, (_, version) => server(version, API_PORT)),
  crash,
  freeze,
  freeze,
  stall,
  failingJob,
  requestRun,
  requestRunAndFail,
  requestRunAndFail,
];

export const PROBE_FAULTS: Event[] = [
  (story) => {
    const { name, host } = story.pick([...story.world.machines.values()]);
    return story.fault(`the prober of ${name}`, 'cannot run', () => {
      host.probeFault = 'too many open files';
      return () => {
        host.probeFault = undefined;
      };
    });
  },
];

/** A machine stays away for longer than any other fault lasts, while the dependency of a unit on it is not Ready. */
export const lossMidRollout: Event = (story) => {
  const { world } = story;
  const [home] = world.hostsOf(FRONT);
  if (!home) return undefined;
  return story.faultInSteps([home], `${home} is lost with ${FRONT}`, async () => {
    world.say(`>>> ${await publish(story, WORKER, 'has an unmet Condition', (version) => unmet(WORKER, version))}`);
    if (story.chance(0.5)) await publish(story, FRONT, 'is good', (version) => good(FRONT, version));
    await world.clock.advance(story.pick([0, 3000]));
    world.machine(home).powerOff();
    await story.waitFor(() => world.hostsOf(FRONT).length > 0, 4 * TTL_MS);
    world.machine(home).powerOn();
  });
};
