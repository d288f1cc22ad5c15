/** Trades a join token for a machine's own credential. */

import { CREDENTIAL, PINNED_METADATA } from '../../crd/annotations.ts';
import { MachineKind, machineAliases, SELF_REGISTERED } from '../../crd/machine.ts';
import { draft, type Resource, readStatus } from '../../crd/resource.ts';
import { type Credential, credentialOn } from '../../crd/token.ts';
import type { CallOf } from '../../store/http/protocol.ts';
import { againAfterRaces, type Store, StoreError } from '../../store/store.ts';
import type { Joiner } from '../caller.ts';

type Application = CallOf<'join'>;

/** Why this host may not be that Machine, if it may not. */
export function joinRefusal(
  joiner: Joiner,
  application: Application,
  machines: Iterable<Resource>,
): string | undefined {
  const { machine: name, machineID } = application;
  for (const machine of machines) {
    const other = machine.metadata.name;
    if (other !== name) {
      const [own, others] = [
        [name, machineID],
        [other, idOf(machine)],
      ] as const;
      if (!isTakenFor(own, others) && !isTakenFor(others, own)) continue;
      return `its name or its machine ID, ${machineID}, is that of ${other}; a cloned host needs a new /etc/machine-id`;
    }
    if (machine.metadata.annotations?.[CREDENTIAL] !== undefined) {
      return `another host has joined under that name. Choose another with --name, or run \`flotilla delete machine ${name}\``;
    }
    if (joiner.machine !== name) {
      return `that Machine exists. To give it to this host, use \`flotilla token create --role join --machine ${name}\``;
    }
  }
  return undefined;
}

type Names = readonly [name: string, id: string | undefined];

/** By MachineID, or as a duplicate. Short IDs are not compared with each other: honest hosts have equal ones too. */
function isTakenFor(machine: Names, names: Names): boolean {
  return machineAliases(...machine).some((alias) => names.includes(alias));
}

function idOf(machine: Resource): string | undefined {
  return credentialOn(machine)?.machineID ?? readStatus(MachineKind, machine)?.agent?.id;
}

/** Returns the Machine. A repetition changes nothing. `others` may be a little behind the store. */
export function join(
  store: Store,
  joiner: Joiner,
  application: Application,
  others: readonly Resource[],
  signal: AbortSignal,
): Promise<Resource> {
  const { machine: name, machineID, sha256 } = application;
  const credential: Credential = { sha256, machineID, joinedWith: joiner.name };
  const marks = {
    [CREDENTIAL]: JSON.stringify(credential),
    ...(joiner.metadata && { [PINNED_METADATA]: JSON.stringify(joiner.metadata) }),
  };
  return againAfterRaces(async () => {
    const stored = await store.get('Machine', name, signal);
    if (stored && credentialOn(stored)?.sha256 === sha256) return stored;
    const machines = [...others.filter(({ metadata }) => metadata.name !== name), ...(stored ? [stored] : [])];
    const refusal = joinRefusal(joiner, application, machines);
    if (refusal) throw new StoreError('Denied', `this host cannot join as ${name}: ${refusal}`);
    if (
      !stored &&
      joiner.machine !== name &&
      (await store.list('Assignment', { machine: name }, signal)).items.length > 0
    ) {
      throw new StoreError(
        'Denied',
        `this host cannot join as ${name} yet: a deleted Machine of that name still has Assignments`,
      );
    }
    // A pin outlasts the credential, or replacing that would lift it.
    const annotations = { ...stored?.metadata.annotations, ...marks };
    return stored
      ? store.update(stored, { annotations }, signal)
      : store.create(draft(MachineKind, { name, labels: { [SELF_REGISTERED]: 'true' }, annotations }, {}), signal);
  });
}
