import type { Rules } from '../../unit/rules.ts';
import type { AssignmentView } from './assignment-view.ts';
import type { Census } from './census.ts';
import type { Instance } from './instance.ts';

/** A Unit's Assignments, sorted into its instances. */
export interface Roster {
  readonly instances: Instance[];
  /** Present if `instances` has only those of these seats. */
  readonly part: { readonly census: Census; readonly seats: Set<string> } | undefined;
  /** Its systemd names that it may use, with their rules. */
  readonly names: ReadonlyMap<string, Rules>;
  /** A name that an older Unit has taken. */
  readonly clash: string | undefined;
  /** Copies from before it became global, or stopped being so, and those that a rename leaves over. */
  readonly strays: Instance[];
  /** Instances that it has been scaled down by. */
  readonly surplus: Instance[];
  /** Second Assignments of one instance, which only a deposed leader can have made. */
  readonly duplicates: AssignmentView[];
}

/** Whether the Unit has the names that it asks for, and is giving up none. */
export function isRegular({ instances, clash, strays, surplus, duplicates }: Roster): boolean {
  const isLeftOver = strays.length + surplus.length + duplicates.length > 0;
  return clash === undefined && !isLeftOver && !instances.some(({ successor }) => successor);
}
