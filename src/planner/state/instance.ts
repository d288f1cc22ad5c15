import { currentStatus, type JobRecord } from '../../crd/assignment.ts';
import { type InstanceHealth, instanceHealth, isActive, type Proof, reportedState } from '../../crd/health.ts';
import { jobRecordFor, type WantedRun } from '../../crd/job.ts';
import { claimedNumbers } from '../../crd/port.ts';
import { hasReason, type UnitReason } from '../../crd/reasons.ts';
import { isRotation } from '../../crd/secret.ts';
import type { DesiredState, Transit } from '../../crd/unit.ts';
import { canReload } from '../../unit/drivers/service.ts';
import type { Rules } from '../../unit/rules.ts';
import { isJob } from '../../unit/workload.ts';
import type { AssignmentView } from './assignment-view.ts';
import type { ClusterState } from './cluster-state.ts';
import type { MachineView } from './machine-view.ts';
import { wantedRestart } from './restart-token.ts';
import type { ValidUnit } from './unit-view.ts';

/** Why an instance waits. One that is `harmless` leaves its Unit Ready. */
export interface PendingReason {
  readonly reason: UnitReason;
  readonly message: string;
  readonly harmless?: boolean;
}

/** One instance during one round of planning. A global unit has one on each of its machines. */
export interface Instance {
  /** The systemd name. */
  readonly name: string;
  readonly unit: ValidUnit;
  readonly rules: Rules;
  /** The ports that it claims. */
  readonly ports: readonly number[];
  /** The same for host files. */
  readonly paths: readonly string[];
  /** The version of the spec's secrets that it should have. */
  readonly secretsVersion: string | undefined;
  /** The Assignment that stands for it now. */
  current: AssignmentView | undefined;
  /** That Assignment's machine. */
  machine: MachineView | undefined;
  /** During a move that overlaps, the Assignment that still serves on the old machine. */
  predecessor: AssignmentView | undefined;
  /** Its other Assignments, which are on their way out. */
  readonly leftovers: AssignmentView[];
  /** If `name` is one that the Unit no longer has: the instance that it is to become. */
  successor: { readonly name: string; readonly rules: Rules } | undefined;
  /** What its last Assignment left for the next, while it has none. */
  transit: Transit | undefined;
  /** The machine that `transit` names. */
  returnsTo: MachineView | undefined;
  /** It breaks a rule where it is, so its new rules and revision must not be written there. */
  misplaced: boolean;
  pending: PendingReason | undefined;
  /** How many instances it counts for: itself, and those at rest that are like it and not part of the round. */
  weight: number;
  /** What `healthOf` last found. A round asks it many times of each instance. */
  judged: { readonly view: AssignmentView; readonly health: InstanceHealth } | undefined;
}

/** How many instances these stand for, or those of them that pass a test. */
export function countOf(instances: Iterable<Instance>, test?: (instance: Instance) => unknown): number {
  let count = 0;
  for (const instance of instances) if (!test || test(instance)) count += instance.weight;
  return count;
}

/** Its seat in its Unit's census. */
export function seatOf({ name, rules, machine }: Instance): string {
  return rules.global && machine ? machine.name : name;
}

export function isJobRun({ compiled, desiredState }: ValidUnit): boolean {
  return isJob(compiled) && desiredState === 'launched';
}

/** The record of this instance's job, if it is for the run that the spec asks for. That run must not happen again. */
export function currentJobRecord(instance: Instance): JobRecord | undefined {
  const status = instance.current?.assignment.status;
  return status?.job && instance.unit.desiredState === 'launched'
    ? jobRecordFor(status, wantedOf(instance))
    : undefined;
}

function wantedOf({ unit, name, current }: Instance): WantedRun & { desiredState: DesiredState } {
  const restart = wantedRestart(unit, name, current?.spec.machine, current?.spec.restart);
  return { digest: unit.compiled.digest, restart, desiredState: unit.desiredState };
}

