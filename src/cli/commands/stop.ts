import type { Command } from 'commander';
import { isSupported } from '../../apply/leader-features.ts';
import { STOP } from '../../crd/annotations.ts';
import { AssignmentKind } from '../../crd/assignment.ts';
import { CHANGES_FEATURE } from '../../crd/features.ts';
import { isActive } from '../../crd/health.ts';
import { hasReason } from '../../crd/reasons.ts';
import { keyOf } from '../../crd/resource.ts';
import { type Unit, UnitKind } from '../../crd/unit.ts';
import { Collection } from '../../store/collection.ts';
import type { Store } from '../../store/store.ts';
import { annotated, defineUnitCommand, requestToken, type UnitChange } from '../editing.ts';

export function define(command: Command): void {
  command.description(
    'Stop Units, and keep them on their machines. Of one that is loaded already, end what its trigger has started.',
  );
  defineUnitCommand(command, stopping);
}

async function stopping(store: Store, units: readonly Unit[], signal: AbortSignal): Promise<UnitChange> {
  const assignments = units.some(isLoaded) ? await new Collection(store, AssignmentKind).list({}, signal) : [];
  const statusesOf = ({ metadata }: Unit) =>
    assignments.flatMap(({ spec, status }) => (spec.unit === metadata.name ? (status ?? []) : []));
  const runs = (unit: Unit): boolean =>
    statusesOf(unit).some((each) => isActive(each) || each.activeState === 'activating');
  // To stop what is stopped is no error, also under a leader that knows no such request.
  const heard = !units.some(isLoaded) || (await isSupported(store, CHANGES_FEATURE, signal));
  const isRequest = (unit: Unit): boolean => isLoaded(unit) && (heard || runs(unit));
  const token = requestToken();
  return {
    kind: UnitKind,
    done: (before) => (isLoaded(before) ? 'stop requested' : 'set to loaded'),
    isRequest,
    edit: (unit) =>
      isRequest(unit) ? annotated(unit, STOP, token) : { spec: { ...unit.spec, desiredState: 'loaded' } },
    caution: (unit) =>
      statusesOf(unit).some((each) => hasReason(each, 'Idle', 'Triggered', 'LastRunFailed')) ||
      (isLoaded(unit) && runs(unit))
        ? `its trigger can start ${keyOf(unit)} again; to keep it down, stop its timer, socket or path too`
        : undefined,
  };
}

function isLoaded({ spec }: Unit): boolean {
  return spec.desiredState === 'loaded';
}
