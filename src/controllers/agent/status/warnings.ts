import { messageOf } from '../../../crd/errors.ts';
import type { Context } from '../../../runtime/context.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import type { Host, IgnoredLine } from '../../../systemd/host.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import { nameOf, type Records, type UnitRecord } from '../state/records.ts';

/** Units that arrive together are checked together, and after they have started. */
const DELAY_MS = 1000;
/** While more keep coming, the check would compete with their starts. It waits for a lull, but no longer than this. */
const MAX_DELAY_MS = 10_000;
const RETRY_MS = 60_000;
const BATCH = 200;
const MAX_WARNINGS = 10;
const MAX_LENGTH = 300;

/** Finds the lines that this host's systemd ignores: once for each revision, and in the background. */
export class Warnings {
  readonly #host: Host;
  readonly #context: Context;
  readonly #records: Records;
  readonly #wake: (name: string) => void;
  readonly #queue: WorkQueue;
  #byRevision = new Map<string, readonly string[]>();
  #pausedUntil = Number.NEGATIVE_INFINITY;
  /** When an unchecked revision was first and last asked about, since the last check. */
  #asked: { readonly first: number; readonly last: number } | undefined;

  constructor(host: Host, context: Context, records: Records, wake: (name: string) => void) {
    this.#host = host;
    this.#context = context;
    this.#records = records;
    this.#wake = wake;
    this.#queue = new WorkQueue('agent-warnings', context, 1, (_, signal) => this.#check(signal));
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** Undefined until the record's revision has been checked. */
  of(record: UnitRecord): readonly string[] | undefined {
    const known = this.#byRevision.get(revisionOf(record));
    if (known) return known;
    const now = this.#context.clock.now();
    this.#asked = { first: this.#asked?.first ?? now, last: now };
    this.#queue.addAfter('check', Math.max(DELAY_MS, this.#pausedUntil - now));
    return undefined;
  }

  async #check(signal: AbortSignal): Promise<number | undefined> {
    const { clock, log } = this.#context;
    const dueAt = this.#asked ? Math.min(this.#asked.last + DELAY_MS, this.#asked.first + MAX_DELAY_MS) : clock.now();
    if (dueAt > clock.now()) return dueAt - clock.now();
    this.#asked = undefined;
    const present = new Set(this.#records.all().map(revisionOf));
    this.#byRevision = new Map([...this.#byRevision].filter(([revision]) => present.has(revision)));
    const unchecked = this.#records
      .all()
      .filter((record) => fileOf(record) && !this.#byRevision.has(revisionOf(record)));
    const batch = [...new Map(unchecked.map((record) => [revisionOf(record), record])).values()].slice(0, BATCH);
    if (batch.length === 0) return undefined;

    const paths = batch.flatMap((record) => fileOf(record) ?? []);
    const lines = await this.#host.ignoredLines(paths, signal).catch((error: unknown) => {
      if (!signal.aborted) log.warn({ error: messageOf(error) }, 'cannot check the unit files for ignored lines');
    });
    if (!lines) {
      this.#pausedUntil = clock.now() + RETRY_MS;
      return RETRY_MS;
    }
    for (const record of batch) {
      // Otherwise the file may have been another revision's when it was read.
      if (this.#records.get(nameOf(record))?.paths !== record.paths) continue;
      const own = lines.filter(({ path }) => path === fileOf(record));
      this.#byRevision.set(revisionOf(record), warningsOf(record, own));
    }
    for (const record of unchecked) this.#wake(nameOf(record));
    return undefined;
  }
}

function revisionOf({ revision }: UnitRecord): string {
  return parseWorkload(revision).revisionName;
}

/** A suspended unit's file may have been edited by hand, and Podman's has other lines than the user's. */
function fileOf(record: UnitRecord): string | undefined {
  if (!record.settled || record.assignment.spec.suspended || record.revision.quadlet) return undefined;
  if (record.revision.dropIn) return record.trial ? undefined : record.paths[0];
  return record.paths.find((path) => path.endsWith(`/${nameOf(record)}`) && /\/systemd\/\w+\/[^/]+$/.test(path));
}

function warningsOf({ revision }: UnitRecord, lines: readonly IgnoredLine[]): string[] {
  const { entries } = parseWorkload(revision);
  // The leader has warned of a stray section already.
  const warnings = lines.flatMap(({ line, message }) => {
    // systemd gives the last line of a setting that has several.
    const entry = message.startsWith('Unknown section') ? undefined : entries.findLast((each) => each.line <= line);
    return entry ? `line ${entry.line}: systemd ignores ${entry.key}=: ${message}`.slice(0, MAX_LENGTH) : [];
  });
  return [...new Set(warnings)].slice(0, MAX_WARNINGS);
}
