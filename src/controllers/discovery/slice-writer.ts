import { messageOf } from '../../crd/errors.ts';
import { MultiMap } from '../../planner/state/multimap.ts';
import type { Caches } from '../../runtime/caches.ts';
import type { Context } from '../../runtime/context.ts';
import type { Term } from '../../runtime/leader-election.ts';
import { backoff, runTogether, sleep } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { ServiceFacts, Services } from '../../store/backend.ts';
import { referenceTo } from '../../unit/endpoints.ts';
import type { Directory } from './directory.ts';
import { slicesOf } from './slices.ts';

const CONCURRENT_WRITES = 4;
/** For slices that somebody else has changed or deleted. */
const RESYNC_MS = 60_000;

/** Gives each Kubernetes Service that names a Unit the EndpointSlices of its serving instances. */
export class SliceWriter {
  readonly #caches: Caches;
  readonly #context: Context;
  readonly #source: Services;
  readonly #queue: WorkQueue;
  /** The Services that have been warned of. */
  readonly #unmatched = new Set<string>();
  /** Undefined while they are not being watched, when an absence proves nothing. */
  #services: ReadonlyMap<string, ServiceFacts> | undefined;
  #byReference = new MultiMap<string>();

  constructor(caches: Caches, context: Context, term: Term, directory: Directory, source: Services) {
    this.#caches = caches;
    this.#context = context;
    this.#source = source;
    this.#queue = new WorkQueue('slices', context, CONCURRENT_WRITES, async (key, signal) => {
      if (!this.#services || !this.#caches.synced) return 1000;
      const service = this.#services.get(key);
      const endpoints = service ? directory.of(service.unit) : [];
      const slices = service ? slicesOf(service, endpoints) : [];
      if (endpoints.length === 0 || slices.length > 0) this.#unmatched.delete(key);
      else if (!this.#unmatched.has(key)) {
        this.#unmatched.add(key);
        context.log.warn(
          { service: key },
          "no endpoint suits the Service: check its targetPort and the machines' addresses",
        );
      }
      term.assertHeld();
      await source.publish(key, service?.uid ?? '', slices, signal);
      return service && RESYNC_MS;
    });
    directory.onChange((reference) => {
      for (const key of this.#byReference.get(reference)) this.#queue.add(key);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [(each) => this.#queue.run(each), (each) => this.#keepFollowing(each)]);
  }

  /** A role from before this feature forbids it for good, which must not fill the log. */
  async #keepFollowing(signal: AbortSignal): Promise<void> {
    const { clock, log, random } = this.#context;
    for (let failures = 1; ; failures++) {
      const error = await this.#follow(signal).catch((cause: unknown) => cause);
      signal.throwIfAborted();
      if (this.#services) failures = 1;
      this.#services = undefined;
      log[failures === 1 ? 'warn' : 'debug']({ error: messageOf(error) }, 'cannot watch the Services; retrying');
      await sleep(clock, backoff(failures, random, 10_000), signal);
    }
  }

  async #follow(signal: AbortSignal): Promise<void> {
    // Slices may be left of a Service that lost its annotation while nobody watched.
    let before: Iterable<string> = await this.#source.published(signal);
    for await (const services of this.#source.follow(signal)) {
      this.#services = services;
      this.#byReference = new MultiMap();
      for (const [key, { unit }] of services) this.#byReference.add(referenceTo(unit), key);
      for (const key of [...before, ...services.keys()]) this.#queue.add(key);
      before = [...services.keys()];
    }
  }
}
