/** Where each kind lives in the API, and how its objects look there. */
import { isRecord } from '../../crd/json.ts';
import { pluralOf } from '../../crd/kinds.ts';
import { API_VERSION, type Draft, GROUP, isResource, type KindName, type Resource } from '../../crd/resource.ts';
import { type Selector, StoreError } from '../store.ts';
import type { Target } from './list-watch.ts';

const LEASE_API = 'coordination.k8s.io/v1';

/** Tells Flotilla's Leases from others in the namespace. It exists on the wire only. */
const LEASE_LABEL = `${GROUP}/lease`;

const PARTITION_FIELDS: Partial<Record<KindName, string>> = { Assignment: 'spec.machine', Machine: 'metadata.name' };

export function collectionPath(kind: KindName, namespace: string): string {
  return kind === 'Lease'
    ? `/apis/${LEASE_API}/namespaces/${namespace}/leases`
    : `/apis/${API_VERSION}/${pluralOf(kind)}`;
}

export function selection(kind: KindName, { machine }: Selector, namespace: string): Target {
  const path = collectionPath(kind, namespace);
  const field = PARTITION_FIELDS[kind];
  if (machine === undefined) return { path, query: kind === 'Lease' ? { labelSelector: LEASE_LABEL } : {} };
  if (!field) throw new StoreError('Invalid', `a ${kind} belongs to no machine`);
  return { path, query: { fieldSelector: `${field}=${machine.replace(/[\\,=]/g, '\\$&')}` } };
}

/** In every namespace. */
export function leasesNamed(name: string): Target {
  return {
    path: `/apis/${LEASE_API}/leases`,
    query: { labelSelector: LEASE_LABEL, fieldSelector: `metadata.name=${name}` },
  };
}

export function toWire(object: Draft): object {
  if (object.kind !== 'Lease') return object;
  const labels = { ...object.metadata.labels, [LEASE_LABEL]: 'true' };
  return { ...object, apiVersion: LEASE_API, metadata: { ...object.metadata, labels } };
}

/**
 * Drops `managedFields`, which is often larger than the rest of the object. The API server keeps its own copy when
 * an update has none. All other metadata stays, and so goes back with the next update.
 */
export function fromWire(kind: KindName, wire: unknown): Resource {
  const fields = isRecord(wire) ? wire : {};
  const { managedFields: _, ...metadata } = isRecord(fields.metadata) ? fields.metadata : {};
  if (kind === 'Lease' && isRecord(metadata.labels)) {
    const { [LEASE_LABEL]: _, ...labels } = metadata.labels;
    if (Object.keys(labels).length > 0) metadata.labels = labels;
    else delete metadata.labels;
  }
  const object = { ...fields, apiVersion: API_VERSION, kind, metadata, spec: fields.spec ?? {} };
  if (isResource(object)) return object;
  throw new StoreError('Unavailable', `the API server sent something that is no ${kind}`);
}
