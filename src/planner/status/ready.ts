/** Whether a Unit is Ready after a round, and if not, the first reason. */
import { currentStatus } from '../../crd/assignment.ts';
import type { Health } from '../../crd/conditions.ts';
import { hasReason, type UnitReason } from '../../crd/reasons.ts';
import { CYCLE } from '../rollout/dependencies.ts';
import { hasRequests, isUpdated } from '../rollout/rollout.ts';
import { isStaged } from '../rollout/trial.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { countOf, failureOf, healthOf, type Instance, isJobRun, isReady, isSkipped } from '../state/instance.ts';
import { hasFailedElsewhere, inheritedRun } from './runs.ts';

const MAX_MESSAGE = 1000;

/** An instance's reasons that are its Unit's too. */
const PASSED_ON = ['BadSignature', 'CrashLoop', 'ConditionNotMet', 'LastRunFailed'] as const;

const OUTCOMES = {
  halted: 'halted',
  reverting: 'went back to the last revision that was Ready',
  withdrawing: 'took the drop-in away again',
};

/** `instances` leaves out the `skipped` ones. */
export function judgeReady(
  state: ClusterState,
  unitPlan: UnitPlan,
  instances: readonly Instance[],
  skipped: number,
): Health {
  return (
    obstacle(unitPlan, instances) ??
    stuckStop(state, unitPlan, 'CannotStop') ??
    progress(state, unitPlan, instances) ??
    success(state, unitPlan, countOf(instances), skipped)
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
    return stalled(
      cause ?? (rollout.state === 'halted' ? 'RolloutFailed' : 'RolloutReverted'),
      `the rollout ${OUTCOMES[rollout.state]}: ${rollout.failure.message}`,
    );
  }
  const refused = instances.find(({ pending }) => pending?.reason === 'RenameRefused');
  if (refused) return stalled('RenameRefused', `${refused.name}: ${refused.pending?.message}`);
  const moved = instances.find(hasFailedElsewhere);
  if (moved && !first)
    return stalled('LastRunFailed', `${moved.name}: its last run failed: ${inheritedRun(moved)?.message}`);
  if (!first) return undefined;
  const message = `${failureOf(first)}${andMore(failed.length)}`;
  // An instance that failed on an older spec is about to get the new one.
  if (failed.every((instance) => !isUpdated(instance))) return undefined;
  // Within maxFailed the rollout goes on, and whoever waits for it should see its end.
  const goesOn = rollout.state === 'progressing' && rollout.passedOver.length > 0;
  if (
    goesOn &&
    instances.some(
      (each) => !failureOf(each) && !(isUpdated(each) && isReady(each)) && !rollout.passedOver.includes(each),
    )
  )
    return undefined;
  const retried = !cause && !isJobRun(unit) && !hasReason(status, 'LastRunFailed', 'ConditionNotMet', 'ReloadFailed');
  if (unit.spec.reschedule && retried) return working('Retrying', message);
  return stalled(PASSED_ON.find((reason) => reason === reported) ?? 'Failed', message);
}

/** A retired Assignment whose agent gives this reason. */
function stuckStop(state: ClusterState, { unit }: UnitPlan, reason: 'SlowStop' | 'CannotStop'): Health | undefined {
  for (const { retired, spec, assignment } of state.sampleOfUnit(unit.name)) {
    const status = retired && state.machine(spec.machine).live ? currentStatus(assignment) : undefined;
    if (status?.reason === reason)
      return working(
        reason,
        `${spec.unitName} on ${spec.machine}${reason === 'SlowStop' ? '' : ':'} ${status.message}`,
      );
  }
  return undefined;
}

/** The canaries have proved themselves, and nothing else is under way. */
function awaitedPromotion({ unit, rollout, budget }: UnitPlan, instances: readonly Instance[]): Health | undefined {
  if (rollout.state !== 'progressing' || !rollout.canaries?.complete) return undefined;
  const { members, size } = rollout.canaries;
  const hasSettled = (each: Instance): boolean => budget.isAvailable(each) || isSkipped(each);
  if (![...members].every(hasSettled) || !instances.every(hasRequests)) return undefined;
  const revision = unit.compiled.revisionName.slice(0, 12);
  return working(
    'AwaitingPromotion',
    `${size}/${countOf(instances)} run the revision ${revision}; promote it to go on`,
  );
}

