import { messageOf } from '../crd/errors.ts';
import { type Decoded, decode, type Kind, type Resource } from '../crd/resource.ts';
import type { Steps } from '../crd/steps.ts';
import type { Change, Selector, Store } from '../store/store.ts';
import type { Context } from './context.ts';
import { inSlices } from './slices.ts';
import { backoff, sleep, type Task } from './wait.ts';

export type Watchable = Pick<Store, 'list' | 'watch'>;

/** A watch that lasted this long was healthy, so its end starts the back-off afresh. */
const HEALTHY_WATCH_MS = 10_000;

/**
 * A cache of one kind, fed by list and watch. Any break in the watch means a fresh list, which also keeps the cache
 * right when the store was restored to an earlier revision.
 *
 * While `synced` is false the cache holds what was last known, and an absence proves nothing.
 */
export class Informer<Spec, Status, Source extends Watchable = Store> {
  readonly store: Source;
  readonly kind: Kind<Spec, Status>;
  readonly #context: Context;
  readonly #selector: Selector;
  readonly #vouch: Task | undefined;
  readonly #entries = new Map<string, Decoded<Spec, Status>>();
  /** Names for which this process knows a later version than the watch has delivered. */
  readonly #ahead = new Map<string, number>();
  readonly #changeListeners: ((name: string) => void)[] = [];
  readonly #syncListeners: (() => void)[] = [];
  #revision = 0;
  #synced = false;

  /** `vouch` is asked after each listing, which is not used if it throws. */
  constructor(store: Source, kind: Kind<Spec, Status>, context: Context, selector: Selector = {}, vouch?: Task) {
    this.#vouch = vouch;
    this.store = store;
    this.kind = kind;
    this.#context = context;
    this.#selector = selector;
  }

  get synced(): boolean {
    return this.#synced;
  }

  /** The object, if it exists and is valid. */
  get(name: string): Resource<Spec, Status> | undefined {
    const entry = this.#entries.get(name);
    return entry?.valid ? entry.object : undefined;
  }

  /** The object, valid or not. */
  entry(name: string): Decoded<Spec, Status> | undefined {
    return this.#entries.get(name);
  }

  names(): Iterable<string> {
    return this.#entries.keys();
  }

  *values(): Generator<Resource<Spec, Status>> {
    for (const entry of this.#entries.values()) if (entry.valid) yield entry.object;
  }

  onChange(listener: (name: string) => void): void {
    this.#changeListeners.push(listener);
  }

  /** Called whenever `synced` changes. */
  onSync(listener: () => void): void {
    this.#syncListeners.push(listener);
  }

  /** Takes in what a write or a read returned, so that the caller's next decision does not rest on older state. */
  observe(object: Resource): void {
    const { name, resourceVersion } = object.metadata;
    const version = Number(resourceVersion);
    if (version <= Math.max(this.#revision, this.#ahead.get(name) ?? 0)) return;
    this.#ahead.set(name, version);
    this.#set(name, object);
  }

  /** Takes in that this very version of the object was deleted. */
  observeDeleted({ metadata: { name, resourceVersion } }: Resource): void {
    if (this.#entries.get(name)?.object.metadata.resourceVersion === resourceVersion) this.#set(name, undefined);
  }

  /** Keeps the cache fed until the signal is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, log, random } = this.#context;
    let failures = 0;
    while (!signal.aborted) {
      const started = clock.now();
      try {
        await this.#listAndWatch(signal);
      } catch (error) {
        if (!signal.aborted)
          log.warn({ kind: this.kind.name, error: messageOf(error) }, 'cannot watch the store; retrying');
      }
      failures = this.#synced && clock.now() - started > HEALTHY_WATCH_MS ? 1 : failures + 1;
      this.#setSynced(false);
      await sleep(clock, backoff(failures, random, 3000), signal).catch(() => {});
    }
  }

  async #listAndWatch(signal: AbortSignal): Promise<void> {
    const revision = await this.#list(signal);
    for await (const changes of this.store.watch(this.kind.name, this.#selector, revision, signal))
      await inSlices(this.#context.clock, this.#applyAll(changes), signal);
  }

  /** A function of its own, so that the listing is not kept for as long as the watch lasts. */
  async #list(signal: AbortSignal): Promise<string> {
    // Only what is observed from here on can be newer than the listing.
    this.#ahead.clear();
    const { items, revision } = await this.store.list(this.kind.name, this.#selector, signal);
    if (this.#vouch) await this.#vouch(signal);
    this.#revision = Number(revision);
    for (const [name, version] of this.#ahead) if (version <= this.#revision) this.#ahead.delete(name);
    await inSlices(this.#context.clock, this.#replaceAll(items), signal);
    this.#setSynced(true);
    return revision;
  }

  *#replaceAll(items: readonly Resource[]): Steps {
    const unlisted = new Set(this.#entries.keys());
    for (const item of items) {
      const { name } = item.metadata;
      unlisted.delete(name);
      if (!this.#ahead.has(name)) yield this.#set(name, item);
    }
    for (const name of unlisted) if (!this.#ahead.has(name)) yield this.#set(name, undefined);
  }

  *#applyAll(changes: readonly Change[]): Steps {
    for (const change of changes) yield this.#apply(change);
  }

  #apply(change: Change): void {
    this.#revision = Number(change.revision);
    const known = this.#ahead.get(change.name) ?? 0;
    if (this.#revision >= known) this.#ahead.delete(change.name);
    if (this.#revision > known) this.#set(change.name, change.type === 'put' ? change.object : undefined);
  }

  #set(name: string, object: Resource | undefined): void {
    const before = this.#entries.get(name)?.object.metadata;
    if (before?.resourceVersion === object?.metadata.resourceVersion && before?.uid === object?.metadata.uid) return;
    if (object) this.#entries.set(name, decode(this.kind, object));
    else this.#entries.delete(name);
    for (const listener of this.#changeListeners) listener(name);
  }

  #setSynced(synced: boolean): void {
    if (this.#synced === synced) return;
    this.#synced = synced;
    for (const listener of this.#syncListeners) listener();
  }
}
