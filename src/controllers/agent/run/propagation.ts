/**
 * Which units a stop or restart takes along. Left to itself, systemd takes all that depend on the unit, however far
 * off and whoever owns them. `restartsWith` tells the planner the same from the unit files.
 */
import type { Relation, Relative } from '../../../systemd/systemd.ts';
import { isSlice, splitUnitName } from '../../../unit/name.ts';
import { holdsData } from '../../../unit/ties.ts';
import { requiredUnits } from '../../../unit/traits.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';
import { triggeredBy } from './ordering.ts';

export const DEPENDENTS: readonly Relation[] = [
  'RequiredBy',
  'RequisiteOf',
  'BoundBy',
  'ConsistsOf',
  'PropagatesStopTo',
];

export type Verb = 'restart' | 'stop' | 'remove';

/** `blocks`: it may be neither stopped nor left without the unit. */
export type Fate = 'along' | 'spared' | 'blocks';

export function fateOf(verb: Verb, unit: string, { name, relation }: Relative, record: UnitRecord | undefined): Fate {
  const managed = record !== undefined;
  const isTarget = (each: string): boolean => splitUnitName(each).type === 'target';
  if (isSlice(unit)) return 'blocks';
  // systemd stops it whatever the agent asks.
  if (relation === 'BoundBy') return 'along';
  if (relation === 'ConsistsOf' || relation === 'PropagatesStopTo') {
    // A managed one would only be started again.
    return verb === 'remove' && (managed || isTarget(unit)) ? 'spared' : 'along';
  }
  if (isTarget(name)) return 'spared';
  if (holdsData(unit)) return record && mayFollowMount(verb, unit, record) ? 'along' : 'blocks';
  if (!record || verb === 'restart' || triggeredBy(record) === unit) return 'spared';
  // A removal may be a move or a rename. It takes only those that leave too, so that they stop in order.
  return verb === 'stop' || leavesToo(unit, record) ? 'along' : 'spared';
}

/** A job ends first. And one that does not name the mount would be started again, on the folder beneath. */
function mayFollowMount(verb: Verb, mount: string, record: UnitRecord): boolean {
  if (verb === 'stop' || record.assignment.spec.desiredState === 'inactive') return true;
  const workload = parseWorkload(record.revision);
  return !isJob(workload) && (verb === 'restart' || requiredUnits(nameOf(record), workload.entries).includes(mount));
}

function leavesToo(unit: string, { assignment: { spec } }: UnitRecord): boolean {
  return spec.desiredState === 'inactive' || spec.machineOf?.includes(unit) === true;
}
