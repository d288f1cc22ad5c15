/** Whether an instance or a Unit is Ready. The planner, the commands, the API and the dashboard all ask here. */
import { RESTART } from './annotations.ts';
import { type Assignment, type AssignmentStatus, currentStatus, isRetired } from './assignment.ts';
import { type Condition, findCondition, type Health } from './conditions.ts';
import { jobRecordFor, type WantedRun } from './job.ts';
import { isMachineReady, type Machine } from './machine.ts';
import { decode, type Resource } from './resource.ts';
import { type DesiredState, UnitKind, type UnitStatus } from './unit.ts';

/** An agent's outcome, `Stopping` for a retired Assignment, or `Unknown` where no live agent stands behind it. */
export type InstanceState = AssignmentStatus['outcome'] | 'Stopping' | 'Unknown';

export interface InstanceHealth {
  /** `Ready`: systemd has this generation in the wanted state, on a live machine and in its present boot. */
  readonly state: InstanceState;
  /** Whether it does its work now, on any revision. Undefined until its agent has said anything. */
  readonly serving: boolean | undefined;
}

/** The boot that a machine is in. Undefined for a machine that is not live. */
export function liveBoot(machine: Machine | undefined): string | undefined {
  return machine && isMachineReady(machine) ? machine.status?.agent?.bootID : undefined;
}

/** `wanted` is what the Unit asks for, where that is known; the Assignment may lag behind it. */
export function instanceHealth(
  assignment: Assignment,
  bootID: string | undefined,
  wanted: WantedRun & { readonly desiredState: DesiredState } = assignment.spec,
): InstanceHealth {
  const { spec, status } = assignment;
  const serving = status && (status.outcome === 'Ready' || status.activeState === 'active');
  const reported = reportedState(assignment);
  if (isRetired(assignment))
    return { state: bootID === undefined && reported === 'Stopping' ? 'Unknown' : reported, serving };

  // How a job ended stays true when its machine reboots, is lost or unloads it. A record outlives its revision, so
  // without a digest it counts only where the agent's word on this generation bears it out.
  const job = wanted.desiredState === 'launched' ? jobRecordFor(status, wanted) : undefined;
  const counts = (outcome: InstanceState): boolean =>
    'digest' in wanted || reported === outcome || reported === 'Unloaded';
  if (job?.state === 'Succeeded' && counts('Ready')) return { state: 'Ready', serving };
  if (job?.state === 'Failed' && counts('Failed') && (status?.outcome === 'Failed' || status?.outcome === 'Unloaded'))
    return { state: 'Failed', serving };

  if (bootID === undefined) return { state: 'Unknown', serving };
  const outdated = status?.bootID !== bootID || spec.desiredState !== wanted.desiredState;
  return { state: reported === 'Ready' && outdated ? 'Pending' : reported, serving };
}

/** The agent's last word on this generation. Alone it proves nothing: the machine may have gone since. */
export function reportedState(assignment: Assignment): InstanceState {
  const outcome = currentStatus(assignment)?.outcome ?? 'Pending';
  return isRetired(assignment) && outcome !== 'Unloaded' ? 'Stopping' : outcome;
}

export const INVALID = 'Invalid';

export const UNSEEN: Health = {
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
  // A restart request leaves the generation as it is, so the status names the one that it accounts for.
  const behind = (unit.status?.scheduling?.restart ?? '') !== (unit.metadata.annotations?.[RESTART] ?? '');
  return behind && health.reason !== INVALID ? UNSEEN : health;
}

export function unitHealth(resource: Resource): Health {
  const decoded = decode(UnitKind, resource);
  return decoded.valid
    ? validUnitHealth(decoded.object)
    : { state: 'stalled', reason: INVALID, message: decoded.problem };
}
