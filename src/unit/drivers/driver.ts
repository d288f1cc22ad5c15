import type { Workload } from '../../crd/workload.ts';
import { expandSpecifiers, splitUnitName } from '../name.ts';
import { type Entry, lastValue } from '../syntax.ts';

/**
 * - `restart`: stops under the old definition, and starts under the new.
 * - `rerun`: runs a job once more. A run that is under way is left to finish.
 * - `rearm`: a timer or path watches for something else from now on, and does not fire for that.
 * - `reload`, `remount`: systemd's reload job.
 * - `none`: a daemon reload is all that it takes.
 */
export type ChangeAction = 'restart' | 'rerun' | 'rearm' | 'reload' | 'remount' | 'none';

/** A revision's settings, sorted by what it takes to change them. For all others a daemon reload is enough. */
export interface Aspects {
  /** They need the driver's `onChange`. */
  readonly fixed: unknown;
  /** They need only its `onSoftChange`. */
  readonly soft?: unknown;
}

/** What a revision runs. `settings` leaves out the entries that affect nothing. */
export interface Definition extends Pick<Workload, 'files' | 'extensions'> {
  readonly settings: readonly Entry[];
}

/** What differs by unit type. Drivers are pure, so that the planner predicts what the agent does. */
export interface Driver {
  /** Whether it stays active, or runs to an end once for each revision. */
  readonly lifetime: 'continuous' | 'once';
  readonly onChange: ChangeAction;
  /** A `reload` needs `update.reload`, since only the user knows whether the program reads its files again. */
  readonly onSoftChange?: 'reload' | 'remount';
  readonly onRestartRequest: ChangeAction;
  aspects(definition: Definition): Aspects;
  /** Whether systemd may read the new file while the old revision still runs. If not, that must stop first. */
  mayOverwrite(from: readonly Entry[], to: readonly Entry[]): boolean;
  /** The unit that this instance starts. */
  triggers(unitName: string, entries: readonly Entry[]): string | undefined;
}

/** What holds for a type unless its driver says otherwise. */
export const continuous: Driver = {
  lifetime: 'continuous',
  onChange: 'restart',
  onRestartRequest: 'restart',
  aspects: ({ settings, files, extensions }) => ({ fixed: [valuesOf(settings), files, extensions] }),
  mayOverwrite: () => false,
  triggers: () => undefined,
};

/** For the types that have no process of their own to go stale. */
export const inPlace: Driver = { ...continuous, onChange: 'none', aspects: () => ({ fixed: [] }) };

export function valuesOf(settings: readonly Entry[], section?: string): string[][] {
  return settings.flatMap((each) =>
    (section ?? each.section) === each.section ? [[each.section, each.key, each.value]] : [],
  );
}

/** `web.service` for `web.timer`. */
export function sibling(unitName: string, type: string): string {
  return unitName.slice(0, -splitUnitName(unitName).type.length) + type;
}

/** The unit that a trigger's setting names, or else the service of the trigger's own name. */
export function namedService(unitName: string, entries: readonly Entry[], section: string, key: string): string {
  return expandSpecifiers(lastValue(entries, section, key) || sibling(unitName, 'service'), unitName);
}
