import type { KindName } from '../../crd/resource.ts';
import type { Clock } from '../../runtime/clock.ts';
import { runTogether, sleep } from '../../runtime/wait.ts';
import { abortable } from '../../store/abortable.ts';
import type { Change, Listing, Selector, Store } from '../../store/store.ts';
import { Feed } from './feed.ts';

/** A feed ends when nobody has listed or watched for this long. */
const LINGER_MS = 60_000;

interface Running {
  readonly feed: Promise<Feed>;
  usedAt: number;
}

/** Lists and watches for many clients, with one watch of the store for each kind. Every listing is the store's own. */
export class SharedWatches implements Pick<Store, 'list' | 'watch'> {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #stopped: AbortSignal;
  readonly #running = new Map<KindName, Running>();

  constructor(store: Store, clock: Clock, stopped: AbortSignal) {
    this.#store = store;
    this.#clock = clock;
    this.#stopped = stopped;
  }

  /** The feed starts first, so that it has every change after the listing. */
  async list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing> {
    const { feed, opening } = this.#use(kind);
    const running = await abortable(feed, signal);
    const whole = selector.machine === undefined ? opening : undefined;
    const listing = await (whole ?? this.#store.list(kind, selector, signal));
    running.reached(listing.revision);
    return listing;
  }

  async *watch(kind: KindName, { machine }: Selector, after: string, signal: AbortSignal): AsyncGenerator<Change[]> {
    yield* (await abortable(this.#use(kind).feed, signal)).watch(machine, after, signal);
  }

  /** Only the caller that starts a feed gets its `opening`. For any other that would be a read from the past. */
  #use(kind: KindName): { feed: Promise<Feed>; opening?: Promise<Listing> } {
    const known = this.#running.get(kind);
    if (known) {
      known.usedAt = this.#clock.now();
      return known;
    }
    const opening = this.#store.list(kind, {}, this.#stopped);
    const forget = (): void => {
      if (this.#running.get(kind) === running) this.#running.delete(kind);
    };
    const start = (listing: Listing): Feed => {
      const feed = new Feed(listing);
      void this.#run(kind, listing.revision, feed, running, forget);
      return feed;
    };
    const running: Running = { feed: opening.then(start), usedAt: this.#clock.now() };
    running.feed.catch(forget);
    this.#running.set(kind, running);
    return { feed: running.feed, opening };
  }

  #run(kind: KindName, after: string, feed: Feed, running: Running, forget: () => void): Promise<void> {
    const untilIdle = async (signal: AbortSignal): Promise<void> => {
      do await sleep(this.#clock, LINGER_MS, signal);
      while (feed.isWatched || this.#clock.now() - running.usedAt < LINGER_MS);
    };
    return runTogether(this.#stopped, [
      (signal) => feed.consume(this.#store.watch(kind, {}, after, signal)).finally(forget),
      (signal) => untilIdle(signal).finally(forget),
    ]);
  }
}
