import PQueue from 'p-queue';
import { messageOf } from '../crd/errors.ts';
import { lostRace } from '../store/store.ts';
import type { Context } from './context.ts';
import { backoff, untilAborted } from './wait.ts';

/** Brings one key's part of the world in line. Returns the milliseconds after which to look again, if any. */
export type Reconcile = (key: string, signal: AbortSignal) => Promise<number | undefined>;

const LONGEST_ROW = 200;

/**
 * The controller loop: a queue of keys, each reconciled from current state.
 *
 * - A key that is added while it waits runs once. One added while it runs, runs once more, never concurrently.
 * - A key has one timer, and keeps the earlier deadline.
 * - A reconcile that throws is retried with back-off, which holds up no other key.
 */
export class WorkQueue {
  readonly #name: string;
  readonly #context: Context;
  readonly #reconcile: Reconcile;
  readonly #workers: PQueue;
  readonly #dirty = new Set<string>();
  readonly #running = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, { readonly at: number; readonly cancel: () => void }>();
  #signal: AbortSignal | undefined;
  #row = 0;
  #pause: Promise<void> | undefined;

  constructor(name: string, context: Context, concurrency: number, reconcile: Reconcile) {
    this.#name = name;
    this.#context = context;
    this.#reconcile = reconcile;
    this.#workers = new PQueue({ concurrency, autoStart: false });
  }

  add(key: string): void {
    if (this.#dirty.has(key) || this.#signal?.aborted) return;
    this.#dirty.add(key);
    this.#context.metrics.queueDepth(this.#name, this.#dirty.size);
    if (!this.#running.has(key)) this.#enqueue(key);
  }

  addAfter(key: string, ms: number): void {
    const at = this.#context.clock.now() + ms;
    const existing = this.#timers.get(key);
    if ((existing && existing.at <= at) || this.#signal?.aborted) return;
    existing?.cancel();
    const cancel = this.#context.clock.after(ms, () => {
      this.#timers.delete(key);
      this.add(key);
    });
    this.#timers.set(key, { at, cancel });
  }

  /** Works until the signal is aborted, and returns once the running reconciles have ended. */
  async run(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    this.#workers.start();
    await untilAborted(signal);
    for (const timer of this.#timers.values()) timer.cancel();
    this.#workers.clear();
    await this.#workers.onIdle();
    this.#context.metrics.queueDepth(this.#name, 0);
  }

  #enqueue(key: string): void {
    void this.#workers.add(() => this.#process(key));
  }

  /** Reconciles that write nothing follow each other without a break, and a long row of them would starve all else. */
  #turn(): Promise<void> | undefined {
    if (this.#dirty.size > LONGEST_ROW && ++this.#row % LONGEST_ROW === 0)
      this.#pause = new Promise((resolve) => this.#context.clock.after(0, resolve));
    return this.#pause;
  }

  async #process(key: string): Promise<void> {
    // p-queue starts a task inside add(); yielding lets the caller finish its batch of changes first.
    await this.#turn();
    const signal = this.#signal;
    if (!signal || signal.aborted) return;
    const { clock, metrics } = this.#context;
    this.#dirty.delete(key);
    this.#running.add(key);
    metrics.queueDepth(this.#name, this.#dirty.size);
    const started = clock.now();
    let failed = false;
    try {
      const again = await this.#reconcile(key, signal);
      this.#failures.delete(key);
      if (again !== undefined) this.addAfter(key, again);
    } catch (error) {
      failed = !signal.aborted && !lostRace(error);
      this.#retry(key, error, failed);
    }
    metrics.reconciled(this.#name, (clock.now() - started) / 1000, failed);
    this.#running.delete(key);
    if (this.#dirty.has(key)) this.#enqueue(key);
  }

  #retry(key: string, error: unknown, worthLogging: boolean): void {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    if (worthLogging) {
      this.#context.log.warn(
        { controller: this.#name, key, failures, error: messageOf(error) },
        'reconcile failed; retrying',
      );
    }
    this.addAfter(key, backoff(failures, this.#context.random));
  }
}
