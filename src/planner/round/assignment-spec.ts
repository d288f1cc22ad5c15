import type { AssignmentSpec } from '../../crd/assignment.ts';
import { FENCE_GRACE_SECONDS } from '../../crd/lease.ts';
import type { LossPolicy } from '../../crd/unit.ts';
import type { Instance } from '../state/instance.ts';
import type { UnitPlan } from './unit-plan.ts';

export function strictestPolicy(instances: readonly Instance[]): LossPolicy {
  const has = (policy: LossPolicy): boolean => instances.some(({ unit }) => unit.onMachineLoss === policy);
  return has('wait') ? 'wait' : has('fence') ? 'fence' : 'move';
}

type Settings = Pick<
  AssignmentSpec,
  'unit' | 'onMachineLoss' | 'fenceGraceSeconds' | 'persistent' | 'maxFailures' | 'suspended'
>;

/** The fields that can change without disturbing the unit. An absent one is given as undefined, to clear it. */
export function settingsOf({ unit }: Instance, policy: LossPolicy): Settings {
  const { persistent, reschedule, suspend } = unit.spec;
  // A `fence` unit stays fenced in a `wait` group, because an operator may release the group.
  const fenced = unit.onMachineLoss === 'fence' || (policy === 'fence' && !persistent);
  return {
    unit: unit.name,
    onMachineLoss: policy,
    fenceGraceSeconds: fenced ? FENCE_GRACE_SECONDS : undefined,
    persistent: persistent || undefined,
    maxFailures: reschedule?.afterFailures,
    suspended: suspend || undefined,
  };
}

/** The fields by which an instance claims room on its machine. They are written only where they hold. */
export function claimsOf({
  unit,
  rules,
  ports,
}: Instance): Pick<AssignmentSpec, 'machineOf' | 'conflicts' | 'replaces' | 'resources' | 'ports'> {
  return {
    machineOf: listed(rules.machineOf),
    conflicts: listed(rules.conflicts),
    replaces: listed(rules.replaces),
    resources: unit.resources,
    ports: listed(ports),
  };
}

function listed<T>(items: readonly T[]): readonly T[] | undefined {
  return items.length > 0 ? items : undefined;
}

/** An instance that may not start for its dependencies gets its place at once, but only as `loaded`. */
export function newSpec(unitPlan: UnitPlan, instance: Instance, machine: string, policy: LossPolicy): AssignmentSpec {
  const { unit, name, rules } = instance;
  const { dependency, rollout } = unitPlan;
  const waits = dependency !== undefined && !dependency.meanwhile;
  return {
    machine,
    unitName: name,
    revision: dependency?.meanwhile ?? rollout.revision,
    desiredState: waits ? 'loaded' : unit.desiredState,
    resumes: (waits && dependency.resumes) || undefined,
    restart: unit.restart,
    global: rules.global || undefined,
    ...settingsOf(instance, policy),
    ...claimsOf(instance),
  };
}