function progress(state: ClusterState, unitPlan: UnitPlan, instances: readonly Instance[]): Health | undefined {
  const { unit, strays, surplus, rollout } = unitPlan;
  const waiting = [...instances, ...strays, ...surplus].filter(
    ({ pending, misplaced }) => pending && (misplaced || !pending.harmless),
  );
  const blocked = waiting.find(({ pending }) => pending?.reason === 'WouldDisrupt') ?? waiting[0];
  if (blocked?.pending)
    return working(blocked.pending.reason, `${blocked.name}: ${blocked.pending.message}${andMore(waiting.length)}`);

  const promotion = awaitedPromotion(unitPlan, instances);
  if (promotion) return promotion;

  const total = countOf(instances);
  const unready = instances.filter((instance) => !isReady(instance));
  const silent = unready.find(({ machine }) => machine?.live === false);
  if (silent?.machine) {
    const { name, facts } = silent.machine;
    return working(
      'MachineNotReady',
      `${silent.name}: ${name} is not Ready${facts.trouble ? `: ${facts.trouble}` : ''}`,
    );
  }
  const stuck = unready.find(({ current }) => current && hasReason(currentStatus(current.assignment), 'CannotStop'));
  const slow = stuck ?? unready[0];
  const status = slow?.current && currentStatus(slow.current.assignment);
  const detail = slow
    ? `; ${slow.name} on ${slow.machine?.name}: ${status?.message ?? status?.subState ?? 'waiting for its agent'}`
    : '';
  const ready = `${total - unready.length}/${total} ready`;
  if (stuck) return working('CannotStop', ready + detail);
  // A stopped Unit is at rest, although a halt or its canaries keep the revision from some instances.
  const heldBack = rollout.state === 'stopped' && (rollout.halt ?? rollout.canaries);
  const outdated = heldBack ? 0 : countOf(instances, (instance) => !isUpdated(instance));
  if (outdated > 0)
    return working('RollingOut', `${total - outdated}/${total} updated, ${ready}${status?.message ? detail : ''}`);
  if (slow) {
    const unwell = healthOf(slow)?.converged && !hasReason(status, 'Probing', 'CannotProbe');
    const special = status?.outcome === 'Refused' ? 'Refused' : status?.reason === 'SlowStop' ? 'SlowStop' : undefined;
    return working(special ?? (unwell ? 'NotServing' : 'Starting'), ready + detail);
  }
  const staged = countOf(instances, isStaged);
  if (staged > 0)
    return working('RestartPending', `${staged}/${total} have the new revision on disk and wait for a restart`);
  const atRest = rollout.state === 'complete' || rollout.state === 'stopped';
  if (total > 0 && !atRest && rollout.lastGoodRevision !== unit.compiled.revisionName) {
    return working('RollingOut', `${total}/${total} updated; waiting for minReadySeconds`);
  }
  const stopping = [...state.sampleOfUnit(unit.name)].filter(
    ({ retired, spec }) => retired && state.machine(spec.machine).live,
  );
  if (stopping.length === 0) return undefined;
  return stuckStop(state, unitPlan, 'SlowStop') ?? working('Stopping', `waiting for ${stopping.length} to stop`);
}

function success(state: ClusterState, { unit, names, instances }: UnitPlan, total: number, skipped: number): Health {
  const ready = (reason: UnitReason, message: string): Health => ({ state: 'ready', reason, message });
  if (unit.desiredState === 'inactive') return ready('Inactive', 'stored, and on no machine');
  if (names.size === 0) return ready('NoInstances', 'the template has no instances');
  if (total === 0 && skipped > 0) return ready('Skipped', 'its Condition is unmet on every machine');
  if (total === 0) {
    const anyLive = state.machineIndex.all.some(({ live }) => live);
    return anyLive
      ? ready('NoMatchingMachine', 'no live machine passes its rules')
      : working('Unschedulable', 'the cluster has no live machine');
  }
  if (unit.desiredState === 'loaded') return ready('Loaded', `${total}/${total} loaded`);
  if (isJobRun(unit)) return ready('Succeeded', `${total}/${total} succeeded`);
  const isIdle = ({ current, machine }: Instance): boolean =>
    machine?.live === true && hasReason(current?.assignment.status, 'Idle');
  const idle = unit.trial ? countOf(instances, isIdle) : 0;
  const rest = [idle > 0 && `${idle} idle until their unit starts`, skipped > 0 && `${skipped} skipped`];
  return ready('Running', [`${total - idle}/${total} running`, ...rest].filter(Boolean).join(', '));
}

export function working(reason: UnitReason, message: string): Health {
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
