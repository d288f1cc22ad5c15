import { sameJson } from '../../crd/json.ts';
import type { UnitReport } from '../../planner/status/unit.ts';
import type { Caches } from '../../runtime/caches.ts';

/**
 * The Units whose rollouts are called failed on the word of a cache that is behind the store. A watch that hangs hides an
 * instance's success until its deadline has passed, and a failure that is stored halts or reverts a good revision.
 */
export async function misjudged(
  { store, assignments }: Caches,
  reports: readonly UnitReport[],
  signal: AbortSignal,
): Promise<string[]> {
  const blames = reports.flatMap(({ name, blamed }) => (blamed ? { name, blamed } : []));
  const found = blames.map(async ({ name, blamed }) => {
    const actual = await store.get('Assignment', blamed.metadata.name, signal).catch(() => undefined);
    if (actual) assignments.observe(actual);
    return actual && sameJson(actual.status, blamed.status) ? [] : [name];
  });
  return (await Promise.all(found)).flat();
}
