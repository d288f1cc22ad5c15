/** What an Assignment that stays should run next: nothing new, until everything that has a say allows it. */

import type { AssignmentSpec } from '../../crd/assignment.ts';
import { isRotation } from '../../crd/secret.ts';
import { changeOf } from '../../unit/change.ts';
import type { ChangeAction } from '../../unit/drivers/driver.ts';
import { haltOf } from '../rollout/rollout.ts';
import { secretsVersionFor } from '../rollout/supplies.ts';
import { isStaged } from '../rollout/trial.ts';
import { mayStart, usableRevision, WAITS_TO_START } from '../round/assignment-spec.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import {
  cannotTry,
  currentJobRecord,
  type Instance,
  isJobUnderway,
  isUnstarted,
  wantedReload,
} from '../state/instance.ts';
import { ownRestart, wantedRestart } from '../state/restart-token.ts';
import { workloadOf } from '../state/revision-view.ts';
import { chargeCollateral } from './collateral.ts';
import { takeTurnToStop } from './removal-pace.ts';
import { featureFailure } from './selectors.ts';

export type Run = Partial<Target & Pick<AssignmentSpec, 'stop' | 'run' | 'resumes' | 'staged' | 'desiredState'>>;

type Target = Pick<AssignmentSpec, 'revision' | 'restart' | 'reload' | 'secretsVersion'>;

export function nextRun(round: Round, instance: Instance, current: AssignmentView): Run {
  const { rollout, dependency } = round.planOf(instance);
  const { unit, name, machine } = instance;
  const { spec } = current;
  const starting = isUnstarted(instance);
  if (rollout.state === 'withdrawing')
    return !starting && takeTurnToStop(round, current) ? { desiredState: 'loaded' } : {};
  const manual =
    unit.spec.update?.strategy === 'manual' && rollout.state !== 'reverting' && unit.desiredState === 'launched';
  const own = ownRestart(unit, name, spec.machine, spec.restart);
  const halt = rollout.state !== 'reverting' && !starting ? haltOf(rollout) : undefined;
  // Whatever holds a revision back, the one that runs needs its secrets before they expire, unless those are to blame.
  const blamed = halt?.secretsVersion !== undefined;
  const secretsVersion = blamed
    ? spec.secretsVersion
    : secretsVersionFor(round.state, unit, spec.revision, spec.secretsVersion);
  const staying = { revision: spec.revision, restart: spec.restart, reload: spec.reload, secretsVersion };
  // A halted rollout hands on nothing else. The restart of one instance is no part of it.
  const target = halt ? { ...staying, restart: own } : targetOf(round, instance, spec);
  const requested = target.restart !== spec.restart || target.reload !== spec.reload;
  const outdated = isNew(target, spec) || (isStaged(instance) && !manual && !halt);
  const lacksSecret = dependency?.reason === 'WaitingForSecret';
  // What has been sealed for it serves for any number of restarts.
  const supplied = !starting && target.revision === spec.revision && spec.secretsVersion !== undefined;
  const waits = dependency && rollout.state !== 'reverting' && !(lacksSecret && supplied);
  const unsupplied = lacksSecret && spec.revision === rollout.revision && spec.secretsVersion === undefined;
  if (waits && (starting || requested || outdated || unsupplied)) {
    instance.pending ??= dependency;
    if (starting) return resume(round, instance, spec);
    const rotates = isNew(staying, spec) && dependency.meanwhile !== undefined && !instance.misplaced;
    return rotates ? update(round, instance, current, staying, manual) : {};
  }
  if (!starting && !requested && !outdated) return {};
  const unsupported = machine && featureFailure(rollout, machine);
  if (unsupported) {
    instance.pending ??= { reason: 'UnsupportedFeature', message: `${machine.name} ${unsupported.one}` };
    return {};
  }
  if (instance.misplaced) return {};
  if (starting) return start(round, instance, spec, target);

  const run = update(round, instance, current, target, manual);
  if (own !== spec.restart && run.restart === undefined)
    instance.pending ??= { reason: 'RollingOut', message: 'waits its turn to restart (maxUnavailable)' };
  return run;
}

/** After a failover, it starts on the revision that it ran while the spec's has to wait. */
function resume(round: Round, instance: Instance, spec: AssignmentSpec): Run {
  const resumed = spec.resumes && !instance.misplaced ? round.planOf(instance).dependency?.meanwhile : undefined;
  if (!resumed) return {};
  const revision = instance.successor ? spec.revision : usableRevision(round.state, instance, resumed);
  return { desiredState: 'launched', revision, stop: undefined };
}