/** A job has nothing to reload, and a service that cannot would only fail. */
export function wantedReload(unit: ValidUnit): string | undefined {
  return isJob(unit.compiled) || asksForImpossibleReload(unit) ? undefined : unit.reload;
}

export function asksForImpossibleReload({ reload, compiled }: ValidUnit): boolean {
  return reload !== undefined && compiled.unitName.endsWith('.service') && !canReload(compiled.entries);
}

export function hasReloaded({ unit, current }: Instance): boolean {
  return wantedReload(unit) === undefined || current?.spec.reload === unit.reload;
}

/** False while a rotation has yet to reach it. A job needs none: it has the new values at its next run. */
export function hasRotated({ unit: { compiled }, current, secretsVersion }: Instance): boolean {
  if (!current || !isRotation(current.spec.secretsVersion, secretsVersion)) return true;
  return isJob(compiled) || current.spec.revision !== compiled.revisionName;
}

/** Whether its agent has yet to say that it has carried out a reload or stop request. */
export function owesAnswer({ current, machine }: Instance): boolean {
  if (!current) return false;
  const { spec, status } = current.assignment;
  const open =
    (spec.reload !== undefined && spec.reload !== status?.reload) ||
    (spec.stop !== undefined && spec.stop !== status?.stop);
  return open && machine?.live === true && machine.knowsChanges;
}

/** Whether it is only loaded, and no trigger has started it. */
export function isDormant({ spec, assignment: { status } }: AssignmentView): boolean {
  return spec.desiredState === 'loaded' && !(status && (isActive(status) || status.activeState === 'activating'));
}

/** Whether it has its place, and waits to be started there. */
export function isUnstarted({ unit, current }: Instance): boolean {
  return unit.desiredState === 'launched' && current?.spec.desiredState === 'loaded';
}

/** Whether it has been retired under its former name, and does not run under the new one yet. */
export function isBetweenNames({ current, transit }: Instance): boolean {
  return current ? current.retired : transit?.machine !== undefined;
}

export function healthOf(instance: Instance, proof?: Proof): InstanceHealth | undefined {
  const { current, machine, judged } = instance;
  if (!current) return undefined;
  if (!proof && judged?.view === current) return judged.health;
  const bootID = machine?.live ? machine.facts.bootID : undefined;
  const health = instanceHealth(current.assignment, bootID, wantedOf(instance), proof);
  if (!proof) instance.judged = { view: current, health };
  return health;
}

export function isReady(instance: Instance): boolean {
  return healthOf(instance)?.state === 'Ready' && !owesAnswer(instance);
}

export function isSkipped(instance: Instance): boolean {
  return healthOf(instance)?.state === 'Skipped';
}

/** The instance itself and, during a move, its old copy. */
export function copiesOf(state: ClusterState, instance: Instance): Instance[] {
  const { predecessor: old } = instance;
  return old ? [instance, { ...instance, current: old, machine: state.machine(old.spec.machine) }] : [instance];
}

/** What a job did for an earlier revision or restart request does not count: its dependants wait for the new run. */
export function isServing(state: ClusterState, instance: Instance): boolean {
  return isJobRun(instance.unit)
    ? isReady(instance)
    : copiesOf(state, instance).some((copy) => healthOf(copy)?.serving);
}

/** Whether it runs on without its agent. The host stops a fenced unit, and an operator may drain the rest away. */
export function isUnattended({ current, machine }: Instance): boolean {
  return machine?.facts.unattended === true && !machine.facts.draining && current?.spec.fenceGraceSeconds === undefined;
}

function isLostForGood(instance: Instance): boolean {
  return instance.machine?.lost === true && !isUnattended(instance);
}

/** Whether a drop-in's machine fell silent with a change under way, which may be the cause. */
export function isAwayOnTrial(view: AssignmentView, machine: MachineView): boolean {
  if (!view.spec.trial || machine.live || !machine.facts.exists) return false;
  const removed = reportedState(view.assignment) === 'Stopping';
  if (removed) return !machine.lost || machine.lostSince >= view.triedSince;
  // After an undo the agent may report all sorts, before it has its Lease again.
  return view.spec.desiredState === 'launched'
    ? currentStatus(view.assignment)?.outcome !== 'Ready'
    : mayBeOnTrial(view);
}

