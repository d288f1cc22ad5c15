/**
 * Gives a store that has lost Assignments the ones that its hosts still follow. From then on the store is true to what
 * runs, so every later change is an ordinary one, at its Unit's pace.
 */
import { RELEASE } from '../../crd/annotations.ts';
import type { AssignmentSpec } from '../../crd/assignment.ts';
import { bindingKey, bindingOf } from '../../crd/binding.ts';
import { compareText } from '../../crd/json.ts';
import { hasReason } from '../../crd/reasons.ts';
import { inTurn, type Steps } from '../../crd/steps.ts';
import { globalAssignmentName, slotAssignmentName } from '../../unit/object-names.ts';
import type { Round } from '../round/round.ts';
import type { AssignmentView } from '../state/assignment-view.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { whyFrozen } from '../state/frozen.ts';
import type { MachineView } from '../state/machine-view.ts';
import { wantedRestart } from '../state/restart-token.ts';
import type { ValidUnit } from '../state/unit-view.ts';
import { noteAwaited } from './awaited.ts';
import { isCredible } from './credibility.ts';
import { restoreVanished } from './vanished.ts';

/** An agent's word that its host follows this Assignment. */
interface Report {
  readonly machine: MachineView;
  readonly spec: AssignmentSpec;
}

/** A `rejected` copy gets no Assignment, so it stops when its machine accepts the store. */
type Outcome = 'underway' | 'rejected';

const WHY = 'its agent reports that it runs';

export interface Progress {
  /** The instances that will be adopted unless another machine turns out to run them. */
  readonly underway: string[];
  /** Whether its agent, once asked to, may obey the store. */
  finished: boolean;
}

/** Call it before the round takes its scope. */
export function* adopt(round: Round): Steps<Map<MachineView, Progress>> {
  const { state } = round;
  state.adoptionDueAt = Infinity;
  const held = [...state.heldMachines];
  const progress = new Map(held.map((machine): [MachineView, Progress] => [machine, { underway: [], finished: true }]));
  const keepWaiting = (machine: MachineView, instance?: string): void => {
    const own = progress.get(machine);
    if (own) own.finished = false;
    if (instance !== undefined) own?.underway.push(instance);
  };
  const reports = (yield* inTurn(held, (machine) => reportsOf(state, machine))).flat().sort(compareReports);
  const homeless: Report[] = [];
  for (const report of reports) {
    const own = ownOf(state, report);
    if (own && !whyFrozen(state, own)) {
      adoptInPlace(round, report, own);
      keepWaiting(report.machine);
    }
    if (!own) homeless.push(report);
    yield;
  }
  for (const report of homeless) {
    yield;
    const { spec, machine } = report;
    if (!spec.global && round.adopting.has(spec.unitName)) {
      // The winner may be waiting for this copy to stop.
      if (!machine.isStopping(spec.unitName)) keepWaiting(machine);
    } else if (adoptAnew(round, report) === 'underway') {
      keepWaiting(machine, spec.unitName);
      if (!spec.global) round.adopting.add(spec.unitName);
      state.touchInstance(spec.unitName);
    }
  }
  yield* restoreVanished(round);
  for (const machine of held) yield noteAwaited(round, machine);
  return progress;
}

function reportsOf(state: ClusterState, machine: MachineView): Report[] {
  const { hold, memory, uid } = machine.facts;
  if (!hold) return [];
  const reports = (memory.unadopted ?? []).map((reported) => {
    const unit = state.units.get(reported.unit) ?? state.ownerOf(reported.unitName);
    const spec = {
      ...reported,
      machine: machine.name,
      unit: unit?.name ?? reported.unit,
      binding: reported.binding && { ...reported.binding, machineUID: uid ?? '' },
      succeeds: undefined,
      adopted: { hold: hold.token },
    };
    return { machine, spec: unit?.valid ? withRequestsOf(unit, spec, hold.token) : spec };
  });
  return reports.filter(({ spec }) => isCredible(state, machine, spec));
}

/** Tokens have no order. But where the host has seen a request and the store has another, the store's is the older. */
function withRequestsOf(unit: ValidUnit, spec: AssignmentSpec, hold: string): AssignmentSpec {
  const { unitName, machine, restart: own } = spec;
  const stopSeen = spec.stopSeen === undefined ? undefined : (unit.stop ?? spec.stopSeen);
  if (own === undefined) return { ...spec, stopSeen };
  const restart = wantedRestart(unit, unitName, machine, own) ?? own;
  return { ...spec, stopSeen, restart, adopted: restart === own ? { hold } : { hold, restarted: [own, restart] } };
}

