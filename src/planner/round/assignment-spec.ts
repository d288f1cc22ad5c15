import type { AssignmentSpec } from '../../crd/assignment.ts';
import { FENCE_GRACE_SECONDS } from '../../crd/lease.ts';
import { type LossPolicy, UNIT_DEFAULTS } from '../../crd/unit.ts';
import { haltOf } from '../rollout/rollout.ts';
import { transitOf } from '../rollout/transit.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { cannotTry, type Instance, isUnstarted, type PendingReason, wantedReload } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import { wantedRestart } from '../state/restart-token.ts';
import { isRevisionOf } from '../state/revision-view.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { withChanges } from './actions.ts';
import { newTie } from './binding.ts';
import type { Round } from './round.ts';
import { sealingOf } from './supplies.ts';
import type { UnitPlan } from './unit-plan.ts';

export function strictestPolicy(instances: readonly Instance[]): LossPolicy {
  return strictest(instances.map(({ unit }) => unit.onMachineLoss));
}

function strictest(policies: readonly LossPolicy[]): LossPolicy {
  return policies.includes('wait') ? 'wait' : policies.includes('fence') ? 'fence' : 'move';
}

type Settings = Pick<
  AssignmentSpec,
  'unit' | 'maxFailures' | 'suspended' | 'reloadsFiles' | 'removalPace' | 'shutdownDelaySeconds' | 'trial'
>;

/** The fields that can change without disturbing the unit. An absent one is given as undefined, to clear it. */
export function settingsOf(unit: ValidUnit): Settings {
  const { reschedule, suspend, update } = unit.spec;
  return {
    unit: unit.name,
    maxFailures: reschedule?.afterFailures,
    suspended: suspend || undefined,
    reloadsFiles: update?.reload || undefined,
    removalPace: removalPaceOf(unit),
    shutdownDelaySeconds: update?.shutdownDelaySeconds,
    trial: unit.trial,
  };
}

export function removalPaceOf({ spec: { update } }: ValidUnit): AssignmentSpec['removalPace'] {
  if (!update?.paceDelete) return undefined;
  return {
    maxUnavailable: String(update.maxUnavailable ?? UNIT_DEFAULTS.maxUnavailable),
    deadlineSeconds: update.progressDeadlineSeconds ?? UNIT_DEFAULTS.progressDeadlineSeconds,
  };
}

export type Terms = Pick<AssignmentSpec, 'onMachineLoss' | 'fenceGraceSeconds' | 'persistent'>;

/** How it is to run this revision in a group of that policy. An earlier one that is signed has terms of its own. */
export function termsOf(state: ClusterState, unit: ValidUnit, groupPolicy: LossPolicy, revision: string): Terms {
  const signed = revision === unit.compiled.revisionName ? undefined : state.revisions.get(revision)?.spec?.signed;
  const { persistent, onMachineLoss: own = UNIT_DEFAULTS.onMachineLoss } = signed ?? unit.spec;
  const policy = signed ? strictest([own, groupPolicy]) : groupPolicy;
  // A `fence` unit stays fenced in a `wait` group, because an operator may release the group.
  const fenced = own === 'fence' || (policy === 'fence' && !persistent);
  return {
    onMachineLoss: policy,
    fenceGraceSeconds: fenced ? FENCE_GRACE_SECONDS : undefined,
    persistent: persistent || undefined,
  };
}

/** The fields by which an instance claims room on its machine. They are written only where they hold. */
export function claimsOf({
  unit,
  rules,
  ports,
  paths,
}: Instance): Pick<AssignmentSpec, 'machineOf' | 'conflicts' | 'replaces' | 'resources' | 'ports' | 'paths'> {
  return {
    machineOf: listed(rules.machineOf),
    conflicts: listed(rules.conflicts),
    replaces: listed(rules.replaces),
    resources: unit.resources,
    ports: listed(ports),
    paths: listed(paths),
  };
}

function listed<T>(items: readonly T[]): readonly T[] | undefined {
  return items.length > 0 ? items : undefined;
}

