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
