/** Nodes that take pods once they have a drop-in and a host file, with a service that has a replica on each. */
import type { UnitSpec } from '../../src/crd/unit.ts';
import { lastValue } from '../../src/unit/syntax.ts';
import { service, WEB, type Workload } from './workload.ts';
import type { SimulatedMachine, World } from './world.ts';

export const KUBELET = 'kubelet.service';
export const TUNING = 'tuning.service';
export const APP = 'app.service';
export const DROP_IN = `/etc/systemd/system/${KUBELET}.d/50-tuning.conf`;
export const SYSCTL = '/etc/sysctl.d/90-tuning.conf';
/** The host has this one already. */
export const MOTD = '/etc/motd';
export const ORIGINAL = 'welcome\n';
export const SENTINEL = '/run/reboot-required';
export const TAINT = { key: 'example.com/untuned', effect: 'NoSchedule' } as const;

/** Each but the first harms its host: the kubelet fails, cannot be loaded, cuts the way to the store or kills the agent. */
export const DROP_INS = {
  good: (version) => `[Service]\nEnvironment=V=${version}\n`,
  crashing: (version) => `[Service]\nEnvironment=V=${version}\nExecStart=\nExecStart=/bin/false\n`,
  unloadable: (version) => `[Service]\nEnvironment=V=${version}\nExecStart=/bin/serve twice\n`,
  cutting: (version) => `[Service]\nEnvironment=V=${version}\nNice=cut\n`,
  deadly: (version) => `[Service]\nEnvironment=V=${version}\nNice=kill\n`,
};

/** The settings with which each host's kubelet last started. */
const started = new WeakMap<SimulatedMachine, readonly { key: string; value: string }[]>();

export const kubeletSetting = (machine: SimulatedMachine, key: string) =>
  lastValue(started.get(machine) ?? [], 'Service', key);

export function isHarmed(machine: SimulatedMachine) {
  return (
    machine.poweredOn &&
    (!machine.host.systemd.processes.has(KUBELET) ||
      kubeletSetting(machine, 'Nice') !== undefined ||
      /false/.test(kubeletSetting(machine, 'ExecStart')))
  );
}

/** Gives every host a kubelet of its own, on which its agent's life and link depend. */
export async function installKubelets(world: World) {
  world.listeners.push(function follow({ type, unit, machine: name }) {
    const machine = world.machine(name);
    if (type !== 'start' || unit !== KUBELET) return;
    const before = machine.ailment;
    started.set(machine, machine.host.systemd.inMemory(unit).definition.entries);
    machine.ailment = kubeletSetting(machine, 'Nice');
    // After the boot or the call that this is part of.
    world.clock.after(0, () => {
      if (machine.ailment === 'kill') machine.killAgent();
      else if (before === 'kill' && !machine.agent.running) machine.startAgent();
    });
  });
  for (const { host } of world.machines.values()) {
    await host.files.write(
      `/lib/systemd/system/${KUBELET}`,
      '[Service]\nRestart=always\nRestartSec=1\nExecStart=/bin/serve pods\n',
    );
    await host.files.link(`/lib/systemd/system/multi-user.target.wants/${KUBELET}`, `../${KUBELET}`);
    await host.files.write(MOTD, ORIGINAL);
    host.systemd.enqueue('start', KUBELET);
  }
}

/** A signature would cover the ConfigMap too, which the events change behind the author's back. */
export function nodeWorkload(signed: boolean): Workload {
  const onEveryNode = { placement: { global: true }, removesTaint: TAINT.key };
  const specs: Record<string, (content: string) => Partial<UnitSpec>> = {
    [KUBELET]: () => ({ ...onEveryNode, dropIn: '50-tuning.conf', update: { progressDeadlineSeconds: 60 } }),
    [WEB]: () => ({ replicas: 4, placement: { conflicts: ['web@*'] } }),
    [TUNING]: (content) => ({
      ...onEveryNode,
      hostFiles: { [SYSCTL]: { content }, [MOTD]: { content: 'managed\n', replace: true } },
      filesFrom: signed ? undefined : [{ configMap: 'tuning' }],
    }),
    [APP]: () => ({}),
  };
  const good = (name: string, version: number) => (name === KUBELET ? DROP_INS.good : service)(version);
  return {
    // Both that remove the taint are applied first.
    names: Object.keys(specs),
    world: { kubernetes: true, policy: { honorTaints: true } },
    hostUnits: [KUBELET],
    async prepare(world) {
      await installKubelets(world);
      for (const name of world.machines.keys()) world.kubernetes.putNode(name, { taints: [TAINT] });
      world.kubernetes.putConfigMap('tuning', { 'tuning.conf': '0' });
    },
    specOf: (name, content = good(name, 0)) => ({ ...specs[name](content), content }),
    mended: (name, content, nextVersion) =>
      name === KUBELET && /Nice|ExecStart/.test(content) ? good(name, nextVersion()) : content,
  };
}
