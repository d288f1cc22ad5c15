import { LEADER_VERSION } from '../crd/annotations.ts';
import { leaderFeatures, missingFeature } from '../crd/features.ts';
import { isHeld, LEADER_LEASE, LeaseKind } from '../crd/lease.ts';
import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { extensionsOf } from '../crd/workload.ts';
import { Collection } from '../store/collection.ts';
import type { Store } from '../store/store.ts';

/** Refuses a Unit with a field that the sitting leader would ignore: it would run the rest and call it Ready. */
export async function checkLeaderFeatures(store: Store, drafts: readonly Draft[], signal: AbortSignal): Promise<void> {
  const needs = (draft: Draft): string[] => (draft.kind === 'Unit' ? Object.keys(extensionsOf(specOf(draft))) : []);
  const demanding = drafts.filter((draft) => needs(draft).length > 0);
  const lease = demanding.length > 0 && (await new Collection(store, LeaseKind).get(LEADER_LEASE, signal));
  if (!lease || !isHeld(lease)) return;
  for (const draft of demanding) {
    const missing = missingFeature(needs(draft), leaderFeatures(lease));
    if (missing === undefined) continue;
    const version = lease.metadata.annotations?.[LEADER_VERSION] ?? 'unknown';
    throw new Error(
      `${keyOf(draft)}: the leader (version ${version}) would ignore spec.${missing}; upgrade the servers first`,
    );
  }
}
