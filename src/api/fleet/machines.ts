import { effectiveMetadata, type Machine, MachineKind } from '../../crd/machine.ts';
import { objectName } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import type { Logger } from '../../runtime/context.ts';
import { Collection } from '../../store/collection.ts';
import { againAfterRaces, type Store } from '../../store/store.ts';
import { quote } from '../../unit/error.ts';
import { type Handler, HttpError, readJson, sendJson } from '../http.ts';
import { Pager } from './paging.ts';
import { liveID } from './placements.ts';

const MAX_OPERATIONS = 10_000;

const word = z.string().max(1024);
const operations = z
  .array(
    z.object({
      op: z.enum(['add', 'remove', 'replace'], 'invalid op: expect add, remove, or replace'),
      path: word,
      // fleet took the object; its manual showed the string.
      value: z.union([word, z.object({ value: word }).transform(({ value }) => value)]).nullish(),
    }),
  )
  .max(MAX_OPERATIONS);

export function listMachines(store: Store): Handler {
  const pager = new Pager<Machine>((machine) => `${liveID(machine)} ${machine.metadata.name}`);
  return async ({ response, query, signal }) => {
    const live = async (): Promise<Machine[]> =>
      (await new Collection(store, MachineKind).list({}, signal)).filter(liveID);
    const { items, nextPageToken } = await pager.page(query, live);
    sendJson(response, { machines: items?.map(entityOf), nextPageToken });
  };
}

function entityOf(machine: Machine): object {
  const metadata = effectiveMetadata(machine);
  return {
    id: liveID(machine),
    primaryIP: machine.status?.agent?.address,
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  };
}

/** Metadata for an ID that has not joined waits on a Machine of that name. */
export function patchMachines(store: Store, log: Logger): Handler {
  const machines = new Collection(store, MachineKind);
  return async ({ request, response, signal }) => {
    const edits = editsByID(await readJson(request, operations));
    const known = await machines.list({}, signal);
    const nameFor = (id: string): string => {
      const claimants = known.filter(({ status }) => status?.agent?.id === id);
      const name = (claimants.find(liveID) ?? claimants[0])?.metadata.name ?? id;
      if (!objectName.safeParse(name).success) throw new HttpError(400, `${quote(id)} is not a machine ID`);
      return name;
    };
    for (const [name, edit] of [...edits].map(([id, edit]) => [nameFor(id), Object.fromEntries(edit)] as const)) {
      await againAfterRaces(async () => {
        const machine = await machines.get(name, signal);
        const spec = { ...machine?.spec, metadata: { ...machine?.spec.metadata, ...edit } };
        await (machine ? machines.update(machine, { spec }, signal) : machines.create({ name }, spec, signal));
      });
      log.info({ machine: name, metadata: edit }, 'set metadata through the API');
    }
    response.writeHead(204).end();
  };
}

/** A removal is an empty value, which also hides what the agent declares. */
function editsByID(list: z.infer<typeof operations>): Map<string, Map<string, string>> {
  const edits = new Map<string, Map<string, string>>();
  for (const { op, path, value } of list) {
    const [, id, pointer] = /^\/([^/]+)\/metadata\/([^/]+)$/.exec(path) ?? [];
    if (id === undefined || pointer === undefined) {
      throw new HttpError(400, `invalid path ${quote(path)}: expect /MACHINE-ID/metadata/KEY`);
    }
    const text = op === 'remove' ? '' : value || undefined;
    if (text === undefined) throw new HttpError(400, 'invalid value: add and replace require a value');
    const key = pointer.replaceAll('~1', '/').replaceAll('~0', '~');
    edits.set(id, (edits.get(id) ?? new Map<string, string>()).set(key, text));
  }
  return edits;
}
