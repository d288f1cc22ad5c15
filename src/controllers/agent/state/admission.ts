/** The agent's last word on an Assignment, as pure checks. */

import { type Assignment, type AssignmentSpec, isRetired } from '../../../crd/assignment.ts';
import { dropInOf } from '../../../crd/drop-in.ts';
import { isFinished } from '../../../crd/job.ts';
import type { PortNumbers } from '../../../crd/port.ts';
import { type RevisionSpec, workloadIn } from '../../../crd/revision.ts';
import type { Workload } from '../../../crd/workload.ts';
import type { Folders } from '../../../systemd/host.ts';
import { isDown, type UnitState } from '../../../systemd/systemd.ts';
import { RESERVED_PREFIX } from '../../../unit/compile.ts';
import { quote } from '../../../unit/error.ts';
import { pathProblem } from '../../../unit/host-files.ts';
import { instanceNameProblem, isSlice, isTemplate, splitUnitName, templateOf } from '../../../unit/name.ts';
import { areTwins } from '../../../unit/rename.ts';
import { conflictBetween } from '../../../unit/rules.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { failed, pending, refused, type StatusUpdate } from './reasons.ts';
import { isFenced, nameOf, type UnitRecord } from './records.ts';

/** A name that passes is safe in a path and in a call to systemd. */
export function nameProblem(unitName: string): string | undefined {
  if (unitName.startsWith(RESERVED_PREFIX)) return `${quote(unitName)} is reserved for the agent's own units`;
  const unusable = isTemplate(unitName) && splitUnitName(unitName).type !== 'service';
  return instanceNameProblem(unitName) ?? (unusable ? `${quote(unitName)} is a template` : undefined);
}

/** Why this Assignment may not run this revision. `signedOnly` also holds it to what the signature covers. */
export function mismatch(spec: AssignmentSpec, revision: RevisionSpec, signedOnly: boolean): StatusUpdate | undefined {
  if (revision.unitName !== spec.unitName && revision.unitName !== templateOf(spec.unitName)) {
    const reason = signedOnly ? 'BadSignature' : 'InvalidAssignment';
    return failed(reason, `the revision is of ${quote(revision.unitName)}, not of ${quote(spec.unitName)}`);
  }
  const strayPath = Object.keys(revision.hostFiles ?? {}).find(pathProblem);
  if (strayPath !== undefined) return failed('InvalidRevision', `${quote(strayPath)} ${pathProblem(strayPath)}`);
  if (revision.dropIn !== dropInOf(spec.unitName))
    return failed('InvalidRevision', `its dropIn does not agree with the name ${quote(spec.unitName)}`);
  const problem = signedOnly ? beyondSignature(spec, workloadIn(revision)) : undefined;
  return problem ? failed('BadSignature', `the signature does not cover ${problem}`) : undefined;
}

function beyondSignature(spec: AssignmentSpec, { unitName, terms }: Workload): string | undefined {
  const { instances, persistent, onMachineLoss } = terms;
  if (isTemplate(unitName)) {
    const { instance = '' } = splitUnitName(spec.unitName);
    const covered = instances.length > 0 ? instances.includes(instance) : /^([1-9][0-9]*)?$/.test(instance);
    if (!covered) return `the instance ${quote(instance)}`;
  }
  if (persistent !== Boolean(spec.persistent)) return `persistent: ${!persistent}`;
  if (onMachineLoss === 'fence' && !isFenced({ spec })) return 'running without a fence';
  return onMachineLoss === 'wait' && spec.onMachineLoss !== 'wait' ? `onMachineLoss: ${spec.onMachineLoss}` : undefined;
}

/** systemd's own, although they have no file. */
const BUILT_IN_SLICES = ['-.slice', 'system.slice'];

/** Whether the host has no unit of this name. A slice needs no file to be active: its first member makes it so. */
export function isFree(name: string, state: UnitState): boolean {
  const vacant = isSlice(name) ? !BUILT_IN_SLICES.includes(name) : isDown(state);
  return state.id === name && state.loadState !== 'masked' && state.fragmentPath === '' && vacant;
}

/** Whether something of the host's has come to override a unit that the agent loaded. */
export function isOverridden(record: UnitRecord, state: UnitState, folders: Folders): boolean {
  const name = nameOf(record);
  if (state.id !== name || state.loadState === 'masked') return true;
  const { fragmentPath } = state;
  return (
    fragmentPath !== '' && fragmentPath !== `${folders.runtimeUnits}/${name}` && !record.paths.includes(fragmentPath)
  );
}

/** Whether what runs under the name is the host's. A process that the agent started stays its own. */
export function isForeign(record: UnitRecord, state: UnitState, folders: Folders): boolean {
  return isOverridden(record, state, folders) && (isDown(state) || state.invocationID !== record.run.invocation);
}

export function whoHasName(name: string, { id, loadState, fragmentPath }: UnitState): string {
  if (loadState === 'masked') return `${name} is masked on this host`;
  if (id !== name) return `${name} is an alias of this host's ${id}`;
  return `this host has its own ${name}${fragmentPath ? ` (${fragmentPath})` : ''}`;
}

/** A unit that is on the machine already. */
export interface Resident {
  readonly spec: AssignmentSpec;
  readonly leaving: boolean;
  readonly chosen?: PortNumbers | undefined;
}

/** A finished job takes no room. After a reboot, only the store knows that it is finished. */
export function residentOf(record: UnitRecord, assignment: Assignment | undefined): Resident[] {
  const workload = parseWorkload(record.revision);
  if (isJob(workload) && record.run.phase === 'ended' && record.run.ending.kind !== 'NotStarted') return [];
  if (assignment && isFinished(assignment, { digest: workload.digest, restart: assignment.spec.restart })) return [];
  const leaving = !assignment || isRetired(assignment) || record.assignment.spec.desiredState === 'inactive';
  return [{ spec: assignment?.spec ?? record.assignment.spec, leaving, chosen: record.ports }];
}

export function conflict(spec: AssignmentSpec, residents: readonly Resident[]): StatusUpdate | undefined {
  const rivals = residents.filter(
    (other) => conflictBetween(spec.unitName, spec, other.spec) || sharePort(spec, other),
  );
  const staying = rivals.find(({ leaving }) => !leaving);
  if (staying) return refused('Conflict', `conflicts with ${staying.spec.unitName}, which is on this machine`);
  if (rivals[0]) return pending('WaitingForStop', `waits for ${rivals[0].spec.unitName}, which conflicts, to stop`);
  // A write that was held up on its way can bring back a name that its Unit has given up.
  const twin = residents.find((other) => other.spec.unit === spec.unit && areTwins(other.spec.unitName, spec.unitName));
  return twin && pending('WaitingForStop', `waits for ${twin.spec.unitName}, which is the same instance, to stop`);
}

function sharePort({ unitName, ports }: AssignmentSpec, { spec, chosen = {} }: Resident): boolean {
  const isTaken = (port: number): boolean => spec.ports?.includes(port) || Object.values(chosen).includes(port);
  return unitName !== spec.unitName && ports?.some(isTaken) === true;
}

/** Judges an Assignment against the one in its instance's other slot. */
export function duplicate(own: Assignment, other: Assignment | undefined): StatusUpdate | undefined {
  if (!other) return undefined;
  const exclusive = isFenced(own) || own.spec.onMachineLoss === 'wait';
  const handover = own.spec.succeeds === other.metadata.uid || other.spec.succeeds === own.metadata.uid;
  if (!exclusive && (handover || isRetired(other))) return undefined;
  return refused('Duplicate', `${own.spec.unitName} is also assigned to ${other.spec.machine}`);
}
