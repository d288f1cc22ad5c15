/** Whether an instance or a Unit is Ready. The planner, the commands, the API and the dashboard all ask here. */
import { RESTART } from './annotations.ts';
import { type Assignment, type AssignmentSpec, type AssignmentStatus, currentStatus, isRetired } from './assignment.ts';
import { type Condition, findCondition, type Health } from './conditions.ts';
import { jobRecordFor, type WantedRun } from './job.ts';
import { sameJson } from './json.ts';
import { isMachineReady, type Machine } from './machine.ts';
import { hasReason, type UnitReason } from './reasons.ts';
import { requestsOf } from './requests.ts';
import { decode, type Resource } from './resource.ts';
import { type DesiredState, UnitKind, type UnitStatus } from './unit.ts';

/**
 * An agent's outcome, or: `Skipped` for a global unit's copy whose Condition is unmet, `Stopping` for a retired
 * Assignment, `Unknown` where no live agent stands behind it.
 */
export type InstanceState = AssignmentStatus['outcome'] | 'Skipped' | 'Stopping' | 'Unknown';

export interface InstanceHealth {
  /** `Ready`: converged, and serving unless it is meant to be stopped. */
  readonly state: InstanceState;
  /** The host has this generation in the desired state, on a live machine and in its present boot. */
  readonly converged: boolean;
  /** It does its job now, on whichever revision. */
  readonly serving: boolean;
  /** Ready for as long as was asked. */
  readonly available: boolean;
  /** Its agent's last word was that it is not as it should be and serves nobody. Silence is not enough. */
  readonly down: boolean;
}

/** How long it has been Ready without a crash, which only an observer knows, and how long it must have been. */
export interface Proof {
  readonly readyMs: number;
  readonly minReadyMs: number;
}

/** The agent has done all that was asked, but the unit does not do its job. */
const UNWELL = ['Probing', 'CannotProbe', 'ProbeFailing', 'Unresponsive', 'CrashLoop', 'LastRunFailed'] as const;

/** The boot that a machine is in. Undefined for a machine that is not live. */
export function liveBoot(machine: Machine | undefined): string | undefined {
  return machine && isMachineReady(machine) ? machine.status?.agent?.bootID : undefined;
}

/** `wanted` is what the Unit asks for, where that is known; the Assignment may lag behind it. */
export function instanceHealth(
  assignment: Assignment,
  bootID: string | undefined,
  wanted: Wanted = assignment.spec,
  proof?: Proof,
): InstanceHealth {
  const { spec, status } = assignment;
  const state = stateOf(assignment, bootID, wanted);
  if (!status) return { state, converged: false, serving: false, available: false, down: false };
  const current = status.bootID === bootID && spec.desiredState === wanted.desiredState && !isRetired(assignment);
  const unwell = current && hasReason(currentStatus(assignment), ...UNWELL);
  const well = isWell(spec, status);
  // A unit that is only loaded has a job to do only if a trigger gives it one.
  const stopped = spec.desiredState === 'loaded' && !isActive(status) && !hasReason(status, 'Idle', 'Triggered');
  // A status from before an adoption is about the restored Assignment, not about what the host runs.
  const mayPredateAdoption = spec.adopted !== undefined && !currentStatus(assignment);
  return {
    state,
    converged: state === 'Ready' || state === 'Skipped' || unwell,
    serving: !stopped && (state === 'Ready' || (well && status.bootID === bootID)),
    available: state === 'Ready' && (!proof || proof.readyMs >= proof.minReadyMs),
    down: !well && !mayPredateAdoption,
  };
}

type Wanted = WantedRun & { readonly desiredState: DesiredState };

/** As `systemctl is-active` has it. */
export function isActive({ activeState }: Pick<AssignmentStatus, 'activeState'>): boolean {
  return activeState === 'active' || activeState === 'reloading' || activeState === 'refreshing';
}

