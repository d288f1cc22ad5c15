import type { Draft, KindName, Resource } from '../crd/resource.ts';
import {
  type Change,
  type Edit,
  type Listing,
  lostRace,
  type Selector,
  type Store,
  type StoreIdentity,
} from '../store/store.ts';

type Observer = (operation: string, seconds: number, failed: boolean) => void;

/** A daemon's store: it times each request, and its connection can be replaced under the controllers. */
export class DaemonStore implements Store {
  readonly description: string;
  readonly #observe: Observer | undefined;
  #store: Store;

  constructor(store: Store, observe: Observer | undefined) {
    this.description = store.description;
    this.#store = store;
    this.#observe = observe;
  }

  /** To its users this is a short outage: watches break, and are listed again on the new connection. */
  async replace(store: Store): Promise<void> {
    const old = this.#store;
    this.#store = store;
    await old.close();
  }

  identity(signal: AbortSignal): Promise<StoreIdentity> {
    return this.#timed('identity', signal, (store) => store.identity(signal));
  }

  get(kind: KindName, name: string, signal: AbortSignal): Promise<Resource | undefined> {
    return this.#timed('get', signal, (store) => store.get(kind, name, signal));
  }

  list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing> {
    return this.#timed('list', signal, (store) => store.list(kind, selector, signal));
  }

  watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal): AsyncIterable<readonly Change[]> {
    return this.#store.watch(kind, selector, after, signal);
  }

  create(draft: Draft, signal: AbortSignal): Promise<Resource> {
    return this.#timed('create', signal, (store) => store.create(draft, signal));
  }

  update(current: Resource, edit: Edit, signal: AbortSignal): Promise<Resource> {
    return this.#timed('update', signal, (store) => store.update(current, edit, signal));
  }

  updateStatus(current: Resource, status: unknown, signal: AbortSignal): Promise<Resource> {
    return this.#timed('updateStatus', signal, (store) => store.updateStatus(current, status, signal));
  }

  delete(current: Resource, signal: AbortSignal): Promise<void> {
    return this.#timed('delete', signal, (store) => store.delete(current, signal));
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  #timed<T>(operation: string, signal: AbortSignal, request: (store: Store) => Promise<T>): Promise<T> {
    const observe = this.#observe;
    if (!observe) return request(this.#store);
    const started = performance.now();
    const result = request(this.#store);
    const done = (failed: boolean): void => observe(operation, (performance.now() - started) / 1000, failed);
    result.then(
      () => done(false),
      (error: unknown) => done(!lostRace(error) && !signal.aborted),
    );
    return result;
  }
}
