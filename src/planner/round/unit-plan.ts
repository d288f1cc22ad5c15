import { type UnmetDependency, unmetDependency } from '../rollout/dependencies.ts';
import { DisruptionBudget } from '../rollout/disruption-budget.ts';
import { type RescheduleTracker, trackReschedules } from '../rollout/reschedule.ts';
import { deriveRollout, type Rollout } from '../rollout/rollout.ts';
import { unmetSecret } from '../rollout/supplies.ts';
import { type TransitLedger, trackTransit } from '../rollout/transit.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { seatOf } from '../state/instance.ts';
import type { Moment } from '../state/moment.ts';
import type { Roster } from '../state/roster.ts';
import { Spread } from '../state/spread.ts';
import type { ValidUnit } from '../state/unit-view.ts';

/** One Unit during one round of planning: its instances, and what holds for all of them. */
export interface UnitPlan extends Roster {
  readonly unit: ValidUnit;
  readonly budget: DisruptionBudget;
  readonly rollout: Rollout;
  readonly reschedule: RescheduleTracker;
  readonly transit: TransitLedger;
  readonly spread: Spread;
  readonly dependency: UnmetDependency | undefined;
  /** Other Units that hold up one of its instances. */
  readonly awaits: Set<string>;
  /** For a global unit, the machines that its rules ask for and that can have no copy now. */
  readonly unserved: Set<string>;
  /** For a global unit, as the status should hold it next. */
  matchedRules: string | undefined;
  wantsRoom: boolean;
}

/** It changes nothing in the state, but notes which secrets the Unit needs. */
export function startUnitPlan(state: ClusterState, unit: ValidUnit, roster: Roster, moment: Moment): UnitPlan {
  const { instances, part, names, clash, strays, surplus, duplicates } = roster;
  const budget = new DisruptionBudget(state, unit, roster, moment.now);
  const rollout = deriveRollout(state, unit, roster, budget, moment);
  if (rollout.state === 'progressing') for (const instance of rollout.passedOver) budget.passOver(instance);
  const secret = unmetSecret(state, unit, rollout.revision);
  return {
    unit,
    instances,
    part,
    names,
    clash,
    strays,
    surplus,
    duplicates,
    budget,
    rollout,
    reschedule: trackReschedules(unit, instances, moment.date),
    transit: trackTransit(state, unit, instances),
    spread: spreadOf(unit, roster),
    dependency: unmetDependency(state, unit, rollout.revision) ?? secret,
    awaits: new Set(),
    unserved: new Set(),
    matchedRules: undefined,
    wantsRoom: false,
  };
}

function spreadOf({ compiled }: ValidUnit, { instances, part }: Roster): Spread {
  const spread = new Spread(compiled.rules.spreadBy, part?.census.spread);
  for (const instance of instances)
    if (!part?.census.isResting(seatOf(instance))) spread.shift(undefined, instance.machine);
  return spread;
}
