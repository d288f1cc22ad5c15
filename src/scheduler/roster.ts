import { compareText } from '../crd/json.ts';
import type { Rules } from '../unit/rules.ts';
import { unmetDependency } from './dependencies.ts';
import type { Instance, Note } from './instance.ts';
import { Pace } from './pace.ts';
import { judgeRollout, type Rollout } from './rollout.ts';
import { judgeSetbacks, type Setbacks } from './setbacks.ts';
import { Spread } from './spread.ts';
import type { ClusterState } from './state/cluster-state.ts';
import type { Placed } from './state/placed.ts';
import type { ValidUnit } from './state/unit-view.ts';

/** A time on the planner's monotonic clock, and on the wall clock for what is stored. */
export interface Moment {
  readonly now: number;
  readonly date: Date;
}

/** One Unit during one round of planning: its instances, and what holds for all of them. */
export interface Roster {
  readonly unit: ValidUnit;
  readonly instances: Instance[];
  /** Its systemd names that it may use, with their rules. */
  readonly names: ReadonlyMap<string, Rules>;
  /** A name that an older Unit has taken. */
  readonly clash: string | undefined;
  /** Copies from before it became global, or stopped being so. */
  readonly strays: Instance[];
  /** Second Assignments of one instance, which only a deposed leader can have made. */
  readonly duplicates: Placed[];
  readonly pace: Pace;
  readonly rollout: Rollout;
  readonly setbacks: Setbacks;
  readonly spread: Spread;
  readonly dependency: Note | undefined;
  wantsRoom: boolean;
}

export function buildRoster(state: ClusterState, unit: ValidUnit, { now, date }: Moment): Roster {
  const names = new Map<string, Rules>();
  const instances: Instance[] = [];
  const strays: Instance[] = [];
  const duplicates: Placed[] = [];
  let clash: string | undefined;

  for (const [name, rules] of unit.compiled.instances) {
    const owner = state.ownerOf(name);
    if (owner !== unit) clash ??= `${name} belongs to the older Unit ${owner?.name}`;
    if (owner !== unit || unit.desiredState === 'inactive') continue;
    names.set(name, rules);
    const all = [...state.assignmentsOfInstance(name)].sort((a, b) => compareText(a.name, b.name));
    const fitting = (placed: Placed): boolean => !placed.retired && Boolean(placed.spec.global) === rules.global;
    const active = all.filter(fitting);
    for (const placed of all) {
      if (!placed.retired && !fitting(placed)) strays.push(newInstance(state, unit, name, rules, placed));
    }
    if (rules.global) {
      for (const placed of active) instances.push(newInstance(state, unit, name, rules, placed));
      continue;
    }
    const { holder, predecessor, rest } = pickHolder(active);
    const leftovers = [...all.filter((placed) => !fitting(placed)), ...rest];
    instances.push({ ...newInstance(state, unit, name, rules, holder), predecessor, leftovers });
    duplicates.push(...rest);
  }

  const pace = new Pace(state, unit, instances, now);
  return {
    unit,
    instances,
    names,
    clash,
    strays,
    duplicates,
    pace,
    rollout: judgeRollout(state, unit, instances, pace, now),
    setbacks: judgeSetbacks(unit, instances, date),
    spread: new Spread(unit.compiled.rules.spreadBy, instances),
    dependency: unmetDependency(state, unit),
    wantsRoom: false,
  };
}

export function newInstance(
  state: ClusterState,
  unit: ValidUnit,
  name: string,
  rules: Rules,
  holder: Placed | undefined,
): Instance {
  const machine = holder && state.machine(holder.spec.machine);
  return {
    name,
    unit,
    rules,
    holder,
    machine,
    predecessor: undefined,
    leftovers: [],
    misplaced: false,
    note: undefined,
  };
}

function pickHolder(active: readonly Placed[]): { holder?: Placed | undefined; predecessor?: Placed; rest: Placed[] } {
  if (active.length < 2) return { holder: active[0], rest: [] };
  for (const holder of active) {
    const predecessor = active.find((other) => other.assignment.metadata.uid === holder.spec.succeeds);
    if (predecessor)
      return { holder, predecessor, rest: active.filter((other) => other !== holder && other !== predecessor) };
  }
  const holder = active.find(isAdmitted) ?? active[0];
  return { holder, rest: active.filter((other) => other !== holder) };
}

/** Whether its agent has taken it on. */
export function isAdmitted({ assignment: { status } }: Placed): boolean {
  return status !== undefined && status.outcome !== 'Refused';
}
