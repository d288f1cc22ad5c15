import type { Draft, KindName, Resource } from '../../src/crd/resource.ts';
import { type Clock, systemClock } from '../../src/runtime/clock.ts';
import { type Change, type Edit, type Selector, STORE_FORMAT, type Store, StoreError } from '../../src/store/store.ts';
import { atVersion, created, edited, partitionOf, raceError } from '../../src/store/writes.ts';

interface Logged {
  readonly kind: KindName;
  readonly machine: string | undefined;
  readonly change: Change;
}

interface Watcher {
  readonly wants: (entry: Logged) => boolean;
  readonly pending: Change[];
  broken?: boolean;
  wake?: () => void;
}

export interface MemorySnapshot {
  readonly id: string;
  readonly revision: number;
  readonly objects: ReadonlyMap<string, Resource>;
}

/** A stand-in for the real stores that needs no I/O, so it runs on a virtual clock. It passes their contract suite. */
export class MemoryStore implements Store {
  readonly description = 'the memory store';
  format = STORE_FORMAT;
  /** How many writes it has taken, by kind. */
  readonly writes: Record<string, number> = {};
  readonly #clock: Clock;
  readonly #watchers = new Set<Watcher>();
  #objects = new Map<string, Resource>();
  #log: Logged[] = [];
  #id = 'store-0';
  #revision = 1;
  #compacted = 0;
  #serial = 0;

  constructor(clock: Clock = systemClock) {
    this.#clock = clock;
  }

  async identity(signal: AbortSignal) {
    signal.throwIfAborted();
    return { id: this.#id, format: this.format };
  }

  async get(kind: KindName, name: string, signal: AbortSignal) {
    signal.throwIfAborted();
    return this.peek(kind, name);
  }

  async list(kind: KindName, { machine }: Selector, signal: AbortSignal) {
    signal.throwIfAborted();
    const items = this.all(kind).filter((item) => machine === undefined || partitionOf(item) === machine);
    return { items, revision: String(this.#revision) };
  }

  async *watch(kind: KindName, { machine }: Selector, after: string, signal: AbortSignal) {
    if (Number(after) < this.#compacted || Number(after) > this.#revision) {
      throw new StoreError('Expired', `${this.description} has no revision ${after}`);
    }
    const wants = (entry: Logged) => entry.kind === kind && (machine === undefined || entry.machine === machine);
    const backlog = this.#log.filter((entry) => wants(entry) && Number(entry.change.revision) > Number(after));
    const watcher: Watcher = { wants, pending: backlog.map((entry) => entry.change) };
    const wake = () => watcher.wake?.();
    this.#watchers.add(watcher);
    signal.addEventListener('abort', wake);
    try {
      for (;;) {
        signal.throwIfAborted();
        if (watcher.broken) throw new StoreError('Unavailable', `${this.description} was restarted`);
        if (watcher.pending.length > 0) yield watcher.pending.splice(0);
        else {
          await new Promise<void>((resolve) => {
            watcher.wake = resolve;
          });
        }
      }
    } finally {
      this.#watchers.delete(watcher);
      signal.removeEventListener('abort', wake);
    }
  }

  async create(draft: Draft, signal: AbortSignal) {
    signal.throwIfAborted();
    if (this.peek(draft.kind, draft.metadata.name)) throw raceError('AlreadyExists', draft);
    return this.#put(created(draft, `uid-${++this.#serial}`, this.#clock.date()));
  }

  async update(current: Resource, edit: Edit, signal: AbortSignal) {
    return this.#put(edited(this.#unchanged(current, signal), edit));
  }

  async updateStatus(current: Resource, status: unknown, signal: AbortSignal) {
    return this.#put({ ...this.#unchanged(current, signal), status });
  }

  async delete(current: Resource, signal: AbortSignal) {
    const stored = this.#unchanged(current, signal);
    const { name } = stored.metadata;
    this.#objects.delete(`${stored.kind}/${name}`);
    this.#announce(stored, { type: 'delete', name, revision: String(++this.#revision) });
  }

  async close() {}

  /** For assertions: reads without waiting. */
  peek(kind: KindName, name: string) {
    return this.#objects.get(`${kind}/${name}`);
  }

  all(kind: KindName) {
    return [...this.#objects.values()].filter((object) => object.kind === kind);
  }

  compact() {
    this.#compacted = this.#revision;
    this.#log = [];
  }

  breakWatches() {
    for (const watcher of this.#watchers) {
      watcher.broken = true;
      watcher.wake?.();
    }
  }

  snapshot(): MemorySnapshot {
    return { id: this.#id, revision: this.#revision, objects: new Map(this.#objects) };
  }

  restore({ id, revision, objects }: MemorySnapshot) {
    this.#id = id;
    this.#revision = revision;
    this.#objects = new Map(objects);
    this.compact();
    this.breakWatches();
  }

  /** What `flotilla migrate` makes of it: the same objects, all written anew, at versions that go on. */
  move() {
    const revision = this.#revision + 1;
    const objects = [...this.#objects].map(([key, object]) => [key, atVersion(object, String(revision))] as const);
    this.restore({ id: this.#id, revision: revision + 1, objects: new Map(objects) });
  }

  wipe() {
    this.restore({ id: `store-${++this.#serial}`, revision: 1, objects: new Map() });
  }

  #unchanged(current: Resource, signal: AbortSignal) {
    signal.throwIfAborted();
    const stored = this.peek(current.kind, current.metadata.name);
    if (!stored) throw raceError('NotFound', current);
    const { uid, resourceVersion } = stored.metadata;
    if (uid !== current.metadata.uid || resourceVersion !== current.metadata.resourceVersion) {
      throw raceError('Conflict', current);
    }
    return stored;
  }

  #put(next: Resource): Resource {
    const revision = String(++this.#revision);
    const object: Resource = JSON.parse(JSON.stringify(atVersion(next, revision)));
    const { name } = object.metadata;
    this.#objects.set(`${object.kind}/${name}`, object);
    this.#announce(object, { type: 'put', name, revision, object });
    return object;
  }

  #announce(object: Resource, change: Change) {
    const entry = { kind: object.kind, machine: partitionOf(object), change };
    this.writes[object.kind] = (this.writes[object.kind] ?? 0) + 1;
    this.#log.push(entry);
    for (const watcher of this.#watchers) {
      if (watcher.broken || !watcher.wants(entry)) continue;
      watcher.pending.push(change);
      watcher.wake?.();
    }
  }
}
