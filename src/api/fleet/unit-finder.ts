import { announcedBy, familyOf } from '../../apply/name-races.ts';
import type { Resource } from '../../crd/resource.ts';
import { UnitKind, type UnitSpec, type UnitStatus } from '../../crd/unit.ts';
import { byName, type FleetUnit, fleetUnitsOf } from '../../fleet/units.ts';
import type { Context } from '../../runtime/context.ts';
import { Informer } from '../../runtime/informer.ts';
import { retry } from '../../runtime/wait.ts';
import { type Store, supportedIdentity } from '../../store/store.ts';
import { templateOf } from '../../unit/name.ts';
import { objectNameFor } from '../../unit/object-names.ts';

/** After this, a listing is quicker than the watch. */
const WATCH_LAG_MS = 500;

/**
 * Finds the Unit behind a systemd name, whatever its `metadata.name`. The cache only says where to look: every
 * answer is read from the store.
 */
export class UnitFinder {
  readonly #store: Store;
  readonly #context: Context;
  readonly #cache: Informer<UnitSpec, UnitStatus>;
  /** By object name: the spec that is indexed, and the systemd names that it claims. */
  readonly #claims = new Map<string, { readonly version: string; readonly names: readonly string[] }>();
  /** By systemd name: the objects that claim it. */
  readonly #claimants = new Map<string, readonly string[]>();
  /** By object name: the systemd name that it is about to take. */
  readonly #announced = new Map<string, string>();
  readonly #listeners = new Set<() => void>();

  constructor(store: Store, context: Context) {
    this.#store = store;
    this.#context = context;
    this.#cache = new Informer(store, UnitKind, context);
    this.#cache.onChange((name) => {
      const object = this.#cache.entry(name)?.object;
      this.#index(name, object);
      const announced = object && announcedBy(object);
      if (announced) this.#announced.set(name, announced);
      else this.#announced.delete(name);
      for (const listener of this.#listeners) listener();
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await retry(this.#context, 'read the store', signal, () => supportedIdentity(this.#store, signal)).catch(() => {});
    await this.#cache.run(signal);
  }

  /** True when a create is worth trying without a read. The store still refuses a name that is taken. */
  seemsFree(name: string): boolean {
    return this.#cache.synced && !this.#claimants.has(name);
  }

  /** True if no earlier write claims a name of this new Unit: a watch that has brought it has brought all of those. */
  async isUnrivalled(created: Resource): Promise<boolean> {
    const hasArrived = (): boolean =>
      this.#cache.entry(created.metadata.name)?.object.metadata.uid === created.metadata.uid;
    if (this.#cache.synced && !hasArrived()) await this.#until(hasArrived);
    const isSole = ({ name }: FleetUnit): boolean => this.#claimants.get(name)?.length === 1;
    const isWanted = [...this.#announced.values()].includes(familyOf(created));
    return hasArrived() && !isWanted && fleetUnitsOf(created).every(isSole);
  }

  #until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        cancel();
        this.#listeners.delete(listener);
        resolve();
      };
      const listener = (): void => void (condition() && end());
      const cancel = this.#context.clock.after(WATCH_LAG_MS, end);
      this.#listeners.add(listener);
    });
  }

  async find(name: string, signal: AbortSignal): Promise<FleetUnit | undefined> {
    const usual = [name, templateOf(name) ?? name].map(objectNameFor);
    const places = this.#cache.synced ? new Set([...usual, ...(this.#claimants.get(name) ?? [])]) : [];
    const objects = await Promise.all([...places].map((place) => this.#store.get('Unit', place, signal)));
    // Only a listing proves an absence: the Unit may have been written a moment ago under a name of its author's.
    return byName(objects.flatMap((object) => object ?? [])).get(name) ?? (await this.all(signal)).get(name);
  }

  async all(signal: AbortSignal): Promise<Map<string, FleetUnit>> {
    const [{ items }] = await Promise.all([
      this.#store.list('Unit', {}, signal),
      supportedIdentity(this.#store, signal),
    ]);
    return byName(items);
  }

  #index(objectName: string, object: Resource | undefined): void {
    const before = this.#claims.get(objectName);
    const version = `${object?.metadata.uid}/${object?.metadata.generation}`;
    if (before?.version === version) return;
    for (const name of before?.names ?? []) {
      const others = this.#claimants.get(name)?.filter((each) => each !== objectName) ?? [];
      if (others.length > 0) this.#claimants.set(name, others);
      else this.#claimants.delete(name);
    }
    if (!object) return void this.#claims.delete(objectName);
    const names = fleetUnitsOf(object).map(({ name }) => name);
    this.#claims.set(objectName, { version, names });
    for (const name of names) this.#claimants.set(name, [...(this.#claimants.get(name) ?? []), objectName]);
  }
}
