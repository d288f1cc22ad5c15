/** How objects are written down in the stores that hold plain text: SQLite and etcd. */

import { isRecord, tryParseJson } from '../crd/json.ts';
import { API_VERSION, isResource, type KindName, type Resource } from '../crd/resource.ts';
import { z } from '../crd/zod.ts';
import { StoreError, type StoreIdentity } from './store.ts';
import { partitionOf } from './writes.ts';

/** Below etcd's default request limit of 1.5 MiB. SQLite keeps it too, so that objects can move between stores. */
const MAX_RECORD_BYTES = 1400 * 1024;

/** Where a record lies. It says which object that is even when the text cannot be read. */
export interface Address {
  readonly kind: KindName;
  readonly name: string;
  readonly machine: string | undefined;
}

/** A record just as it is written down, whether or not it can be read. */
export interface StoredRecord {
  readonly address: Address;
  readonly bytes: Buffer;
}

export function addressOf(object: Resource): Address {
  return { kind: object.kind, name: object.metadata.name, machine: partitionOf(object) };
}

/** JSON that starts with the UID, so that a store can compare that without parsing. It keeps the version itself. */
export function encode({ metadata: { uid, resourceVersion: _, ...metadata }, ...rest }: Resource): string {
  const text = JSON.stringify({ metadata: { uid, ...metadata }, ...rest });
  if (Buffer.byteLength(text) <= MAX_RECORD_BYTES) return text;
  throw new StoreError('Invalid', `${rest.kind} ${metadata.name} is larger than ${MAX_RECORD_BYTES / 1024} KiB`);
}

/** How every record of the object with this UID starts. */
export function recordPrefix(uid: string): string {
  return `{"metadata":{"uid":${JSON.stringify(uid)}`;
}

/**
 * Text that is no object, or not the one at this address, becomes an object with an invalid spec that holds the text.
 * Leaving it out would pass for a deletion, and stop what it runs.
 */
export function decodeRecord({ kind, name, machine }: Address, text: string, resourceVersion: string): Resource {
  const value = tryParseJson(text);
  if (isRecord(value) && isRecord(value.metadata)) value.metadata.resourceVersion = resourceVersion;
  if (isResource(value) && value.kind === kind && value.metadata.name === name && partitionOf(value) === machine) {
    return value;
  }
  return {
    apiVersion: API_VERSION,
    kind,
    metadata: { name, uid: 'unreadable', resourceVersion, generation: 1, creationTimestamp: '1970-01-01T00:00:00Z' },
    spec: kind === 'Assignment' ? { machine, unreadable: text } : text,
  };
}

const identity = z.object({ id: z.string(), format: z.int() });

export function decodeIdentity(text: string, store: string): StoreIdentity {
  const { data } = identity.safeParse(tryParseJson(text));
  if (data) return data;
  throw new StoreError('Unavailable', `${store} holds an identity record that cannot be read`);
}
