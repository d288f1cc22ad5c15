/** What a change of an Assignment means for its neighbours. */
import { sameJson } from '../../crd/json.ts';
import { matchesAny } from '../../unit/glob.ts';
import { conflictBetween } from '../../unit/rules.ts';
import type { AssignmentView } from './assignment-view.ts';

export function hasNewRules(previous: AssignmentView | undefined, next: AssignmentView): boolean {
  return !(previous?.spec.machine === next.spec.machine && sameRepulsion(previous, next));
}

export function clash({ spec: a }: AssignmentView, { spec: b }: AssignmentView): boolean {
  if (conflictBetween(a.unitName, a, b)) return true;
  return a.unitName !== b.unitName && (matchesAny(a.replaces, b.unitName) || matchesAny(b.replaces, a.unitName));
}

function sameRepulsion({ spec: a }: AssignmentView, { spec: b }: AssignmentView): boolean {
  return sameJson(a.conflicts, b.conflicts) && sameJson(a.replaces, b.replaces);
}

export function mayFreeRoom(previous: AssignmentView, next: AssignmentView | undefined): boolean {
  return (
    !next ||
    next.retired !== previous.retired ||
    next.takesRoom !== previous.takesRoom ||
    next.spec.machine !== previous.spec.machine ||
    !sameJson(previous.spec.resources, next.spec.resources) ||
    !sameJson(previous.ports, next.ports) ||
    !sameJson(previous.spec.paths, next.spec.paths) ||
    !sameRepulsion(previous, next)
  );
}
