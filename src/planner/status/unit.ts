/** What a Unit's status should say after a round. */
import { currentStatus } from '../../crd/assignment.ts';
import type { Health } from '../../crd/conditions.ts';
import type { UnitStatus } from '../../crd/unit.ts';
import { CYCLE, remoteRequirement } from '../rollout/dependencies.ts';
import { isStaged, isUpdated } from '../rollout/rollout.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { currentJobRecord, failureOf, type Instance, isJobRun, isReady } from '../state/instance.ts';
import type { InvalidUnit } from '../state/unit-view.ts';

/** With these bounds a status stays small, however many instances there are. */
const MAX_PENDING = 10;
const MAX_MESSAGE = 1000;

export interface UnitReport {
  readonly name: string;
  readonly uid: string;
  readonly health: Health;
  /** All but the conditions, which follow from `health`. */
  readonly status: UnitStatus;
  /** Every instance that waits, unlike the status. */
  readonly pending: readonly { readonly unit: string; readonly reason: string }[];
}

export function reportInvalid({ name, object, status, restart, problem }: InvalidUnit): UnitReport {
  const { uid, generation } = object.metadata;
  const scheduling = { ...status?.scheduling, restart, pending: undefined };
  const health = stalled('Invalid', problem);
  return { name, uid, health, status: { observedGeneration: generation, scheduling }, pending: [] };
}

export function reportUnit(state: ClusterState, unitPlan: UnitPlan): UnitReport {
  const { unit, rollout, reschedule } = unitPlan;
  const { compiled } = unit;
  const isLost = (instance: Instance): boolean => instance.machine?.live === false && !currentJobRecord(instance);
  const present = unitPlan.instances.filter(({ current, pending }) => !compiled.rules.global || current || pending);
  // A global unit's copies on lost machines are counted apart.
  const counted = compiled.rules.global ? present.filter((instance) => !isLost(instance)) : present;
  const health = judgeHealth(state, unitPlan, counted);
  const waiting = [...present, ...unitPlan.strays].flatMap(({ name, pending }) =>
    pending ? { unit: name, reason: clip(pending.message) } : [],
  );
  const warnings = [...compiled.warnings, remoteRequirement(state, present) ?? []].flat();
  const count = (test: (instance: Instance) => unknown): number => counted.filter(test).length;
  const status: UnitStatus = {
    observedGeneration: unit.object.metadata.generation,
    unitName: compiled.unitName,
    desired: counted.length,
    replicas: count(({ current }) => current),
    updated: count((instance) => isUpdated(instance) && !isStaged(instance)),
    ready: count(isReady),
    failed: count(failureOf),
    lost: present.filter(isLost).length,
    warnings: orNothing(warnings),
    scheduling: {
      ...unit.status?.scheduling,
      revision: compiled.revisionName,
      restart: unit.restart,
      lastGoodRevision: rollout.lastGoodRevision,
      failedRollout: 'failure' in rollout ? { ...rollout.failure, message: clip(rollout.failure.message) } : undefined,
      pending: orNothing(waiting.slice(0, MAX_PENDING)),
      avoid: orNothing(reschedule.avoid),
      setbacks: health.state === 'ready' && reschedule.avoid.length === 0 ? undefined : reschedule.count || undefined,
    },
  };
  return { name: unit.name, uid: unit.object.metadata.uid, health, status, pending: waiting };
}

function judgeHealth(state: ClusterState, unitPlan: UnitPlan, instances: readonly Instance[]): Health {
  return (
    obstacle(unitPlan, instances) ?? progress(state, unitPlan, instances) ?? success(state, unitPlan, instances.length)
  );
}

/** What waiting will not cure, or not soon. */
function obstacle({ unit, clash, dependency, rollout }: UnitPlan, instances: readonly Instance[]): Health | undefined {
  if (clash) return stalled('NameTaken', clash);
  if (unit.spec.suspend) return working('Suspended', 'the Unit is suspended; resume it to hand it back');
  if (dependency?.reason === CYCLE) return stalled(CYCLE, dependency.message);
  const failed = instances.filter(failureOf);
  const [first] = failed;
  const cause = first?.current?.assignment.status?.reason === 'BadSignature' ? 'BadSignature' : undefined;
  if ('failure' in rollout) {
    const outcome = rollout.state === 'reverting' ? 'went back to the last revision that was Ready' : 'halted';
    return stalled(
      cause ?? (rollout.state === 'reverting' ? 'RolloutReverted' : 'RolloutFailed'),
      `the rollout ${outcome}: ${rollout.failure.message}`,
    );
  }
  if (!first) return undefined;
  const message = `${failureOf(first)}${andMore(failed.length)}`;
  // An instance that failed on an older spec is about to get the new one.
  if (failed.every((instance) => !isUpdated(instance))) return undefined;
  return unit.spec.reschedule && !cause && !isJobRun(unit)
    ? working('Retrying', message)
    : stalled(cause ?? 'Failed', message);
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
  const outdated = instances.filter((instance) => !isUpdated(instance)).length;
  if (outdated > 0)
    return working('RollingOut', `${total - outdated}/${total} updated, ${total - unready.length}/${total} ready`);
  const [slow] = unready;
  if (slow) {
    const status = slow.current && currentStatus(slow.current.assignment);
    const detail = `${slow.name} on ${slow.machine?.name}: ${status?.message ?? status?.subState ?? 'waiting for its agent'}`;
    return working(
      status?.outcome === 'Refused' ? 'Refused' : 'Starting',
      `${total - unready.length}/${total} ready; ${detail}`,
    );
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
  return stopping.length > 0 ? working('Stopping', `waiting for ${stopping.length} to stop`) : undefined;
}

function success(state: ClusterState, { unit, names }: UnitPlan, total: number): Health {
  const ready = (reason: string, message: string): Health => ({ state: 'ready', reason, message });
  if (unit.desiredState === 'inactive') return ready('Inactive', 'stored, and on no machine');
  if (names.size === 0) return ready('NoInstances', 'the template has no instances');
  if (total === 0) {
    const anyLive = [...state.machines.values()].some(({ live }) => live);
    return anyLive
      ? ready('NoMatchingMachine', 'no live machine passes its rules')
      : working('Unschedulable', 'the cluster has no live machine');
  }
  if (unit.desiredState === 'loaded') return ready('Loaded', `${total}/${total} loaded`);
  return isJobRun(unit)
    ? ready('Succeeded', `${total}/${total} succeeded`)
    : ready('Running', `${total}/${total} running`);
}

function working(reason: string, message: string): Health {
  return { state: 'working', reason, message: clip(message) };
}

function stalled(reason: string, message: string): Health {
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
