import { BadArtifact, type Download } from '../../../artifacts/artifact-cache.ts';
import { cacheName } from '../../../crd/artifact.ts';
import type { Assignment } from '../../../crd/assignment.ts';
import { messageOf } from '../../../crd/errors.ts';
import { sha256 } from '../../../crd/json.ts';
import type { Context } from '../../../runtime/context.ts';
import { runTogether, scoped, sleep } from '../../../runtime/wait.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import type { Host } from '../../../systemd/host.ts';
import { failed, pending, type StatusUpdate } from '../state/reasons.ts';

export interface DownloadParts {
  readonly host: Host;
  readonly context: Context;
  readonly wake: (unitName: string) => void;
  /** What the cache must keep, by `cacheName`. Undefined while that is not known. */
  readonly inUse: () => ReadonlySet<string> | undefined;
  readonly isAssigned: (unitName: string) => boolean;
}

const CONCURRENCY = 4;
/** What is unused at two looks in a row goes. A rename leaves a gap that is shorter. */
const COLLECT_MS = 15_000;
const PAUSE_MS = { passing: { first: 1000, longest: 30_000 }, lasting: { first: 10_000, longest: 600_000 } };

interface Attempt {
  readonly download: Download;
  /** The units that wait for it, each with the generation of its Assignment. */
  readonly askers: Map<string, number | undefined>;
  failures: number;
  error?: unknown;
  abort?: (reason: unknown) => void;
}

/** Fills the host's cache of artifacts in the background, and empties it of what nothing needs. */
export class Downloads {
  readonly #parts: DownloadParts;
  readonly #queue: WorkQueue;
  readonly #attempts = new Map<string, Attempt>();
  #present = new Set<string>();
  #unused = new Set<string>();

  constructor(parts: DownloadParts) {
    this.#parts = parts;
    this.#queue = new WorkQueue('agent-artifacts', parts.context, CONCURRENCY, (key, signal) =>
      this.#fetch(key, signal),
    );
  }

  async load(): Promise<void> {
    this.#present = new Set(await this.#parts.host.artifacts.list());
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [(each) => this.#queue.run(each), (each) => this.#keepCollecting(each)]);
  }

  has(artifact: Pick<Download, 'sha256' | 'unpack'>): boolean {
    return this.#present.has(cacheName(artifact));
  }

  /** Asks for these, by their names, in place of all that the unit has asked for. Returns what it must wait for. */
  need({ spec, metadata }: Assignment, downloads: ReadonlyMap<string, Download>): StatusUpdate | undefined {
    const keys = new Map(
      [...downloads].map(([name, download]) => [sha256(JSON.stringify(download)), { name, download }]),
    );
    this.#withdraw((key, asker) => asker === spec.unitName && !keys.has(key));
    const waits = [...keys].map(([key, { name, download }]) => {
      const attempt: Attempt = this.#attempts.get(key) ?? { download, askers: new Map(), failures: 0 };
      this.#attempts.set(key, attempt);
      // A user has asked for something, and expects a fresh try.
      if (attempt.askers.get(spec.unitName) !== metadata.generation && !attempt.abort) {
        attempt.error = undefined;
        this.#queue.add(key);
      }
      attempt.askers.set(spec.unitName, metadata.generation);
      return statusOf(name, attempt.error);
    });
    return (
      waits.find(({ outcome }) => outcome === 'Failed') ??
      waits.find(({ reason }) => reason !== 'Downloading') ??
      waits[0]
    );
  }

  #withdraw(isOver: (key: string, asker: string) => boolean): void {
    for (const [key, { askers, abort }] of this.#attempts) {
      for (const asker of askers.keys()) if (isOver(key, asker)) askers.delete(asker);
      if (askers.size > 0) continue;
      abort?.(new Error('nothing needs it any more'));
      this.#attempts.delete(key);
    }
  }

  async #fetch(key: string, parent: AbortSignal): Promise<number | undefined> {
    const { host, context, wake } = this.#parts;
    const attempt = this.#attempts.get(key);
    if (!attempt) return undefined;
    const { download, askers } = attempt;
    const artifact = cacheName(download);
    try {
      await scoped(parent, async (signal, abort) => {
        attempt.abort = abort;
        if (!this.has(download)) await host.artifacts.fetch(download, signal);
      });
      context.log.info({ artifact }, 'fetched an artifact');
      this.#present.add(artifact);
      this.#attempts.delete(key);
      return undefined;
    } catch (error) {
      parent.throwIfAborted();
      if (askers.size === 0) return undefined;
      attempt.error = error;
      context.log.warn({ artifact, error: messageOf(error) }, 'cannot fetch an artifact; retrying');
      const { first, longest } = PAUSE_MS[error instanceof BadArtifact ? 'lasting' : 'passing'];
      return Math.min(first * 2 ** attempt.failures++, longest);
    } finally {
      attempt.abort = undefined;
      for (const asker of askers.keys()) wake(asker);
    }
  }

  async #keepCollecting(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#parts.context;
    for (;;) {
      await sleep(clock, COLLECT_MS, signal);
      if (this.#present.size + this.#attempts.size === 0) continue;
      await this.#collect().catch((error: unknown) =>
        log.warn({ error: messageOf(error) }, 'cannot collect artifacts'),
      );
    }
  }

  async #collect(): Promise<void> {
    const { host, context, inUse, isAssigned } = this.#parts;
    const believed = [...this.#present];
    const listed = await host.artifacts.list();
    for (const name of believed) if (!listed.includes(name)) this.#present.delete(name);
    const needed = inUse();
    if (needed) this.#withdraw((_, asker) => !isAssigned(asker));
    const before = this.#unused;
    this.#unused = new Set(needed ? listed.filter((name) => !needed.has(name)) : []);
    // All at once, so that no unit is given one of them while another is being removed.
    const doomed = [...this.#unused].filter((name) => before.has(name));
    for (const name of doomed) this.#present.delete(name);
    await Promise.all(doomed.map((name) => host.artifacts.remove(name)));
    for (const artifact of doomed) context.log.info({ artifact }, 'removed an unused artifact');
  }
}

function statusOf(name: string, error: unknown): StatusUpdate {
  if (error === undefined) return pending('Downloading', `the artifact ${name} is being fetched`);
  if (error instanceof BadArtifact) return failed('BadArtifact', `the artifact ${name}: ${error.message}`);
  return pending('DownloadFailing', `cannot fetch the artifact ${name}: ${messageOf(error)}`);
}