function isNew({ revision, secretsVersion }: Target, spec: AssignmentSpec): boolean {
  return revision !== spec.revision || isRotation(spec.secretsVersion, secretsVersion);
}

function targetOf(round: Round, instance: Instance, spec: AssignmentSpec): Target {
  const { unit, name, successor } = instance;
  const { revision, canaries, fallback } = round.planOf(instance).rollout;
  const stays = successor !== undefined || canaries?.admits(instance) === false;
  // It may have been handed any revision while it was stopped.
  const kept =
    !successor && isUnstarted(instance) && fallback ? usableRevision(round.state, instance, fallback) : spec.revision;
  // Under the manual strategy, the restart request is what renames it.
  const awaitsRename = successor !== undefined && !canaries && !isUnstarted(instance);
  const next = stays ? kept : usableRevision(round.state, instance, revision);
  return {
    revision: next,
    secretsVersion: secretsVersionFor(round.state, unit, next, spec.secretsVersion),
    restart: awaitsRename
      ? ownRestart(unit, name, spec.machine, spec.restart)
      : (wantedRestart(unit, name, spec.machine, spec.restart) ?? spec.restart),
    reload: wantedReload(unit) ?? spec.reload,
  };
}

function start(round: Round, instance: Instance, { resumes }: AssignmentSpec, target: Target): Run {
  const unitPlan = round.planOf(instance);
  if (cannotTry(instance.unit, instance.machine)) return {};
  if (!resumes && !mayStart(round, unitPlan)) {
    instance.pending ??= WAITS_TO_START;
    return {};
  }
  if (instance.machine?.live) unitPlan.budget.start(instance);
  return { desiredState: 'launched', ...target, staged: undefined, stop: undefined };
}

function update(round: Round, instance: Instance, current: AssignmentView, target: Target, manual: boolean): Run {
  const { spec } = current;
  if (!instance.machine?.live || isJobUnderway(instance) || cannotTry(instance.unit, instance.machine)) return {};
  const stage: Run = manual
    ? { revision: target.revision, secretsVersion: target.secretsVersion, staged: isNew(target, spec) || spec.staged }
    : {};
  const onlyStages = manual && target.restart === spec.restart;
  if (onlyStages && target.reload === spec.reload) return stage;
  const run = { ...target, staged: onlyStages ? stage.staged : undefined };

  const older = !instance.machine.knowsChanges;
  if (older && needsReload(round.state, instance, current, run)) {
    instance.pending ??= { reason: 'UnsupportedFeature', message: `${spec.machine} lacks an agent that can reload` };
    return stage;
  }
  if (!hasTurn(round, instance)) return stage;
  const action = actionOf(round.state, instance, current, run);
  const restarts = action === 'restart' || (older && action !== undefined && action !== 'rerun');
  const hindrance = restarts ? chargeCollateral(round, 'restart', [instance]) : undefined;
  instance.pending ??= hindrance;
  if (hindrance) return stage;
  takeTurn(round, instance);
  return run;
}

/** While the old copy of a move still serves, the new one can change for free. */
export function hasTurn(round: Round, instance: Instance): boolean {
  const free = instance.predecessor !== undefined || currentJobRecord(instance) !== undefined || !round.paced;
  return free || round.planOf(instance).budget.mayDisturb(instance);
}

export function takeTurn(round: Round, instance: Instance): void {
  if (!instance.predecessor) round.planOf(instance).budget.disturb(instance);
}

/** Whether only a reload would do. A restart answers a reload request too. */
function needsReload(state: ClusterState, instance: Instance, current: AssignmentView, run: Run & Target): boolean {
  const requested = run.reload !== current.spec.reload;
  if (!requested && !instance.unit.spec.update?.reload) return false;
  const action = actionOf(state, instance, current, { ...run, reload: undefined });
  return action === undefined ? requested : action === 'reload';
}

/** What the agent will do about it. A revision that cannot be read is taken to need a restart. */
function actionOf(
  { revisions }: ClusterState,
  { unit: { compiled, spec: unitSpec } }: Instance,
  { spec, assignment }: AssignmentView,
  run: Run & Target,
): ChangeAction | undefined {
  const [from, to] = [(spec.staged && assignment.status?.revision) || spec.revision, run.revision].map((name) =>
    name === compiled.revisionName ? compiled : workloadOf(revisions.get(name)),
  );
  if (!to) return 'restart';
  const { restart, reload, secretsVersion } = spec;
  const running = { digest: from?.digest, fingerprint: from?.fingerprint, restart, reload, secretsVersion };
  const change = changeOf(running, { ...run, reloadsFiles: unitSpec.update?.reload }, to);
  return change?.staged ? undefined : change?.action;
}
