/**
 * Keeps a unit's endpoints current for as long as it runs. That is apart from the plans for its files and its run, since
 * a proxy has clients also while its next revision is staged or rejected, and while it waits to stop.
 */
import { sameJson } from '../../../crd/json.ts';
import { planEndpointsReload } from '../run/reload.ts';
import { listsFor } from '../state/endpoints.ts';
import type { UnitRecord } from '../state/records.ts';
import type { Dispatcher } from './dispatcher.ts';
import { lookAgainIn, type PassParts, type UnitSync } from './unit-sync.ts';

/** The lists of a store that is not trusted may be of long ago. */
function follower({ records, assignments, permissions }: PassParts, name: string): UnitRecord | undefined {
  const record = records.get(name);
  if (!record?.endpoints || !record.settled || record.paths.length === 0) return undefined;
  const suspended = record.assignment.spec.suspended || assignments.own(record)?.spec.suspended;
  return !suspended && permissions.authorityOver(record) === 'full' ? record : undefined;
}

export async function writeEndpoints(parts: PassParts, { name }: UnitSync): Promise<void> {
  const record = follower(parts, name);
  const own = record && parts.assignments.own(record);
  const endpoints = own && listsFor(record.revision, own, record);
  if (!endpoints || sameJson(endpoints, record.endpoints)) return;
  await parts.installer.writeEndpoints({ ...record, endpoints });
  await parts.records.save({ ...record, endpoints });
}

/** Call it last: a unit that has been given another job needs no reload. */
export async function reloadForEndpoints(parts: PassParts, sync: UnitSync, dispatcher: Dispatcher): Promise<void> {
  const { state, asked, queued } = sync;
  const record = follower(parts, sync.name);
  if (!record || asked || queued || record.stopping?.invocation === state.invocationID) return;
  const { task, retryMs } =
    planEndpointsReload({ record, state, uptime: parts.host.uptime(), forbids: () => undefined }) ?? {};
  lookAgainIn(sync, retryMs);
  const cleared = task && (await dispatcher.clear(sync, record, task));
  if (cleared) await dispatcher.send(sync, record, { ...record, run: task.run }, cleared);
}
