import type { Artifact } from '../crd/artifact.ts';

export interface Download extends Omit<Artifact, 'headers'> {
  readonly headers: Readonly<Record<string, string>>;
}

/** The artifact itself is at fault, so trying again soon is of no use. */
export class BadArtifact extends Error {}

/** The folder of the cache, beside the units' own. */
export const CACHE = '.cache';

/** A host's artifacts, by `cacheName`. Each is whole and checked, or absent. */
export interface ArtifactCache {
  list(): Promise<string[]>;
  /** Rejects with a message that holds no header and no query. */
  fetch(download: Download, signal: AbortSignal): Promise<void>;
  remove(name: string): Promise<void>;
}
