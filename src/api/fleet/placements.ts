import { type Assignment, AssignmentKind, isRetired } from '../../crd/assignment.ts';
import { instanceHealth, liveBoot } from '../../crd/health.ts';
import { isMachineReady, type Machine, MachineKind } from '../../crd/machine.ts';
import { Collection } from '../../store/collection.ts';
import type { Store } from '../../store/store.ts';
import { slotAssignmentName } from '../../unit/object-names.ts';

export interface Placement {
  readonly assignment: Assignment;
  readonly machineID: string;
  readonly ready: boolean;
}

/** fleet forgets a machine, and what ran there, once its heartbeat runs out. */
export function liveID(machine: Machine | undefined): string | undefined {
  return machine && isMachineReady(machine) ? machine.status?.agent?.id : undefined;
}

/** Every Assignment on a live machine, or on the one with this ID. */
export async function listPlacements(store: Store, signal: AbortSignal, onlyID?: string): Promise<Placement[]> {
  const machines = await new Collection(store, MachineKind).list({}, signal);
  const byName = new Map(machines.map((machine) => [machine.metadata.name, machine]));
  const only = onlyID ? machines.find((machine) => liveID(machine) === onlyID) : undefined;
  if (onlyID && !only) return [];
  const assignments = await new Collection(store, AssignmentKind).list({ machine: only?.metadata.name }, signal);
  return assignments.flatMap((assignment) => placed(assignment, byName.get(assignment.spec.machine)));
}

/** Those of one instance that is not global, read by name. */
export async function slotPlacements(store: Store, unitName: string, signal: AbortSignal): Promise<Placement[]> {
  const inSlot = async (slot: 0 | 1): Promise<Placement[]> => {
    const assignment = await new Collection(store, AssignmentKind).get(slotAssignmentName(unitName, slot), signal);
    if (!assignment) return [];
    return placed(assignment, await new Collection(store, MachineKind).get(assignment.spec.machine, signal));
  };
  return (await Promise.all([inSlot(0), inSlot(1)])).flat();
}

export async function allPlacementsOf(store: Store, unitName: string, signal: AbortSignal): Promise<Placement[]> {
  return (await listPlacements(store, signal)).filter(({ assignment }) => assignment.spec.unitName === unitName);
}

/** During a move there are two. The one that counts is wanted, and if both are, ready. */
export function foremost(placements: readonly Placement[]): Placement | undefined {
  const rank = ({ assignment, ready }: Placement): number => 2 * Number(!isRetired(assignment)) + Number(ready);
  return placements.toSorted((a, b) => rank(b) - rank(a))[0];
}

function placed(assignment: Assignment, machine: Machine | undefined): Placement[] {
  const machineID = liveID(machine);
  const ready = instanceHealth(assignment, liveBoot(machine)).state === 'Ready';
  return machineID === undefined ? [] : [{ assignment, machineID, ready }];
}
