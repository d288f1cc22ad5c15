/** Turns what a pass found about a unit's name into the status of each Assignment that has that name. */
import { type Assignment, isRetired } from '../../crd/assignment.ts';
import { follows } from './plan-files.ts';
import { isFenced } from './records.ts';
import { observations } from './report.ts';
import { pending, UNLOADED, type Verdict } from './verdict.ts';
import type { PassParts, Visit } from './visit.ts';

export function announceVisit(parts: PassParts, visit: Visit): void {
  const { name, assignment, trouble } = visit;
  const verdict = trouble === undefined ? visit.verdict : pending('HostError', trouble);
  // After a change of files only a fresh look can tell that the unit is well or has failed.
  const premature = visit.rewritten && verdict?.outcome !== 'Pending';
  if (assignment && verdict && !premature && (verdict !== UNLOADED || isUnwanted(parts, assignment))) {
    const record = parts.records.get(name);
    const facts = record?.assignment.uid === assignment.metadata.uid ? observations(record, visit.state) : {};
    announce(parts, assignment, { ...facts, ...verdict });
  }
  if (parts.standing.authority === 'none') return;
  announceRest(parts, name, pending('WaitingForStop', `waits for the earlier ${name} here to stop`), assignment);
}

/** For the Assignments of a name that are not in charge of it. */
export function announceRest(parts: PassParts, name: string, ifWanted: Verdict, inCharge?: Assignment): void {
  const { assignments, records } = parts;
  const record = records.get(name);
  // While a unit runs here that no Assignment accounts for, nobody may be told that it has stopped.
  const accounted = record ? assignments.own(record) !== undefined : !records.unreadable.has(name);
  for (const each of assignments.of(name)) {
    if (each.metadata.uid === inCharge?.metadata.uid || each.metadata.uid === record?.assignment.uid) continue;
    announce(parts, each, accounted && isUnwanted(parts, each) ? UNLOADED : ifWanted);
  }
}

/** A unit that is as it should be keeps its status: it runs on without the bus. */
export function announceOutage(parts: PassParts, name: string, message: string): void {
  const record = parts.records.get(name);
  for (const assignment of parts.assignments.of(name)) {
    if (record ? follows(record, assignment) : isRetired(assignment)) continue;
    const { revision, restart } = record?.run ?? {};
    announce(parts, assignment, { ...pending('SystemdUnavailable', message), revision, restart });
  }
}

/** The scheduler takes a reported generation as proof that its fence is in force. */
function announce({ records, statuses }: PassParts, assignment: Assignment, verdict: Verdict): void {
  const record = records.get(assignment.spec.unitName);
  const unbound = record !== undefined && !(isFenced(record.assignment) && record.settled);
  statuses.report(assignment, verdict, !(unbound && isFenced(assignment) && !isRetired(assignment)));
}

function isUnwanted({ isLeaving }: PassParts, assignment: Assignment): boolean {
  return isRetired(assignment) || isLeaving();
}
