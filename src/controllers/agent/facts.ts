/** Gathers what the pure plans need to know. Nothing here waits, so each plan sees one moment. */
import { type Assignment, isRetired } from '../../crd/assignment.ts';
import { conflict, isForeign, type Resident } from './admission.ts';
import { awaited, hasHadItsRun, residentOf } from './neighbours.ts';
import type { FileFacts } from './plan-files.ts';
import type { Action, RunFacts } from './plan-run.ts';
import { type Program, programOf } from './program.ts';
import { nameOf, type UnitRecord } from './records.ts';
import { pending, type Verdict } from './verdict.ts';
import type { PassParts, Visit } from './visit.ts';

const OVERTAKEN = pending('Changing', 'its Assignment has just changed');

export function residents({ records, assignments }: PassParts): Resident[] {
  return records.all().flatMap((record) => residentOf(record, assignments.inCharge(nameOf(record), record)));
}

export function fileFacts(
  parts: PassParts,
  { name, state, drifted }: Visit,
  others: () => readonly Resident[],
): FileFacts {
  const { records, assignments, standing, lookups, host } = parts;
  const record = records.get(name);
  const leaving = parts.isLeaving();
  const obstacle = (assignment: Assignment, program: Program): Verdict | undefined => {
    // A job that has had its run is only a record. Refused, it would be placed and run again.
    if (hasHadItsRun(assignment, program)) return undefined;
    return conflict(assignment.spec, others()) ?? lookups.rival(assignment);
  };
  return {
    record,
    assignment: assignments.inCharge(name, record),
    state,
    drifted,
    foreign: record !== undefined && isForeign(record, state, host.folders),
    authority: record && assignments.isInvalid(record) && !leaving ? 'none' : standing.authority,
    leaving,
    mayFence: standing.mayFence,
    seen: standing.seen,
    bootID: host.bootID,
    program: (assignment) => lookups.program(assignment),
    obstacle,
  };
}

export function runFacts(parts: PassParts, visit: Visit, record: UnitRecord): RunFacts {
  const { records, assignments, standing, statuses, lookups, host } = parts;
  const isArriving = (name: string): boolean => {
    const assignment = records.get(name) ? undefined : assignments.inCharge(name, undefined);
    return assignment !== undefined && (!statuses.latest(assignment) || lookups.isUnderway(assignment));
  };
  return {
    record,
    state: visit.state,
    uptime: host.uptime(),
    stored: assignments.own(record)?.status,
    stray: standing.authority === 'held' && standing.isStray(record),
    nudged: visit.nudged,
    forbids: (action) => standing.forbids(record, action) ?? veto(parts, visit, record, action),
    awaits: () => awaited(record, { record: (name) => records.get(name), isArriving }),
  };
}

/** What the unit's own Assignment has against an action. It may have changed while files were written. */
function veto(parts: PassParts, visit: Visit, record: UnitRecord, action: Action): Verdict | undefined {
  const own = parts.assignments.own(record);
  if (parts.isLeaving()) return OVERTAKEN;
  if (!own) return action === 'repair' && parts.standing.authority === 'held' ? undefined : OVERTAKEN;
  if (isRetired(own) || own.metadata.generation !== visit.assignment?.metadata.generation) return OVERTAKEN;
  if (own.spec.revision !== programOf(record.revision).name) return undefined;
  // What is on the host may have been written before signatures were required.
  const judged = parts.lookups.program(own);
  return 'outcome' in judged ? judged : undefined;
}
