/**
 * What an export carries beside the manifest: who declared which fields, and which requests their files had made.
 * Without it, the first `apply` after a restore removes what was set by hand, and the first sync repeats its requests.
 */
import { PROMOTE, STOP } from '../crd/annotations.ts';
import { canonicalJson, sameJson, sha256, tryParseJson } from '../crd/json.ts';
import { type Draft, keyOf, specOf, stringMap } from '../crd/resource.ts';
import { z } from '../crd/zod.ts';
import { without } from './fields.ts';
import { declaredFields } from './merge-object.ts';
import { BOOKKEEPING, CREATED_BY, DECLARED_BY, declarationOf, EXPORTED } from './ownership.ts';

const NO_FIELDS = { spec: {}, labels: {}, annotations: {} };
const RECORDS = [CREATED_BY, DECLARED_BY.apply, DECLARED_BY.sync];

/**
 * The requests that do nothing to a Unit that is being created. A token for a restart, reload or run would look new to
 * a host that has seen a later one since the export, whereas a missing token asks for nothing.
 */
const HARMLESS_REQUESTS = [PROMOTE, STOP];

const keepsake = z.object({
  /** Of the manifest as it was exported. */
  digest: z.string(),
  annotations: stringMap,
});

export function withKeepsakes(manifests: readonly Draft[], stored: readonly Draft[]): Draft[] {
  const byKey = new Map(stored.map((object) => [keyOf(object), object]));
  return manifests.map((manifest) => withKeepsake(manifest, byKey.get(keyOf(manifest)) ?? manifest));
}

/** The manifest as it is, if applying it tells the store all that there is to know. */
function withKeepsake(manifest: Draft, stored: Draft): Draft {
  const annotations = only(stored, [...RECORDS, ...HARMLESS_REQUESTS]);
  const { fields = NO_FIELDS, restart, requests } = declarationOf(stored, 'apply') ?? {};
  const more = [restart, requests, ...[DECLARED_BY.sync, ...HARMLESS_REQUESTS].map((key) => annotations[key])];
  if (!more.some(Boolean) && sameJson(fields, declaredFields(manifest))) return manifest;
  const value = canonicalJson({ digest: digestOf(manifest), annotations });
  return {
    ...manifest,
    metadata: { ...manifest.metadata, annotations: { ...manifest.metadata.annotations, [EXPORTED]: value } },
  };
}

/**
 * `merged` with the records of the export that `declared` came from. Of an object that is stored already, only the
 * record of `apply` goes back, and only for an unedited manifest: an edited one has become a source of its own.
 */
export function restoreRecords(merged: Draft, declared: Draft, isNew: boolean): Draft {
  const kept = keepsake.safeParse(tryParseJson(declared.metadata.annotations?.[EXPORTED])).data;
  if (!kept || (!isNew && kept.digest !== digestOf(declared))) return merged;
  const records = isNew ? RECORDS : [DECLARED_BY.apply];
  const restored = Object.entries(kept.annotations).filter(
    ([key]) => records.includes(key) || (isNew && HARMLESS_REQUESTS.includes(key)),
  );
  const annotations = { ...Object.fromEntries(restored), ...without(merged.metadata.annotations, records) };
  return { ...merged, metadata: { ...merged.metadata, annotations } };
}

function only({ metadata }: Draft, keys: readonly string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => keys.includes(key)));
}

function digestOf(manifest: Draft): string {
  const { labels = {}, annotations } = manifest.metadata;
  return sha256(canonicalJson([labels, without(annotations, BOOKKEEPING), specOf(manifest)])).slice(0, 12);
}
