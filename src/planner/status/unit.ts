/** What a Unit's status should say after a round. */

import { type Assignment, currentStatus } from '../../crd/assignment.ts';
import type { Finding, Health } from '../../crd/conditions.ts';
import type { AvailableReason } from '../../crd/reasons.ts';
import type { UnitStatus } from '../../crd/unit.ts';
import { fleetingRequirement, remoteRequirement } from '../rollout/dependencies.ts';
import { maxUnavailableOf } from '../rollout/disruption-budget.ts';
import { historyOf } from '../rollout/history.ts';
import { keptOf } from '../rollout/kept-instances.ts';
import { haltOf, isUpdated } from '../rollout/rollout.ts';
import { endpointWarnings, rotationWarning, secretWarning } from '../rollout/supplies.ts';
import { isStaged } from '../rollout/trial.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { keysOf } from '../state/config-maps.ts';
import {
  asksForImpossibleReload,
  countOf,
  currentJobRecord,
  failureOf,
  type Instance,
  isReady,
  isServing,
  isSkipped,
} from '../state/instance.ts';
import type { UnitView, ValidUnit } from '../state/unit-view.ts';
import { clip, judgeReady, stalled, working } from './ready.ts';
import { hasFailedElsewhere, reportRuns } from './runs.ts';

/** With these bounds a status stays small, however many instances there are. */
const MAX_PENDING = 10;
const MAX_WARNINGS = 20;

const RELOAD_IGNORED = 'the reload request is ignored: the service has neither ExecReload= nor Type=notify-reload';

export interface UnitReport {
  readonly name: string;
  readonly uid: string;
  readonly health: Health;
  readonly available: Finding<AvailableReason>;
  /** All but the conditions, which follow from those two. */
  readonly status: UnitStatus;
  /** Every instance that waits, unlike the status. */
  readonly pending: readonly { readonly unit: string; readonly reason: string }[];
  /** The Assignment for which it is about to call a rollout failed, as the planner knows it. */
  readonly blamed?: Assignment | undefined;
}

/** For a Unit that is invalid, or whose edit is refused as a whole. What it runs stays as it is. */
export function reportUnplanned(unit: UnitView, problem: string): UnitReport {
  const { name, object, status, restart, requests, valid } = unit;
  const { uid, generation } = object.metadata;
  const scheduling = { ...status?.scheduling, restart, requests, pending: undefined };
  const waits = unit.borrowed?.complete === false && unit.borrowed.trouble === problem;
  const health = waits
    ? working('WaitingForConfigMap', problem)
    : stalled(valid ? 'RenameRefused' : 'Invalid', problem);
  const available = {
    type: 'Available',
    status: 'Unknown',
    reason: 'Invalid',
    message: 'its instances are not judged',
  } as const;
  const pending = unit.valid ? [{ unit: unit.compiled.unitName, reason: problem }] : [];
  return { name, uid, health, available, status: { observedGeneration: generation, scheduling }, pending };
}

export function reportUnit(state: ClusterState, unitPlan: UnitPlan, date: Date): UnitReport {
  const { unit, rollout, reschedule } = unitPlan;
  const { compiled } = unit;
  const isLost = (instance: Instance): boolean => instance.machine?.live === false && !currentJobRecord(instance);
  const present = unitPlan.instances.filter(({ current, pending }) => !compiled.rules.global || current || pending);
  // A global unit's copies are counted apart where the machine is lost or the Condition unmet.
  const skipped = compiled.rules.global ? countOf(present, isSkipped) : 0;
  const counted = compiled.rules.global ? present.filter((each) => !isLost(each) && !isSkipped(each)) : present;
  const health = judgeReady(state, unitPlan, counted, skipped);
  const waiting = [...present, ...unitPlan.strays, ...unitPlan.surplus].flatMap(({ name, pending }) =>
    pending ? { unit: name, reason: clip(pending.message) } : [],
  );
  const warnings = [
    ...compiled.warnings,
    unit.borrowed?.trouble ?? [],
    remoteRequirement(state, unit, present) ?? [],
    fleetingRequirement(state, unit) ?? [],
    secretWarning(state, unit) ?? [],
    endpointWarnings(state, unit),
    hostWarnings(present),
  ].flat();
  if (asksForImpossibleReload(unit)) warnings.push(RELOAD_IGNORED);
  const count = (test: (instance: Instance) => unknown): number => countOf(counted, test);
  const serving = count((instance) => isServing(state, instance) && !hasFailedElsewhere(instance));
  const failure = haltOf(rollout);
  const unrotated = failure && rotationWarning(state, unit, counted);
  if (unrotated) warnings.push(unrotated);
  const status: UnitStatus = {
    observedGeneration: unit.object.metadata.generation,
    unitName: compiled.unitName,
    desired: countOf(counted),
    replicas: count(({ current }) => current),
    updated: count((instance) => isUpdated(instance) && !isStaged(instance)),
    ready: count((instance) => isReady(instance) && !hasFailedElsewhere(instance)),
    serving,
    failed: count((instance) => failureOf(instance) ?? hasFailedElsewhere(instance)),
    skipped: skipped || undefined,
    restarts: counted.reduce(
      (sum, { current, weight }) => sum + weight * (current?.assignment.status?.restarts ?? 0),
      0,
    ),
    lost: present.filter(isLost).length,
    ...reportRuns(state, unit, counted),
    warnings: orNothing(warnings),
    scheduling: {
      ...unit.status?.scheduling,
      revision: compiled.revisionName,
      borrowed: unit.borrowed && keysOf(unit.borrowed),
      restart: unit.restart,
      requests: unit.requests,
      history: historyOf(unit, date),
      matchedRules: unitPlan.matchedRules,
      kept: keptOf(unit, unitPlan),
      inTransit: orNothing(unitPlan.transit.entries),
      lastGoodRevision: rollout.lastGoodRevision,
      probation: rollout.probation,
      failedRollout: failure && { ...failure, message: clip(failure.message) },
      pending: orNothing(waiting.slice(0, MAX_PENDING)),
      avoid: orNothing(reschedule.avoid),
      setbacks: health.state === 'ready' && reschedule.avoid.length === 0 ? undefined : reschedule.count || undefined,
    },
  };
  const blamed = 'blamed' in rollout ? rollout.blamed : undefined;
  const available = availability(unit, serving, countOf(counted));
  return { name: unit.name, uid: unit.object.metadata.uid, health, available, status, pending: waiting, blamed };
}

function availability(unit: ValidUnit, serving: number, total: number): Finding<AvailableReason> {
  const enough = serving > 0 && total - serving <= maxUnavailableOf(unit, total);
  const reason = enough ? 'Serving' : serving > 0 ? 'TooFewServing' : 'NoneServing';
  return { type: 'Available', status: enough ? 'True' : 'False', reason, message: `${serving}/${total} serving` };
}

/** Each once, with the first machine that has it: hosts differ in what their systemd knows. */
function hostWarnings(instances: readonly Instance[]): string[] {
  const found = new Map<string, string>();
  for (const { current, unit } of instances) {
    if (current?.spec.revision !== unit.compiled.revisionName) continue;
    for (const warning of currentStatus(current.assignment)?.warnings ?? [])
      if (!found.has(warning) && found.size < MAX_WARNINGS) found.set(warning, current.spec.machine);
  }
  return [...found].map(([warning, machine]) => clip(`on ${machine}, ${warning}`));
}

function orNothing<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
