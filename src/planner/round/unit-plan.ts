import { compareText } from '../../crd/json.ts';
import type { Rules } from '../../unit/rules.ts';
import { type UnmetDependency, unmetDependency } from '../rollout/dependencies.ts';
import { DisruptionBudget } from '../rollout/disruption-budget.ts';
import { type RescheduleTracker, trackReschedules } from '../rollout/reschedule.ts';
import { deriveRollout, type Rollout } from '../rollout/rollout.ts';
import { type AssignmentView, isAdmitted } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { type Instance, newInstance } from '../state/instance.ts';
import type { Moment } from '../state/moment.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { Spread } from './spread.ts';

/** One Unit during one round of planning: its instances, and what holds for all of them. */
export interface UnitPlan {
  readonly unit: ValidUnit;
  readonly instances: Instance[];
  /** Its systemd names that it may use, with their rules. */
  readonly names: ReadonlyMap<string, Rules>;
  /** A name that an older Unit has taken. */
  readonly clash: string | undefined;
  /** Copies from before it became global, or stopped being so. */
  readonly strays: Instance[];
  /** Second Assignments of one instance, which only a deposed leader can have made. */
  readonly duplicates: AssignmentView[];
  readonly budget: DisruptionBudget;
  readonly rollout: Rollout;
  readonly reschedule: RescheduleTracker;
  readonly spread: Spread;
  readonly dependency: UnmetDependency | undefined;
  wantsRoom: boolean;
}

export function startUnitPlan(state: ClusterState, unit: ValidUnit, moment: Moment): UnitPlan {
  const { now, date } = moment;
  const names = new Map<string, Rules>();
  const instances: Instance[] = [];
  const strays: Instance[] = [];
  const duplicates: AssignmentView[] = [];
  let clash: string | undefined;

  for (const [name, rules] of unit.compiled.instances) {
    const owner = state.ownerOf(name);
    if (owner !== unit) clash ??= `${name} belongs to the older Unit ${owner?.name}`;
    if (owner !== unit || unit.desiredState === 'inactive') continue;
    names.set(name, rules);
    const all = [...state.assignmentsOfInstance(name)].sort((a, b) => compareText(a.name, b.name));
    const fitting = (view: AssignmentView): boolean => !view.retired && Boolean(view.spec.global) === rules.global;
    const active = all.filter(fitting);
    for (const view of all) {
      if (!view.retired && !fitting(view)) strays.push(newInstance(state, unit, name, rules, view));
    }
    if (rules.global) {
      for (const view of active) instances.push(newInstance(state, unit, name, rules, view));
      continue;
    }
    const { current, predecessor, rest } = pickCurrent(active);
    const leftovers = [...all.filter((view) => !fitting(view)), ...rest];
    instances.push({ ...newInstance(state, unit, name, rules, current), predecessor, leftovers });
    duplicates.push(...rest);
  }

  const budget = new DisruptionBudget(state, unit, instances, now);
  const rollout = deriveRollout(state, unit, instances, budget, moment);
  return {
    unit,
    instances,
    names,
    clash,
    strays,
    duplicates,
    budget,
    rollout,
    reschedule: trackReschedules(unit, instances, date),
    spread: new Spread(unit.compiled.rules.spreadBy, instances),
    dependency: unmetDependency(state, unit, rollout.revision),
    wantsRoom: false,
  };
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
