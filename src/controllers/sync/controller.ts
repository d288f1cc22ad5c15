import { type Change, describeChange, isNews } from '../../apply/changes.ts';
import { type Health, healthConditions } from '../../crd/conditions.ts';
import { sameJson } from '../../crd/json.ts';
import type { SourceReason } from '../../crd/reasons.ts';
import { type Resource, readStatus } from '../../crd/resource.ts';
import {
  DEFAULT_INTERVAL_SECONDS,
  type Source,
  SourceKind,
  type SourceSpec,
  type SourceStatus,
} from '../../crd/source.ts';
import type { Context } from '../../runtime/context.ts';
import { Informer } from '../../runtime/informer.ts';
import { type LeaderTask, whileLeading } from '../../runtime/leader-task.ts';
import { runTogether, scoped } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { Store } from '../../store/store.ts';
import { Syncer, type SyncResult } from './sync.ts';

/** A remote that hangs holds a worker until git's deadline, so there are enough for the others. */
const CONCURRENT_SYNCS = 16;
const RETRY_SECONDS = 15;
const MAX_MESSAGE_LENGTH = 4000;

const SUSPENDED = 'suspended';
type Outcome = SyncResult | typeof SUSPENDED;

/** Keeps every Source applied. To be run by the leader only. */
export function sourceController(store: Store, context: Context): LeaderTask {
  return (signal, confirmLead) => new SourceController(whileLeading(store, confirmLead), context).run(signal);
}

class SourceController {
  readonly #store: Store;
  readonly #context: Context;
  readonly #sources: Informer<SourceSpec, SourceStatus>;
  readonly #queue: WorkQueue;
  /** The spec that each Source was last queued for: its own status writes must not start another fetch. */
  readonly #queued = new Map<string, string | undefined>();
  readonly #syncers = new Map<string, { readonly version: string | undefined; readonly syncer: Syncer }>();
  readonly #running = new Map<string, (reason: unknown) => void>();

  constructor(store: Store, context: Context) {
    this.#store = store;
    this.#context = context;
    this.#sources = new Informer(store, SourceKind, context);
    this.#queue = new WorkQueue('sync', context, CONCURRENT_SYNCS, (name, signal) => this.#reconcile(name, signal));
    this.#sources.onChange((name) => this.#noticeChange(name));
  }

  async run(signal: AbortSignal): Promise<void> {
    try {
      await runTogether(signal, [(inner) => this.#sources.run(inner), (inner) => this.#queue.run(inner)]);
    } finally {
      await Promise.all([...this.#syncers.values()].map(({ syncer }) => syncer.close()));
    }
  }

  #noticeChange(name: string): void {
    const version = versionOf(this.#sources.entry(name)?.object);
    if (this.#queued.get(name) === version) return;
    if (version === undefined) this.#queued.delete(name);
    else this.#queued.set(name, version);
    this.#running.get(name)?.(new Error('the Source was changed'));
    this.#queue.add(name);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const kept = this.#syncers.get(name);
    if (kept && kept.version !== versionOf(this.#sources.entry(name)?.object)) {
      this.#syncers.delete(name);
      await kept.syncer.close();
    }
    const entry = this.#sources.entry(name);
    if (!entry) return undefined;
    // The cache may still hold a Source that was deleted, or pointed elsewhere.
    if (!this.#sources.synced) return 1000;
    if (!entry.valid) {
      await this.#record(entry.object, { failure: 'Refused', message: entry.problem }, signal);
      return undefined;
    }
    if (entry.object.spec.suspend) {
      await this.#record(entry.object, SUSPENDED, signal);
      return undefined;
    }
    const result = await this.#sync(entry.object, signal);
    if (!result) return undefined;
    await this.#record(entry.object, result, signal);
    const interval = entry.object.spec.intervalSeconds ?? DEFAULT_INTERVAL_SECONDS;
    return 1000 * (result.failure && result.failure !== 'Refused' ? Math.min(interval, RETRY_SECONDS) : interval);
  }

  /** Returns nothing if the Source changed meanwhile, which has queued it again. */
  #sync(source: Source, signal: AbortSignal): Promise<SyncResult | undefined> {
    const { name } = source.metadata;
    const syncer = this.#syncers.get(name)?.syncer ?? this.#newSyncer(source);
    this.#syncers.set(name, { version: versionOf(source), syncer });
    return scoped(signal, async (inner, abort) => {
      this.#running.set(name, abort);
      try {
        return await syncer.sync(inner);
      } catch (error) {
        if (inner.aborted) return undefined;
        throw error;
      } finally {
        this.#running.delete(name);
      }
    });
  }

  #newSyncer({ metadata: { name }, spec }: Source): Syncer {
    const { log } = this.#context;
    return new Syncer(this.#store, this.#context, `source/${name}`, spec, {
      report(change: Change): void {
        if (isNews(change)) log.info({ source: name, change: describeChange(change) }, 'synced an object');
      },
      warn: (warning) => log.warn({ source: name, warning }, 'the repository may hold a mistake'),
    });
  }

  async #record(judged: Resource, result: Outcome, signal: AbortSignal): Promise<void> {
    const { name } = judged.metadata;
    const current = await this.#store.get('Source', name, signal);
    if (!current || versionOf(current) !== versionOf(judged)) return;
    const status = statusOf(current, result, this.#context.clock.date());
    if (sameJson(status, current.status)) return;
    await this.#store.updateStatus(current, status, signal);
    if (result === SUSPENDED) this.#context.log.info({ source: name }, 'suspended');
    else if (result.failure) this.#context.log.warn({ source: name, error: result.message }, 'cannot sync');
    else this.#context.log.info({ source: name, commit: result.commit }, 'synced a commit');
  }
}

function versionOf(source: Resource | undefined): string | undefined {
  return source && `${source.metadata.uid}/${source.metadata.generation}`;
}

function statusOf(source: Resource, result: Outcome, now: Date): SourceStatus {
  const { generation } = source.metadata;
  const previous = readStatus(SourceKind, source);
  const health = healthAfter(result);
  const attempt = result === SUSPENDED ? undefined : result;
  return {
    ...previous,
    observedGeneration: generation,
    conditions: healthConditions(health, previous?.conditions, generation, now),
    commit: attempt && !attempt.failure ? attempt.commit : previous?.commit,
    lastError: attempt?.failure && attempt.message.slice(0, MAX_MESSAGE_LENGTH),
  };
}

function healthAfter(result: Outcome): Health<SourceReason> {
  if (result === SUSPENDED) {
    return { state: 'working', reason: 'Suspended', message: 'suspended: nothing is fetched, applied or pruned' };
  }
  if (!result.failure) return { state: 'ready', reason: 'Synced', message: `applied commit ${result.commit}` };
  const state = result.failure === 'Refused' ? 'stalled' : 'working';
  return { state, reason: result.failure, message: result.message.slice(0, MAX_MESSAGE_LENGTH).replace(/\n */g, ' ') };
}
