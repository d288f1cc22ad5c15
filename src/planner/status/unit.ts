/** What a Unit's status should say after a round. */
import { currentStatus } from '../../crd/assignment.ts';
import type { Finding, Health } from '../../crd/conditions.ts';
import { type AvailableReason, hasReason, type UnitReason } from '../../crd/reasons.ts';
import type { UnitStatus } from '../../crd/unit.ts';
import { CYCLE, remoteRequirement } from '../rollout/dependencies.ts';
import { maxUnavailableOf } from '../rollout/disruption-budget.ts';
import { isStaged, isUpdated } from '../rollout/rollout.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import {
  currentJobRecord,
  failureOf,
  healthOf,
  type Instance,
  isJobRun,
  isReady,
  isServing,
  isSkipped,
} from '../state/instance.ts';
import type { InvalidUnit, ValidUnit } from '../state/unit-view.ts';
import { inheritedRun, reportRuns } from './runs.ts';

/** With these bounds a status stays small, however many instances there are. */
const MAX_PENDING = 10;
const MAX_WARNINGS = 20;
const MAX_MESSAGE = 1000;

export interface UnitReport {
  readonly name: string;
  readonly uid: string;
  readonly health: Health;
  readonly available: Finding<AvailableReason>;
  /** All but the conditions, which follow from those two. */
  readonly status: UnitStatus;
  /** Every instance that waits, unlike the status. */
  readonly pending: readonly { readonly unit: string; readonly reason: string }[];
}

export function reportInvalid({ name, object, status, restart, problem }: InvalidUnit): UnitReport {
  const { uid, generation } = object.metadata;
  const scheduling = { ...status?.scheduling, restart, pending: undefined };
  const health = stalled('Invalid', problem);
  const available = {
    type: 'Available',
    status: 'Unknown',
    reason: 'Invalid',
    message: 'its instances are not judged',
  } as const;
  return { name, uid, health, available, status: { observedGeneration: generation, scheduling }, pending: [] };
}

export function reportUnit(state: ClusterState, unitPlan: UnitPlan): UnitReport {
  const { unit, rollout, reschedule } = unitPlan;
  const { compiled } = unit;
  const isLost = (instance: Instance): boolean => instance.machine?.live === false && !currentJobRecord(instance);
  const present = unitPlan.instances.filter(({ current, pending }) => !compiled.rules.global || current || pending);
  // A global unit's copies are counted apart where the machine is lost or the Condition unmet.
  const skipped = compiled.rules.global ? present.filter(isSkipped).length : 0;
  const counted = compiled.rules.global ? present.filter((each) => !isLost(each) && !isSkipped(each)) : present;
  const health =
    obstacle(unitPlan, counted) ??
    progress(state, unitPlan, counted) ??
    success(state, unitPlan, counted.length, skipped);
  const waiting = [...present, ...unitPlan.strays].flatMap(({ name, pending }) =>
    pending ? { unit: name, reason: clip(pending.message) } : [],
  );
  const warnings = [...compiled.warnings, remoteRequirement(state, present) ?? [], hostWarnings(present)].flat();
  const count = (test: (instance: Instance) => unknown): number => counted.filter(test).length;
  const serving = count((instance) => isServing(state, instance) && !hasFailedElsewhere(instance));
  const status: UnitStatus = {
    observedGeneration: unit.object.metadata.generation,
    unitName: compiled.unitName,
    desired: counted.length,
    replicas: count(({ current }) => current),
    updated: count((instance) => isUpdated(instance) && !isStaged(instance)),
    ready: count((instance) => isReady(instance) && !hasFailedElsewhere(instance)),
    serving,
    failed: count((instance) => failureOf(instance) ?? hasFailedElsewhere(instance)),
    skipped: skipped || undefined,
    restarts: counted.reduce((sum, { current }) => sum + (current?.assignment.status?.restarts ?? 0), 0),
    lost: present.filter(isLost).length,
    ...reportRuns(state, unit, counted),
    warnings: orNothing(warnings),
    scheduling: {
      ...unit.status?.scheduling,
      revision: compiled.revisionName,
      restart: unit.restart,
      lastGoodRevision: rollout.lastGoodRevision,
      probation: rollout.probation,
      failedRollout: 'failure' in rollout ? { ...rollout.failure, message: clip(rollout.failure.message) } : undefined,
      pending: orNothing(waiting.slice(0, MAX_PENDING)),
      avoid: orNothing(reschedule.avoid),
      setbacks: health.state === 'ready' && reschedule.avoid.length === 0 ? undefined : reschedule.count || undefined,
    },
  };
  const available = availability(unit, serving, counted.length);
  return { name: unit.name, uid: unit.object.metadata.uid, health, available, status, pending: waiting };
}

