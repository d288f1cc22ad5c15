import { onTestFinished } from 'vitest';
import { openBackend } from '../../src/config/open-backend.ts';
import type { StoreSettings } from '../../src/config/store-settings.ts';
import type { Store } from '../../src/store/store.ts';

/** A deadline that a busy machine does not miss. */
export const PATIENT = { storeTimeoutMs: 30_000 };

/** Opens a store for the length of one test. */
export async function openStore(settings: StoreSettings): Promise<Store> {
  const { store } = await openBackend({ ...PATIENT, ...settings });
  onTestFinished(() => store.close());
  return store;
}
