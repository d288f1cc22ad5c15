import { RevisionKind } from '../../crd/revision.ts';
import { fleetHash } from '../../fleet/options.ts';
import { Collection } from '../../store/collection.ts';
import type { Store } from '../../store/store.ts';
import { type Handler, HttpError, sendJson } from '../http.ts';
import { Pager } from './paging.ts';
import { allPlacementsOf, foremost, listPlacements, type Placement, slotPlacements } from './placements.ts';

export function listStates(store: Store): Handler {
  const pager = new Pager<Placement>(
    ({ assignment: { spec, metadata }, machineID }) => `${spec.unitName} ${machineID} ${metadata.name}`,
  );
  return async ({ response, query, signal }) => {
    const { items, nextPageToken } = await pager.page(query, async (filter) => {
      const unitName = filter.get('unitName');
      const placements = await listPlacements(store, signal, filter.get('machineID') ?? undefined);
      return placements.filter((each) => isLoaded(each) && (!unitName || each.assignment.spec.unitName === unitName));
    });
    sendJson(response, { states: items && (await statesOf(store, items, signal)), nextPageToken });
  };
}

export function getState(store: Store): Handler {
  return async ({ response, name, signal }) => {
    const slots = await slotPlacements(store, name, signal);
    const placement = foremost(
      (slots.length > 0 ? slots : await allPlacementsOf(store, name, signal)).filter(isLoaded),
    );
    if (!placement) throw new HttpError(404, 'unit state does not exist');
    const [state] = await statesOf(store, [placement], signal);
    sendJson(response, state);
  };
}

function isLoaded({ assignment: { status } }: Placement): boolean {
  return status?.loadState !== undefined && status.outcome !== 'Unloaded' && status.outcome !== 'Refused';
}

async function statesOf(store: Store, placements: readonly Placement[], signal: AbortSignal): Promise<object[]> {
  const revisionOf = ({ assignment }: Placement): string => assignment.status?.revision ?? assignment.spec.revision;
  const hashOf = async (name: string): Promise<[string, string | undefined]> => {
    const revision = await new Collection(store, RevisionKind).get(name, signal);
    return [name, revision && fleetHash(revision.spec.content)];
  };
  const hashes = new Map(await Promise.all([...new Set(placements.map(revisionOf))].map(hashOf)));
  return placements.map((placement) => {
    const { spec, status } = placement.assignment;
    return {
      name: spec.unitName,
      hash: hashes.get(revisionOf(placement)),
      machineID: placement.machineID,
      systemdLoadState: status?.loadState,
      systemdActiveState: status?.activeState,
      systemdSubState: status?.subState,
    };
  });
}
