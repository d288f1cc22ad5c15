/** Gathers what the pure plans need to know. Nothing here waits, so each plan sees one moment. */

import { type Assignment, isRetired } from '../../../crd/assignment.ts';
import { jobRecordFor } from '../../../crd/job.ts';
import { type ParsedWorkload, parseWorkload } from '../../../unit/workload.ts';
import { cannotFenceHere, leakRefusal } from '../fence/refusals.ts';
import { ENABLING_LINK } from '../files/layout.ts';
import type { FileSnapshot } from '../files/plan.ts';
import { awaited, type Neighbours, named } from '../run/neighbours.ts';
import { isTriggered } from '../run/ordering.ts';
import { isDeparting } from '../run/second-chances.ts';
import type { RunSnapshot } from '../run/tasks.ts';
import { prefetch } from '../sources/prefetch.ts';
import { isBeingSupplied } from '../sources/supplies.ts';
import { conflict, isForeign, type Resident, residentOf } from '../state/admission.ts';
import type { Action } from '../state/authority.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import { isFenced, nameOf, type TrackedRecord, type UnitRecord } from '../state/records.ts';
import type { PortSurvey } from './port-survey.ts';
import { type PassParts, purposeOf, type UnitSync } from './unit-sync.ts';

const OVERTAKEN = pending('Changing', 'its Assignment has just changed');

export function residents({ records, assignments }: PassParts): Resident[] {
  return records.all().flatMap((record) => residentOf(record, assignments.inCharge(nameOf(record), record)));
}

export function fileSnapshot(
  parts: PassParts,
  { name, state, drifted }: UnitSync,
  others: () => readonly Resident[],
  neighbours: Neighbours,
  survey: PortSurvey,
): FileSnapshot {
  const { records, assignments, permissions, revisions, duplicates, fence, host } = parts;
  const known = records.get(name);
  const assignment = assignments.inCharge(name, known);
  const leaving = parts.isLeaving();
  const authority = leaving ? permissions.authority : permissions.authorityOver(known);
  const outdated = known?.stopping && authority !== 'none' && known.stopping.of !== purposeOf(parts, assignment);
  const record = outdated ? { ...known, stopping: undefined } : known;
  const obstacle = (newcomer: Assignment, workload: ParsedWorkload): StatusUpdate | undefined => {
    const early = permissions.obstacle(newcomer);
    if (early) return early;
    // A job that has had its run is only a record. Refused, it would be placed and run again.
    if (jobRecordFor(newcomer.status, { digest: workload.digest, restart: newcomer.spec.restart })) return undefined;
    if (isFenced(newcomer) && fence.problem) return cannotFenceHere(fence.problem);
    return conflict(newcomer.spec, others()) ?? duplicates.check(newcomer);
  };
  return {
    record,
    assignment,
    state,
    drifted,
    foreign: record !== undefined && isForeign(record, state, host.folders),
    authority,
    leaving,
    mayFence: permissions.mayFence,
    seen: permissions.seen,
    bootID: host.bootID,
    workload: (each) => {
      const found = revisions.workload(each);
      return 'outcome' in found ? found : (leakRefusal(each, found, record) ?? found);
    },
    supply: (each, workload) => parts.supplies.of(each, workload, record),
    ports: (each, revision) => survey.choose(each, revision),
    awaits: (next) => (record && permissions.forbids(record, 'start')) ?? awaited(next, neighbours),
    obstacle,
  };
}

/** For one pass. What it takes a look at every record to know is found once, when it is first needed. */
export function neighboursOf(parts: PassParts): Neighbours {
  const { records, assignments, statuses, host } = parts;
  const reversed = (targetsOf: (record: UnitRecord) => string[]): ((name: string) => readonly string[]) => {
    let sources: Map<string, string[]> | undefined;
    return (name) => {
      sources ??= indexBy(records.all(), targetsOf);
      return sources.get(name) ?? [];
    };
  };
  let departing: UnitRecord[] | undefined;
  return {
    record: (name) => records.get(name),
    isArriving: (name) => {
      const assignment = records.get(name) ? undefined : assignments.inCharge(name, undefined);
      if (!assignment) return false;
      const status = statuses.latest(assignment);
      return !status || prefetch(parts, assignment) || isBeingSupplied(assignment, status);
    },
    isTriggered: (name) => isTriggered(name, records.all()),
    conflictedBy: reversed((each) => named(each, 'Conflicts')),
    members: reversed(({ paths }) => paths.flatMap((path) => ENABLING_LINK.exec(path)?.[1] ?? [])),
    departing: () => {
      departing ??= records.all().filter((each) => isDeparting(each, host.uptime()));
      return departing[0] && nameOf(departing[0]);
    },
  };
}

function indexBy(records: readonly UnitRecord[], keysOf: (record: UnitRecord) => string[]): Map<string, string[]> {
  const index = new Map<string, string[]>();
  for (const record of records) {
    for (const key of keysOf(record)) {
      const names = index.get(key) ?? [];
      index.set(key, names);
      names.push(nameOf(record));
    }
  }
  return index;
}

export function runSnapshot(
  parts: PassParts,
  sync: UnitSync,
  record: TrackedRecord,
  neighbours: Neighbours,
): RunSnapshot {
  const { assignments, permissions, host } = parts;
  return {
    record,
    state: sync.state,
    uptime: host.uptime(),
    stored: assignments.own(record)?.status,
    stray: permissions.authority === 'held' && permissions.isStray(record),
    nudged: sync.nudged,
    forbids: (action) => permissions.forbids(record, action) ?? veto(parts, sync, record, action),
    awaits: () => awaited(record, neighbours),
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
