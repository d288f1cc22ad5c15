/** What a Unit's status says of its instances' runs. */
import { compareText } from '../../crd/json.ts';
import type { UnitStatus } from '../../crd/unit.ts';
import { isJob } from '../../unit/workload.ts';
import { hasOlderAgent, reportRunRequest } from '../rollout/run-request.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instance } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';

type Runs = Pick<UnitStatus, 'lastRun' | 'runningSince' | 'lastSuccessTime' | 'nextElapse' | 'runRequest'>;

export function reportRuns(state: ClusterState, unit: ValidUnit, instances: readonly Instance[]): Runs {
  const job = isJob(unit.compiled);
  const statuses = instances.flatMap(({ current }) => current?.assignment.status ?? []);
  const live = instances.flatMap(({ current, machine }) => (machine?.live && current?.assignment.status) || []);
  const triggers = job
    ? instances.flatMap(({ rules }) => rules.machineOf.flatMap((name) => [...state.assignmentsOfInstance(name)]))
    : [];
  const timers = [...live, ...triggers.flatMap(({ retired, assignment }) => (!retired && assignment.status) || [])];
  const runs = instances.flatMap((instance) => lastRunOf(instance) ?? []);
  const failed = runs.filter(({ result }) => result === 'Failed');
  const byEnd = (failed.length > 0 ? failed : runs).sort((a, b) => compareText(a.endTime ?? '', b.endTime ?? ''));
  const times = (all: (string | undefined)[]): string[] => all.filter((time) => time !== undefined).sort();
  return {
    lastRun: byEnd.at(-1),
    runningSince: times(live.map(({ runningSince }) => runningSince))[0],
    lastSuccessTime: times([unit.status, ...statuses].map((status) => status?.lastSuccessTime)).at(-1),
    nextElapse: times(timers.map(({ nextElapse }) => nextElapse))[0],
    runRequest: reportRunRequest(unit, instances),
  };
}

function lastRunOf(instance: Instance): UnitStatus['lastRun'] {
  const own = instance.current?.assignment.status?.lastRun;
  return own && !hasOlderAgent(instance) ? { ...own, instance: instance.name } : inheritedRun(instance);
}

/** The last run of a timer's job that has moved since: its new machine knows nothing of it. */
export function inheritedRun(instance: Instance): UnitStatus['lastRun'] {
  const { name, unit, current } = instance;
  const stored = unit.status?.lastRun;
  if (stored?.instance !== name || current?.assignment.status?.lastRun || hasOlderAgent(instance)) return undefined;
  return unit.desiredState === 'loaded' && isJob(unit.compiled) && !unit.compiled.rules.global ? stored : undefined;
}

export function hasFailedElsewhere(instance: Instance): boolean {
  const run = inheritedRun(instance);
  return run?.result === 'Failed' && run.triggered === true;
}
