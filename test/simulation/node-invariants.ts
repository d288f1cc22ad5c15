/** What must hold of nodes, judged by their hosts' files and processes. */
import { isInvolved } from '../../src/controllers/reboots/plan.ts';
import { isOpen, isUnderWay } from '../../src/crd/reboot.ts';
import { type Invariant, onProcess } from './invariants.ts';
import {
  APP,
  DROP_IN,
  isHarmed,
  KUBELET,
  kubeletSetting,
  MOTD,
  ORIGINAL,
  SENTINEL,
  SYSCTL,
  TAINT,
  TUNING,
} from './node-workload.ts';
import type { Story } from './story.ts';

const machinesOf = ({ world }: Story) => [...world.machines.values()];

const everySecond =
  (find: (story: Story) => string | false | undefined): Invariant =>
  (story) => {
    const look = () => {
      const problem = !story.accepted && find(story);
      if (problem) story.world.violate(problem);
      else story.world.clock.after(1000, look);
    };
    story.world.clock.after(2000, look);
  };

/** The trial's deadline, minReadySeconds and the undo's margin, and a little for the restart. */
const LONGEST_HARM_MS = 85_000;

export const hostsRecover: Invariant = (story) => {
  const since = new Map<string, number>();
  // A further change begins a trial of its own.
  story.world.listeners.push(({ type, unit, machine }) => {
    if (type === 'start' && unit === KUBELET && !isHarmed(story.world.machine(machine))) since.delete(machine);
  });
  everySecond(() => {
    const now = story.world.clock.now();
    for (const machine of machinesOf(story)) {
      if (!isHarmed(machine)) since.delete(machine.name);
      else if (!since.has(machine.name)) since.set(machine.name, now);
      else if (now - since.get(machine.name) > LONGEST_HARM_MS)
        return `the kubelet of ${machine.name} does not recover`;
    }
    return undefined;
  })(story);
};

/** A simulated restart takes a few milliseconds, so only harm that a drop-in does counts. */
export const oneHostIsHarmed = everySecond((story) => {
  const harmed = machinesOf(story).filter(
    (each) => isHarmed(each) && (kubeletSetting(each, 'Nice') || /false/.test(kubeletSetting(each, 'ExecStart'))),
  );
  return harmed.length > 1 && `a drop-in has broken the kubelets of ${harmed.map(({ name }) => name)}`;
});

export const taintWaitsForUnits: Invariant = ({ world }) => {
  world.kubernetes.onUntaint = (name) => {
    const machine = world.machine(name);
    const tuned = kubeletSetting(machine, 'Environment') && machine.host.systemd.processes.has(TUNING);
    if (!tuned) world.violate(`the taint is taken off ${name} before its units serve`);
  };
};

export const taintKeepsAway = onProcess('start', ({ unit, machine }, { world }) => {
  const tainted = world.kubernetes.nodes.get(machine).taints.some(({ key }) => key === TAINT.key);
  return tainted && ![KUBELET, TUNING].includes(unit) && `${unit} starts on the tainted ${machine}`;
});

export const rebootsOnceInTurn: Invariant = (story) => {
  const { world } = story;
  world.rebootListeners.push(({ name, reboots }) => {
    const requests = story.rebootRequests.filter((each) => each === name).length;
    const other = machinesOf(story).find((each) => each.name !== name && isUnderWay(world.rebootOf(each.name)));
    if (reboots.length > requests) world.violate(`${name} reboots ${reboots.length} times for ${requests} requests`);
    if (other) world.violate(`${name} reboots along with ${other.name}`);
    if (!world.kubernetes.nodes.get(name).unschedulable) world.violate(`${name} reboots without a cordon`);
  });
};

/** For stories without machine faults. */
export const rebootKeepsTheBudget: Invariant = ({ world }) => {
  world.rebootListeners.push(({ name }) => {
    const others = [1, 2, 3, 4].filter((index) => world.hostsOf(`web@${index}.service`).some((host) => host !== name));
    if (others.length < 3) world.violate(`${name} reboots while only ${others.length} web replicas run elsewhere`);
    if (!world.hostsOf(APP).some((host) => host !== name)) world.violate(`${name} reboots before it is drained`);
  });
};

export const unattendedStays = onProcess('start', ({ unit }, { world }) => {
  const isUnattended = (name: string) =>
    !world.kubernetes.pods.get(`agent-${name}`).ready &&
    !isOpen(world.rebootOf(name)) &&
    world.machineCondition(name)?.status === 'False';
  const [earlier] = unit === APP ? world.hostsOf(unit).filter(isUnattended) : [];
  return (
    earlier &&
    world.hostsOf(unit).length > 1 &&
    `${unit} gets a second copy, although only the agent of ${earlier} is down`
  );
});

export const nodeDiscrepancy = (story: Story) => () => {
  const { world } = story;
  const [{ content }, { hostFiles, filesFrom }] = [KUBELET, TUNING].map((name) => world.unit(name).spec);
  for (const machine of machinesOf(story)) {
    const { name, host } = machine;
    const { unschedulable, taints } = world.kubernetes.nodes.get(name);
    const borrowed = host.files.peek(`/var/lib/flotilla/files/${TUNING}/tuning.conf`);
    if (isInvolved(world.store.peek('Machine', name)) || host.files.peek(SENTINEL) !== undefined)
      return `${name} has yet to reboot`;
    if (unschedulable || taints.length > 0) return `${name} takes no pods`;
    if (isHarmed(machine) || !content.includes(`=${kubeletSetting(machine, 'Environment')}\n`))
      return `the kubelet of ${name} lacks its drop-in`;
    if (host.files.peek(DROP_IN) !== content) return `${name} has another drop-in`;
    if ([SYSCTL, MOTD].some((path) => host.files.peek(path) !== hostFiles[path].content))
      return `${name} has other host files`;
    if (filesFrom && borrowed !== world.kubernetes.configMaps.get('tuning').data['tuning.conf'])
      return `${name} has an old ConfigMap`;
  }
  return undefined;
};

export function changedFiles(story: Story) {
  const changed = machinesOf(story).find(
    ({ host }) =>
      host.files.peek(SYSCTL) !== undefined ||
      host.files.peek(MOTD) !== ORIGINAL ||
      !host.systemd.processes.has(KUBELET),
  );
  return changed && `${changed.name} is not as it was`;
}
