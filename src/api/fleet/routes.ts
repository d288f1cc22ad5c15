import type { Context } from '../../runtime/context.ts';
import type { Store } from '../../store/store.ts';
import { type Route, type Routes, sendJson } from '../http.ts';
import { DISCOVERY } from './discovery.ts';
import { listMachines, patchMachines } from './machines.ts';
import { getUnit, listUnits } from './read-units.ts';
import { getState, listStates } from './states.ts';
import type { UnitFinder } from './unit-finder.ts';
import { deleteUnit, putUnit } from './write-units.ts';

const PREFIXES = ['/fleet/v1', '/v1-alpha'];

export function fleetRoutes(store: Store, { log }: Context, finder: UnitFinder): Routes {
  const discovery: Route['methods'] = { GET: ({ response }) => sendJson(response, DISCOVERY) };
  const resources: Record<string, Route['methods']> = {
    units: { GET: listUnits(store, finder) },
    'units/*': {
      GET: getUnit(store, finder),
      PUT: putUnit(store, finder, log),
      DELETE: deleteUnit(store, finder, log),
    },
    state: { GET: listStates(store) },
    'state/*': { GET: getState(store) },
    machines: { GET: listMachines(store), PATCH: patchMachines(store, log) },
    discovery,
    'discovery.json': discovery,
  };
  return Object.fromEntries(
    PREFIXES.flatMap((prefix) =>
      Object.entries(resources).map(([path, methods]) => [`${prefix}/${path}`, { methods, audience: 'programs' }]),
    ),
  );
}
