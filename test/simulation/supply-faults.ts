/** What goes wrong with artifacts, secrets, ports and containers, and how users change them. */
import type { Event } from './faults.ts';
import { BOX, box, CORRUPT, good, SUPPLY_WORKLOAD, web } from './supply-workload.ts';
import { WEB } from './workload.ts';
import { FIRST_SECRET, TTL_MS } from './world.ts';

const revise =
  (what: string, name: string | undefined, contentOf: (version: number, name: string) => string): Event =>
  async (story) => {
    const [unit, version] = [name ?? story.pick(SUPPLY_WORKLOAD.names), story.nextVersion()];
    await story.world.editUnit(unit, story.author.revise(unit, contentOf(version, unit)));
    return `${unit} gets ${what} version ${version}`;
  };

const rotate: Event = (story) => {
  const { vault } = story.world;
  if (story.hadFault('Vault', 0)) return undefined;
  const key = story.chance(0.75) ? `${FIRST_SECRET}-${story.nextVersion()}` : vault.peek();
  vault.put('secret/app', { key });
  return `the secret is written: ${key}`;
};

export const SUPPLY_EDITS: Event[] = [
  rotate,
  rotate,
  revise('a good', WEB, (version) => web(version)),
  revise('a good', undefined, (version, name) => good(name, version)),
  revise('a corrupt', WEB, (version) => web(version) + CORRUPT),
  revise('a rejected', BOX, (version) => `${box(version)}Imgae=x\n`),
  async (story) => {
    story.world.say(`>>> ${await revise('an unready', WEB, (version) => web(version, 500))(story)}`);
    await story.waitFor(() => story.world.readiness(WEB)?.reason === 'RolloutReverted', 90_000);
    return undefined;
  },
];

/** None of these is a reason for anything to stop. */
export const SOURCE_FAULTS: Event[] = [
  (story) =>
    story.fault('Vault', 'is down', () => {
      story.world.vault.down = true;
      return () => {
        story.world.vault.down = false;
      };
    }),
  (story) =>
    story.fault('Vault', 'has lost the secret', () => {
      const { vault } = story.world;
      const key = vault.peek();
      vault.delete('secret/app');
      return () => vault.put('secret/app', { key });
    }),
  (story) =>
    story.fault('the download server', 'is down', () => {
      const set = (fault: string | undefined) => {
        for (const { host } of story.world.machines.values()) host.downloadFault = fault;
      };
      story.harmed.add(WEB);
      set('the connection was cut');
      return () => set(undefined);
    }),
];

export const losePort: Event = (story) => {
  const unit = `web@${story.pick([1, 2, 3])}.service`;
  const [machine] = story.world.hostsOf(unit);
  const { systemd } = story.world.machine(machine)?.host ?? {};
  const port = systemd?.inMemory(unit).behaviour.listens?.port;
  if (!port) return undefined;
  story.harmed.add(WEB);
  systemd.endProcess(unit);
  systemd.squatted.add(port);
  return `${unit} crashes on ${machine}, and a program of the host's takes its port ${port}`;
};

/** With nowhere to go, a replica keeps its Assignment, and only its machine's loss takes it off the lists. */
export const strandReplica: Event = async (story) => {
  const { world } = story;
  await world.clock.advance(Math.max(0, story.faultsEnd + 2 * TTL_MS - world.clock.now()));
  const [name] = world.hostsOf(`web@${story.pick([1, 2, 3])}.service`);
  if (!name) return undefined;
  const cordon = async (unschedulable: boolean) => {
    for (const each of world.machines.keys()) await world.editMachine(each, { unschedulable });
  };
  return story.faultInSteps([name], `${name} loses power while all machines are cordoned`, async () => {
    await cordon(true);
    world.machine(name).powerOff();
    await world.clock.advance(2 * TTL_MS);
    world.machine(name).powerOn();
    await cordon(false);
  });
};
