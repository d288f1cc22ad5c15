import { type Assignment, type AssignmentSpec, currentStatus, isRetired } from '../../crd/assignment.ts';
import { compileGlobs, familyOfGlob, type Matcher } from '../../unit/glob.ts';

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

interface Globs {
  readonly matches: Matcher;
  /** The families of the names that they can match; ANY_FAMILY stands for all. */
  readonly families: readonly string[];
}

export const ANY_FAMILY = '*';

const compiled = new WeakMap<readonly string[], Globs>();

/** Instances of one Unit usually share one list of globs, so it is compiled once. */
function compile(patterns: readonly string[]): Globs {
  let globs = compiled.get(patterns);
  if (!globs) {
    globs = { matches: compileGlobs(patterns), families: patterns.map((each) => familyOfGlob(each) ?? ANY_FAMILY) };
    compiled.set(patterns, globs);
  }
  return globs;
}

export function matchesAny(globs: readonly string[] | undefined, unitName: string): boolean {
  return globs !== undefined && globs.length > 0 && compile(globs).matches(unitName);
}

export interface Repulsion {
  readonly conflicts?: readonly string[] | undefined;
  readonly replaces?: readonly string[] | undefined;
}

export function repelledFamilies({ conflicts, replaces }: Repulsion): readonly string[] {
  const first = conflicts?.length ? compile(conflicts).families : [];
  return replaces?.length ? [...first, ...compile(replaces).families] : first;
}
