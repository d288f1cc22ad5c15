/** Where the data of a `wait` instance is. A binding outlasts the instance's Assignments, its Unit and the store. */
import { compareText } from './json.ts';
import { z } from './zod.ts';

/** The end of the year 9999. */
export const LATEST_SINCE = 253_402_300_799_999;

const since = z
  .int()
  .min(0)
  .max(LATEST_SINCE)
  .describe('When it was bound, in milliseconds since 1970. Of two bindings of one instance, the later one counts.');

export const binding = z.object({
  instance: z.string().describe("The instance's systemd name."),
  machineID: z.string().describe('The host that has its data.'),
  since,
  released: z.boolean().optional().describe('It has ended, and is listed only so that an older copy does not count.'),
});
export type Binding = z.infer<typeof binding>;

export const bindings = z.array(binding).optional();

/** An Assignment's side of it. */
export const hostTie = z.object({
  machineID: z.string().describe('No other host may start it, even under the same name.'),
  machineUID: z.string().describe('The UID of the Machine, whose deletion ends the binding.'),
  since: since.optional().describe('Identifies the binding. Absent if only another member of its group has one.'),
  releaseSeen: z.string().optional().describe('The value of `flotilla.dev/release` that ended an earlier binding.'),
});
export type HostTie = z.infer<typeof hostTie>;

export function bindingOf({
  unitName: instance,
  binding: tie,
}: {
  readonly unitName: string;
  readonly binding?: HostTie | undefined;
}): Binding | undefined {
  return tie?.since === undefined ? undefined : { instance, machineID: tie.machineID, since: tie.since };
}

export function bindingKey({ instance, machineID, since }: Binding): string {
  return `${instance}/${machineID}/${since}`;
}

export function compareBindings(a: Binding, b: Binding): number {
  return compareText(bindingKey(a), bindingKey(b));
}

/** Those of the lists that none of them releases. */
export function inForce(...lists: (readonly Binding[] | undefined)[]): Binding[] {
  const all = lists.flatMap((list) => list ?? []);
  const open = new Map(all.map((each) => [bindingKey(each), each]));
  for (const each of all) if (each.released) open.delete(bindingKey(each));
  return [...open.values()].sort(compareBindings);
}
