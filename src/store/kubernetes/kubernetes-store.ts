import { type Draft, type KindName, objectName, type Resource } from '../../crd/resource.ts';
import {
  type Change,
  type Edit,
  isStoreError,
  type Listing,
  type Selector,
  type Store,
  type StoreIdentity,
} from '../store.ts';
import type { ApiClient, ApiRequest } from './client.ts';
import { readIdentity } from './identity.ts';
import { listAll, watchAll } from './list-watch.ts';
import { collectionPath, fromWire, selection, toWire } from './mapping.ts';
import { findNamespace } from './namespace.ts';

/** Strict: a field that the CRD lacks is refused, where by default it would be dropped. */
const WRITE_OPTIONS = { fieldManager: 'flotilla', fieldValidation: 'Strict' };

/** Custom resources, and Kubernetes' own Leases in one namespace. */
export class KubernetesStore implements Store {
  readonly description: string;
  readonly #client: ApiClient;
  #namespace: string | undefined;

  /** Without a namespace, it is looked up when a Lease is first needed. */
  constructor(client: ApiClient, namespace: string | undefined) {
    this.description = client.description;
    this.#client = client;
    this.#namespace = namespace;
  }

  identity(signal: AbortSignal): Promise<StoreIdentity> {
    return readIdentity(this.#client, signal);
  }

  async get(kind: KindName, name: string, signal: AbortSignal): Promise<Resource | undefined> {
    // No object has such a name, and in a path it could mean something else.
    if (!objectName.safeParse(name).success) return undefined;
    try {
      return fromWire(
        kind,
        await this.#request(kind, { method: 'GET', path: await this.#path(kind, signal, name) }, signal),
      );
    } catch (error) {
      if (isStoreError(error, 'NotFound')) return undefined;
      throw error;
    }
  }

  async list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing> {
    return listAll(
      this.#client,
      selection(kind, selector, await this.#namespaceOf(kind, signal)),
      (item) => fromWire(kind, item),
      signal,
    );
  }

  async *watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal): AsyncGenerator<Change[]> {
    const target = selection(kind, selector, await this.#namespaceOf(kind, signal));
    for await (const events of watchAll(this.#client, target, after, signal)) {
      yield events.map(({ deleted, name, revision, object }) =>
        deleted ? { type: 'delete', name, revision } : { type: 'put', name, revision, object: fromWire(kind, object) },
      );
    }
  }

  async create({ apiVersion, kind, metadata, spec }: Draft, signal: AbortSignal): Promise<Resource> {
    const { name, labels, annotations } = metadata;
    const draft = { apiVersion, kind, metadata: { name, labels, annotations }, spec };
    return this.#write('POST', await this.#path(kind, signal), draft, signal);
  }

  async update(current: Resource, edit: Edit, signal: AbortSignal): Promise<Resource> {
    const { kind, metadata } = current;
    const { spec = current.spec, labels = metadata.labels, annotations = metadata.annotations } = edit;
    const next = { ...current, metadata: { ...metadata, labels, annotations }, spec };
    return this.#write('PUT', await this.#path(kind, signal, metadata.name), next, signal);
  }

  async updateStatus(current: Resource, status: unknown, signal: AbortSignal): Promise<Resource> {
    const next = { ...current, status };
    return this.#write('PUT', await this.#path(current.kind, signal, current.metadata.name, 'status'), next, signal);
  }

  async delete({ kind, metadata: { name, uid, resourceVersion } }: Resource, signal: AbortSignal): Promise<void> {
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid, resourceVersion } };
    await this.#request(kind, { method: 'DELETE', path: await this.#path(kind, signal, name), body }, signal);
  }

  async close(): Promise<void> {
    this.#client.close();
  }

  async #write(method: 'POST' | 'PUT', path: string, object: Draft, signal: AbortSignal): Promise<Resource> {
    const request = { method, path, query: WRITE_OPTIONS, body: toWire(object) };
    return fromWire(object.kind, await this.#request(object.kind, request, signal));
  }

  #request(kind: KindName, request: ApiRequest, signal: AbortSignal): Promise<unknown> {
    return this.#client.request({ ...request, urgent: kind === 'Lease' }, signal);
  }

  async #path(kind: KindName, signal: AbortSignal, ...parts: string[]): Promise<string> {
    return [collectionPath(kind, await this.#namespaceOf(kind, signal)), ...parts].join('/');
  }

  async #namespaceOf(kind: KindName, signal: AbortSignal): Promise<string> {
    if (kind === 'Lease') this.#namespace ??= await findNamespace(this.#client, signal);
    return this.#namespace ?? '';
  }
}
