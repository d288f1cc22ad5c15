/**
 * What an instance takes along from one Assignment to the next. Where the old one is deleted first, the Unit's status
 * holds it meanwhile, and the deletion waits until that is stored: a change of leader then loses nothing.
 */
import { currentStatus } from '../../crd/assignment.ts';
import { sameJson } from '../../crd/json.ts';
import type { Transit } from '../../crd/unit.ts';
import { isPersistent } from '../../unit/drivers/timer.ts';
import { isTimer } from '../../unit/name.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

/** Any more wait their turn, so that the status stays small. */
const MAX_IN_TRANSIT = 100;

/** Whether it was retired for another Assignment to take its place. */
export function isHandedOn({ retired, spec }: AssignmentView): boolean {
  return retired && (spec.moving === true || spec.renamedTo !== undefined);
}

export function lastAssignmentOf({ current, leftovers }: Instance): AssignmentView | undefined {
  return current ?? leftovers.findLast(isHandedOn);
}

/** Undefined for an instance that is placed for the first time. */
export function transitOf(state: ClusterState, instance: Instance): Transit | undefined {
  const view = lastAssignmentOf(instance);
  if (!view) return instance.transit && { ...instance.transit, unit: instance.name };
  const { spec, metadata } = view.assignment;
  const unloaded = currentStatus(view.assignment)?.outcome === 'Unloaded';
  const renamed = spec.renamedTo !== undefined;
  return {
    unit: (renamed && instance.successor?.name) || instance.name,
    from: metadata.uid,
    revision: spec.revision,
    machine: renamed && (unloaded || !state.machine(spec.machine).lost) ? spec.machine : undefined,
    stop: spec.stop,
    ...(isTimer(instance.name) && ticksOf(state, instance.unit, view, unloaded)),
  };
}

function ticksOf(
  state: ClusterState,
  { compiled, desiredState }: ValidUnit,
  { spec, assignment: { status } }: AssignmentView,
  unloaded: boolean,
): Pick<Transit, 'ticksSince' | 'lastTrigger'> {
  // A timer that was stopped begins anew, wherever it starts.
  if (desiredState !== 'launched') return {};
  const lastTrigger = status?.lastTrigger ?? spec.lastTrigger;
  // An older agent runs ticks and says nothing of them.
  const untold = status !== undefined && !state.machine(spec.machine).knowsChanges;
  if (untold) return { lastTrigger };
  if (status?.ticksSince === undefined) return { lastTrigger, ticksSince: spec.ticksSince };
  // Ticks that fall into an outage are made up for only if the file asks for that.
  const catchesUp = unloaded || isPersistent(compiled.entries);
  return { lastTrigger, ticksSince: catchesUp ? status.ticksSince : undefined };
}

export interface TransitLedger {
  /** What the status should hold next. */
  readonly entries: Transit[];
  /** The UIDs of Assignments that must not be deleted yet. */
  readonly unstored: ReadonlySet<string>;
}

/** Call it before the round places anything: an entry must outlive a creation that fails. */
export function trackTransit(state: ClusterState, unit: ValidUnit, instances: readonly Instance[]): TransitLedger {
  const { canary, paceCreate } = unit.spec.update ?? {};
  const left: Transit[] = [];
  const leaving: Transit[] = [];
  for (const instance of unit.compiled.rules.global ? [] : instances) {
    const entry = instance.current?.retired === false ? undefined : transitOf(state, instance);
    if (!entry) continue;
    if (!lastAssignmentOf(instance)) left.push(entry);
    else if (canary || paceCreate || instance.successor || isTimer(instance.name) || entry.machine || entry.stop)
      leaving.push(entry);
  }
  const stored = unit.status?.scheduling?.inTransit ?? [];
  const unstored = leaving.filter((entry) => !stored.some((each) => each.from === entry.from && sameJson(each, entry)));
  return {
    entries: [...left, ...leaving].slice(0, MAX_IN_TRANSIT),
    unstored: new Set(unstored.map(({ from }) => from)),
  };
}
