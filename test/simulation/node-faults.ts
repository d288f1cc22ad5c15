/** What operators and their mistakes do to nodes. */
import type { Event } from './faults.ts';
import { APP, DROP_IN, DROP_INS, KUBELET, MOTD, SENTINEL, SYSCTL, TUNING } from './node-workload.ts';
import { service } from './workload.ts';
import { TTL_MS } from './world.ts';

const reviseDropIn =
  (...kinds: string[]): Event =>
  async (story) => {
    const [kind, version] = [story.pick(kinds), story.nextVersion()];
    // Faults and reboots may fail the trial of a good one too.
    story.harmed.add(KUBELET);
    await story.world.editUnit(KUBELET, story.author.revise(KUBELET, DROP_INS[kind](version)));
    story.world.say(`>>> the kubelet gets the ${kind} drop-in ${version}`);
    await story.world.clock.advance(story.pick([0, 0, 30_000, 120_000]));
    return undefined;
  };

const reviseHostFile: Event = async (story) => {
  await story.world.editUnit(TUNING, story.author.revise(TUNING, service(story.nextVersion())));
  return 'the host file changes';
};

const changeConfigMap: Event = (story) => {
  const { kubernetes } = story.world;
  const put = () => kubernetes.putConfigMap('tuning', { 'tuning.conf': String(story.nextVersion()) });
  return story.fault('the ConfigMap', 'is deleted, and changes', () => {
    if (story.chance(0.5)) kubernetes.putConfigMap('tuning');
    return put;
  });
};

const tamper: Event = async (story) => {
  const { name, host } = story.pick([...story.world.machines.values()]);
  const path = story.pick([SYSCTL, MOTD, DROP_IN]);
  if (!host.owned.owners().length || host.files.peek(path) === undefined) return undefined;
  // A repair restarts nothing, so the kubelet's settings stay: it may be started before the repair.
  const edited = `${host.files.peek(path)}# edited\n`;
  await (path === DROP_IN || story.chance(0.5) ? host.files.write(path, edited) : host.files.remove(path));
  return `somebody changes ${path} on ${name}`;
};

const askForReboots: Event = async (story) => {
  const { world } = story;
  const machines = [...world.machines.values()].filter(({ poweredOn }) => poweredOn && story.chance(0.5));
  for (const { name, host } of machines) {
    story.rebootRequests.push(name);
    world.kubernetes.pods.set(`pod-${name}`, { node: name });
    if (story.chance(0.3)) await host.files.write(SENTINEL, String(world.clock.date().getTime()));
    else await world.editMachine(name, { reboot: String(story.nextVersion()) });
  }
  return `${machines.map(({ name }) => name)} should reboot`;
};

const breakAgentPod: Event = (story) => {
  const { world } = story;
  const machine = world.machine(world.hostsOf(APP)[0]);
  if (!machine || machine.ailment || story.hadFault(machine.name, 0)) return undefined;
  const { name } = machine;
  const setPod = (ready: boolean) => world.kubernetes.pods.set(`agent-${name}`, { node: name, agent: true, ready });
  return story.faultInSteps([name], `the agent's pod on ${name} cannot start`, async () => {
    machine.killAgent();
    setPod(false);
    await world.clock.advance(story.pick([2, 6]) * TTL_MS);
    setPod(true);
    if (!machine.agent.running) machine.startAgent();
  });
};

export const NODE_EVENTS: Event[] = [
  reviseDropIn('good'),
  reviseDropIn('crashing', 'unloadable'),
  reviseDropIn('cutting', 'deadly'),
  reviseHostFile,
  changeConfigMap,
  tamper,
  askForReboots,
  askForReboots,
  breakAgentPod,
];
