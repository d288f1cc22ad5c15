import type { Resource } from '../crd/resource.ts';
import type { Store } from './store.ts';

/** A store, with what only Kubernetes offers beside it. */
export interface Backend {
  readonly store: Store;
  readonly events?: EventSink;
  readonly nodes?: NodeSource;
}

export interface UnitEvent {
  readonly unit: Resource;
  readonly reason: 'Scheduled' | 'Unschedulable' | 'Started' | 'Failed' | 'Unhealthy' | 'Moved';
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