export const WAITS_TO_START: PendingReason = {
  reason: 'RollingOut',
  message: 'waits its turn to start (paceCreate)',
};

/** Whether `paceCreate` lets one more instance have its first start. */
export function mayStart({ paced }: Round, { unit, rollout, budget }: UnitPlan): boolean {
  // A drop-in that has never worked goes to no further host, even if the one that it broke has been deleted since.
  if (unit.trial && haltOf(rollout) && !rollout.fallback) return false;
  if (!unit.spec.update?.paceCreate) return true;
  // What has failed holds up the rest. Once it is gone, as after a stop, they start one by one.
  return rollout.state === 'halted' ? budget.mayStart(1) : !paced || budget.mayStart();
}

/**
 * An instance that may not start yet, for its dependencies or for `paceCreate`, gets its place at once, but only as
 * `loaded`. One that has run elsewhere, or that `joins` a global unit in service, is not paced.
 */
export function newSpec(
  round: Round,
  instance: Instance,
  machine: MachineView,
  policy: LossPolicy,
  joins = false,
): AssignmentSpec {
  const { unit, name, rules } = instance;
  const unitPlan = round.planOf(instance);
  const { dependency } = unitPlan;
  const transit = transitOf(round.state, instance);
  const waits = dependency !== undefined && !dependency.meanwhile;
  const hasRun = transit !== undefined && (!isUnstarted(instance) || instance.current?.spec.resumes);
  const starts = !waits && !cannotTry(unit, machine) && (hasRun || joins || mayStart(round, unitPlan));
  const revision = firstRevision(round.state, unitPlan, instance, transit?.revision);
  const terms = termsOf(round.state, unit, policy, revision);
  const spec: AssignmentSpec = {
    machine: machine.name,
    unitName: name,
    revision,
    desiredState: starts ? unit.desiredState : 'loaded',
    resumes: (waits && dependency.resumes) || undefined,
    restart: wantedRestart(unit, name, machine.name, undefined),
    reload: wantedReload(unit),
    stop: unit.desiredState === 'loaded' && machine.knowsChanges ? transit?.stop : undefined,
    stopSeen: unit.stop,
    ticksSince: transit?.ticksSince,
    lastTrigger: transit?.lastTrigger,
    global: rules.global || undefined,
    binding: newTie(round, instance, machine, policy),
    onMachineLoss: terms.onMachineLoss,
    unit: unit.name,
  };
  return withChanges(spec, settingsOf(unit), terms, claimsOf(instance));
}

function firstRevision(
  state: ClusterState,
  unitPlan: UnitPlan,
  instance: Instance,
  before: string | undefined,
): string {
  if (instance.successor && before !== undefined) return before;
  const { canaries, fallback, revision } = unitPlan.rollout;
  // A failover or a move does not make a canary of an instance.
  const advances = !canaries || (before === undefined ? canaries.admits(instance) : canaries.members.has(instance));
  return usableRevision(state, instance, unitPlan.dependency?.meanwhile ?? (advances ? revision : fallback));
}

/** That revision, or the spec's if an instance of this name cannot run it. */
export function usableRevision(state: ClusterState, { unit, name }: Instance, revision: string | undefined): string {
  const { revisionName } = unit.compiled;
  if (revision === undefined || revision === revisionName) return revisionName;
  return isRevisionOf(state.revisions.get(revision), name) ? revision : revisionName;
}

/** Gives an instance a new Assignment, and counts that for the decisions after it. */
export function assign(round: Round, instance: Instance, name: string, spec: AssignmentSpec, why: string): void {
  const { unit, budget, rollout, dependency } = round.planOf(instance);
  instance.current = round.create(name, withChanges(spec, sealingOf(round.state, unit, spec)), why);
  instance.machine = round.state.machine(spec.machine);
  if (spec.revision === unit.compiled.revisionName) rollout.canaries?.add(instance);
  if (isUnstarted(instance)) instance.pending ??= dependency ?? WAITS_TO_START;
  else budget.start(instance);
}
