/** Gathers what the pure plans need to know. Nothing here waits, so each plan sees one moment. */

import { type Assignment, isRetired } from '../../../crd/assignment.ts';
import { jobRecordFor } from '../../../crd/job.ts';
import { type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import type { FileSnapshot } from '../files/plan.ts';
import { awaited } from '../run/ordering.ts';
import type { RunSnapshot } from '../run/plan.ts';
import { prefetch } from '../sources/prefetch.ts';
import { conflict, isForeign, type Resident, residentOf } from '../state/admission.ts';
import type { Action } from '../state/authority.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import { nameOf, type TrackedRecord, type UnitRecord } from '../state/records.ts';
import type { PassParts, UnitSync } from './unit-sync.ts';

const OVERTAKEN = pending('Changing', 'its Assignment has just changed');

export function residents({ records, assignments }: PassParts): Resident[] {
  return records.all().flatMap((record) => residentOf(record, assignments.inCharge(nameOf(record), record)));
}

export function fileSnapshot(
  parts: PassParts,
  { name, state, drifted }: UnitSync,
  others: () => readonly Resident[],
): FileSnapshot {
  const { records, assignments, permissions, revisions, duplicates, host } = parts;
  const record = records.get(name);
  const leaving = parts.isLeaving();
  const obstacle = (assignment: Assignment, workload: ParsedWorkload): StatusUpdate | undefined => {
    // A job that has had its run is only a record. Refused, it would be placed and run again.
    if (jobRecordFor(assignment.status, { digest: workload.digest, restart: assignment.spec.restart }))
      return undefined;
    return conflict(assignment.spec, others()) ?? duplicates.check(assignment);
  };
  return {
    record,
    assignment: assignments.inCharge(name, record),
    state,
    drifted,
    foreign: record !== undefined && isForeign(record, state, host.folders),
    authority: record && assignments.isInvalid(record) && !leaving ? 'none' : permissions.authority,
    leaving,
    mayFence: permissions.mayFence,
    seen: permissions.seen,
    bootID: host.bootID,
    workload: (assignment) => revisions.workload(assignment),
    obstacle,
  };
}

export function runSnapshot(parts: PassParts, sync: UnitSync, record: TrackedRecord): RunSnapshot {
  const { records, assignments, permissions, statuses, host } = parts;
  const isArriving = (name: string): boolean => {
    const assignment = records.get(name) ? undefined : assignments.inCharge(name, undefined);
    return assignment !== undefined && (!statuses.latest(assignment) || prefetch(parts, assignment));
  };
  return {
    record,
    state: sync.state,
    uptime: host.uptime(),
    stored: assignments.own(record)?.status,
    stray: permissions.authority === 'held' && permissions.isStray(record),
    nudged: sync.nudged,
    forbids: (action) => permissions.forbids(record, action) ?? veto(parts, sync, record, action),
    awaits: () => awaited(record, { record: (name) => records.get(name), isArriving }),
  };
}

/** What the unit's own Assignment has against an action. It may have changed while files were written. */
function veto(parts: PassParts, sync: UnitSync, record: UnitRecord, action: Action): StatusUpdate | undefined {
  const own = parts.assignments.own(record);
  if (parts.isLeaving()) return OVERTAKEN;
  if (!own) return action === 'repair' && parts.permissions.authority === 'held' ? undefined : OVERTAKEN;
  if (isRetired(own) || own.metadata.generation !== sync.assignment?.metadata.generation) return OVERTAKEN;
  if (own.spec.revision !== parseWorkload(record.revision).revisionName) return undefined;
  // What is on the host may have been written before signatures were required.
  const judged = parts.revisions.workload(own);
  return 'outcome' in judged ? judged : undefined;
}
