import { type Draft, isResource, type KindName, type Resource } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import {
  type Change,
  type Edit,
  type Listing,
  type Selector,
  type Store,
  StoreError,
  type StoreIdentity,
} from '../store.ts';
import type { Call } from './protocol.ts';
import type { Servers } from './servers.ts';

const resource = z.custom<Resource>(isResource);
const identity = z.tuple([z.looseObject({ id: z.string(), format: z.int() })]);
const found = z.tuple([resource.nullable()]);
const written = z.tuple([resource]);
const pages = z.array(z.object({ items: z.array(resource), revision: z.string() }));
const change = { name: z.string(), revision: z.string() };
const changes = z.array(
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('put'), ...change, object: resource }),
    z.object({ type: z.literal('delete'), ...change }),
  ]),
);

/** The store behind one or more `flotilla server`s, as far as the token may use it. */
export class HttpStore implements Store {
  readonly description: string;
  readonly #servers: Servers;

  constructor(description: string, servers: Servers) {
    this.description = description;
    this.#servers = servers;
  }

  async identity(signal: AbortSignal): Promise<StoreIdentity> {
    return (await this.#ask({ op: 'identity' }, identity, signal))[0];
  }

  async get(kind: KindName, name: string, signal: AbortSignal): Promise<Resource | undefined> {
    return (await this.#ask({ op: 'get', kind, name }, found, signal))[0] ?? undefined;
  }

  async list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing> {
    const all = await this.#ask({ op: 'list', kind, selector }, pages, signal);
    return { items: all.flatMap(({ items }) => items), revision: this.#expect(z.string(), all[0]?.revision) };
  }

  async *watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal): AsyncIterable<Change[]> {
    for await (const batch of this.#servers.follow({ op: 'watch', kind, selector, after }, signal)) {
      yield this.#expect(changes, batch);
    }
    throw new StoreError('Unavailable', `${this.description} ended a watch`);
  }

  async create({ kind, metadata: { name, labels, annotations }, spec }: Draft, signal: AbortSignal): Promise<Resource> {
    return (await this.#ask({ op: 'create', kind, name, labels, annotations, spec }, written, signal))[0];
  }

  async update(current: Resource, edit: Edit, signal: AbortSignal): Promise<Resource> {
    return (await this.#ask({ ...edit, op: 'update', ...versionOf(current) }, written, signal))[0];
  }

  async updateStatus(current: Resource, status: unknown, signal: AbortSignal): Promise<Resource> {
    return (await this.#ask({ op: 'updateStatus', ...versionOf(current), status }, written, signal))[0];
  }

  async delete(current: Resource, signal: AbortSignal): Promise<void> {
    await this.#servers.ask({ op: 'delete', ...versionOf(current) }, signal);
  }

  async close(): Promise<void> {
    this.#servers.close();
  }

  async #ask<T>(call: Call, schema: z.ZodType<T>, signal: AbortSignal): Promise<T> {
    return this.#expect(schema, await this.#servers.ask(call, signal));
  }

  #expect<T>(schema: z.ZodType<T>, value: unknown): T {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    throw new StoreError('Unavailable', `${this.description} sent an answer that cannot be read`);
  }
}

function versionOf({ kind, metadata: { name, uid, resourceVersion } }: Resource): {
  kind: KindName;
  name: string;
  uid: string;
  resourceVersion: string;
} {
  return { kind, name, uid, resourceVersion };
}
