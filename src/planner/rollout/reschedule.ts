import { currentStatus } from '../../crd/assignment.ts';
import { timestamp } from '../../crd/conditions.ts';
import { type Scheduling, UNIT_DEFAULTS } from '../../crd/unit.ts';
import { currentJobRecord, type Instance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

const MAX_AVOIDED = 50;
const MAX_DOUBLINGS = 6;

type Avoided = NonNullable<Scheduling['avoid']>[number];

/** The machines that a Unit keeps away from. They are kept in its status, so that a new leader knows them too. */
export interface RescheduleTracker {
  /** Stored and in force. An instance leaves a machine only once that is here, or it could come straight back. */
  readonly avoided: ReadonlyMap<string, Avoided>;
  /** What the status should hold next. */
  readonly avoid: Avoided[];
  readonly count: number;
}

export function trackReschedules(unit: ValidUnit, instances: readonly Instance[], date: Date): RescheduleTracker {
  const { avoid: stored = [], setbacks = 0 } = unit.status?.scheduling ?? {};
  const avoided = new Map(
    stored.filter(({ until }) => Date.parse(until) > date.getTime()).map((each) => [each.machine, each]),
  );
  const seconds =
    (unit.spec.reschedule?.backoffSeconds ?? UNIT_DEFAULTS.backoffSeconds) * 2 ** Math.min(setbacks, MAX_DOUBLINGS);
  const next = new Map(avoided);
  for (const instance of unit.compiled.rules.global ? [] : instances) {
    const reason = rescheduleReason(instance);
    const machine = instance.machine?.name;
    if (!reason || !machine || next.has(machine) || next.size >= MAX_AVOIDED) continue;
    next.set(machine, { machine, reason, until: timestamp(new Date(date.getTime() + (seconds + 1) * 1000)) });
  }
  return { avoided, avoid: [...next.values()], count: setbacks + (next.size > avoided.size ? 1 : 0) };
}

/** Why this instance should try another machine, if it should. */
export function rescheduleReason(instance: Instance): string | undefined {
  const { name, unit, current, machine } = instance;
  const status = current && machine?.live ? currentStatus(current.assignment) : undefined;
  if (status?.outcome === 'Refused') return `refused ${name}: ${status.message ?? status.reason}`;
  const limit = unit.spec.reschedule?.afterFailures;
  const failures = status?.outcome === 'Failed' && !currentJobRecord(instance) ? (status.failures ?? 0) : 0;
  return limit !== undefined && failures >= limit
    ? `saw ${name} fail ${limit === 1 ? 'once' : `${limit} times`}`
    : undefined;
}
