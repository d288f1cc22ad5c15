import { currentStatus, type JobRecord } from '../../crd/assignment.ts';
import type { Rules } from '../../unit/rules.ts';
import type { AssignmentView } from './assignment-view.ts';
import type { ClusterState } from './cluster-state.ts';
import type { MachineView } from './machine-view.ts';
import type { ValidUnit } from './unit-view.ts';

/** Why an instance waits. One that is `harmless` leaves its Unit Ready. */
export interface PendingReason {
  readonly reason: string;
  readonly message: string;
  readonly harmless?: boolean;
}

/** One instance during one round of planning. A global unit has one on each of its machines. */
export interface Instance {
  /** The systemd name. */
  readonly name: string;
  readonly unit: ValidUnit;
  readonly rules: Rules;
  /** The Assignment that stands for it now. */
  current: AssignmentView | undefined;
  /** That Assignment's machine. */
  machine: MachineView | undefined;
  /** During a move that overlaps, the Assignment that still serves on the old machine. */
  predecessor: AssignmentView | undefined;
  /** Its other Assignments, which are on their way out. */
  readonly leftovers: AssignmentView[];
  /** It breaks a rule where it is, so its new rules and revision must not be written there. */
  misplaced: boolean;
  pending: PendingReason | undefined;
}

export function isJobRun({ compiled, desiredState }: ValidUnit): boolean {
  return compiled.job && desiredState === 'launched';
}

/** The record of this instance's job, if it is for the run that the spec asks for. That run must not happen again. */
export function currentJobRecord({ unit, current }: Instance): JobRecord | undefined {
  const record = unit.desiredState === 'launched' ? current?.assignment.status?.job : undefined;
  const sameRun =
    record?.digest === unit.compiled.digest && (unit.restart === undefined || record.restart === unit.restart);
  return sameRun ? record : undefined;
}

/** Whether systemd, on a live machine and in its present boot, has the instance in the Unit's desired state. */
export function isReady(instance: Instance): boolean {
  const { unit, current, machine } = instance;
  if (!current) return false;
  if (currentJobRecord(instance)?.state === 'Succeeded') return true;
  const status = currentStatus(current.assignment);
  return (
    machine?.live === true &&
    status?.outcome === 'Ready' &&
    status.bootID === machine.facts.bootID &&
    current.spec.desiredState === unit.desiredState
  );
}

/** Whether it certainly serves nobody, so that disturbing it costs nothing. Not being known to be Ready is not enough. */
export function isDown({ current, machine }: Instance): boolean {
  if (!current || machine?.lost) return true;
  const { status } = current.assignment;
  return status !== undefined && status.outcome !== 'Ready' && status.activeState !== 'active';
}

/** Whether it runs on with an earlier revision that its agent now rejects, as when the signer is no longer allowed. */
export function servesRejected({ unit, current, machine }: Instance): boolean {
  if (!current || !machine?.live || current.spec.revision === unit.compiled.revisionName) return false;
  const status = currentStatus(current.assignment);
  return status?.outcome === 'Failed' && status.activeState === 'active';
}

/** Whether a job is under way on its machine, be it of an earlier revision. */
export function isJobUnderway({ current, machine }: Instance): boolean {
  const status = machine?.live ? current?.assignment.status : undefined;
  return status?.job?.state === 'Started' && status.outcome === 'Pending';
}

/** Whether a timer or the like has started its job, which has not ended. */
export function isTriggeredJobUnderway({ unit, current, machine }: Instance): boolean {
  const loaded = unit.compiled.job && machine?.live === true && current?.spec.desiredState === 'loaded';
  return loaded && current.assignment.status?.activeState === 'activating';
}

/** What the agent says is wrong with the present spec, if anything is. */
export function failureOf(instance: Instance): string | undefined {
  const { name, current, machine } = instance;
  if (!current) return undefined;
  const record = currentJobRecord(instance);
  const { machine: where } = current.spec;
  if (record?.state === 'Started' && machine?.lost)
    return `${name} on ${where}: the machine was lost while the job ran`;
  const jobFailed = record?.state === 'Failed';
  const status = jobFailed ? current.assignment.status : machine?.live ? currentStatus(current.assignment) : undefined;
  // A failed job stays failed once its machine has unloaded it.
  return status?.outcome === 'Failed' || (jobFailed && status?.outcome === 'Unloaded')
    ? `${name} on ${where}: ${status.message ?? status.reason ?? 'failed'}`
    : undefined;
}

export function newInstance(
  state: ClusterState,
  unit: ValidUnit,
  name: string,
  rules: Rules,
  current: AssignmentView | undefined,
): Instance {
  const machine = current && state.machine(current.spec.machine);
  return {
    name,
    unit,
    rules,
    current,
    machine,
    predecessor: undefined,
    leftovers: [],
    misplaced: false,
    pending: undefined,
  };
}
