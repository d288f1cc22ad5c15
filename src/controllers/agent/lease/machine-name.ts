/** Under another name an agent would find none of its units assigned, and stop them all. So a machine keeps its name. */
import { tryParseJson } from '../../../crd/json.ts';
import { z } from '../../../crd/zod.ts';
import type { Host } from '../../../systemd/host.ts';
import { readMemory } from './store-guard.ts';

/** What earlier agents left on this host. */
export interface Traces {
  /** The name that it last had. Version 0.1.0 noted none. */
  readonly noted: string | undefined;
  /** It has been in a cluster under this machine ID, and has not left. */
  readonly joined: boolean;
  /** The names under which it holds units. */
  readonly recorded: readonly string[];
}

export interface NameWish {
  readonly name: string;
  /** From `--name`, not from the host name. */
  readonly explicit: boolean;
}

/** Each Machine's machine ID, by name. Undefined if the store does not answer. */
export type KnownMachines = ReadonlyMap<string, string | undefined> | undefined;

/** Reads the records of every version, also those that this one would leave alone. */
const recordedMachine = z.object({ assignment: z.object({ spec: z.object({ machine: z.string() }) }) });

/** Only reads, since another agent may still hold the host. */
export async function readTraces(host: Host): Promise<Traces> {
  const { files, folders, machineID } = host;
  const memory = await readMemory(host);
  // The disk of a clone holds the original's notes and records. What is under /run was made on this machine.
  const cloned = memory?.machine !== undefined && memory.machine.id !== machineID;
  const recorded = new Set<string>();
  for (const folder of cloned ? [folders.runtime] : [folders.runtime, folders.state]) {
    for (const name of await files.list(`${folder}/units`)) {
      const record = recordedMachine.safeParse(tryParseJson(await files.read(`${folder}/units/${name}`))).data;
      if (record) recorded.add(record.assignment.spec.machine);
    }
  }
  const joined = !cloned && memory?.store !== undefined;
  return { noted: joined ? memory.machine?.name : undefined, joined, recorded: [...recorded] };
}

/** The name, where the host alone settles it. */
export function evidentName({ name, explicit }: NameWish, { noted, joined, recorded }: Traces): string | undefined {
  if (recorded.length === 0) return explicit || !joined ? name : noted;
  return [explicit ? name : noted, name].find((each) => each !== undefined && recorded.includes(each));
}

/** The name otherwise. Throws if the wish for another would stop units. */
export function chooseName(wish: NameWish, traces: Traces, machineID: string, machines: KnownMachines): string {
  const isAnothers = (name: string): boolean => (machines?.get(name) ?? machineID) !== machineID;
  const held = traces.recorded.find((name) => name === traces.noted || !isAnothers(name));
  if (wish.explicit) {
    // Deleting the Machine is the way out where no agent can be started under the old name, as in a DaemonSet.
    if (held === undefined || machines?.has(held) === false) return wish.name;
    throw new Error(
      `this host runs units as the machine ${held}, and the name ${wish.name} would stop them all. To rename it, ` +
        `start the agent with --name ${held}, run \`flotilla drain ${held}\` and \`flotilla leave ${held}\`, and then ` +
        `start it under the new name. To give the units up instead, run \`flotilla delete machine ${held}\``,
    );
  }
  const own = [...(machines ?? [])].flatMap(([name, id]) => (id === machineID ? name : []));
  return held ?? traces.noted ?? (own.length === 1 ? own[0] : undefined) ?? wish.name;
}
