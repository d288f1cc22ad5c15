import type { Space } from '../../store/backend.ts';

/** Of the quota. manifests/prometheus/alerts.yaml has the same figure. */
const WARN_ABOVE = 0.7;

export function formatSpace({ usedBytes, quotaBytes, quotaAssumed }: Space): string {
  if (quotaBytes === undefined) return `${formatBytes(usedBytes)}, no quota`;
  const quota = `${quotaAssumed ? 'an assumed' : 'a'} quota of ${formatBytes(quotaBytes)}`;
  return `${formatBytes(usedBytes)}, ${Math.floor((100 * usedBytes) / quotaBytes)}% of ${quota}`;
}

export function spaceWarnings(space: Space | undefined): string[] {
  if (!space?.quotaBytes || space.usedBytes <= WARN_ABOVE * space.quotaBytes) return [];
  if (space.alarms.includes('NOSPACE')) return [];
  const cure =
    space.liveBytes < space.usedBytes / 2
      ? 'most of that is free pages, so defragment it'
      : 'compact and defragment it, and keep it compacted with --etcd-compact or its own auto-compaction';
  return [`etcd is running out of space (${formatSpace(space)}): ${cure}`];
}

export function alarmTrouble(space: Space | undefined): string[] {
  return (space?.alarms ?? []).map((alarm) =>
    alarm === 'NOSPACE'
      ? 'etcd is out of space and has raised the alarm NOSPACE, so it refuses writes: compact and defragment it, then disarm the alarm'
      : `etcd has raised the alarm ${alarm}`,
  );
}

function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.max(1, Math.floor(Math.log2(bytes) / 10)));
  return `${(bytes / 1024 ** power).toFixed(1)} ${'KMG'[power - 1]}iB`;
}
