import type { PassParts } from './unit-sync.ts';

/**
 * Gives up the host files of instances that a boot has taken the record of, and that have not come back. Another store
 * knows nothing of them, so its silence removes none.
 */
export async function releaseOrphans(parts: PassParts, signal: AbortSignal): Promise<void> {
  const { hostFiles, records, assignments, permissions, context } = parts;
  const isOrphan = (owner: string, store: string): boolean => {
    if (permissions.authority !== 'full' || records.get(owner) || records.unreadable.has(owner)) return false;
    return parts.isLeaving() || (store === permissions.seen.store && !assignments.inCharge(owner, undefined));
  };
  for (const [owner, store] of hostFiles.owners()) {
    if (!isOrphan(owner, store) || !(await permissions.confirmStore(signal)) || !isOrphan(owner, store)) continue;
    context.log.info({ unit: owner }, 'removing the host files of a former unit');
    await hostFiles.release(owner, signal);
  }
}
