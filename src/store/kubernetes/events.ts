import { randomBytes } from 'node:crypto';
import PQueue from 'p-queue';
import { timestamp } from '../../crd/conditions.ts';
import { oneLine } from '../../crd/printable.ts';
import { API_VERSION } from '../../crd/resource.ts';
import type { EventSink, UnitEvent } from '../backend.ts';
import type { ApiClient } from './client.ts';

/** Events about cluster-scoped objects must be in this namespace. */
const EVENTS_PATH = '/api/v1/namespaces/default/events';

const WINDOW_MS = 60_000;
export const EVENTS_PER_MINUTE = { total: 300, ofOneUnitAndReason: 10 } as const;
const MESSAGE_LENGTH = 1024;
const WARNINGS: readonly UnitEvent['reason'][] = ['Unschedulable', 'Failed', 'Unhealthy', 'Held', 'Refused', 'Invalid'];

/** What `kubectl describe unit` and `kubectl events` show. */
export class KubernetesEvents implements EventSink {
  readonly #client: ApiClient;
  readonly #now: () => number;
  /** One at a time, so that they keep their order and never crowd out the writes that matter. */
  readonly #queue = new PQueue({ concurrency: 1 });
  #window = { endsAt: Number.NEGATIVE_INFINITY, total: 0, messages: new Map<string, Set<string>>() };

  constructor(client: ApiClient, now: () => number) {
    this.#client = client;
    this.#now = now;
  }

  record(event: UnitEvent): void {
    if (this.#queue.size >= EVENTS_PER_MINUTE.total || !this.#admit(event)) return;
    const request = { method: 'POST', path: EVENTS_PATH, body: toEvent(event) } as const;
    this.#queue.add(() => this.#client.request(request, new AbortController().signal)).catch(() => {});
  }

  /** Counts by reason too, so that a thousand instances being scheduled cannot hide the one that fails. */
  #admit({ unit, reason, message }: UnitEvent): boolean {
    const now = this.#now();
    if (now >= this.#window.endsAt) this.#window = { endsAt: now + WINDOW_MS, total: 0, messages: new Map() };
    const key = `${unit.metadata.uid}/${reason}`;
    const sent = this.#window.messages.get(key) ?? new Set();
    const full = this.#window.total >= EVENTS_PER_MINUTE.total || sent.size >= EVENTS_PER_MINUTE.ofOneUnitAndReason;
    if (full || sent.has(message)) return false;
    this.#window.messages.set(key, sent.add(message));
    this.#window.total++;
    return true;
  }
}

function toEvent({ unit: { kind, metadata }, reason, message }: UnitEvent): object {
  const now = timestamp(new Date());
  const stem = metadata.name.slice(0, 200).replace(/[.-]+$/, '');
  return {
    apiVersion: 'v1',
    kind: 'Event',
    // Events of the same second are listed by name.
    metadata: { name: `${stem}.${Date.now().toString(16)}${randomBytes(4).toString('hex')}` },
    involvedObject: { apiVersion: API_VERSION, kind, name: metadata.name, uid: metadata.uid },
    type: WARNINGS.includes(reason) ? 'Warning' : 'Normal',
    reason,
    message: oneLine(message).slice(0, MESSAGE_LENGTH),
    source: { component: 'flotilla' },
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
  };
}
