/** Brings the Assignments that stay where they are in line with their Unit. */

import type { AssignmentSpec } from '../../crd/assignment.ts';
import { hasReason } from '../../crd/reasons.ts';
import { isRotation } from '../../crd/secret.ts';
import type { LossPolicy } from '../../crd/unit.ts';
import { runToHand } from '../rollout/run-request.ts';
import { claimsOf, settingsOf, type Terms, termsOf } from '../round/assignment-spec.ts';
import { dataElsewhere, nextTie, replacedBy } from '../round/binding.ts';
import { alreadyHas, type Round } from '../round/round.ts';
import { artifactsToKeep, sealingOf } from '../round/supplies.ts';
import { tiesOf } from '../round/ties.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import { whyFrozen } from '../state/frozen.ts';
import { currentJobRecord, type Instance, isDormant } from '../state/instance.ts';
import { mustNotStart } from './confinement.ts';
import { evictionFailure } from './neighbours.ts';
import { hasTurn, nextRun, type Run, takeTurn } from './next-run.ts';
import { renameInTurn } from './renames.ts';
import { nextStop } from './stops.ts';

/** Call it as soon as the instance's place is decided, so that what it now claims is not promised to another. */
export function updateInPlace(round: Round, instance: Instance, ties = tiesOf([instance])): void {
  const unitPlan = round.planOf(instance);
  const { current, machine, unit } = instance;
  const frozen = whyFrozen(round.state, current);
  if (frozen) {
    if (!frozen.harmless) instance.pending = frozen;
    return;
  }
  const host = hasReason(current?.assignment.status, 'DataElsewhere') && current?.spec.binding?.machineID;
  if (host && machine && host !== machine.facts.id) {
    const bound =
      [instance, ...ties.bound].find(
        (each) => each.current?.spec.binding?.since !== undefined && each.current.spec.binding.machineID === host,
      ) ?? instance;
    instance.pending = dataElsewhere(bound, machine.name, replacedBy(machine, host));
  }
  if (!current || round.hasActionFor(current)) {
    if (current?.spec.desiredState === 'loaded') instance.pending ??= unitPlan.dependency;
    return;
  }
  if (unit.spec.suspend && !current.retired) {
    instance.current = round.update(current, { suspended: true }, 'the Unit is suspended');
    return;
  }
  if (!current.retired && mustNotStart(round.state, instance)) {
    instance.current = round.update(current, { suspended: true }, 'another machine has later data');
    return;
  }
  const stop = current.retired ? undefined : nextStop(round, instance, current);
  const stopping = stop !== undefined && unit.desiredState === 'loaded';
  if (!stopping && renameInTurn(round, instance)) return;
  const wanted: Run = stopping ? {} : nextRun(round, instance, current);
  const { policy, awaitedHost } = ties;
  const terms = grantedTerms(round, instance, current, { ...wanted, ...stop }, policy);
  // A signed revision includes the terms, so the two change together.
  const run: Run = { ...(terms || !unit.compiled.revision.signed ? wanted : {}), ...stop };
  if (run.revision === unit.compiled.revisionName) unitPlan.rollout.canaries?.add(instance);
  if (run.desiredState || unit.desiredState !== 'launched') run.resumes = undefined;
  const requested = runToHand(instance, run.revision ?? current.spec.revision);
  if (requested !== undefined) run.run = requested;
  const settings = settingsOf(unit);
  const binding = nextTie(round, instance, policy, awaitedHost);
  const claims = grantedClaims(round, instance, current);
  const supplies = suppliesOf(round, instance, current, run);
  if ([{ binding }, settings, terms ?? {}, claims, run, supplies].every((fields) => alreadyHas(current.spec, fields)))
    return;
  const changes = { binding, ...settings, ...terms, ...claims, ...run, ...supplies };
  instance.current = round.update(current, changes, describe(current, run));
}

function suppliesOf(round: Round, instance: Instance, current: AssignmentView, run: Run): Partial<AssignmentSpec> {
  const { spec, retired } = current;
  const { revision = spec.revision, secretsVersion = spec.secretsVersion } = run;
  const next = { machine: spec.machine, revision, secretsVersion };
  const sealing = retired ? {} : sealingOf(round.state, instance.unit, next, spec);
  return revision === spec.revision
    ? sealing
    : { ...sealing, keepArtifacts: artifactsToKeep(round, instance, current) };
}

/** Undefined while they wait their turn: a fence or `persistent` rewrites the unit's files, which can stop it. */
function grantedTerms(
  round: Round,
  instance: Instance,
  current: AssignmentView,
  run: Run,
  policy: LossPolicy,
): Partial<Terms> | undefined {
  const { unit, machine } = instance;
  const { spec } = current;
  const { revision = spec.revision } = run;
  if (unit.compiled.revision.signed && revision === spec.revision && revision !== unit.compiled.revisionName) return {};
  const terms = termsOf(round.state, unit, policy, revision);
  const same = terms.fenceGraceSeconds === spec.fenceGraceSeconds && terms.persistent === spec.persistent;
  if (same || run.desiredState || !machine?.live || isDormant(current)) return terms;
  if (hasTurn(round, instance)) {
    takeTurn(round, instance);
    return terms;
  }
  const message = 'waits its turn to take the new onMachineLoss or persistent (maxUnavailable)';
  instance.pending ??= { reason: 'RollingOut', message };
  return undefined;
}

function grantedClaims({ state }: Round, instance: Instance, current: AssignmentView): Partial<AssignmentSpec> {
  const { machine, misplaced } = instance;
  if (!machine?.live || currentJobRecord(instance)) return {};
  const claims = claimsOf(instance);
  if (!misplaced) return claims;
  // While it waits to leave for some other reason, its Conflicts already bind newcomers.
  return evictionFailure(state, instance, current, machine) ? {} : { conflicts: claims.conflicts };
}

function describe({ spec }: AssignmentView, run: Run): string {
  if (run.desiredState) return `the desired state is ${run.desiredState}`;
  if (run.revision && run.revision !== spec.revision)
    return run.staged ? 'a new revision is staged' : 'its revision changed';
  if (isRotation(spec.secretsVersion, run.secretsVersion)) return 'a secret changed';
  if (run.stop && run.stop !== spec.stop) return 'a stop was requested';
  if (run.reload && run.reload !== spec.reload) return 'a reload was requested';
  if (run.run && run.run !== spec.run) return 'a run was requested';
  return run.restart && run.restart !== spec.restart ? 'a restart was requested' : 'its settings changed';
}
