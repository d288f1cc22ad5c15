import { expandSpecifiers, splitUnitName } from '../name.ts';
import { type Entry, lastValue } from '../syntax.ts';

/** `restart` ends the process and starts another. `rerun` runs a job once more, and leaves a triggered run to finish. */
export type ChangeAction = 'restart' | 'rerun';

/** What differs by unit type. Drivers are pure, so that the planner predicts what the agent does. */
export interface Driver {
  /** Whether it stays active, or runs to an end once for each revision. */
  readonly lifetime: 'continuous' | 'once';
  /** What a new run digest, or a restart request, does to it. */
  readonly onChange: ChangeAction;
  /** The unit that this instance starts. */
  triggers(unitName: string, entries: readonly Entry[]): string | undefined;
}

/** What holds for a type unless its driver says otherwise. */
export const continuous: Driver = { lifetime: 'continuous', onChange: 'restart', triggers: () => undefined };

/** `web.service` for `web.timer`. */
export function sibling(unitName: string, type: string): string {
  return unitName.slice(0, -splitUnitName(unitName).type.length) + type;
}

/** The unit that a trigger's setting names, or else the service of the trigger's own name. */
export function namedService(unitName: string, entries: readonly Entry[], section: string, key: string): string {
  return expandSpecifiers(lastValue(entries, section, key) || sibling(unitName, 'service'), unitName);
}
