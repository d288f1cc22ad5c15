import { definitionName, FORMAT_ANNOTATION } from '../../crd/definitions.ts';
import { sha256 } from '../../crd/json.ts';
import { type CustomKind, stringMap } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import { isStoreError, StoreError, type StoreIdentity } from '../store.ts';
import type { ApiClient } from './client.ts';
import { INSTALL } from './errors.ts';
import { expectShape } from './list-watch.ts';

/** Deleting one of these definitions wipes objects whose absence would read as an order to stop. Frozen. */
const IDENTIFYING_KINDS: readonly CustomKind[] = ['Unit', 'Revision', 'Machine', 'Assignment'];

const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';

const definition = z.object({
  metadata: z.object({ uid: z.string(), deletionTimestamp: z.string().optional(), annotations: stringMap.optional() }),
});

/**
 * The store is its CRDs: one that is created anew has a new UID. Kubernetes marks a CRD as terminating before it
 * deletes any of its objects, so whoever has seen such a deletion cannot get the old identity here.
 */
export async function readIdentity(client: ApiClient, signal: AbortSignal): Promise<StoreIdentity> {
  const parts = await Promise.all(IDENTIFYING_KINDS.map((kind) => readPart(client, definitionName(kind), signal)));
  return {
    id: sha256(parts.map(({ id }) => id).join()).slice(0, 32),
    format: Math.max(...parts.map(({ format }) => format)),
  };
}

async function readPart(client: ApiClient, name: string, signal: AbortSignal): Promise<StoreIdentity> {
  const unavailable = (why: string): StoreError => new StoreError('Unavailable', `${client.description}: ${why}`);
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`;
  const answer = await client
    .request({ method: 'GET', path, accept: METADATA_ONLY }, signal)
    .catch((error: unknown) => {
      throw isStoreError(error, 'NotFound') ? unavailable(`Flotilla's CRDs are missing (${name}): ${INSTALL}`) : error;
    });
  const { uid, deletionTimestamp, annotations } = expectShape(client, definition, answer).metadata;
  if (deletionTimestamp) throw unavailable(`the CRD ${name} is being deleted`);
  const format = Number(annotations?.[FORMAT_ANNOTATION]);
  if (Number.isInteger(format)) return { id: uid, format };
  throw unavailable(`Flotilla's CRDs lack the annotation ${FORMAT_ANNOTATION} (${name}): ${INSTALL}`);
}
