import type { ServerResponse } from 'node:http';
import { AssignmentKind } from '../../crd/assignment.ts';
import { type Machine, MachineKind } from '../../crd/machine.ts';
import type { Kind, Resource } from '../../crd/resource.ts';
import { UnitKind } from '../../crd/unit.ts';
import type { Context } from '../../runtime/context.ts';
import { Informer } from '../../runtime/informer.ts';
import { sleep } from '../../runtime/wait.ts';
import type { Store } from '../../store/store.ts';
import { instanceView, machineView, type Update, unitView } from './views.ts';

const FLUSH_MS = 400;
/** An empty update this often lets the page notice a connection that died silently. */
const HEARTBEAT_MS = 10_000;

/** An informer, with each viewer's set of the names that it has yet to be told about. */
class Topic<Spec, Status> {
  readonly informer: Informer<Spec, Status>;
  readonly #untold = new Map<ServerResponse, Set<string>>();

  constructor(store: Store, kind: Kind<Spec, Status>, context: Context) {
    this.informer = new Informer(store, kind, context);
    this.informer.onChange((name) => {
      for (const names of this.#untold.values()) names.add(name);
    });
  }

  /** Everything, on a viewer's first call. */
  take<View>(viewer: ServerResponse, view: (name: string) => View | undefined): [string, View | null][] {
    const names = [...(this.#untold.get(viewer) ?? this.informer.names())];
    this.#untold.set(viewer, new Set());
    return names.map((name) => [name, view(name) ?? null]);
  }

  /** Has this viewer told about these again, although they have not changed. */
  retell(viewer: ServerResponse, matches: (object: Resource<Spec, Status>) => boolean): void {
    const untold = this.#untold.get(viewer);
    if (!untold) return;
    for (const object of this.informer.values()) if (matches(object)) untold.add(object.metadata.name);
  }

  forget(viewer: ServerResponse): void {
    this.#untold.delete(viewer);
  }
}

/** The cluster as server-sent events. All viewers share one set of watches, which ends with the last of them. */
export class Feed {
  readonly #context: Context;
  readonly #stop = new AbortController();
  readonly #machines;
  readonly #assignments;
  readonly #units;
  #viewers = 0;

  constructor(store: Store, context: Context) {
    this.#context = context;
    this.#machines = new Topic(store, MachineKind, context);
    this.#assignments = new Topic(store, AssignmentKind, context);
    this.#units = new Topic(store, UnitKind, context);
    for (const { informer } of this.#topics) void informer.run(this.#stop.signal);
  }

  /** At zero after a `stream`, this feed is over. */
  get viewers(): number {
    return this.#viewers;
  }

  /** Rejects with the signal's reason when the viewer leaves. */
  async stream(viewer: ServerResponse, signal: AbortSignal): Promise<never> {
    const { clock } = this.#context;
    this.#viewers++;
    try {
      viewer.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' }).flushHeaders();
      for (let last = { at: clock.now(), synced: false }; ; await sleep(clock, FLUSH_MS, signal)) {
        // A slow viewer's changes pile up as names, which are bounded, and not as bytes.
        if (viewer.writableNeedDrain) continue;
        const update = this.#updateFor(viewer);
        const changes = update.machines.length + update.instances.length + update.units.length;
        if (changes === 0 && update.synced === last.synced && clock.now() - last.at < HEARTBEAT_MS) continue;
        viewer.write(`data: ${JSON.stringify(update)}\n\n`);
        last = { at: clock.now(), synced: update.synced };
      }
    } finally {
      for (const topic of this.#topics) topic.forget(viewer);
      if (--this.#viewers === 0) this.#stop.abort();
    }
  }

  get #topics(): Topic<unknown, unknown>[] {
    return [this.#machines, this.#assignments, this.#units];
  }

  #updateFor(viewer: ServerResponse): Update {
    const synced = this.#topics.every(({ informer }) => informer.synced);
    if (!synced) return { synced, machines: [], instances: [], units: [] };
    const machineOf = (name: string): Machine | undefined => this.#machines.informer.get(name);
    const machines = this.#machines.take(viewer, (name) => ifAny(machineOf(name), machineView));
    // An instance's health follows its machine's.
    const changed = new Set(machines.map(([name]) => name));
    if (changed.size > 0) this.#assignments.retell(viewer, ({ spec }) => changed.has(spec.machine));
    return {
      synced,
      machines,
      instances: this.#assignments.take(viewer, (name) =>
        ifAny(this.#assignments.informer.get(name), (each) => instanceView(each, machineOf(each.spec.machine))),
      ),
      units: this.#units.take(viewer, (name) => ifAny(this.#units.informer.entry(name), unitView)),
    };
  }
}

function ifAny<T, View>(object: T | undefined, view: (object: T) => View): View | undefined {
  return object && view(object);
}
