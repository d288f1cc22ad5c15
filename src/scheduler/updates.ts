/** Brings the Assignments that stay where they are in line with their Unit. */
import type { AssignmentSpec } from '../crd/assignment.ts';
import type { LossPolicy } from '../crd/unit.ts';
import { claimsOf, termsOf } from './assignment-spec.ts';
import { currentRecord, type Instance, isJobUnderway } from './instance.ts';
import { evictionMisfit } from './neighbours.ts';
import { isStaged } from './rollout.ts';
import type { Roster } from './roster.ts';
import { alreadyHas, type Round } from './round.ts';
import type { Placed } from './state/placed.ts';

type Run = Partial<Pick<AssignmentSpec, 'revision' | 'restart' | 'staged' | 'desiredState'>>;

/** Call it as soon as the instance's place is decided, so that what it now claims is not promised to another. */
export function updateInPlace(
  round: Round,
  instance: Instance,
  policy: LossPolicy = instance.unit.onMachineLoss,
): void {
  const roster = round.rosterOf(instance);
  const { holder, unit } = instance;
  if (!holder || round.hasActionFor(holder)) {
    if (holder?.spec.desiredState === 'loaded') instance.note ??= roster.dependency;
    return;
  }
  if (unit.spec.suspend) {
    instance.holder = round.update(holder, { suspended: true }, 'the Unit is suspended');
    return;
  }
  const run = nextRun(round, roster, instance, holder);
  // A signature ties the terms to the revision, so the two change together.
  const termsWait =
    unit.spec.signature !== undefined && (run.revision ?? holder.spec.revision) !== unit.compiled.revisionName;
  const terms = termsWait ? { unit: unit.name, suspended: undefined } : termsOf(instance, policy);
  const claims = grantedClaims(round, instance, holder);
  if ([terms, claims, run].every((fields) => alreadyHas(holder.spec, fields))) return;
  instance.holder = round.update(holder, { ...terms, ...claims, ...run }, describe(holder, run));
}

function grantedClaims({ state }: Round, instance: Instance, holder: Placed): Partial<AssignmentSpec> {
  const { machine, misplaced } = instance;
  if (!machine?.live || currentRecord(instance)) return {};
  const claims = claimsOf(instance);
  if (!misplaced) return claims;
  // While it waits to leave for some other reason, its Conflicts already bind newcomers.
  return evictionMisfit(state, instance, holder, machine) ? {} : { conflicts: claims.conflicts };
}

/** What it should run next: nothing new, until its dependencies, the rollout and the pace all allow. */
function nextRun(round: Round, { rollout, pace, dependency }: Roster, instance: Instance, { spec }: Placed): Run {
  const { unit, machine } = instance;
  const stopping = unit.desiredState === 'loaded' && spec.desiredState === 'launched';
  const starting = unit.desiredState === 'launched' && spec.desiredState === 'loaded';
  if (stopping) return { desiredState: 'loaded' };
  const { revision } = rollout;
  const restart = unit.restart ?? spec.restart;
  const manual = unit.spec.update?.strategy === 'manual' && !rollout.reverting && unit.desiredState === 'launched';
  const outdated = revision !== spec.revision || restart !== spec.restart || (isStaged(instance) && !manual);
  if (!starting && !outdated) return {};
  if (dependency && !rollout.reverting) {
    instance.note ??= dependency;
    return {};
  }
  if (starting) return instance.misplaced ? {} : { desiredState: 'launched', revision, restart, staged: undefined };

  // While the old copy of a move still serves, the new one can change for free.
  const free = instance.predecessor !== undefined || currentRecord(instance) !== undefined || !round.paced;
  if (rollout.halted || instance.misplaced || !machine?.live || isJobUnderway(instance)) return {};
  const stage: Run = manual ? { revision, staged: revision !== spec.revision || spec.staged } : {};
  if (manual && restart === spec.restart) return stage;
  if (!free && !pace.mayDisturb(instance)) return stage;
  if (!instance.predecessor) pace.disturb(instance);
  return { revision, restart, staged: undefined };
}

function describe({ spec }: Placed, run: Run): string {
  if (run.desiredState) return `the desired state is ${run.desiredState}`;
  if (run.revision && run.revision !== spec.revision)
    return run.staged ? 'a new revision is staged' : 'its revision changed';
  return run.restart && run.restart !== spec.restart ? 'a restart was requested' : 'its settings changed';
}
