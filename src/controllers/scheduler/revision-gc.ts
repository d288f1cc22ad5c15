import { isRecord } from '../../crd/json.ts';
import type { Resource } from '../../crd/resource.ts';
import { isOnProbation } from '../../planner/rollout/last-good.ts';
import type { ClusterState } from '../../planner/state/cluster-state.ts';
import type { Caches } from '../../runtime/caches.ts';

/** Revisions that nothing refers to, and any whose content does not match its name. */
export function unusedRevisions({ revisions, assignments }: Caches, state: ClusterState, date: Date): Resource[] {
  const used = new Set<unknown>();
  for (const unit of state.units.values()) {
    const scheduling = unit.status?.scheduling;
    used.add(unit.valid && unit.compiled.revisionName).add(scheduling?.lastGoodRevision);
    for (const { revision } of [...(scheduling?.history ?? []), ...(scheduling?.inTransit ?? [])]) used.add(revision);
    if (isOnProbation(scheduling, date)) used.add(scheduling?.probation?.previous).add(scheduling?.probation?.earlier);
  }
  const suspects = [...revisions.names()].filter((name) => !used.has(name) || !state.revisions.has(name));
  // Mostly the Units account for all, and the many Assignments need not be asked.
  for (const name of suspects.length > 0 ? assignments.names() : []) {
    const { spec, status } = assignments.entry(name)?.object ?? {};
    for (const part of [spec, status]) if (isRecord(part)) used.add(part.revision);
  }
  const unused = suspects.filter((name) => !used.has(name) || !state.revisions.has(name));
  return unused.flatMap((name) => revisions.entry(name)?.object ?? []);
}
