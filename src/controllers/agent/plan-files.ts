/** The first half of the decision about one unit: whose it is, and what its files should hold. */
import { type Assignment, type AssignmentSpec, isRetired } from '../../crd/assignment.ts';
import { sameJson } from '../../crd/json.ts';
import { isDown, type UnitState } from '../../systemd/systemd.ts';
import { isFree, whoHasName } from './admission.ts';
import { type Program, programOf } from './program.ts';
import { idleRun } from './progress.ts';
import { isFenced, type Seen, type UnitRecord } from './records.ts';
import { HELD, NO_FENCE, NO_LEASE, pending, refused, STOPPING, UNLOADED, type Verdict } from './verdict.ts';

/** How far the Assignments in the cache may be obeyed. `held`: to start things, but not to stop or change any. */
export type Authority = 'none' | 'held' | 'full';

export interface FileFacts {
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
  readonly program: (assignment: Assignment) => Program | Verdict;
  /** What keeps a newcomer off this machine. */
  readonly obstacle: (assignment: Assignment, program: Program) => Verdict | undefined;
}

export interface FilePlan {
  /** The record as it should be from now on. */
  readonly record: UnitRecord | undefined;
  readonly task?: { readonly type: 'install' | 'stop' | 'uninstall' | 'forget'; readonly reason: string };
  /** Whether the plan gives up anything that the unit has. The store's identity is confirmed first. */
  readonly destructive?: boolean;
  /** Set if the Assignment is not what the record follows, or is being unloaded. */
  readonly verdict?: Verdict;
}

export function planFiles(facts: FileFacts): FilePlan {
  const { record, assignment, authority } = facts;
  if (authority === 'none')
    return keep(facts, record && assignment && follows(record, assignment) ? undefined : NO_LEASE);
  const wanted = assignment && !isRetired(assignment) && !facts.leaving ? assignment : undefined;
  if (!record) return wanted ? load(facts, wanted) : { record, verdict: UNLOADED };
  if (wanted && record.assignment.spec.desiredState !== 'inactive') return update(facts, record, wanted);
  if (authority === 'held' && !facts.leaving) return keep(facts, HELD);
  return unload(facts, record, facts.leaving ? 'the machine leaves' : assignment ? 'retired' : 'no longer assigned');
}

/** Follows the record alone. */
function keep({ record, drifted }: FileFacts, verdict: Verdict | undefined): FilePlan {
  const spec = record?.assignment.spec;
  if (!record || spec?.suspended || spec?.desiredState === 'inactive' || (record.settled && !drifted)) {
    return { record, verdict };
  }
  const reason = record.settled ? 'its files were changed or removed' : 'its files were left half written';
  return { record, verdict, task: { type: 'install', reason } };
}

function load(facts: FileFacts, assignment: Assignment): FilePlan {
  const { spec } = assignment;
  const blocked = (verdict: Verdict): FilePlan => ({ record: undefined, verdict });
  if (spec.suspended) return blocked(pending('Suspended', 'it is suspended, and not loaded on this machine'));
  const program = facts.program(assignment);
  if ('outcome' in program) return blocked(program);
  if (!isFree(spec.unitName, facts.state)) return blocked(refused('NameTaken', whoHasName(spec.unitName, facts.state)));
  const obstacle = facts.obstacle(assignment, program);
  if (obstacle) return blocked(obstacle);
  if (isFenced(assignment) && !facts.mayFence) return blocked(facts.authority === 'held' ? HELD : NO_FENCE);
  const record: UnitRecord = {
    format: 1,
    assignment: noted(assignment),
    seen: facts.seen,
    revision: program.spec,
    paths: [],
    settled: false,
    run: idleRun(program, spec.restart, facts.bootID),
  };
  return { record, task: { type: 'install', reason: 'newly assigned' } };
}

function update(facts: FileFacts, known: UnitRecord, assignment: Assignment): FilePlan {
  const { spec, metadata } = assignment;
  const held = facts.authority === 'held';
  const same = known.assignment.uid === metadata.uid;
  const vouched = same && (known.seen.tenure !== facts.seen.tenure || known.seen.era !== facts.seen.era);
  const record = vouched && !held ? { ...known, seen: facts.seen, assignment: rebased(known, assignment) } : known;
  const stay = (verdict: Verdict | undefined, kept = record): FilePlan => keep({ ...facts, record: kept }, verdict);

  if (spec.suspended) return stay(undefined, suspended(record, assignment, facts.seen));
  const program = facts.program(assignment);
  if ('outcome' in program) {
    if (program.outcome === 'Pending' && follows(record, assignment)) return stay(undefined);
    // A stop needs no revision.
    const stops = same && !held && spec.desiredState === 'loaded' && record.assignment.spec.desiredState === 'launched';
    if (!stops) return stay(program);
    const task = { type: 'install', reason: 'it should only be loaded' } as const;
    return { record: desiring(record, 'loaded'), task, destructive: true, verdict: program };
  }
  const rewrite = program.name !== programOf(record.revision).name || !sameFiles(record.assignment.spec, spec);
  if (rewrite && held) return stay(HELD);
  if (isFenced(assignment) && !isFenced(record.assignment) && !facts.mayFence) return stay(NO_FENCE);

  if (follows(record, assignment)) return stay(undefined);
  // A new Assignment's restart request was made before it came here.
  const run = same ? record.run : { ...record.run, restart: spec.restart };
  const next = { ...record, assignment: noted(assignment), seen: facts.seen, revision: program.spec, run };
  if (!rewrite) return stay(undefined, next);
  return { record: next, task: { type: 'install', reason: 'its Assignment changed' }, destructive: true };
}

function unload({ state, foreign }: FileFacts, known: UnitRecord, reason: string): FilePlan {
  const retired = known.assignment.spec.desiredState === 'inactive';
  const record = retired ? known : desiring(known, 'inactive');
  const verdict = STOPPING;
  if (state.job === 'stop' && !foreign) return { record, verdict, destructive: !retired };
  if (!isDown(state) && !foreign) return { record, verdict, task: { type: 'stop', reason }, destructive: true };
  if (record.paths.length > 0) return { record, verdict, task: { type: 'uninstall', reason }, destructive: true };
  // Only now, because a trigger may have started it again just before its file went.
  return { record: undefined, verdict: UNLOADED, task: { type: 'forget', reason } };
}

/** Whether the record is up to date with the Assignment. */
export function follows({ assignment: known }: UnitRecord, { metadata, spec }: Assignment): boolean {
  return known.uid === metadata.uid && known.generation === metadata.generation && sameJson(known.spec, spec);
}

function desiring(record: UnitRecord, desiredState: AssignmentSpec['desiredState']): UnitRecord {
  return { ...record, assignment: { ...record.assignment, spec: { ...record.assignment.spec, desiredState } } };
}

function noted({ metadata, spec }: Assignment): UnitRecord['assignment'] {
  const { name, uid, generation = 0, resourceVersion } = metadata;
  return { name, uid, generation, version: Number(resourceVersion), spec };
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

function sameFiles(a: AssignmentSpec, b: AssignmentSpec): boolean {
  return (
    a.desiredState === b.desiredState &&
    a.fenceGraceSeconds === b.fenceGraceSeconds &&
    Boolean(a.persistent) === Boolean(b.persistent)
  );
}
