import { desiredState } from '../../crd/unit.ts';
import { optionsOf } from '../../fleet/options.ts';
import { currentStateOf, type FleetUnit, saysGlobal } from '../../fleet/units.ts';
import type { Store } from '../../store/store.ts';
import { type Handler, HttpError, sendJson } from '../http.ts';
import { Pager } from './paging.ts';
import { allPlacementsOf, foremost, listPlacements, type Placement, slotPlacements } from './placements.ts';
import type { UnitFinder } from './unit-finder.ts';

export function listUnits(store: Store, finder: UnitFinder): Handler {
  const pager = new Pager<{ unit: FleetUnit; placements: Placement[] }>(({ unit }) => unit.name);
  return async ({ response, query, signal }) => {
    const { items, nextPageToken } = await pager.page(query, async () => {
      const [units, all] = await Promise.all([finder.all(signal), listPlacements(store, signal)]);
      const rows = new Map([...units].map(([name, unit]) => [name, { unit, placements: [] as Placement[] }]));
      for (const placement of all) rows.get(placement.assignment.spec.unitName)?.placements.push(placement);
      return [...rows.values()];
    });
    // fleet gives a global unit no current state, except in a list, where it is always this one.
    const units = items?.map(({ unit, placements }) => ({ currentState: 'inactive', ...entityOf(unit, placements) }));
    sendJson(response, { units, nextPageToken });
  };
}

export function getUnit(store: Store, finder: UnitFinder): Handler {
  return async ({ response, name, signal }) => {
    const unit = await finder.find(name, signal);
    if (!unit) throw noSuchUnit();
    const read = unit.spec.placement?.global ? allPlacementsOf : slotPlacements;
    sendJson(response, entityOf(unit, await read(store, name, signal)));
  };
}

export function noSuchUnit(): HttpError {
  return new HttpError(404, 'unit does not exist');
}

function entityOf(unit: FleetUnit, placements: readonly Placement[]): object {
  const options = optionsOf(unit.spec.content ?? '');
  const entity = { name: unit.name, desiredState: unit.desiredState, options };
  if (saysGlobal(options)) return entity;
  if (unit.spec.placement?.global) {
    // `fleetctl` cannot tell that this one is global, and waits for a state: it gets that of the slowest copy.
    const states = new Set(placements.map(({ assignment }) => currentStateOf(assignment)));
    return { ...entity, currentState: desiredState.options.findLast((state) => states.has(state)) ?? 'inactive' };
  }
  const placement = foremost(placements);
  const currentState = placement ? currentStateOf(placement.assignment) : 'inactive';
  return { ...entity, currentState, machineID: placement?.machineID };
}
