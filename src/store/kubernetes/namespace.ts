import { compareText } from '../../crd/json.ts';
import { LEADER_LEASE } from '../../crd/lease.ts';
import { z } from '../../crd/zod.ts';
import { isStoreError } from '../store.ts';
import type { ApiClient } from './client.ts';
import { expectShape, listAll } from './list-watch.ts';
import { leasesNamed } from './mapping.ts';

/** Where manifests/ installs everything. */
export const DEFAULT_NAMESPACE = 'flotilla-system';

const lease = z.object({
  metadata: z.object({ namespace: z.string() }),
  spec: z.object({ renewTime: z.string().default('') }),
});

/** That of the leader's Lease. An installation that has moved may have left one behind, so the latest counts. */
export async function findNamespace(client: ApiClient, signal: AbortSignal): Promise<string> {
  try {
    const { items } = await listAll(
      client,
      leasesNamed(LEADER_LEASE),
      (each) => expectShape(client, lease, each),
      signal,
    );
    return (
      items.sort((a, b) => compareText(b.spec.renewTime, a.spec.renewTime))[0]?.metadata.namespace ?? DEFAULT_NAMESPACE
    );
  } catch (error) {
    if (isStoreError(error, 'Denied')) return DEFAULT_NAMESPACE;
    throw error;
  }
}
