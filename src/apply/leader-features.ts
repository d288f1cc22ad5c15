import { LEADER_VERSION } from '../crd/annotations.ts';
import { CHANGES_FEATURE, CLAIMS_FEATURE, leaderFeatures, QUADLET_FEATURE } from '../crd/features.ts';
import { isRecord } from '../crd/json.ts';
import { isHeld, LEADER_LEASE, type Lease, LeaseKind } from '../crd/lease.ts';
import { requestsOf } from '../crd/requests.ts';
import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { extensionsOf, ifUsed } from '../crd/workload.ts';
import { Collection } from '../store/collection.ts';
import type { Store } from '../store/store.ts';

const NEWER_UPDATE_FIELDS = ['reload', 'canary', 'maxFailed', 'paceCreate', 'paceDelete'] as const;

/** Refuses an object with a field that the sitting leader would ignore: it would run the rest and call it Ready. */
export async function checkLeaderFeatures(store: Store, drafts: readonly Draft[], signal: AbortSignal): Promise<void> {
  await checkLeaderSupports(store, drafts.flatMap(needsOf), signal);
}

/** A field that is written out at its default asks for nothing. */
function needsOf(draft: Draft): Need[] {
  const spec = specOf(draft);
  const need = (what: string, feature = CHANGES_FEATURE): Need => ({ feature, subject: keyOf(draft), what });
  if (draft.kind === 'Source') return spec.suspend ? [need('spec.suspend')] : [];
  const claims = (parent: string, ...fields: string[]): Need[] => {
    const given = spec[parent];
    return fields.flatMap((field) =>
      isRecord(given) && ifUsed(given[field]) ? need(`spec.${parent}.${field}`, CLAIMS_FEATURE) : [],
    );
  };
  if (draft.kind === 'Machine') return claims('reserved', 'ports', 'disk');
  if (draft.kind !== 'Unit') return [];
  const update = isRecord(spec.update) ? spec.update : {};
  return [
    ...Object.keys(extensionsOf(spec)).map((feature) =>
      need(feature === QUADLET_FEATURE ? 'a Quadlet file' : `spec.${feature}`, feature),
    ),
    ...claims('resources', 'disk'),
    ...NEWER_UPDATE_FIELDS.filter((field) => update[field]).map((field) => need(`spec.update.${field}`)),
    ...Object.keys(requestsOf(draft.metadata.annotations) ?? {}).map((key) => need(`the annotation ${key}`)),
  ];
}

export interface Need {
  readonly feature: string;
  readonly subject: string;
  /** What a leader without the feature would ignore. */
  readonly what: string;
}

/** While there is no leader, the next one is given the benefit of the doubt. */
export async function isSupported(store: Store, feature: string, signal: AbortSignal): Promise<boolean> {
  const lease = await sittingLeader(store, signal);
  return !lease || leaderFeatures(lease).includes(feature);
}

async function sittingLeader(store: Store, signal: AbortSignal): Promise<Lease | undefined> {
  const lease = await new Collection(store, LeaseKind).get(LEADER_LEASE, signal);
  return lease && isHeld(lease) ? lease : undefined;
}

export async function checkLeaderSupports(store: Store, needs: readonly Need[], signal: AbortSignal): Promise<void> {
  const lease = needs.length > 0 && (await sittingLeader(store, signal));
  if (!lease) return;
  const supported = leaderFeatures(lease);
  const unmet = needs.find(({ feature }) => !supported.includes(feature));
  if (!unmet) return;
  const version = lease.metadata.annotations?.[LEADER_VERSION] ?? 'unknown';
  throw new Error(
    `${unmet.subject}: the leader (version ${version}) would ignore ${unmet.what}; upgrade the servers first`,
  );
}
