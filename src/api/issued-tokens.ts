import { sha256 } from '../crd/json.ts';
import { LeaseKind } from '../crd/lease.ts';
import { MachineKind } from '../crd/machine.ts';
import type { Kind, Resource } from '../crd/resource.ts';
import { credentialOn, grantOn, type Token, tokenLeaseName } from '../crd/token.ts';
import type { Context } from '../runtime/context.ts';
import { Informer, type Watchable } from '../runtime/informer.ts';
import { Unauthenticated } from '../store/http/protocol.ts';
import type { Store } from '../store/store.ts';
import { type Admission, audit, type Caller } from './caller.ts';

/** How many refused tokens are logged, each once. */
const REFUSALS = { most: 100, perMs: 60_000 };

type Verdict = { readonly caller: Caller; readonly expires?: number | undefined } | Unauthenticated;

/** Judges a token by the object that keeps its hash. Hashes of 256 random bits need no comparison in constant time. */
export function judgeToken({ role, name, secret }: Token, keeper: Resource | undefined, now: Date): Verdict {
  if (role === 'agent') {
    const credential = credentialOn(keeper);
    if (keeper && credential?.sha256 === sha256(secret)) {
      return { caller: { role, name, uid: keeper.metadata.uid, machineID: credential.machineID } };
    }
    return new Unauthenticated(`the credential of ${name} is unknown: it was revoked, or the Machine deleted`);
  }
  const grant = grantOn(keeper);
  if (grant?.sha256 !== sha256(secret) || grant.role !== role) {
    return new Unauthenticated(`the token ${name} is wrong, or was revoked`);
  }
  const expires = grant.expires === undefined ? undefined : Date.parse(grant.expires);
  if (expires !== undefined && expires <= now.getTime()) {
    return new Unauthenticated(`the token ${name} expired at ${grant.expires}`);
  }
  return {
    caller: role === 'join' ? { role, name, machine: grant.machine, metadata: grant.metadata } : { role, name },
    expires,
  };
}

/** The objects of one kind that keep hashes, and who waits to hear of a change in each. */
interface Keepers {
  readonly cache: Informer<unknown, unknown, Watchable>;
  readonly reviews: Map<string, Set<() => void>>;
}

/** Knows the tokens that are kept in the store. It watches nothing until one is presented. */
export class IssuedTokens {
  readonly #store: Store;
  readonly #watches: Watchable;
  readonly #context: Context;
  readonly #stopped: AbortSignal;
  readonly #keepers = new Map<Kind, Keepers>();
  #refused = { until: -Infinity, names: new Set<string>() };

  constructor(store: Store, watches: Watchable, context: Context, stopped: AbortSignal) {
    this.#store = store;
    this.#watches = watches;
    this.#context = context;
    this.#stopped = stopped;
  }

  /** Only the store itself can refuse a token: the cache may lack one that another server has just seen made. */
  async admit(token: Token, signal: AbortSignal): Promise<Admission> {
    const [kind, name] = token.role === 'agent' ? [MachineKind, token.name] : [LeaseKind, tokenLeaseName(token.name)];
    const { cache, reviews } = this.#keepersOf(kind);
    const judge = (keeper = cache.entry(name)?.object): Verdict =>
      judgeToken(token, keeper, this.#context.clock.date());
    let verdict = judge();
    if (!cache.synced || verdict instanceof Unauthenticated) {
      const keeper = await this.#store.get(kind.name, name, signal);
      if (keeper) cache.observe(keeper);
      verdict = judgeToken(token, keeper, this.#context.clock.date());
    }
    if (verdict instanceof Unauthenticated) throw this.#noted(token, verdict);
    const { caller, expires } = verdict;
    return {
      caller,
      onRevoked: (listener) => {
        const review = (): void => {
          const latest = cache.synced && judge();
          if (latest instanceof Unauthenticated) listener(latest);
        };
        const stopWaiting = this.#at(expires, () =>
          listener(new Unauthenticated(`the token ${token.name} has expired`)),
        );
        const waiting = (reviews.get(name) ?? new Set()).add(review);
        reviews.set(name, waiting);
        review();
        return () => {
          stopWaiting();
          if (waiting.delete(review) && waiting.size === 0) reviews.delete(name);
        };
      },
    };
  }

  /** From the cache where it can, or a thousand machines that join together would list a thousand times. */
  async machines(signal: AbortSignal): Promise<readonly Resource[]> {
    const { cache } = this.#keepersOf(MachineKind);
    if (!cache.synced) return (await this.#store.list('Machine', {}, signal)).items;
    return [...cache.names()].flatMap((name) => cache.entry(name)?.object ?? []);
  }

  /** Takes in a write of this server's, so that a revocation holds before it is answered. */
  observe(object: Resource, deleted: boolean): void {
    for (const [{ name }, { cache }] of this.#keepers) {
      if (name === object.kind) deleted ? cache.observeDeleted(object) : cache.observe(object);
    }
  }

  /** An agent that is refused asks every second. Its own credential is unknown until it has joined, which is no news. */
  #noted({ role, name }: Token, refusal: Unauthenticated): Unauthenticated {
    const { clock, log } = this.#context;
    if (clock.now() >= this.#refused.until) this.#refused = { until: clock.now() + REFUSALS.perMs, names: new Set() };
    const { names } = this.#refused;
    if (role === 'agent' || names.has(name) || names.size >= REFUSALS.most) return refusal;
    names.add(name);
    audit(log, { role, name }, 'authenticate', `token/${name}`, refusal.message);
    return refusal;
  }

  /** A timer may fire early when the time is weeks away. */
  #at(time: number | undefined, callback: () => void): () => void {
    const { clock } = this.#context;
    let cancel = (): void => {};
    const check = (): void => {
      const left = (time ?? 0) - clock.date().getTime();
      if (left > 0) cancel = clock.after(left, check);
      else if (time !== undefined) callback();
    };
    check();
    return () => cancel();
  }

  #keepersOf(kind: Kind): Keepers {
    const known = this.#keepers.get(kind);
    if (known) return known;
    const keepers: Keepers = { cache: new Informer(this.#watches, kind, this.#context), reviews: new Map() };
    const review = (name: string): void => {
      for (const each of [...(keepers.reviews.get(name) ?? [])]) each();
    };
    keepers.cache.onChange(review);
    keepers.cache.onSync(() => [...keepers.reviews.keys()].forEach(review));
    void keepers.cache.run(this.#stopped);
    this.#keepers.set(kind, keepers);
    return keepers;
  }
}
