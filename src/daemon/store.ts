import type { Draft, KindName, Resource } from '../crd/resource.ts';
import type { Context } from '../runtime/context.ts';
import { abortable, NEVER } from '../store/abortable.ts';
import type { Backend, Upkeep } from '../store/backend.ts';
import { UnsupportedServer } from '../store/minimum-version.ts';
import {
  type Change,
  type Edit,
  isStoreError,
  type Listing,
  lostRace,
  type Selector,
  type Store,
  type StoreIdentity,
} from '../store/store.ts';
import { FormatGuard } from './format-guard.ts';

type Observer = (operation: string, seconds: number, failed: boolean) => void;

/**
 * A daemon's store. It sends nothing to a server that is too old and writes nothing in a format that is too new. It
 * times each request, and its connection can be replaced under the controllers.
 */
export class DaemonStore implements Store {
  readonly description: string;
  /** Resolves if the server proves too old, which one that was down at the start does only later. */
  readonly refused: Promise<UnsupportedServer>;
  readonly #observe: Observer | undefined;
  readonly #format: FormatGuard;
  #backend: Backend;
  #checked: Promise<void> | undefined;
  #refuse = (_error: UnsupportedServer): void => {};

  constructor(backend: Backend, context: Context, ttlSeconds: number, observe: Observer | undefined) {
    const { description } = backend.store;
    this.description = description;
    this.#backend = backend;
    this.#observe = observe;
    this.refused = new Promise((resolve) => {
      this.#refuse = resolve;
    });
    const identity = (signal: AbortSignal): Promise<StoreIdentity> =>
      this.#request('identity', signal, (store) => store.identity(signal));
    // Half a TTL makes every second heartbeat ask.
    this.#format = new FormatGuard({ description, identity }, context, ttlSeconds * 500);
  }

  /** That of the present connection. */
  get upkeep(): Upkeep | undefined {
    return this.#backend.upkeep;
  }

  /** To its users this is a short outage: watches break, and are listed again on the new connection. */
  async replace(backend: Backend): Promise<void> {
    const old = this.#backend;
    this.#backend = backend;
    await old.store.close();
  }

  /** Asks the server until it has answered once. */
  checkServer(): Promise<void> {
    this.#checked ??= Promise.resolve(this.upkeep?.checkServer(NEVER)).catch((error: unknown) => {
      if (error instanceof UnsupportedServer) this.#refuse(error);
      else this.#checked = undefined;
      throw error;
    });
    return this.#checked;
  }

  identity(signal: AbortSignal): Promise<StoreIdentity> {
    return this.#format.identity(signal);
  }

  get(kind: KindName, name: string, signal: AbortSignal): Promise<Resource | undefined> {
    return this.#request('get', signal, (store) => store.get(kind, name, signal));
  }

  list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing> {
    return this.#request('list', signal, (store) => store.list(kind, selector, signal));
  }

  async *watch(
    kind: KindName,
    selector: Selector,
    after: string,
    signal: AbortSignal,
  ): AsyncIterable<readonly Change[]> {
    try {
      yield* this.#backend.store.watch(kind, selector, after, signal);
    } catch (error) {
      // On etcd and SQLite, this is how a change of the identity record first shows.
      if (isStoreError(error, 'Expired')) this.#format.doubt();
      throw error;
    }
  }

  create(draft: Draft, signal: AbortSignal): Promise<Resource> {
    return this.#write('create', draft, signal, (store) => store.create(draft, signal));
  }

  update(current: Resource, edit: Edit, signal: AbortSignal): Promise<Resource> {
    return this.#write('update', current, signal, (store) => store.update(current, edit, signal));
  }

  updateStatus(current: Resource, status: unknown, signal: AbortSignal): Promise<Resource> {
    return this.#write('updateStatus', current, signal, (store) => store.updateStatus(current, status, signal));
  }

  delete(current: Resource, signal: AbortSignal): Promise<void> {
    return this.#write('delete', current, signal, (store) => store.delete(current, signal));
  }

  close(): Promise<void> {
    return this.#backend.store.close();
  }

  async #write<T>(
    operation: string,
    { kind }: Draft,
    signal: AbortSignal,
    send: (store: Store) => Promise<T>,
  ): Promise<T> {
    await this.#format.permitWrite(kind === 'Lease', signal);
    return this.#request(operation, signal, send);
  }

  async #request<T>(operation: string, signal: AbortSignal, send: (store: Store) => Promise<T>): Promise<T> {
    const started = performance.now();
    let failed = false;
    try {
      await abortable(this.checkServer(), signal);
      return await send(this.#backend.store);
    } catch (error) {
      failed = !lostRace(error) && !signal.aborted;
      throw error;
    } finally {
      this.#observe?.(operation, (performance.now() - started) / 1000, failed);
    }
  }
}
