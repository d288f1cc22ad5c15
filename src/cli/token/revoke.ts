import type { Command } from 'commander';
import { without } from '../../apply/fields.ts';
import { usageError } from '../../config/exit.ts';
import { CREDENTIAL } from '../../crd/annotations.ts';
import { AUTHORITY_LEASE, parseToken, tokenLeaseName } from '../../crd/token.ts';
import { againAfterRaces, type Store } from '../../store/store.ts';
import { quote, suggestion } from '../../unit/error.ts';
import { addStoreOptions, withBackend } from '../connect.ts';
import { print } from '../terminal.ts';
import { listIssued, MACHINE_PREFIX } from './issued.ts';

export function defineRevoke(command: Command): void {
  command
    .description('Make tokens stop working, and end what they have open. Machines that joined with one stay.')
    .argument('[name...]', "a token's name, or machine/NAME for a machine's credential and its --machine tokens")
    .option('--all', 'revoke every token and credential, and forget the authority, after its key is lost or stolen');
  addStoreOptions(command).action((given: string[], { all = false }: { all?: boolean }) => {
    if (all === given.length > 0) throw usageError('name the tokens, or give --all');
    return withBackend(command, async ({ store, servers }, signal) => {
      if (all && servers) throw usageError("--all would lock you out halfway: run it with the servers' own --store");
      const issued = await listIssued(store, signal);
      const known = issued.map(({ name }) => name);
      const names = all ? known : given.map(nameIn);
      const unknown = names.find((name) => !known.includes(name));
      if (unknown !== undefined) throw new Error(`there is no token ${quote(unknown)}${suggestion(unknown, known)}`);
      // With one of these, the host would bind the same secret again at once.
      const admitting = issued.filter(
        ({ role, machine }) => role === 'join' && names.includes(MACHINE_PREFIX + machine),
      );
      for (const name of new Set([...admitting.map((each) => each.name), ...names])) {
        await revoke(store, name, signal);
        print(`${name.startsWith(MACHINE_PREFIX) ? `the credential of ${name}` : `token/${name}`} revoked`);
      }
      if (all) await deleteLease(store, AUTHORITY_LEASE, signal);
    });
  });
}

/** People also paste the token itself, or what `token create` called it. */
function nameIn(text: string): string {
  const token = parseToken(text);
  return token ? (token.role === 'agent' ? MACHINE_PREFIX : '') + token.name : text.replace(/^token\//, '');
}

function revoke(store: Store, name: string, signal: AbortSignal): Promise<void> {
  if (!name.startsWith(MACHINE_PREFIX)) return deleteLease(store, tokenLeaseName(name), signal);
  return againAfterRaces(async () => {
    const machine = await store.get('Machine', name.slice(MACHINE_PREFIX.length), signal);
    if (machine)
      await store.update(machine, { annotations: without(machine.metadata.annotations, [CREDENTIAL]) }, signal);
  });
}

function deleteLease(store: Store, name: string, signal: AbortSignal): Promise<void> {
  return againAfterRaces(async () => {
    const lease = await store.get('Lease', name, signal);
    if (lease) await store.delete(lease, signal);
  });
}
