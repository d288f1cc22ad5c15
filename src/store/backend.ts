import type { Resource } from '../crd/resource.ts';
import type { Store } from './store.ts';

/** A store, with what only some kinds of store offer beside it. */
export interface Backend {
  readonly store: Store;
  readonly events?: EventSink;
  readonly nodes?: NodeSource;
  readonly upkeep?: Upkeep | undefined;
}

/** About the server behind a store. */
export interface Upkeep {
  /** Throws `UnsupportedServer` if it is too old, and another StoreError if it cannot be reached. */
  checkServer(signal: AbortSignal): Promise<void>;
  /** Undefined if the server does not say. */
  space?(signal: AbortSignal): Promise<Space | undefined>;
  /** Drops the history before a listing's revision, for every user of the server. */
  compact?(revision: string, signal: AbortSignal): Promise<void>;
}

export interface Space {
  /** What counts against the quota. */
  readonly usedBytes: number;
  /** What defragmenting would leave. */
  readonly liveBytes: number;
  /** Undefined if there is none. */
  readonly quotaBytes: number | undefined;
  /** The server did not tell its quota, so this is the default one. */
  readonly quotaAssumed: boolean;
  /** Such as `NOSPACE`. */
  readonly alarms: readonly string[];
}

export interface UnitEvent {
  /** For `Held`, the Machine. */
  readonly unit: Resource;
  readonly reason: 'Scheduled' | 'Unschedulable' | 'Started' | 'Failed' | 'Unhealthy' | 'Moved' | 'Held';
  readonly message: string;
}

/** Best effort: `record` returns at once, never throws, and drops what exceeds its rate limit. */
export interface EventSink {
  record(event: UnitEvent): void;
}

export interface NodeFacts {
  readonly labels: Record<string, string>;
  readonly unschedulable: boolean;
}

export interface NodeSource {
  /** Yields all nodes by name, first at once and then whenever their facts change. Throws as `Store.watch` does. */
  follow(signal: AbortSignal): AsyncIterable<ReadonlyMap<string, NodeFacts>>;
}