function availability(unit: ValidUnit, serving: number, total: number): Finding<AvailableReason> {
  const enough = serving > 0 && total - serving <= maxUnavailableOf(unit, total);
  const reason = enough ? 'Serving' : serving > 0 ? 'TooFewServing' : 'NoneServing';
  return { type: 'Available', status: enough ? 'True' : 'False', reason, message: `${serving}/${total} serving` };
}

/** Each once, with the first machine that has it: hosts differ in what their systemd knows. */
function hostWarnings(instances: readonly Instance[]): string[] {
  const found = new Map<string, string>();
  for (const { current, unit } of instances) {
    if (current?.spec.revision !== unit.compiled.revisionName) continue;
    for (const warning of currentStatus(current.assignment)?.warnings ?? [])
      if (!found.has(warning) && found.size < MAX_WARNINGS) found.set(warning, current.spec.machine);
  }
  return [...found].map(([warning, machine]) => clip(`on ${machine}, ${warning}`));
}

function hasFailedElsewhere(instance: Instance): boolean {
  const run = inheritedRun(instance);
  return run?.result === 'Failed' && run.triggered === true;
}

/** An instance's reasons that are its Unit's too. */
const PASSED_ON = ['BadSignature', 'CrashLoop', 'ConditionNotMet', 'LastRunFailed'] as const;

/** What waiting will not cure, or not soon. */
function obstacle({ unit, clash, dependency, rollout }: UnitPlan, instances: readonly Instance[]): Health | undefined {
  if (clash) return stalled('NameTaken', clash);
  if (unit.spec.suspend) return working('Suspended', 'the Unit is suspended; resume it to hand it back');
  if (dependency?.reason === CYCLE) return stalled(CYCLE, dependency.message);
  const failed = instances.filter(failureOf);
  const [first] = failed;
  const status = first?.current?.assignment.status;
  const reported = status?.reason;
  const cause = reported === 'BadSignature' ? reported : undefined;
  if ('failure' in rollout) {
    const outcome = rollout.state === 'reverting' ? 'went back to the last revision that was Ready' : 'halted';
    return stalled(
      cause ?? (rollout.state === 'reverting' ? 'RolloutReverted' : 'RolloutFailed'),
      `the rollout ${outcome}: ${rollout.failure.message}`,
    );
  }
  const moved = instances.find(hasFailedElsewhere);
  if (moved && !first)
    return stalled('LastRunFailed', `${moved.name}: its last run failed: ${inheritedRun(moved)?.message}`);
  if (!first) return undefined;
  const message = `${failureOf(first)}${andMore(failed.length)}`;
  // An instance that failed on an older spec is about to get the new one.
  if (failed.every((instance) => !isUpdated(instance))) return undefined;
  if (unit.spec.reschedule && !cause && !isJobRun(unit) && !hasReason(status, 'LastRunFailed', 'ConditionNotMet'))
    return working('Retrying', message);
  return stalled(PASSED_ON.find((reason) => reason === reported) ?? 'Failed', message);
}

