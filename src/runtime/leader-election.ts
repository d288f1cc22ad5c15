import { messageOf } from '../crd/errors.ts';
import { isHeld, LEADER_LEASE, type Lease, LeaseKind, renewed, revoked } from '../crd/lease.ts';
import { Collection } from '../store/collection.ts';
import { formatProblem, lostRace, type Store, supportedIdentity } from '../store/store.ts';
import type { Context } from './context.ts';
import { Informer } from './informer.ts';
import { retry, runTogether, scoped, sleep, withTimeout } from './wait.ts';

/** One stretch of leadership. Its signal is aborted when it ends. */
export interface Term {
  /** Throws once the term is over by this process's own clock. Timers fire late after a pause; this does not. */
  assertHeld(): void;
  /** Since when the store has answered every renewal promptly, on the monotonic clock. */
  steadySince(): number;
  /** Asks the store who it is. Throws, and ends the term, unless it is the one that was won and in a known format. */
  confirmStore(signal: AbortSignal): Promise<void>;
}

export interface Candidate {
  /** Unique to this process. */
  readonly identity: string;
  readonly leaseSeconds: number;
  /** Put on the Lease when it is won. */
  readonly annotations?: Record<string, string>;
  readonly lead: (term: Term, signal: AbortSignal) => Promise<void>;
}

const RELEASE_TIMEOUT_MS = 2000;
const BETWEEN_TERMS_MS = 1000;

/**
 * Stands for election until the signal is aborted, and leads whenever it wins.
 *
 * Leadership saves work; it is no lock. A deposed leader's last write may still be on its way, so safety rests on
 * conditional writes and on the agents' own checks.
 */
export async function campaign(
  store: Store,
  context: Context,
  candidate: Candidate,
  signal: AbortSignal,
): Promise<void> {
  const { log, metrics } = context;
  const leases = new Collection(store, LeaseKind);
  while (!signal.aborted) {
    const tenure = await retry(context, 'stand for election', signal, () =>
      win(store, context, candidate, signal),
    ).catch(() => {});
    if (!tenure) continue;
    log.info({ identity: candidate.identity }, 'leading');
    metrics.leading(true);
    try {
      await runTogether(signal, [
        (term) => tenure.keep(term),
        (term) => tenure.watchStore(term),
        (term) => candidate.lead(tenure, term),
      ]);
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'no longer leading');
    }
    metrics.leading(false);
    // Work that fails as it starts would otherwise win and fail again without a pause.
    await sleep(context.clock, BETWEEN_TERMS_MS, signal).catch(() => {});
    if (signal.aborted) await resign(leases, context, candidate);
  }
}

async function win(
  store: Store,
  context: Context,
  candidate: Candidate,
  signal: AbortSignal,
): Promise<Tenure | undefined> {
  const leases = new Collection(store, LeaseKind);
  let { id } = await supportedIdentity(store, signal);
  let lease = await leases.get(LEADER_LEASE, signal);
  if (lease && isHeld(lease) && lease.spec.holderIdentity !== candidate.identity) {
    lease = await untilVacant(store, context, signal);
    ({ id } = await supportedIdentity(store, signal));
  }
  const sentAt = context.clock.now();
  const spec = renewed(lease?.spec ?? {}, candidate.identity, candidate.leaseSeconds, context.clock.date());
  const annotations = { ...lease?.metadata.annotations, ...candidate.annotations };
  try {
    const won = await (lease
      ? leases.update(lease, { spec, annotations }, signal)
      : leases.create({ name: LEADER_LEASE, annotations }, spec, signal));
    return new Tenure(leases, context, candidate, won, sentAt, id);
  } catch (error) {
    if (lostRace(error)) return undefined;
    throw error;
  }
}

/** Waits until the Lease is given up, or has not changed for its whole duration on this process's clock. */
async function untilVacant(store: Store, context: Context, signal: AbortSignal): Promise<Lease | undefined> {
  const informer = new Informer(store, LeaseKind, context);
  const expiry = (waiting: AbortSignal): Promise<void> =>
    new Promise((resolve) => {
      let cancel = (): void => {};
      const restart = (): void => {
        cancel();
        if (!informer.synced) return;
        const lease = informer.get(LEADER_LEASE);
        cancel = context.clock.after(
          lease && isHeld(lease) ? (lease.spec.leaseDurationSeconds ?? 0) * 1000 : 0,
          resolve,
        );
      };
      informer.onChange((name) => name === LEADER_LEASE && restart());
      informer.onSync(restart);
      waiting.addEventListener('abort', () => {
        cancel();
        resolve();
      });
    });
  await runTogether(signal, [expiry, (waiting) => informer.run(waiting)]);
  signal.throwIfAborted();
  return informer.get(LEADER_LEASE);
}

