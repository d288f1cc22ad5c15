/** Whether a Unit is Ready after a round, and if not, the first reason. */
import { currentStatus } from '../../crd/assignment.ts';
import type { Health } from '../../crd/conditions.ts';
import { hasReason, type UnitReason } from '../../crd/reasons.ts';
import { CYCLE } from '../rollout/dependencies.ts';
import { isStaged, isUpdated } from '../rollout/rollout.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { failureOf, healthOf, type Instance, isJobRun, isReady } from '../state/instance.ts';
import { hasFailedElsewhere, inheritedRun } from './runs.ts';

const MAX_MESSAGE = 1000;

/** An instance's reasons that are its Unit's too. */
const PASSED_ON = ['BadSignature', 'CrashLoop', 'ConditionNotMet', 'LastRunFailed'] as const;

/** `instances` leaves out the `skipped` ones. */
export function judgeReady(
  state: ClusterState,
  unitPlan: UnitPlan,
  instances: readonly Instance[],
  skipped: number,
): Health {
  return (
    obstacle(unitPlan, instances) ??
    progress(state, unitPlan, instances) ??
    success(state, unitPlan, instances.length, skipped)
  );
}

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
    const unwell = healthOf(slow)?.converged && !hasReason(status, 'Probing', 'CannotProbe');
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

export function stalled(reason: UnitReason, message: string): Health {
  return { state: 'stalled', reason, message: clip(message) };
}

function andMore(count: number): string {
  return count > 1 ? ` (and ${count - 1} more)` : '';
}

export function clip(text: string): string {
  return text.length > MAX_MESSAGE ? `${text.slice(0, MAX_MESSAGE)}…` : text;
}
