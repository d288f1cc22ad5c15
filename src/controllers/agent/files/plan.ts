/** The first half of the decision about one unit: whose it is, and what its files should hold. */

import { type Assignment, type AssignmentSpec, isRetired } from '../../../crd/assignment.ts';
import { sameJson } from '../../../crd/json.ts';
import type { PortNumbers } from '../../../crd/port.ts';
import type { RevisionSpec } from '../../../crd/revision.ts';
import { isDown, isUp, type UnitState } from '../../../systemd/systemd.ts';
import { requiredUnits } from '../../../unit/traits.ts';
import { isJob, type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import { isFree, whoHasName } from '../state/admission.ts';
import type { Authority } from '../state/authority.ts';
import {
  HELD,
  JOB_RUNS,
  NO_FENCE,
  NO_LEASE,
  pending,
  refused,
  STOPPING,
  type StatusUpdate,
  UNLOADED,
} from '../state/reasons.ts';
import { isFenced, isLeftToMembers, nameOf, type Seen, type Supply, type UnitRecord } from '../state/records.ts';
import { idleRun, type Requests, withUnknownVersion } from '../state/run.ts';
import { hasComeBack } from '../state/stopping.ts';
import { reportOfTicks } from '../state/ticks.ts';
import { changeoverOf, isMidRun } from './changeover.ts';

export interface FileSnapshot {
  readonly record: UnitRecord | undefined;
  /** The record's own Assignment or, failing that, the oldest live one for this name. */
  readonly assignment: Assignment | undefined;
  readonly state: UnitState;
  readonly drifted: boolean;
  /** What runs under this name is the host's, not the agent's. */
  readonly foreign: boolean;
  readonly authority: Authority;
  readonly leaving: boolean;
  readonly mayFence: boolean;
  readonly seen: Seen;
  readonly bootID: string;
  /** The Assignment's revision, or why it cannot be used. */
  readonly workload: (assignment: Assignment) => ParsedWorkload | StatusUpdate;
  /** What that revision needs beside its text, or what it waits for. */
  readonly supply: (assignment: Assignment, workload: ParsedWorkload) => Omit<Supply, 'ports'> | StatusUpdate;
  readonly ports: (
    assignment: Assignment,
    revision: RevisionSpec,
  ) => { readonly ports: PortNumbers | undefined } | StatusUpdate;
  /** What a unit with this record would wait for before it starts. */
  readonly awaits: (record: UnitRecord) => StatusUpdate | undefined;
  /** What keeps a newcomer off this machine. */
  readonly obstacle: (assignment: Assignment, workload: ParsedWorkload) => StatusUpdate | undefined;
}

export interface FilePlan {
  /** The record as it should be from now on. */
  readonly record: UnitRecord | undefined;
  readonly task?: { readonly type: 'install' | 'stop' | 'restart' | 'uninstall' | 'forget'; readonly reason: string };
  /** Units that must be on the host, or the task would stop what cannot start again. */
  readonly requires?: readonly string[];
  /** Its files are about to change: until they have, nothing may start it, and its run is not planned. */
  readonly hold?: boolean;
  /** Whether the plan gives up anything that the unit has. The store's identity is confirmed first. */
  readonly destructive?: boolean;
  /** Set if the Assignment is not what the record follows, or is being unloaded. */
  readonly status?: StatusUpdate;
}

export function planFiles(snapshot: FileSnapshot): FilePlan {
  const { record, assignment, authority } = snapshot;
  if (authority === 'none')
    return keep(snapshot, record && assignment && follows(record, assignment) ? undefined : NO_LEASE);
  const wanted = assignment && !isRetired(assignment) && !snapshot.leaving ? assignment : undefined;
  if (!record) return wanted ? load(snapshot, wanted) : { record, status: UNLOADED };
  if (wanted && record.assignment.spec.desiredState !== 'inactive') return revise(snapshot, record, wanted);
  if (authority === 'held' && !snapshot.leaving) return keep(snapshot, HELD);
  return unload(
    snapshot,
    record,
    snapshot.leaving ? 'the machine leaves' : assignment ? 'retired' : 'no longer assigned',
  );
}

/** Follows the record alone. */
function keep({ record, drifted }: FileSnapshot, status: StatusUpdate | undefined): FilePlan {
  const spec = record?.assignment.spec;
  if (!record || spec?.suspended || spec?.desiredState === 'inactive' || (record.settled && !drifted)) {
    return { record, status };
  }
  const reason = record.settled ? 'its files were changed or removed' : 'its files were left half written';
  return { record, status, task: { type: 'install', reason } };
}

function load(snapshot: FileSnapshot, assignment: Assignment): FilePlan {
  const { spec } = assignment;
  const blocked = (status: StatusUpdate): FilePlan => ({ record: undefined, status });
  if (spec.suspended) return blocked(pending('Suspended', 'it is suspended, and not loaded on this machine'));
  const workload = snapshot.workload(assignment);
  if ('outcome' in workload) return blocked(workload);
  if (!isFree(spec.unitName, snapshot.state))
    return blocked(refused('NameTaken', whoHasName(spec.unitName, snapshot.state)));
  const obstacle = snapshot.obstacle(assignment, workload);
  if (obstacle) return blocked(obstacle);
  if (isFenced(assignment) && !snapshot.mayFence) return blocked(snapshot.authority === 'held' ? HELD : NO_FENCE);
  const supply = supplyOf(snapshot, assignment, workload);
  if ('outcome' in supply) return blocked(supply);
  const record: UnitRecord = {
    format: 1,
    assignment: noted(assignment),
    seen: snapshot.seen,
    revision: workload.revision,
    ...supply,
    paths: [],
    settled: false,
    run: idleRun(workload, { ...requestsOf(spec), secretsVersion: spec.secretsVersion }, snapshot.bootID),
  };
  return { record, task: { type: 'install', reason: 'newly assigned' } };
}

/** The ports last, so that they are chosen from what is free at that moment. */
function supplyOf(snapshot: FileSnapshot, assignment: Assignment, workload: ParsedWorkload): Supply | StatusUpdate {
  const supply = snapshot.supply(assignment, workload);
  if ('outcome' in supply) return supply;
  const chosen = snapshot.ports(assignment, workload.revision);
  return 'outcome' in chosen ? chosen : { ...supply, ...chosen };
}

function revise(snapshot: FileSnapshot, known: UnitRecord, assignment: Assignment): FilePlan {
  const { spec, metadata } = assignment;
  const held = snapshot.authority === 'held';
  const same = known.assignment.uid === metadata.uid;
  const vouched = same && (known.seen.tenure !== snapshot.seen.tenure || known.seen.era !== snapshot.seen.era);
  const record = vouched && !held ? { ...known, seen: snapshot.seen, assignment: rebased(known, assignment) } : known;
  const stay = (status: StatusUpdate | undefined, kept = record): FilePlan =>
    keep({ ...snapshot, record: kept }, status);

  if (spec.suspended) return stay(undefined, suspended(record, assignment, snapshot.seen));
  const without = (status: StatusUpdate): FilePlan => {
    // A stop needs no revision.
    const stops = same && !held && spec.desiredState === 'loaded' && record.assignment.spec.desiredState === 'launched';
    if (!stops) return stay(status);
    const task = { type: 'install', reason: 'it should only be loaded' } as const;
    return { record: desiring(record, 'loaded'), task, destructive: true, status };
  };
  const workload = snapshot.workload(assignment);
  if ('outcome' in workload)
    return workload.outcome === 'Pending' && follows(record, assignment) ? stay(undefined) : without(workload);
  const rewrite =
    workload.revisionName !== parseWorkload(record.revision).revisionName || !sameFiles(record.assignment.spec, spec);
  // The record is what the scheduler adopts, so it must keep the requests that a restored Assignment lacks.
  if (held && (rewrite || (same && !isDone(spec) && !sameRequests(record.assignment.spec, spec)))) return stay(HELD);
  if (isFenced(assignment) && !isFenced(record.assignment) && !snapshot.mayFence) return stay(NO_FENCE);

  if (follows(record, assignment)) return stay(undefined);
  const supply = supplyOf(snapshot, assignment, workload);
  if ('outcome' in supply) return without(supply);
  const rotated = supply.secrets?.digest !== record.secrets?.digest;
  // A new version of the same values restarts nothing.
  const runsThem = !rotated && record.run.secretsVersion === record.assignment.spec.secretsVersion;
  const run = {
    ...record.run,
    ...(same ? { restart: isDone(spec) ? spec.restart : record.run.restart } : requestsOf(spec)),
    secretsVersion: runsThem ? spec.secretsVersion : record.run.secretsVersion,
  };
  // Without a new revision, it keeps its ports and its endpoints.
  const supplied = rewrite ? supply : { secrets: supply.secrets };
  const next = {
    ...record,
    ...supplied,
    assignment: noted(assignment),
    seen: snapshot.seen,
    revision: workload.revision,
    run,
  };
  if (!rewrite && !rotated) return stay(undefined, next);
  return replace(snapshot, record, next);
}

/** A new Assignment's requests were made before it came here. */
export function requestsOf({ restart, reload, stop }: AssignmentSpec): Requests {
  return { restart, reload, stop: stop === undefined ? undefined : { token: stop } };
}

function replace(snapshot: FileSnapshot, record: UnitRecord, next: UnitRecord): FilePlan {
  const { state } = snapshot;
  const changeover = snapshot.foreign ? undefined : changeoverOf(record, next, state);
  if (!changeover) {
    const run = isOvertaken(record, next, state) ? withUnknownVersion(next.run, 'overtaken') : next.run;
    return { record: { ...next, run }, task: { type: 'install', reason: 'its Assignment changed' }, destructive: true };
  }
  if (changeover === 'finish') return awaitRun(snapshot, record, next);
  if (state.job === 'stop' || state.job === 'restart') return { record, status: STOPPING, hold: true };
  const waiting = changeover === 'restart' ? snapshot.awaits(next) : undefined;
  if (waiting) return keep({ ...snapshot, record }, waiting);
  const task = { type: changeover, reason: 'its revision changed' };
  const requires = changeover === 'restart' ? requiredUnits(nameOf(next), parseWorkload(next.revision).entries) : [];
  return { record, task, requires, status: STOPPING, hold: true, destructive: true };
}

/** A start that is still queued may take either revision's files, so what it runs is not known. */
function isOvertaken({ run, revision }: UnitRecord, next: UnitRecord, { job }: UnitState): boolean {
  const [from, to] = [parseWorkload(revision), parseWorkload(next.revision)];
  return run.phase === 'requested' && job !== '' && !isJob(from) && from.digest !== to.digest;
}

/** A stop request does not wait for the run that it is meant to end. */
function awaitRun({ state }: FileSnapshot, record: UnitRecord, next: UnitRecord): FilePlan {
  const { stop } = next.assignment.spec;
  if (stop === undefined || stop === next.run.stop?.token || state.job === 'stop')
    return { record, status: JOB_RUNS, hold: true };
  return { record, task: { type: 'stop', reason: 'a stop was requested' }, status: STOPPING, destructive: true };
}

function unload({ state, foreign, assignment, leaving }: FileSnapshot, known: UnitRecord, reason: string): FilePlan {
  const retired = known.assignment.spec.desiredState === 'inactive';
  const record = retired ? known : desiring(known, 'inactive');
  const status = STOPPING;
  const { stopping, paths, ticks } = record;
  const moves = assignment?.spec.moving === true && !leaving;
  // A busy trigger starts it again as soon as it has stopped, unless that start is held until the file has gone.
  const held = paths.length > 0 && stopping?.held !== undefined;
  const hold = held || (paths.length > 0 && hasComeBack(stopping, state));
  const gone = foreign || isDown(state) || (held && !isUp(state)) || isLeftToMembers(record, state);
  if (state.job === 'stop' && !foreign) return { record, status, hold, destructive: !retired };
  if (!gone && moves && !record.run.launched && isMidRun(record, state))
    return { record, status: JOB_RUNS, destructive: !retired };
  if (!gone) return { record, status, hold, task: { type: 'stop', reason }, destructive: true };
  if (paths.length > 0) return { record, status, task: { type: 'uninstall', reason }, destructive: true };
  // The next machine must learn of the last tick, even if this agent dies now.
  if (moves && ticks && assignment.status?.ticksSince !== reportOfTicks(ticks).ticksSince) return { record, status };
  // Only now, because a trigger may have started it again just before its file went.
  return { record: undefined, status: UNLOADED, task: { type: 'forget', reason } };
}

/** Whether the record is up to date with the Assignment. */
export function follows({ assignment: known }: UnitRecord, { metadata, spec }: Assignment): boolean {
  return known.uid === metadata.uid && known.generation === metadata.generation && sameJson(known.spec, unsealed(spec));
}

export function desiring(record: UnitRecord, desiredState: AssignmentSpec['desiredState']): UnitRecord {
  return { ...record, assignment: { ...record.assignment, spec: { ...record.assignment.spec, desiredState } } };
}

function noted({ metadata, spec }: Assignment): UnitRecord['assignment'] {
  const { name, uid, generation = 0, resourceVersion } = metadata;
  return { name, uid, generation, version: Number(resourceVersion), spec: unsealed(spec) };
}

/** The record has the sealed values once. This copy may go into the Machine's status, for the scheduler to adopt. */
function unsealed(spec: AssignmentSpec): AssignmentSpec {
  return spec.sealedTo === undefined && spec.sealed === undefined
    ? spec
    : { ...spec, sealed: undefined, sealedTo: undefined };
}

/** The numbers of an accepted store may be lower than those on record. */
function rebased({ assignment: before }: UnitRecord, assignment: Assignment): UnitRecord['assignment'] {
  const { generation, version } = noted(assignment);
  return {
    ...before,
    version,
    generation: before.version > version || before.generation > generation ? 0 : before.generation,
  };
}

/** Notes the suspension and nothing else, so that it also holds while the store is away. */
function suspended(record: UnitRecord, assignment: Assignment, seen: Seen): UnitRecord {
  const { spec, uid } = record.assignment;
  if (spec.suspended && uid === assignment.metadata.uid) return record;
  return { ...record, seen, assignment: { ...noted(assignment), spec: { ...spec, suspended: true } } };
}

/** Whether its restart request is only the name that a restored store has for one that was carried out. */
function isDone({ restart, adopted }: AssignmentSpec): boolean {
  return restart !== undefined && adopted?.restarted?.includes(restart) === true;
}

function sameRequests(a: AssignmentSpec, b: AssignmentSpec): boolean {
  return (['restart', 'reload', 'stop', 'run', 'staged', 'secretsVersion'] as const).every(
    (field) => a[field] === b[field],
  );
}

function sameFiles(a: AssignmentSpec, b: AssignmentSpec): boolean {
  return (
    a.desiredState === b.desiredState &&
    a.fenceGraceSeconds === b.fenceGraceSeconds &&
    Boolean(a.persistent) === Boolean(b.persistent)
  );
}
