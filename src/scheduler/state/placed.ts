import { type Assignment, type AssignmentSpec, currentStatus, isRetired } from '../../crd/assignment.ts';
import { compileGlobs, type Matcher } from '../../unit/glob.ts';

/** An Assignment, with what the scheduler has observed of it over time. */
export interface Placed {
  readonly name: string;
  readonly assignment: Assignment;
  readonly spec: AssignmentSpec;
  readonly retired: boolean;
  /** False for a job that has ended: its Assignment is only a record. */
  readonly takesRoom: boolean;
  /** When it was first seen with its present revision, restart request and desired state. */
  readonly since: number;
  /** Since when its agent has called it Ready without a break. */
  readonly readySince: number | undefined;
}

export function viewAssignment(assignment: Assignment, previous: Placed | undefined, now: number): Placed {
  const { spec, status, metadata } = assignment;
  const sameRun =
    previous?.spec.revision === spec.revision &&
    previous.spec.restart === spec.restart &&
    previous.spec.desiredState === spec.desiredState;
  const before = previous?.assignment.status;
  const unbroken = sameRun && before?.bootID === status?.bootID && (before?.failures ?? 0) >= (status?.failures ?? 0);
  const carried = unbroken && status?.outcome === 'Ready' ? previous.readySince : undefined;
  const ended = status?.job !== undefined && status.job.state !== 'Started';
  return {
    name: metadata.name,
    assignment,
    spec,
    retired: isRetired(assignment),
    takesRoom: !(ended && status.revision === spec.revision && status.restart === spec.restart),
    since: sameRun ? previous.since : now,
    readySince: carried ?? (currentStatus(assignment)?.outcome === 'Ready' ? now : undefined),
  };
}

const matchers = new WeakMap<readonly string[], Matcher>();

/** Instances of one Unit usually share one list of globs, so it is compiled once. */
export function matchesAny(globs: readonly string[] | undefined, unitName: string): boolean {
  if (!globs?.length) return false;
  let matcher = matchers.get(globs);
  if (!matcher) {
    matcher = compileGlobs(globs);
    matchers.set(globs, matcher);
  }
  return matcher(unitName);
}

export function repelsOthers({ conflicts, replaces }: AssignmentSpec): boolean {
  return Boolean(conflicts?.length || replaces?.length);
}
