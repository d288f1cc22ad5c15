/** Brings the Assignments that stay where they are in line with their Unit. */

import type { AssignmentSpec } from '../../crd/assignment.ts';
import type { LossPolicy } from '../../crd/unit.ts';
import { isStaged } from '../rollout/rollout.ts';
import { runToHand } from '../rollout/run-request.ts';
import { claimsOf, settingsOf } from '../round/assignment-spec.ts';
import { alreadyHas, type Round } from '../round/round.ts';
import type { UnitPlan } from '../round/unit-plan.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import { currentJobRecord, type Instance, isJobUnderway } from '../state/instance.ts';
import { evictionFailure } from './neighbours.ts';
import { featureFailure } from './selectors.ts';

type Run = Partial<Pick<AssignmentSpec, 'revision' | 'restart' | 'run' | 'resumes' | 'staged' | 'desiredState'>>;

/** Call it as soon as the instance's place is decided, so that what it now claims is not promised to another. */
export function updateInPlace(
  round: Round,
  instance: Instance,
  policy: LossPolicy = instance.unit.onMachineLoss,
): void {
  const unitPlan = round.planOf(instance);
  const { current, unit } = instance;
  if (!current || round.hasActionFor(current)) {
    if (current?.spec.desiredState === 'loaded') instance.pending ??= unitPlan.dependency;
    return;
  }
  if (unit.spec.suspend) {
    instance.current = round.update(current, { suspended: true }, 'the Unit is suspended');
    return;
  }
  const run = nextRun(round, unitPlan, instance, current);
  if (run.desiredState || unit.desiredState !== 'launched') run.resumes = undefined;
  const requested = runToHand(instance, run.revision ?? current.spec.revision);
  if (requested !== undefined) run.run = requested;
  // A signed revision includes the terms among these settings, so the two change together.
  const settingsWait =
    unit.compiled.revision.signed !== undefined &&
    (run.revision ?? current.spec.revision) !== unit.compiled.revisionName;
  const settings = settingsWait ? { unit: unit.name, suspended: undefined } : settingsOf(instance, policy);
  const claims = grantedClaims(round, instance, current);
  if ([settings, claims, run].every((fields) => alreadyHas(current.spec, fields))) return;
  instance.current = round.update(current, { ...settings, ...claims, ...run }, describe(current, run));
}

function grantedClaims({ state }: Round, instance: Instance, current: AssignmentView): Partial<AssignmentSpec> {
  const { machine, misplaced } = instance;
  if (!machine?.live || currentJobRecord(instance)) return {};
  const claims = claimsOf(instance);
  if (!misplaced) return claims;
  // While it waits to leave for some other reason, its Conflicts already bind newcomers.
  return evictionFailure(state, instance, current, machine) ? {} : { conflicts: claims.conflicts };
}

/** What it should run next: nothing new, until its dependencies, its agent, the rollout and the budget all allow. */
function nextRun(
  round: Round,
  { rollout, budget, dependency }: UnitPlan,
  instance: Instance,
  { spec }: AssignmentView,
): Run {
  const { unit, machine } = instance;
  const stopping = unit.desiredState === 'loaded' && spec.desiredState === 'launched';
  const starting = unit.desiredState === 'launched' && spec.desiredState === 'loaded';
  // A request that was never carried out must not be at some later stop.
  if (stopping) return { desiredState: 'loaded', run: undefined };
  const { revision } = rollout;
  const restart = unit.restart ?? spec.restart;
  const manual =
    unit.spec.update?.strategy === 'manual' && rollout.state !== 'reverting' && unit.desiredState === 'launched';
  const outdated = revision !== spec.revision || restart !== spec.restart || (isStaged(instance) && !manual);
  if (!starting && !outdated) return {};
  if (dependency && rollout.state !== 'reverting') {
    instance.pending ??= dependency;
    const resumed = starting && spec.resumes && !instance.misplaced ? dependency.meanwhile : undefined;
    return resumed ? { desiredState: 'launched', revision: resumed } : {};
  }
  const unsupported = machine && featureFailure(rollout, machine);
  if (unsupported) {
    instance.pending ??= { reason: 'UnsupportedFeature', message: `${machine.name} ${unsupported.one}` };
    return {};
  }
  if (starting) return instance.misplaced ? {} : { desiredState: 'launched', revision, restart, staged: undefined };

  // While the old copy of a move still serves, the new one can change for free.
  const free = instance.predecessor !== undefined || currentJobRecord(instance) !== undefined || !round.paced;
  if (rollout.state === 'halted' || instance.misplaced || !machine?.live || isJobUnderway(instance)) return {};
  const stage: Run = manual ? { revision, staged: revision !== spec.revision || spec.staged } : {};
  if (manual && restart === spec.restart) return stage;
  if (!free && !budget.mayDisturb(instance)) return stage;
  if (!instance.predecessor) budget.disturb(instance);
  return { revision, restart, staged: undefined };
}

function describe({ spec }: AssignmentView, run: Run): string {
  if (run.desiredState) return `the desired state is ${run.desiredState}`;
  if (run.revision && run.revision !== spec.revision)
    return run.staged ? 'a new revision is staged' : 'its revision changed';
  if (run.run && run.run !== spec.run) return 'a run was requested';
  return run.restart && run.restart !== spec.restart ? 'a restart was requested' : 'its settings changed';
}
