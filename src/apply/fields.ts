/** The three-way merge. Maps merge key by key; lists and scalars are replaced whole. */

import { isRecord, sortedEntries } from '../crd/json.ts';
import { z } from '../crd/zod.ts';

/** The keys of a document as a tree, without its values: those may be large or confidential. */
export interface Fields {
  readonly [key: string]: Fields;
}

export const fieldTree: z.ZodType<Fields> = z.lazy(() => z.record(z.string(), fieldTree));

export function fieldsOf(value: unknown): Fields {
  return isRecord(value) ? Object.fromEntries(present(value).map(([key, each]) => [key, fieldsOf(each)])) : {};
}

/** `stored` with everything that is `declared` now, and without what was declared `before` but is no longer. */
export function merge(stored: unknown, declared: unknown, before: Fields): Record<string, unknown> {
  const result = new Map(Object.entries(isRecord(stored) ? stored : {}));
  const wanted = new Map(isRecord(declared) ? present(declared) : []);
  const earlier = new Map(Object.entries(before));
  for (const [key, fields] of earlier) {
    if (wanted.has(key)) continue;
    const others = merge(result.get(key), {}, fields);
    if (Object.keys(others).length > 0) result.set(key, others);
    else result.delete(key);
  }
  for (const [key, value] of wanted) {
    result.set(key, isRecord(value) ? merge(result.get(key), value, earlier.get(key) ?? {}) : value);
  }
  return Object.fromEntries(result);
}

export function without<T>(map: Readonly<Record<string, T>> | undefined, keys: readonly string[]): Record<string, T> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !keys.includes(key)));
}

function present(map: Record<string, unknown>): [string, unknown][] {
  return sortedEntries(map).filter(([, value]) => value !== undefined);
}
