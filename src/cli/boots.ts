import { liveBoot } from '../crd/health.ts';
import { MachineKind } from '../crd/machine.ts';
import { decode, type Resource } from '../crd/resource.ts';
import type { Store } from '../store/store.ts';

/** A machine's present boot, if it is live. An Assignment's health cannot be told without it. */
export type BootOf = (machine: string) => string | undefined;

export const NO_BOOTS: BootOf = () => undefined;

export function bootsOf(machines: Iterable<Resource>): BootOf {
  const boots = new Map<string, string | undefined>();
  for (const machine of machines) {
    const decoded = decode(MachineKind, machine);
    if (decoded.valid) boots.set(machine.metadata.name, liveBoot(decoded.object));
  }
  return (machine) => boots.get(machine);
}

/** Reads the Machines only if there is an Assignment among the objects to show. */
export async function bootsFor(store: Store, shown: readonly Resource[], signal: AbortSignal): Promise<BootOf> {
  if (!shown.some(({ kind }) => kind === 'Assignment')) return NO_BOOTS;
  return bootsOf((await store.list('Machine', {}, signal)).items);
}
