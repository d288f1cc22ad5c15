/** The rules that look at what else runs on a machine: Conflicts, Replaces, resources, ports and host files. */

import { hasEnded } from '../../crd/job.ts';
import { compareText, sameJson } from '../../crd/json.ts';
import { isInRanges } from '../../crd/port.ts';
import { formatCpu, formatMemory } from '../../crd/quantity.ts';
import { matchesAny } from '../../unit/glob.ts';
import { conflictBetween } from '../../unit/rules.ts';
import { type AssignmentView, isAdmitted } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instance } from '../state/instance.ts';
import type { MachineView } from '../state/machine-view.ts';
import { type FilterFailure, lacking } from './filter-failure.ts';

function conflict(other: AssignmentView): FilterFailure {
  const { unitName } = other.spec;
  return {
    one: `runs ${unitName}, which conflicts`,
    many: 'run a conflicting unit',
    example: unitName,
    general: true,
    passing: other.retired,
  };
}

function replacement({ spec: { unitName }, retired }: AssignmentView): FilterFailure {
  return {
    one: `runs ${unitName}, which replaces it`,
    many: 'run a unit that replaces it',
    example: unitName,
    general: true,
    passing: retired,
  };
}

/** Whether `other` pushes this instance off the machine. A pair that replace each other is ignored. */
function isReplacedBy({ name, rules }: Instance, other: AssignmentView): boolean {
  return matchesAny(other.spec.replaces, name) && !matchesAny(rules.replaces, other.spec.unitName);
}

/** Whether Replaces would have to evict something that never moves by itself. */
function cannotEvict({ name, rules }: Instance, { spec }: AssignmentView): boolean {
  const fixed = spec.global || spec.suspended || spec.onMachineLoss === 'wait';
  return Boolean(fixed) && matchesAny(rules.replaces, spec.unitName) && !matchesAny(spec.replaces, name);
}

/** What keeps a newcomer off the machine. A retired unit still does, until it has stopped. */
export function neighbourFailure(
  instance: Instance,
  machine: MachineView,
  givesWay?: (other: AssignmentView) => boolean,
): FilterFailure | undefined {
  const { name, rules } = instance;
  let found: { other: AssignmentView; failure: FilterFailure } | undefined;
  for (const other of machine.rivals.of(instance.name, instance.rules)) {
    if (!other.takesRoom || other.spec.unitName === name || givesWay?.(other)) continue;
    // The message must not depend on the order in which the occupants arrived.
    if (
      found &&
      (Number(found.other.retired) - Number(other.retired) ||
        compareText(found.other.spec.unitName, other.spec.unitName)) <= 0
    )
      continue;
    if (conflictBetween(name, rules, other.spec) || cannotEvict(instance, other))
      found = { other, failure: conflict(other) };
    else if (isReplacedBy(instance, other)) found = { other, failure: replacement(other) };
  }
  return found?.failure;
}

/** What obliges an instance to leave the machine that it is on. Of two that conflict, exactly one has to. */
export function evictionFailure(
  state: ClusterState,
  instance: Instance,
  current: AssignmentView,
  machine: MachineView,
): FilterFailure | undefined {
  const { conflicts = [], replaces = [] } = current.spec;
  const edited = !sameJson(conflicts, instance.rules.conflicts) || !sameJson(replaces, instance.rules.replaces);
  if (!machine.contested && !edited) return undefined;
  // A global unit has no other place to go. It is the Unit that has come to replace it that must.
  const isReplaced = (other: AssignmentView): boolean => !instance.rules.global && isReplacedBy(instance, other);
  const overreaches = (other: AssignmentView): boolean =>
    other.spec.global === true && cannotEvict(instance, other) && !matchesAny(replaces, other.spec.unitName);
  let found: AssignmentView | undefined;
  for (const other of machine.rivals.of(instance.name, instance.rules)) {
    if (!other.takesRoom || other.retired || other.spec.unitName === instance.name) continue;
    if (found && compareText(found.spec.unitName, other.spec.unitName) <= 0) continue;
    if (isReplaced(other) || overreaches(other) || losesConflict(state, instance, current, other)) found = other;
  }
  return found && (isReplaced(found) ? replacement(found) : conflict(found));
}

