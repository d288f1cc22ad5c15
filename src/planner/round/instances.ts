/** Sorts a Unit's Assignments into its instances. */
import { compareText } from '../../crd/json.ts';
import type { Rules } from '../../unit/rules.ts';
import { type AssignmentView, isAdmitted } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { type Instance, newInstance } from '../state/instance.ts';
import type { Roster } from '../state/roster.ts';
import type { ValidUnit } from '../state/unit-view.ts';

export function emptyRoster({ compiled }: ValidUnit): Roster {
  return {
    instances: [],
    part: undefined,
    names: compiled.instances,
    clash: undefined,
    strays: [],
    surplus: [],
    duplicates: [],
  };
}

export function wholeRoster(state: ClusterState, unit: ValidUnit): Roster {
  const roster = emptyRoster(unit);
  const unused = new Set<string>();
  let clash: string | undefined;
  for (const [name, rules] of unit.compiled.instances) {
    const owner = state.ownerOf(name);
    if (owner !== unit) clash ??= `${name} belongs to the older Unit ${owner?.name}`;
    if (owner !== unit || unit.desiredState === 'inactive') unused.add(name);
    else addInstances(state, unit, roster, name, rules, state.assignmentsOfInstance(name));
  }
  const names = unused.size > 0 ? new Map([...roster.names].filter(([name]) => !unused.has(name))) : roster.names;
  return { ...roster, names, clash };
}

/** Adds what is in one seat of the Unit's census. */
export function addSeat(state: ClusterState, unit: ValidUnit, roster: Roster, seat: string): void {
  const [name = seat] = unit.compiled.rules.global ? roster.names.keys() : [];
  const rules = roster.names.get(name);
  if (rules) addInstances(state, unit, roster, name, rules, state.assignmentsAt(unit, seat));
}

function addInstances(
  state: ClusterState,
  unit: ValidUnit,
  { instances, strays, duplicates }: Roster,
  name: string,
  rules: Rules,
  views: Iterable<AssignmentView>,
): void {
  const all = [...views];
  if (all.length > 1) all.sort((a, b) => compareText(a.name, b.name));
  for (const view of all)
    if (!view.retired && !fits(view, rules)) strays.push(newInstance(state, unit, name, rules, view));
  if (!rules.global) instances.push(singleInstance(state, unit, name, rules, all, duplicates));
  else for (const view of all) if (fits(view, rules)) instances.push(newInstance(state, unit, name, rules, view));
}

function fits({ retired, spec }: AssignmentView, { global }: Rules): boolean {
  return !retired && Boolean(spec.global) === global;
}

/** The instance that these Assignments of one name make up, in a Unit that is not global. */
export function singleInstance(
  state: ClusterState,
  unit: ValidUnit,
  name: string,
  rules: Rules,
  all: readonly AssignmentView[],
  duplicates: AssignmentView[],
): Instance {
  const { current, predecessor, rest } = pickCurrent(all.filter((view) => fits(view, rules)));
  const instance = newInstance(state, unit, name, rules, current);
  instance.predecessor = predecessor;
  for (const view of all) if (!fits(view, rules)) instance.leftovers.push(view);
  instance.leftovers.push(...rest);
  duplicates.push(...rest);
  return instance;
}

function pickCurrent(active: readonly AssignmentView[]): {
  current?: AssignmentView | undefined;
  predecessor?: AssignmentView;
  rest: AssignmentView[];
} {
  if (active.length < 2) return { current: active[0], rest: [] };
  for (const current of active) {
    const predecessor = active.find((other) => other.assignment.metadata.uid === current.spec.succeeds);
    if (predecessor)
      return { current, predecessor, rest: active.filter((other) => other !== current && other !== predecessor) };
  }
  const current = active.find(isAdmitted) ?? active[0];
  return { current, rest: active.filter((other) => other !== current) };
}