/** Of two hosts that run one `wait` instance, the one that got it later has the data that counts. */
function compareReports({ spec: a }: Report, { spec: b }: Report): number {
  return (
    (b.binding?.since ?? 0) - (a.binding?.since ?? 0) ||
    compareText(a.machine, b.machine) ||
    compareText(a.unitName, b.unitName)
  );
}

function ownOf(state: ClusterState, { spec }: Report): AssignmentView | undefined {
  return [...state.machine(spec.machine).copies.get(spec.unitName)].find(
    (view) => !view.retired && !view.spec.global === !spec.global,
  );
}

function adoptInPlace(round: Round, { spec }: Report, own: AssignmentView): void {
  const cleared = Object.fromEntries(Object.keys(own.spec).map((field) => [field, undefined]));
  // A release that the snapshot holds is spent if the host has been bound anew since.
  const isLater = (spec.binding?.since ?? 0) > (own.spec.binding?.since ?? 0);
  const releaseSeen = isLater ? own.assignment.metadata.annotations?.[RELEASE] : own.spec.binding?.releaseSeen;
  const binding = spec.binding && { ...spec.binding, releaseSeen };
  round.update(own, { ...cleared, ...spec, binding, succeeds: own.spec.succeeds }, WHY);
  round.state.touchInstance(spec.unitName);
}

function adoptAnew(round: Round, report: Report): Outcome {
  const { state } = round;
  const { spec, machine } = report;
  // An agent that was merely pointed at the wrong store leaves nothing in it.
  if (!state.units.get(spec.unit) && !machine.facts.hold?.accepted) return 'rejected';
  if (hasGivenUp(state, report)) return 'rejected';
  const others = [
    ...(spec.global ? machine.copies.get(spec.unitName) : state.assignmentsOfInstance(spec.unitName)),
  ].filter((view) => view.spec.machine === spec.machine || (!spec.global && !view.spec.global));
  if (others.some(({ name }) => state.unreadable.has(name))) return 'rejected';
  const verdicts = others.map((view) => (view.retired ? 'yields' : judgeRival(round, report, view)));
  if (verdicts.includes('stays')) return 'rejected';
  if (verdicts.includes('unknown')) return 'underway';

  for (const view of others.filter((each) => !round.hasActionFor(each))) {
    const why = `${spec.machine} runs the instance`;
    // The report stands in for the release, or for the stop, that the store has lost.
    if (view.spec.onMachineLoss === 'wait' || !view.retired)
      round.update(view, { desiredState: 'inactive', suspended: undefined, onMachineLoss: 'move' }, why);
    else if (view.spec.machine === spec.machine) round.delete(view, why);
  }
  const exclusive = spec.fenceGraceSeconds !== undefined || spec.onMachineLoss === 'wait';
  const names = spec.global
    ? [globalAssignmentName(spec.unitName, spec.machine)]
    : [slotAssignmentName(spec.unitName, 0), slotAssignmentName(spec.unitName, 1)];
  const free = names.find((name) => !state.assignment(name) && !state.unreadable.has(name));
  if (free !== undefined && !(exclusive && others.length > 0)) round.create(free, spec, WHY);
  return free === undefined && others.length === 0 ? 'rejected' : 'underway';
}

/** Whether the store knows that the host has given the instance up. */
function hasGivenUp({ bindings }: ClusterState, { machine, spec }: Report): boolean {
  const binding = bindingOf(spec);
  if (!binding) return false;
  const home = bindings.homeOf(binding.instance);
  const released = machine.ledger.get(bindingKey(binding))?.released === true;
  return home !== undefined && home.machine !== machine && (released || home.binding.since > binding.since);
}

/** What becomes of another Assignment of the reported instance. A restored status may be of long ago. */
function judgeRival(round: Round, { machine, spec }: Report, rival: AssignmentView): 'yields' | 'stays' | 'unknown' {
  const { state, moment } = round;
  const other = state.machine(rival.spec.machine);
  const { status } = rival.assignment;
  if (other === machine) return 'yields';
  const idle = hasReason(status, 'Recovering') || status?.revision === undefined;
  if (other.live && idle && !whyFrozen(state, rival)) return 'yields';
  const later = (spec.binding?.since ?? 0) > (rival.spec.binding?.since ?? 0);
  // That undoes what `wait` promises the other machine, so it takes an operator's word.
  if (rival.spec.onMachineLoss === 'wait' && (later || other.lost))
    return machine.facts.hold?.accepted ? 'yields' : 'unknown';
  if (other.lost) return 'yields';
  if (whyFrozen(state, rival)) return 'stays';
  // By then its agent has reported afresh, or its Lease is revoked.
  const heardAt = machine.heldSince + 2 * other.facts.leaseSeconds * 1000;
  if (moment.now >= heardAt) return other.live ? 'stays' : 'unknown';
  state.adoptionDueAt = Math.min(state.adoptionDueAt, heardAt);
  return 'unknown';
}
