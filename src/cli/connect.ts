import type { Command } from 'commander';
import { openBackend, openExistingBackend } from '../config/open-backend.ts';
import { loadSettings } from '../config/resolve.ts';
import { storeSettingsOf } from '../config/store-settings.ts';
import { STORE_SETTINGS } from '../config/table.ts';
import type { Backend } from '../store/backend.ts';
import { supportedIdentity } from '../store/store.ts';
import { interruptedBy } from './interrupt.ts';
import { addSettings } from './setting-options.ts';

/** Adds the options that say which store a command talks to. */
export function addStoreOptions(command: Command): Command {
  return addSettings(command, STORE_SETTINGS, 'Store options:');
}

/** Only a command that declares objects may `create` a store that is not there. */
export async function backendOf(command: Command, { create = false } = {}): Promise<Backend> {
  const settings = {
    ...(await storeSettingsOf(await loadSettings(STORE_SETTINGS, command.opts()))),
    findsNamespace: true,
  };
  return create ? openBackend(settings) : openExistingBackend(settings);
}

/** Runs a one-off command against the store. The signal is aborted by Ctrl-C. */
export async function withBackend<T>(
  command: Command,
  work: (backend: Backend, signal: AbortSignal) => Promise<T>,
  { create = false } = {},
): Promise<T> {
  const backend = await backendOf(command, { create });
  return interruptedBy(['SIGINT'], async (signal) => {
    await supportedIdentity(backend.store, signal);
    return work(backend, signal);
  }).finally(() => backend.store.close());
}