/** Lets a standby take over at once. If it fails, the Lease simply runs out. */
async function resign(
  leases: Collection<Lease['spec'], unknown>,
  context: Context,
  { identity }: Candidate,
): Promise<void> {
  await withTimeout(context.clock, RELEASE_TIMEOUT_MS, new AbortController().signal, (signal) =>
    leases.modify(
      LEADER_LEASE,
      ({ spec }) => (spec.holderIdentity === identity ? { spec: revoked(spec) } : undefined),
      signal,
    ),
  ).catch((error: unknown) => context.log.warn({ error: messageOf(error) }, 'cannot hand over leadership'));
}

class Tenure implements Term {
  readonly #leases: Collection<Lease['spec'], unknown>;
  readonly #context: Context;
  readonly #candidate: Candidate;
  readonly #storeID: string;
  /** Why this is no longer the store that the term was won in. */
  #estranged: Error | undefined;
  #wake = (): void => {};
  /** Undefined after a write whose outcome is unknown. */
  #lease: Lease | undefined;
  #renewedAt: number;
  #steadySince: number;

  constructor(
    leases: Collection<Lease['spec'], unknown>,
    context: Context,
    candidate: Candidate,
    lease: Lease,
    sentAt: number,
    storeID: string,
  ) {
    this.#storeID = storeID;
    this.#leases = leases;
    this.#context = context;
    this.#candidate = candidate;
    this.#lease = lease;
    this.#renewedAt = sentAt;
    this.#steadySince = context.clock.now();
  }

  get #intervalMs(): number {
    return (this.#candidate.leaseSeconds * 1000) / 4;
  }

  assertHeld(): void {
    if (this.#estranged) throw this.#estranged;
    if (this.#context.clock.now() >= this.#renewedAt + this.#candidate.leaseSeconds * 1000) {
      throw new Error('the leadership Lease ran out');
    }
  }

  steadySince(): number {
    const now = this.#context.clock.now();
    const overdue = now > this.#renewedAt + 2 * this.#intervalMs;
    return overdue ? now : this.#steadySince;
  }

  async confirmStore(signal: AbortSignal): Promise<void> {
    const { store } = this.#leases;
    const identity = await store.identity(signal);
    this.#estranged ??= formatProblem(store.description, identity);
    if (identity.id !== this.#storeID) {
      this.#estranged ??= new Error(`${store.description} was wiped or replaced: its identity has changed`);
    }
    if (!this.#estranged) return;
    this.#wake();
    throw this.#estranged;
  }

  /** Throws when the store has become another, or has a newer format. Whether it answers at all is for `keep` to judge. */
  async watchStore(signal: AbortSignal): Promise<void> {
    while (!this.#estranged) {
      await scoped(signal, async (round, wake) => {
        this.#wake = () => wake(undefined);
        await sleep(this.#context.clock, 2 * this.#intervalMs, round)
          .then(() => this.confirmStore(round))
          .catch(() => {});
      });
    }
    throw this.#estranged;
  }

  /** Renews until the signal is aborted, and throws when the leadership is lost. */
  async keep(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#context;
    for (;;) {
      await sleep(clock, this.#lease ? this.#intervalMs : this.#intervalMs / 5, signal);
      this.assertHeld();
      const sentAt = clock.now();
      const held = await withTimeout(clock, this.#intervalMs, signal, (attempt) => this.#renew(attempt)).catch(
        (error: unknown) => {
          signal.throwIfAborted();
          log.warn({ error: messageOf(error) }, 'cannot renew the leadership Lease');
        },
      );
      if (held === false) throw new Error('the leadership Lease is no longer ours');
      this.#steadySince = held ? this.steadySince() : clock.now();
      if (held) this.#renewedAt = sentAt;
    }
  }

  async #renew(signal: AbortSignal): Promise<boolean> {
    const { identity, leaseSeconds } = this.#candidate;
    const known = this.#lease;
    this.#lease = undefined;
    const current = known ?? (await this.#leases.get(LEADER_LEASE, signal));
    if (current?.spec.holderIdentity !== identity) return false;
    const spec = renewed(current.spec, identity, leaseSeconds, this.#context.clock.date());
    this.#lease = await this.#leases.update(current, { spec }, signal);
    return true;
  }
}
