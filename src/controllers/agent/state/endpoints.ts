/** The lists of endpoints that a unit's files hold. */
import type { Assignment } from '../../../crd/assignment.ts';
import { type EndpointLists, endpointListsOf, listKey } from '../../../crd/endpoint.ts';
import { canonicalJson, sha256 } from '../../../crd/json.ts';
import type { RevisionSpec } from '../../../crd/revision.ts';
import type { UnitRecord } from './records.ts';

/** Each as the leader has sent it, or else as it was. Undefined if one is unknown, which is not the same as empty. */
export function listsFor(
  revision: RevisionSpec,
  assignment: Assignment,
  record: UnitRecord | undefined,
): EndpointLists | undefined {
  if (!revision.endpoints) return undefined;
  const known = { ...record?.endpoints, ...endpointListsOf(assignment) };
  const lists: EndpointLists = {};
  for (const key of Object.values(revision.endpoints).map(listKey)) {
    const list = known[key];
    if (!list) return undefined;
    lists[key] = list;
  }
  return lists;
}

export function endpointsDigest({ endpoints }: UnitRecord): string | undefined {
  return endpoints && sha256(canonicalJson(endpoints)).slice(0, 20);
}
