/** For the commands that work on the embedded store's file. */
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { usageError } from '../config/exit.ts';
import { DEFAULT_TIMEOUT_MS, storeUrlOf } from '../config/open-backend.ts';
import { loadSettings } from '../config/resolve.ts';
import { type StoreSettings, storeSettingsOf } from '../config/store-settings.ts';
import { STORE_SETTINGS } from '../config/table.ts';
import { withoutCredentials } from '../crd/credentials.ts';
import { interruptedBy } from './interrupt.ts';

export interface EmbeddedStore {
  readonly path: string;
  readonly timeoutMs: number;
  readonly settings: StoreSettings;
}

/** `advice` says what to do instead for a store of another kind, by its URL's scheme. */
export async function embeddedStoreOf(
  command: Command,
  advice: Readonly<Record<'etcd' | 'kubernetes', string>>,
): Promise<EmbeddedStore> {
  const settings = await storeSettingsOf(await loadSettings(STORE_SETTINGS, command.opts()));
  const { storeTimeoutMs: timeoutMs = DEFAULT_TIMEOUT_MS } = settings;
  const { url, scheme, rest } = storeUrlOf(settings);
  if (scheme === 'sqlite' && rest) return { path: resolve(rest), timeoutMs, settings };
  const instead = new Map([
    ['etcd', advice.etcd],
    ['etcds', advice.etcd],
    ['kubernetes', advice.kubernetes],
    ['https', "run it on the server's host, with the server's own --store"],
  ]).get(scheme ?? '');
  const shown = JSON.stringify(withoutCredentials(url));
  throw usageError(
    `${command.name()} needs the embedded store, not ${shown}: ${instead ?? 'give --store sqlite:PATH'}`,
  );
}

/** Lets the work clean up after itself when the command is told to end, or loses its terminal. */
export function interruptibly<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return interruptedBy(['SIGINT', 'SIGTERM', 'SIGHUP'], work);
}
