/** Whether the instances that have taken a change bear it out. */

import { type AssignmentSpec, type AssignmentStatus, currentStatus } from '../../crd/assignment.ts';
import { answersRestart } from '../../crd/job.ts';
import { isRotation } from '../../crd/secret.ts';
import { UNIT_DEFAULTS } from '../../crd/unit.ts';
import { isJob } from '../../unit/workload.ts';
import { isUnjudged } from '../state/assignment-view.ts';
import { failureOf, type Instance, isSkipped } from '../state/instance.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import type { DisruptionBudget } from './disruption-budget.ts';

/** So many crashes fail a rollout, however briefly each keeps the instance down. */
const CRASHES_ON_TRIAL = 2;

interface Trial {
  /** The instances that have failed it and why, the plainest causes first. */
  readonly failures: ReadonlyMap<Instance, string>;
  /** When the first of the others runs out of time. */
  readonly deadline?: number | undefined;
}

export function judgeTrial(
  { spec, compiled }: ValidUnit,
  watched: readonly Instance[],
  budget: DisruptionBudget,
  now: number,
): Trial {
  const failures = new Map<Instance, string>();
  const note = (instance: Instance, message: string | undefined): void => {
    if (message && !failures.has(instance)) failures.set(instance, message);
  };
  for (const instance of watched) note(instance, failureOf(instance));
  if (isJob(compiled)) return { failures };
  const where = ({ name, machine }: Instance): string => `${name} on ${machine?.name}`;
  for (const each of watched.filter(hasCrashed)) note(each, `${where(each)} keeps failing: ${detailOf(each)}`);

  const seconds = spec.update?.progressDeadlineSeconds ?? UNIT_DEFAULTS.progressDeadlineSeconds;
  let deadline: number | undefined;
  for (const each of watched) {
    if (isSkipped(each) || isStaged(each) || isUnjudged(each.current?.assignment) || budget.isAvailable(each)) continue;
    const dueAt = budget.awaitedSince(each) + seconds * 1000;
    const { readySince, brokenAt } = each.current ?? {};
    // One that is Ready may take its minReadySeconds, but after a break it gets no second try past the deadline.
    if ((readySince === undefined || brokenAt !== undefined) && (readySince ?? now) >= dueAt)
      note(each, [`${where(each)} was not Ready within ${seconds} s`, detailOf(each)].filter(Boolean).join(': '));
    if (dueAt > now) deadline = Math.min(dueAt, deadline ?? dueAt);
  }
  return { failures, deadline };
}

export function hasCrashed({ current }: Instance): boolean {
  const status = current && currentStatus(current.assignment);
  // Until the agent has started the new run, the counts are those of the one before.
  if (!current || !status || !runsAsAsked(current.spec, status) || !answersRestart(status, current.spec)) return false;
  return (status.restarts ?? 0) > 0 && (status.failures ?? 0) >= CRASHES_ON_TRIAL;
}

function detailOf({ current }: Instance): string | undefined {
  const status = current && currentStatus(current.assignment);
  return status?.message ?? status?.lastCrash;
}

function runsAsAsked(spec: AssignmentSpec, status: AssignmentStatus | undefined): boolean {
  return status?.revision === spec.revision && !isRotation(status.secretsVersion, spec.secretsVersion);
}

/** Whether its new revision or secrets lie on disk while the old ones still run. */
export function isStaged({ current }: Instance): boolean {
  return current?.spec.staged === true && !runsAsAsked(current.spec, current.assignment.status);
}
