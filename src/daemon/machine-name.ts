import { hostname } from 'node:os';
import { chooseName, evidentName, type KnownMachines, readTraces } from '../controllers/agent/lease/machine-name.ts';
import { MachineKind } from '../crd/machine.ts';
import { readStatus } from '../crd/resource.ts';
import type { Context } from '../runtime/context.ts';
import { withTimeout } from '../runtime/wait.ts';
import type { Store } from '../store/store.ts';
import type { Host } from '../systemd/host.ts';
import { nameFromHostname } from './identity.ts';

/** An agent must start without its store too. */
const STORE_PATIENCE_MS = 5000;

/** This host's Machine: `given`, or else the name that it has had, or else its host name. */
export async function machineNameOf(
  given: string | undefined,
  host: Host,
  store: Store,
  context: Context,
): Promise<string> {
  const traces = await readTraces(host);
  const wish = { name: given ?? nameFromHostname(hostname(), traces.noted), explicit: given !== undefined };
  const name =
    evidentName(wish, traces) ?? chooseName(wish, traces, host.machineID, await knownMachines(store, context));
  if (name !== wish.name) {
    context.log.warn(
      { name, hostname: hostname() },
      'keeping the name that this machine has had, which is not its host name; to rename it: drain, leave, rejoin',
    );
  } else if (traces.noted !== undefined && traces.noted !== name) {
    context.log.warn({ name, former: traces.noted }, 'taking a new name; the former Machine stays until it is deleted');
  }
  return name;
}

async function knownMachines(store: Store, { clock }: Context): Promise<KnownMachines> {
  const listing = await withTimeout(clock, STORE_PATIENCE_MS, new AbortController().signal, (signal) =>
    store.list('Machine', {}, signal),
  ).catch(() => undefined);
  return (
    listing && new Map(listing.items.map((each) => [each.metadata.name, readStatus(MachineKind, each)?.agent?.id]))
  );
}
