/** Kubernetes' list and watch protocol, for any kind of object. */

import { setTimeout as delay } from 'node:timers/promises';
import { sameJson } from '../../crd/json.ts';
import { z } from '../../crd/zod.ts';
import { StoreError } from '../store.ts';
import type { ApiClient, Query } from './client.ts';
import { refusal } from './errors.ts';

const PAGE_SIZE = 500;
const RESUME_PAUSE_MS = 200;

export interface Target {
  readonly path: string;
  readonly query: Query;
}

export interface WatchEvent {
  readonly deleted: boolean;
  readonly name: string;
  readonly revision: string;
  readonly object: unknown;
}

const page = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(z.unknown()),
});
const frame = z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']), object: z.unknown() });
const versioned = z.object({ metadata: z.object({ name: z.string().default(''), resourceVersion: z.string() }) });

export function expectShape<T>(client: ApiClient, schema: z.ZodType<T>, answer: unknown): T {
  const { data, error } = schema.safeParse(answer);
  if (!error) return data;
  throw new StoreError('Unavailable', `${client.description} gave an unexpected answer: ${z.prettifyError(error)}`);
}

/** All pages, as of the first one's revision. `keep` reduces each object as it arrives. */
export async function listAll<T>(
  client: ApiClient,
  { path, query }: Target,
  keep: (object: unknown) => T,
  signal: AbortSignal,
): Promise<{ items: T[]; revision: string }> {
  const kept: T[] = [];
  for (let position = ''; ; ) {
    const paging = { limit: String(PAGE_SIZE), continue: position };
    const answer = await client.request({ method: 'GET', path, query: { ...query, ...paging } }, signal);
    const { metadata, items } = expectShape(client, page, answer);
    kept.push(...items.map(keep));
    if (!metadata.continue) return { items: kept, revision: metadata.resourceVersion };
    position = metadata.continue;
  }
}

/**
 * Every change after a revision. The server is asked to end each request after a short while, and the next resumes
 * from the last event or bookmark. That is how silence is told from calm: a request that overstays means a broken
 * server or connection, and throws.
 */
export async function* watchAll(
  client: ApiClient,
  { path, query }: Target,
  after: string,
  signal: AbortSignal,
): AsyncGenerator<WatchEvent[]> {
  // The server sends its bookmark two seconds before the end.
  const seconds = Math.max(4, Math.ceil((3 * client.timeoutMs) / 1000));
  const limitMs = seconds * 1000 + client.timeoutMs;
  let resourceVersion = after;
  let aliveAt = performance.now();
  for (;;) {
    const watch = { watch: 'true', allowWatchBookmarks: 'true', timeoutSeconds: String(seconds), resourceVersion };
    const request = { method: 'GET', path, query: { ...query, ...watch } } as const;
    const started = { at: performance.now(), from: resourceVersion };
    for await (const lines of client.stream(request, limitMs, signal)) {
      const events: WatchEvent[] = [];
      for (const line of lines) {
        const { type, object } = expectShape(client, frame, line);
        if (type === 'ERROR') throw refusal(client.description, undefined, object);
        const { metadata } = expectShape(client, versioned, object);
        resourceVersion = metadata.resourceVersion;
        if (type === 'BOOKMARK') continue;
        events.push({ deleted: type === 'DELETED', name: metadata.name, revision: resourceVersion, object });
      }
      if (events.length > 0) yield events;
    }
    // In a burst the server ends watches that fall behind, also those that select none of it. They resume, because
    // a list by every agent would make the server read every object once for each of them.
    const now = performance.now();
    if (resourceVersion !== started.from || now - started.at >= (seconds - 1) * 1000) aliveAt = now;
    else if (now - aliveAt < limitMs) await delay(RESUME_PAUSE_MS * (1 + Math.random()), null, { signal });
    else throw new StoreError('Unavailable', `${client.description} keeps ending a watch early`);
  }
}

/**
 * Yields the facts that `read` finds in each object, by the key that it gives: first at once, and then whenever they
 * change. Most events, such as a kubelet's status reports, change none.
 */
export async function* followAll<Facts>(
  client: ApiClient,
  target: Target,
  read: (object: unknown) => readonly [key: string, facts: Facts | undefined],
  signal: AbortSignal,
): AsyncGenerator<ReadonlyMap<string, Facts>> {
  const { items, revision } = await listAll(client, target, read, signal);
  const known = new Map(items.flatMap(([key, facts]) => (facts ? [[key, facts] as const] : [])));
  yield new Map(known);
  for await (const events of watchAll(client, target, revision, signal)) {
    let changed = false;
    for (const { deleted, object } of events) {
      const [key, found] = read(object);
      const facts = deleted ? undefined : found;
      changed ||= !sameJson(facts, known.get(key));
      if (facts) known.set(key, facts);
      else known.delete(key);
    }
    if (changed) yield new Map(known);
  }
}
