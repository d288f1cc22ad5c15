import { currentStatus, isRetired } from '../../crd/assignment.ts';
import { findCondition } from '../../crd/conditions.ts';
import { reportedState } from '../../crd/health.ts';
import { oneLine } from '../../crd/printable.ts';
import { hasReason } from '../../crd/reasons.ts';
import { readStatus } from '../../crd/resource.ts';
import { UnitKind } from '../../crd/unit.ts';
import type { Action } from '../../planner/round/actions.ts';
import type { UnitReport } from '../../planner/status/unit.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { EventSink, UnitEvent } from '../../store/backend.ts';

/** The reasons of a Unit that are Events too. */
const OBSTACLES = new Map<string, UnitEvent['reason']>([
  ['Unschedulable', 'Unschedulable'],
  ['Invalid', 'Invalid'],
  ['DependencyCycle', 'Invalid'],
  ['NameTaken', 'Refused'],
  ['RenameRefused', 'Refused'],
]);

/** Tells what happens to a Unit, and a Machine's hold, as Kubernetes Events. */
export class EventRecorder {
  readonly #caches: Caches;
  readonly #sink: EventSink;
  /** What was last said of each Assignment and each Unit, so that nothing is said twice. */
  readonly #outcomes = new Map<string, { readonly outcome: string; readonly failures: number }>();
  readonly #obstacles = new Map<string, string>();
  readonly #holds = new Map<string, string>();

  constructor(caches: Caches, sink: EventSink) {
    this.#caches = caches;
    this.#sink = sink;
    caches.assignments.onChange((name) => this.#observe(name));
    caches.machines.onChange((name) => this.#observeHold(name));
    caches.units.onChange((name) => caches.units.entry(name) ?? this.#obstacles.delete(name));
  }

  stored(action: Action): void {
    const { unit, unitName, machine } = action.spec;
    if (action.type === 'create') this.#record(unit, 'Scheduled', `${unitName} was placed on ${machine}`);
    if (action.type === 'update' && action.movesTo) {
      this.#record(unit, 'Moved', `${unitName} moves from ${machine} to ${action.movesTo}: ${action.reason}`);
    }
  }

  reported({ name, health }: UnitReport): void {
    const reason = OBSTACLES.get(health.reason);
    // The count of machines that do not fit changes all the time, but each new mistake is news.
    const obstacle = reason === 'Unschedulable' ? reason : reason && health.message;
    if (obstacle === this.#obstacles.get(name)) return;
    if (!reason || !obstacle) return void this.#obstacles.delete(name);
    this.#obstacles.set(name, obstacle);
    const unit = this.#caches.units.entry(name)?.object;
    const known = findCondition(unit && readStatus(UnitKind, unit), 'Ready')?.message === oneLine(health.message);
    if (!known) this.#record(name, reason, health.message);
  }

  #observeHold(name: string): void {
    const machine = this.#caches.machines.get(name);
    const hold = machine?.status?.agent?.hold;
    if (!hold) this.#holds.delete(name);
    if (!hold || hold.token === this.#holds.get(name)) return;
    this.#holds.set(name, hold.token);
    this.#sink.record({ unit: machine, reason: 'Held', message: hold.message });
  }

  #observe(name: string): void {
    const assignment = this.#caches.assignments.get(name);
    if (!assignment) this.#outcomes.delete(name);
    const status = assignment && currentStatus(assignment);
    if (!status || isRetired(assignment)) return;
    const { unit, unitName, machine, desiredState } = assignment.spec;
    const state = reportedState(assignment);
    const trouble =
      state === 'Failed'
        ? 'Failed'
        : hasReason(status, 'ProbeFailing', 'Unresponsive', 'SlowStop')
          ? 'Unhealthy'
          : undefined;
    // Each failed run is news, and so is each crash until they have become a loop.
    const run = state === 'Failed' ? status.lastRun?.endTime : undefined;
    // A probe that found the port closed at first may fail for the real cause later.
    const cause = hasReason(status, 'ProbeFailing') ? status.message : undefined;
    const outcome = [state, trouble, cause, run, desiredState, status.revision, status.restart, status.bootID].join();
    const { failures = 0 } = status;
    const known = this.#outcomes.get(name);
    const changed = known?.outcome !== outcome || (state === 'Ready' && failures > known.failures);
    const isNews = changed && this.#caches.assignments.synced;
    this.#outcomes.set(name, { outcome, failures });
    if (!isNews) return;
    const again = status.lastCrash ? ` again, after a failure: ${status.lastCrash}` : '';
    if (state === 'Ready' && desiredState === 'launched')
      this.#record(unit, 'Started', `${unitName} started on ${machine}${again}`);
    if (state === 'Refused') this.#record(unit, state, `${machine} refused ${unitName}: ${status.message}`);
    if (trouble === 'Failed') this.#record(unit, trouble, `${unitName} failed on ${machine}: ${status.message}`);
    if (trouble === 'Unhealthy') this.#record(unit, trouble, `${unitName} on ${machine}: ${status.message}`);
  }

  #record(name: string, reason: UnitEvent['reason'], message: string): void {
    const unit = this.#caches.units.entry(name)?.object;
    if (unit) this.#sink.record({ unit, reason, message });
  }
}