function losesConflict(
  state: ClusterState,
  { name, rules }: Instance,
  current: AssignmentView,
  other: AssignmentView,
): boolean {
  const { unitName, unit, conflicts } = other.spec;
  const objector = conflictBetween(name, rules, other.spec);
  if (!objector) return false;
  const objects = objector === 'own';
  const otherUnit = state.units.get(unit);
  const otherObjects = matchesAny(
    otherUnit?.valid ? otherUnit.compiled.instances.get(unitName)?.conflicts : conflicts,
    name,
  );
  // An edit to one Unit's rules never pushes another Unit off its machine.
  if (objects && !otherObjects && !matchesAny(current.spec.conflicts, unitName)) return true;
  return (objects || otherObjects) && outranks(other, current) && !isMovingAway(state, other);
}

function outranks(a: AssignmentView, b: AssignmentView): boolean {
  return (rank(b) - rank(a) || compareText(a.spec.unitName, b.spec.unitName)) < 0;
}

function rank(view: AssignmentView): number {
  // A job gave up its room when it ended, so its next run yields to whatever has come since.
  if (hasEnded(view.assignment.status?.job)) return -1;
  return (isAdmitted(view) ? 4 : 0) + (view.spec.onMachineLoss === 'wait' ? 2 : 0) + (view.spec.global ? 1 : 0);
}

function isMovingAway(state: ClusterState, { spec, assignment }: AssignmentView): boolean {
  if (spec.global) return false;
  return [...state.assignmentsOfInstance(spec.unitName)].some(
    (each) => !each.retired && each.spec.succeeds === assignment.metadata.uid,
  );
}

/** Whether the machine has room for what these instances claim beyond what they hold there already. */
export function resourceFailure(members: readonly Instance[], machine: MachineView): FilterFailure | undefined {
  for (const [amount, noun, format] of RESOURCES) {
    let needed = 0;
    for (const { unit, current, machine: at } of members) {
      const held = at === machine && current?.takesRoom ? (current.spec.resources?.[amount] ?? 0) : 0;
      needed += Math.max(0, (unit.resources?.[amount] ?? 0) - held);
    }
    const free = machine.facts.allocatable[amount] - machine.claimed[amount];
    if (needed === 0 || needed <= free) continue;
    const short = `${format(needed - free)} short`;
    const failure = lacking(`${format(needed)} of free ${noun}`, { example: short, tolerable: true, full: true });
    return { ...failure, one: `${failure.one} (${short})` };
  }
  return portFailure(members, machine) ?? pathFailure(members, machine);
}

function pathFailure(members: readonly Instance[], machine: MachineView): FilterFailure | undefined {
  for (const { name, paths, current, machine: at } of members) {
    for (const path of paths) {
      if (at === machine && current?.spec.paths?.includes(path)) continue;
      const holder = [...machine.paths.get(path)].find(({ spec }) => spec.unitName !== name);
      if (holder) return takenBy(holder, path);
    }
  }
  return undefined;
}

function takenBy({ spec: { unitName }, retired }: AssignmentView, what: string): FilterFailure {
  const many = `have ${what} taken`;
  return {
    one: `has ${what} taken by ${unitName}`,
    many,
    example: unitName,
    general: true,
    tolerable: true,
    passing: retired,
  };
}

/** Whoever holds a port keeps it, so an edit to one Unit pushes no other off its machine. */
function portFailure(members: readonly Instance[], machine: MachineView): FilterFailure | undefined {
  for (const { name, ports, current, machine: at } of members) {
    for (const port of ports) {
      if (at === machine && current?.takesRoom && current.spec.ports?.includes(port)) continue;
      if (isInRanges(port, machine.facts.reservedPorts))
        return { one: `has port ${port} reserved`, many: `have port ${port} reserved`, general: true, tolerable: true };
      const holder = [...machine.ports.get(String(port))].find(({ spec }) => spec.unitName !== name);
      if (holder) return takenBy(holder, `port ${port}`);
    }
  }
  return undefined;
}

const RESOURCES = [
  ['memoryBytes', 'memory', formatMemory],
  ['cpuMillis', 'CPU', formatCpu],
  ['diskBytes', 'disk', formatMemory],
] as const;
