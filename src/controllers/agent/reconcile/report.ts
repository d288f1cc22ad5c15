/** Turns what a pass found about a unit's name into the status of each Assignment that has that name. */
import { type Assignment, isRetired } from '../../../crd/assignment.ts';
import { isDown } from '../../../systemd/systemd.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { cannotFenceHere } from '../fence/refusals.ts';
import { follows } from '../files/plan.ts';
import { pending, type StatusUpdate, UNLOADED } from '../state/reasons.ts';
import { isFenced } from '../state/records.ts';
import { observations } from '../status/observations.ts';
import type { PassParts, UnitSync } from './unit-sync.ts';

export function reportSync(parts: PassParts, sync: UnitSync): void {
  const { name, assignment, trouble } = sync;
  const found = trouble === undefined ? sync.status : pending('HostError', trouble);
  const status = (found?.outcome === 'Pending' ? withoutFence(parts, sync) : undefined) ?? found;
  // After a change of files only a fresh look can tell that the unit is well or has failed.
  const premature = sync.rewritten && status?.outcome !== 'Pending';
  if (assignment && status && !premature && (status !== UNLOADED || isUnwanted(parts, assignment))) {
    const record = parts.records.get(name);
    const leaving = parts.delisting.isLeaving(name, sync.state.invocationID) || undefined;
    const observed =
      record?.assignment.uid === assignment.metadata.uid
        ? { ...observations(record, sync.state, parts.warnings.of(record)), leaving }
        : {};
    report(parts, assignment, { ...observed, ...status });
  }
  if (parts.permissions.authority === 'none') return;
  reportOthers(parts, name, pending('WaitingForStop', `waits for the earlier ${name} here to stop`), assignment);
}

/** A fenced unit that this host cannot start is handed on, even if its files cannot be removed. */
function withoutFence(parts: PassParts, { name, state, assignment, asked }: UnitSync): StatusUpdate | undefined {
  const { records, fence, permissions } = parts;
  const record = records.get(name);
  if (!fence.problem || !assignment || !record || !isFenced(record.assignment)) return undefined;
  if (!isDown(state) || asked || permissions.authority !== 'full') return undefined;
  if (isRetired(assignment)) return fence.surrender(record) ? UNLOADED : undefined;
  // A job that has begun must not be placed again.
  return isJob(parseWorkload(record.revision)) && record.run.launched ? undefined : cannotFenceHere(fence.problem);
}

/** For the Assignments of a name that are not in charge of it. */
export function reportOthers(parts: PassParts, name: string, ifWanted: StatusUpdate, inCharge?: Assignment): void {
  const { assignments, records } = parts;
  const record = records.get(name);
  // While a unit runs here that no Assignment accounts for, nobody may be told that it has stopped.
  const accounted = record ? assignments.own(record) !== undefined : !records.unreadable.has(name);
  for (const each of assignments.of(name)) {
    if (each.metadata.uid === inCharge?.metadata.uid || each.metadata.uid === record?.assignment.uid) continue;
    report(parts, each, accounted && isUnwanted(parts, each) ? UNLOADED : ifWanted);
  }
}

/** A unit that is as it should be keeps its status: it runs on without the bus. */
export function reportOutage(parts: PassParts, name: string, message: string): void {
  const record = parts.records.get(name);
  for (const assignment of parts.assignments.of(name)) {
    if (record ? follows(record, assignment) : isRetired(assignment)) continue;
    const { revision, restart } = record?.run ?? {};
    report(parts, assignment, { ...pending('SystemdUnavailable', message), revision, restart });
  }
}

/** The scheduler takes a reported generation as proof that its fence is in force. */
function report({ records, statuses }: PassParts, assignment: Assignment, status: StatusUpdate): void {
  const record = records.get(assignment.spec.unitName);
  const unbound = record !== undefined && !(isFenced(record.assignment) && record.settled);
  statuses.report(assignment, status, !(unbound && isFenced(assignment) && !isRetired(assignment)));
}

function isUnwanted({ isLeaving }: PassParts, assignment: Assignment): boolean {
  return isRetired(assignment) || isLeaving();
}
