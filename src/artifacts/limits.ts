import { statfs } from 'node:fs/promises';
import { formatMemory } from '../crd/quantity.ts';
import { quote } from '../unit/error.ts';
import { BadArtifact } from './artifact-cache.ts';

export const ARTIFACT_LIMITS = {
  /** Of the download, and again of what it unpacks to. */
  bytes: 8 * 2 ** 30,
  entries: 250_000,
  redirects: 10,
  silenceMs: 60_000,
  /** What a download leaves free, since the services on the host need that disk too. */
  spareBytes: 64 * 2 ** 20,
} as const;

/** How much may be written to a folder. It throws as soon as a total is announced that would be too much. */
export async function allowance(folder: string, what: string): Promise<(total: number) => void> {
  const { blocks, bavail, bsize } = await statfs(folder);
  const room = blocks > 0 ? bavail * bsize - ARTIFACT_LIMITS.spareBytes : Number.POSITIVE_INFINITY;
  return (total) => {
    if (total > ARTIFACT_LIMITS.bytes)
      throw new BadArtifact(`${what} is over the limit of ${formatMemory(ARTIFACT_LIMITS.bytes)}`);
    if (total > room)
      throw new Error(
        `the disk is too full: ${what} would leave less than ${formatMemory(ARTIFACT_LIMITS.spareBytes)} free`,
      );
  };
}

export function refusedEntry(path: string, cause: string): BadArtifact {
  return new BadArtifact(`its entry ${quote(path)} is refused: ${cause}`);
}
