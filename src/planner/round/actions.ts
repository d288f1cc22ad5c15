import type { Assignment, AssignmentSpec } from '../../crd/assignment.ts';

/** One write to an Assignment, with the reason that logs and previews give. A plan has at most one for each name. */
export type Action =
  | {
      readonly type: 'create';
      readonly name: string;
      readonly spec: AssignmentSpec;
      readonly reason: string;
    }
  | {
      readonly type: 'update';
      readonly name: string;
      readonly spec: AssignmentSpec;
      readonly reason: string;
      readonly current: Assignment;
      /** It is retired here in order to run elsewhere. */
      readonly movesTo?: string | undefined;
    }
  | {
      readonly type: 'delete';
      readonly name: string;
      readonly spec: AssignmentSpec;
      readonly reason: string;
      readonly current: Assignment;
      /** The agent has not confirmed the stop: go on only if a fresh read finds its Lease still at this version. */
      readonly revocation?: string | undefined;
    };

/**
 * Leaves out what is undefined. A spread that adds fields would give each spec a hidden class of its own in V8, which
 * takes more memory than the spec and slows every later read.
 */
export function withChanges(spec: AssignmentSpec, ...changes: readonly Partial<AssignmentSpec>[]): AssignmentSpec {
  const { machine, unitName, revision, desiredState, unit, onMachineLoss } = spec;
  const next = { machine, unitName, revision, desiredState, unit, onMachineLoss };
  const fields: Record<string, unknown> = next;
  const sources: readonly Readonly<Record<string, unknown>>[] = [spec, ...changes];
  for (const source of sources)
    for (const key in source) if (source[key] !== undefined || fields[key] !== undefined) fields[key] = source[key];
  return next;
}