export function mayBeOnTrial({ spec, assignment }: AssignmentView): boolean {
  if (!spec.trial) return false;
  return currentStatus(assignment)
    ? hasReason(assignment.status, 'OnTrial', 'CheckingFiles')
    : spec.desiredState === 'launched';
}

/** A reboot would undo a drop-in's change, and a machine that returns would take it out of turn. */
export function cannotTry({ trial }: ValidUnit, machine: MachineView | undefined): boolean {
  return trial !== undefined && (!machine?.live || machine.facts.reboot !== undefined);
}

export function isAway({ current, machine }: Instance): boolean {
  return current !== undefined && machine !== undefined && isAwayOnTrial(current, machine);
}

/** Whether it certainly serves nobody, so that disturbing it costs nothing. Not being known to be Ready is not enough. */
export function isDown(instance: Instance): boolean {
  return !instance.current || isLostForGood(instance) || healthOf(instance)?.down === true;
}

/** Whether it runs on although an earlier change failed: its signer is no longer allowed, say, or its reload failed. */
export function servesRejected(instance: Instance): boolean {
  const { unit, current, machine } = instance;
  if (!machine?.live || (current?.spec.revision === unit.compiled.revisionName && hasReloaded(instance))) return false;
  const health = healthOf(instance);
  return health?.state === 'Failed' && health.serving;
}

/** Whether a job is under way on its machine, be it of an earlier revision. One that waits to be retried is not. */
export function isJobUnderway({ current, machine }: Instance): boolean {
  const status = machine?.live ? current?.assignment.status : undefined;
  return status?.job?.state === 'Started' && status.outcome === 'Pending' && !hasReason(status, 'Restarting');
}

/** Whether a timer or the like has started its job, which has not ended. */
export function isTriggeredJobUnderway({ unit, current, machine }: Instance): boolean {
  const loaded = isJob(unit.compiled) && machine?.live === true && current?.spec.desiredState === 'loaded';
  return loaded && current.assignment.status?.activeState === 'activating';
}

/** What the agent says is wrong with the present spec, if anything is. */
export function failureOf(instance: Instance): string | undefined {
  const { name, current } = instance;
  if (!current) return undefined;
  const { spec, status } = current.assignment;
  if (isLostForGood(instance) && currentJobRecord(instance)?.state === 'Started')
    return `${name} on ${spec.machine}: the machine was lost while the job ran`;
  if (healthOf(instance)?.state !== 'Failed') return undefined;
  return `${name} on ${spec.machine}: ${status?.message ?? status?.reason ?? 'failed'}`;
}

/** Until a rollout is through, instances may run the last good revision, or go back to it. */
function claimedPorts({ revisions }: ClusterState, { spec, status }: ValidUnit): readonly number[] {
  const before = revisions.get(status?.scheduling?.lastGoodRevision ?? '')?.ports ?? NONE;
  return spec.ports ? [...new Set([...claimedNumbers(spec.ports), ...before])] : before;
}

function claimedPaths({ revisions }: ClusterState, { spec, status }: ValidUnit): readonly string[] {
  const before = revisions.get(status?.scheduling?.lastGoodRevision ?? '')?.paths ?? NONE;
  return spec.hostFiles ? [...new Set([...Object.keys(spec.hostFiles), ...before])].sort() : before;
}

const NONE: readonly never[] = [];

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
    ports: claimedPorts(state, unit),
    paths: claimedPaths(state, unit),
    secretsVersion: state.secrets.versionFor(unit.name, unit.compiled.revision.secrets, current?.spec.secretsVersion),
    current,
    machine,
    predecessor: undefined,
    leftovers: [],
    successor: undefined,
    transit: undefined,
    returnsTo: undefined,
    misplaced: false,
    pending: undefined,
    weight: 1,
    judged: undefined,
  };
}
