import { type Command, Option } from 'commander';
import type { Backend } from '../store/backend.ts';
import { supportedIdentity } from '../store/store.ts';
import { openBackend } from './open-backend.ts';

/** Adds the options that say which store a command talks to. */
export function addStoreOptions(command: Command): Command {
  return command.addOption(new Option('--store <url>', 'the store').env('FLOTILLA_STORE'));
}

/** Runs a one-off command against the store. The signal is aborted by Ctrl-C. */
export async function withBackend<T>(
  command: Command,
  work: (backend: Backend, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort(new Error('interrupted'));
  process.once('SIGINT', interrupt);
  const backend = await openBackend(command.opts());
  try {
    await supportedIdentity(backend.store, interrupted.signal);
    return await work(backend, interrupted.signal);
  } finally {
    process.off('SIGINT', interrupt);
    await backend.store.close();
  }
}
