/** Keeps a machine's serving instances registered with its Consul agent. */
import { messageOf } from '../crd/errors.ts';
import { sameJson, sha256, tryParseJson } from '../crd/json.ts';
import { z } from '../crd/zod.ts';
import type { Context } from '../runtime/context.ts';
import { backoff, sleep, type Task } from '../runtime/wait.ts';
import { NEVER } from '../store/abortable.ts';
import type { Endpoint } from '../unit/endpoints.ts';
import { splitUnitName } from '../unit/name.ts';
import { askConsul, type Consul, REFRESH_MS } from './consul.ts';
import { hostAndPort } from './endpoint.ts';

const LOOK_MS = 500;
/** Marks the entries that are this machine's to remove. */
const MACHINE = 'flotilla-machine';

const registered = z.record(z.string(), z.object({ Meta: z.record(z.string(), z.string()).nullable().optional() }));

/** Never fails. The entries stay when the agent stops, since its units run on. */
export function consulInstances(
  consul: Consul,
  machine: string,
  endpoints: () => readonly Endpoint[] | undefined,
  context: Context,
): Task {
  const { clock, log, random } = context;
  const sync = async (wanted: readonly Endpoint[], signal: AbortSignal): Promise<void> => {
    const listing = registered.parse(tryParseJson(await askConsul(consul, 'services', undefined, clock, signal)));
    const present = Object.keys(listing).filter((id) => listing[id]?.Meta?.[MACHINE] === machine);
    const definitions = wanted.map(definitionOf);
    for (const id of present.filter((each) => !definitions.some(({ ID }) => ID === each)))
      await askConsul(consul, `service/deregister/${encodeURIComponent(id)}`, {}, clock, signal);
    for (const definition of definitions.filter(({ ID }) => !present.includes(ID)))
      await askConsul(consul, 'service/register', definition, clock, signal);
  };

  return async (signal) => {
    let last: { readonly wanted: readonly Endpoint[]; readonly at: number } | undefined;
    for (let failures = 0; !signal.aborted; ) {
      const wanted = endpoints();
      try {
        if (wanted && (!last || !sameJson(wanted, last.wanted) || clock.now() >= last.at + REFRESH_MS)) {
          last = undefined;
          await sync(wanted, signal);
          last = { wanted, at: clock.now() };
        }
        failures = 0;
      } catch (error) {
        const level = failures++ === 0 ? 'warn' : 'debug';
        if (!signal.aborted) log[level]({ error: messageOf(error) }, 'cannot register instances with Consul; retrying');
      }
      await sleep(clock, LOOK_MS + (failures && backoff(failures, random)), signal).catch(() => {});
    }
    // A machine that has left the cluster must leave nothing behind.
    if (endpoints()?.length === 0 && last?.wanted.length) await sync([], NEVER).catch(() => {});
  };
}

/** The ID changes with anything in it, so an entry that exists is right. */
function definitionOf(endpoint: Endpoint): { readonly ID: string; readonly [field: string]: unknown } {
  const { unit, instance, machine, address, portName, port } = endpoint;
  const name = splitUnitName(instance).prefix.replace(/[^A-Za-z0-9-]+/g, '-');
  return {
    ID: `flotilla-${name}-${portName}-${sha256(JSON.stringify(endpoint)).slice(0, 12)}`,
    Name: name,
    Tags: [portName],
    Address: address,
    Port: port,
    Meta: { [MACHINE]: machine, 'flotilla-unit': unit, 'flotilla-instance': instance },
    // For the time in which no agent can withdraw it.
    Check: {
      Name: 'Listens',
      TCP: hostAndPort(address, port),
      Interval: '5s',
      Status: 'passing',
      DeregisterCriticalServiceAfter: '1h',
    },
  };
}