function progress(
  state: ClusterState,
  { unit, strays, rollout }: UnitPlan,
  instances: readonly Instance[],
): Health | undefined {
  const waiting = [...instances, ...strays].filter(
    ({ pending, misplaced }) => pending && (misplaced || !pending.harmless),
  );
  const [blocked] = waiting;
  if (blocked?.pending)
    return working(blocked.pending.reason, `${blocked.name}: ${blocked.pending.message}${andMore(waiting.length)}`);

  const total = instances.length;
  const unready = instances.filter((instance) => !isReady(instance));
  const silent = unready.find(({ machine }) => machine?.live === false);
  if (silent?.machine) {
    const { name, facts } = silent.machine;
    return working(
      'MachineNotReady',
      `${silent.name}: ${name} is not Ready${facts.trouble ? `: ${facts.trouble}` : ''}`,
    );
  }
  const [slow] = unready;
  const status = slow?.current && currentStatus(slow.current.assignment);
  const detail = slow
    ? `; ${slow.name} on ${slow.machine?.name}: ${status?.message ?? status?.subState ?? 'waiting for its agent'}`
    : '';
  const ready = `${total - unready.length}/${total} ready`;
  const outdated = instances.filter((instance) => !isUpdated(instance)).length;
  if (outdated > 0)
    return working('RollingOut', `${total - outdated}/${total} updated, ${ready}${status?.message ? detail : ''}`);
  if (slow) {
    const unwell = healthOf(slow)?.converged && status?.reason !== 'Probing';
    const special = status?.outcome === 'Refused' ? 'Refused' : status?.reason === 'SlowStop' ? 'SlowStop' : undefined;
    return working(special ?? (unwell ? 'NotServing' : 'Starting'), ready + detail);
  }
  const staged = instances.filter(isStaged).length;
  if (staged > 0)
    return working('RestartPending', `${staged}/${total} have the new revision on disk and wait for a restart`);
  if (total > 0 && unit.desiredState === 'launched' && rollout.lastGoodRevision !== unit.compiled.revisionName) {
    return working('RollingOut', `${total}/${total} updated; waiting for minReadySeconds`);
  }
  const stopping = [...state.assignmentsOfUnit(unit.name)].filter(
    ({ retired, spec }) => retired && state.machine(spec.machine).live,
  );
  const hanging = stopping.find(({ assignment }) => currentStatus(assignment)?.reason === 'SlowStop');
  if (hanging) {
    const { spec, status } = hanging.assignment;
    return working('SlowStop', `${spec.unitName} on ${spec.machine} ${status?.message}`);
  }
  return stopping.length > 0 ? working('Stopping', `waiting for ${stopping.length} to stop`) : undefined;
}

function success(state: ClusterState, { unit, names }: UnitPlan, total: number, skipped: number): Health {
  const ready = (reason: UnitReason, message: string): Health => ({ state: 'ready', reason, message });
  if (unit.desiredState === 'inactive') return ready('Inactive', 'stored, and on no machine');
  if (names.size === 0) return ready('NoInstances', 'the template has no instances');
  if (total === 0 && skipped > 0) return ready('Skipped', 'its Condition is unmet on every machine');
  if (total === 0) {
    const anyLive = [...state.machines.values()].some(({ live }) => live);
    return anyLive
      ? ready('NoMatchingMachine', 'no live machine passes its rules')
      : working('Unschedulable', 'the cluster has no live machine');
  }
  if (unit.desiredState === 'loaded') return ready('Loaded', `${total}/${total} loaded`);
  return isJobRun(unit)
    ? ready('Succeeded', `${total}/${total} succeeded`)
    : ready('Running', `${total}/${total} running${skipped > 0 ? `, ${skipped} skipped` : ''}`);
}

function working(reason: UnitReason, message: string): Health {
  return { state: 'working', reason, message: clip(message) };
}

function stalled(reason: UnitReason, message: string): Health {
  return { state: 'stalled', reason, message: clip(message) };
}

function andMore(count: number): string {
  return count > 1 ? ` (and ${count - 1} more)` : '';
}

function clip(text: string): string {
  return text.length > MAX_MESSAGE ? `${text.slice(0, MAX_MESSAGE)}…` : text;
}

function orNothing<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
