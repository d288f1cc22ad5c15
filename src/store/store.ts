import type { Draft, KindName, Resource } from '../crd/resource.ts';

/** The newest layout of stored objects that this program reads and writes. */
export const STORE_FORMAT = 1;

const MAX_ATTEMPTS = 20;

/**
 * Objects with Kubernetes' semantics, and nothing that Kubernetes lacks: no transaction spans two objects.
 *
 * - `get` and `list` see every write that was acknowledged before they began, and such a write survives a crash.
 * - Every call ends: with a result, with a StoreError by its deadline, or with the signal's reason.
 * - A write that fails as `Unavailable` may or may not have happened. Stores never repeat it; callers re-read.
 * - Fields that the store does not know are kept.
 */
export interface Store {
  /** Names the store in messages. Holds no credentials. */
  readonly description: string;

  /** Read afresh on each call. A store that is wiped gets a new ID; one being torn down is `Unavailable`. */
  identity(signal: AbortSignal): Promise<StoreIdentity>;

  get(kind: KindName, name: string, signal: AbortSignal): Promise<Resource | undefined>;

  /** All matching objects as of one revision, in no particular order. */
  list(kind: KindName, selector: Selector, signal: AbortSignal): Promise<Listing>;

  /**
   * Every change after a listing's revision, in order and in batches. It never ends quietly and never skips a change:
   * when it cannot be sure of that (a broken or silent connection, compaction) it throws, and the caller lists again.
   */
  watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal): AsyncIterable<readonly Change[]>;

  /** Fails as `AlreadyExists` if the name is taken, on any machine. The new object has no status of its writer's. */
  create(draft: Draft, signal: AbortSignal): Promise<Resource>;

  /**
   * The three conditional writes take the object exactly as it was read. They fail as `Conflict` if it has changed
   * or been replaced since, and as `NotFound` if it is gone. A changed spec raises the generation.
   */
  update(current: Resource, edit: Edit, signal: AbortSignal): Promise<Resource>;
  updateStatus(current: Resource, status: unknown, signal: AbortSignal): Promise<Resource>;
  delete(current: Resource, signal: AbortSignal): Promise<void>;

  close(): Promise<void>;
}

export interface StoreIdentity {
  readonly id: string;
  readonly format: number;
}

/** With `machine`, only that machine's partition: its Assignments, or its own Machine. Other kinds have none. */
export interface Selector {
  readonly machine?: string;
}

export interface Listing {
  readonly items: readonly Resource[];
  readonly revision: string;
}

export type Change =
  | { readonly type: 'put'; readonly name: string; readonly revision: string; readonly object: Resource }
  | { readonly type: 'delete'; readonly name: string; readonly revision: string };

/** Each part that is given replaces the stored one. An Assignment's machine and a Revision's spec are immutable. */
export interface Edit<Spec = unknown> {
  readonly spec?: Spec;
  readonly labels?: Record<string, string>;
  readonly annotations?: Record<string, string>;
}

export const STORE_ERROR_CODES = [
  'AlreadyExists',
  'Conflict',
  'NotFound',
  'Invalid',
  'Expired',
  'Denied',
  'Unavailable',
  'TooNew',
] as const;
export type StoreErrorCode = (typeof STORE_ERROR_CODES)[number];

export class StoreError extends Error {
  readonly code: StoreErrorCode;

  constructor(code: StoreErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function isStoreError(error: unknown, ...codes: StoreErrorCode[]): error is StoreError {
  return error instanceof StoreError && (codes.length === 0 || codes.includes(error.code));
}

/** Whether a write lost to another writer: the cure is to read again and decide anew. */
export function lostRace(error: unknown): boolean {
  return isStoreError(error, 'Conflict', 'NotFound', 'AlreadyExists');
}

/** Repeats a read and its write while other writers come between. A controller's status write is enough for that. */
export async function againAfterRaces<T>(readAndWrite: (attempt: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readAndWrite(attempt);
    } catch (error) {
      if (!lostRace(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

/** The store's identity, or a `TooNew` error if this program must keep its hands off it. */
export async function supportedIdentity(store: Store, signal: AbortSignal): Promise<StoreIdentity> {
  const identity = await store.identity(signal);
  const problem = formatProblem(store.description, identity);
  if (problem) throw problem;
  return identity;
}

export function formatProblem(store: string, { format }: StoreIdentity): StoreError | undefined {
  if (format <= STORE_FORMAT) return undefined;
  return new StoreError(
    'TooNew',
    `${store} has format ${format}, but this flotilla reads only up to ${STORE_FORMAT}: upgrade it`,
  );
}

/** What a store does that is not there yet: come into being, fail, or read as empty and refuse writes. */
export type IfMissing = 'create' | 'fail' | 'empty';

export const NO_IDENTITY: StoreIdentity = { id: 'none', format: STORE_FORMAT };

/** Not `NotFound`, which would pass for one object's absence. */
export class NoSuchStore extends StoreError {
  constructor(store: string) {
    super(
      'Unavailable',
      `there is no store at ${store}: check --store, or create it with \`flotilla apply\` or \`flotilla server\``,
    );
  }
}
