import { LEADER_VERSION } from '../crd/annotations.ts';
import { leaderFeatures } from '../crd/features.ts';
import { isHeld, LEADER_LEASE, LeaseKind } from '../crd/lease.ts';
import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { extensionsOf } from '../crd/workload.ts';
import { Collection } from '../store/collection.ts';
import type { Store } from '../store/store.ts';

/** Refuses a Unit with a field that the sitting leader would ignore: it would run the rest and call it Ready. */
export async function checkLeaderFeatures(store: Store, drafts: readonly Draft[], signal: AbortSignal): Promise<void> {
  const units = drafts.filter(({ kind }) => kind === 'Unit');
  const needs = units.flatMap((draft) =>
    Object.keys(extensionsOf(specOf(draft))).map((feature) => ({
      feature,
      subject: keyOf(draft),
      what: `spec.${feature}`,
    })),
  );
  await checkLeaderSupports(store, needs, signal);
}

export interface Need {
  readonly feature: string;
  readonly subject: string;
  /** What a leader without the feature would ignore. */
  readonly what: string;
}

export async function checkLeaderSupports(store: Store, needs: readonly Need[], signal: AbortSignal): Promise<void> {
  const lease = needs.length > 0 && (await new Collection(store, LeaseKind).get(LEADER_LEASE, signal));
  if (!lease || !isHeld(lease)) return;
  const supported = leaderFeatures(lease);
  const unmet = needs.find(({ feature }) => !supported.includes(feature));
  if (!unmet) return;
  const version = lease.metadata.annotations?.[LEADER_VERSION] ?? 'unknown';
  throw new Error(
    `${unmet.subject}: the leader (version ${version}) would ignore ${unmet.what}; upgrade the servers first`,
  );
}
