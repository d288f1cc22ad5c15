import type { Assignment } from '../../../crd/assignment.ts';
import { CHECKING, type Duplicates } from './duplicates.ts';
import { FETCHING, type Revisions } from './revisions.ts';

export interface Sources {
  readonly revisions: Revisions;
  readonly duplicates: Duplicates;
}

/** Asks at once for all that a newcomer needs from outside. Returns whether any answer is still on its way. */
export function prefetch({ revisions, duplicates }: Sources, assignment: Assignment): boolean {
  const answers = [revisions.workload(assignment), duplicates.check(assignment)];
  return answers.includes(FETCHING) || answers.includes(CHECKING);
}