/** The outcome may be about a revision that has yet to start, while an earlier one runs on. */
function isWell(spec: AssignmentSpec, status: AssignmentStatus): boolean {
  return outcomeOf(spec, status) === 'Ready' || (isActive(status) && status.serving !== false);
}

function stateOf(assignment: Assignment, bootID: string | undefined, wanted: Wanted): InstanceState {
  const { spec, status } = assignment;
  const reported = reportedState(assignment);
  if (isRetired(assignment)) return bootID === undefined && reported === 'Stopping' ? 'Unknown' : reported;

  // How a job ended stays true when its machine reboots, is lost or unloads it. A record outlives its revision, so
  // without a digest it counts only where the agent's word on this generation bears it out.
  const job = wanted.desiredState === 'launched' ? jobRecordFor(status, wanted) : undefined;
  const counts = (outcome: InstanceState): boolean =>
    'digest' in wanted || reported === outcome || reported === 'Unloaded';
  if (job?.state === 'Succeeded' && status?.reason === 'LastRunFailed') return 'Failed';
  if (job?.state === 'Succeeded' && counts('Ready')) return 'Ready';
  if (job?.state === 'Failed' && counts('Failed') && (status?.outcome === 'Failed' || status?.outcome === 'Unloaded'))
    return 'Failed';

  if (bootID === undefined) return 'Unknown';
  const outdated = status?.bootID !== bootID || spec.desiredState !== wanted.desiredState;
  return (reported === 'Ready' || reported === 'Skipped') && outdated ? 'Pending' : reported;
}

/** The agent's last word on this generation. Alone it proves nothing: the machine may have gone since. */
export function reportedState(assignment: Assignment): InstanceState {
  const status = currentStatus(assignment);
  const outcome = status ? outcomeOf(assignment.spec, status) : 'Pending';
  return isRetired(assignment) && outcome !== 'Unloaded' ? 'Stopping' : outcome;
}

/** An agent has nothing more to do for a unit whose Condition is unmet. Only for a job is that a success. */
function outcomeOf({ global }: AssignmentSpec, { outcome, reason, job }: AssignmentStatus): InstanceState {
  if (outcome !== 'Ready' || reason !== 'ConditionNotMet' || job) return outcome;
  return global ? 'Skipped' : 'Failed';
}

export const INVALID = 'Invalid';

export const UNSEEN: Health<UnitReason> = {
  state: 'working',
  reason: 'Unobserved',
  message: 'waiting for a controller to see the latest change',
};

interface Conditioned {
  readonly observedGeneration?: number | undefined;
  readonly conditions?: readonly Condition[] | undefined;
}

/** What the conditions say, if they are about the present spec. */
export function healthOf({ metadata: { generation }, status }: Resource<unknown, Conditioned>): Health {
  const ready = findCondition(status, 'Ready');
  const current = status?.observedGeneration === generation && (ready?.observedGeneration ?? generation) === generation;
  if (!ready || !current) return UNSEEN;
  const stalled = findCondition(status, 'Stalled');
  if (stalled?.status === 'True') return { state: 'stalled', reason: stalled.reason, message: stalled.message };
  return { state: ready.status === 'True' ? 'ready' : 'working', reason: ready.reason, message: ready.message };
}

/** manifests/argocd/argocd-cm.yaml says the same in Lua; a test holds the two equal. */
export function validUnitHealth(unit: Resource<unknown, UnitStatus>): Health {
  const health = healthOf(unit);
  // A request leaves the generation as it is, so the status names those that it accounts for.
  const { restart = '', requests = {} } = unit.status?.scheduling ?? {};
  const { annotations } = unit.metadata;
  const behind = restart !== (annotations?.[RESTART] ?? '') || !sameJson(requests, requestsOf(annotations) ?? {});
  return behind && health.reason !== INVALID ? UNSEEN : health;
}

export function unitHealth(resource: Resource): Health {
  const decoded = decode(UnitKind, resource);
  return decoded.valid
    ? validUnitHealth(decoded.object)
    : { state: 'stalled', reason: INVALID, message: decoded.problem };
}
