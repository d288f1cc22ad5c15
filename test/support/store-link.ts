import type { Draft, KindName, Resource } from '../../src/crd/resource.ts';
import type { Clock } from '../../src/runtime/clock.ts';
import { sleep } from '../../src/runtime/wait.ts';
import { type Edit, type Selector, type Store, StoreError } from '../../src/store/store.ts';

const DEADLINE_MS = 3000;
const NEVER_ABORTED = new AbortController().signal;

/** One process's connection to a store, with every fault that a network and a server can add to it. */
export class StoreLink implements Store {
  readonly description = 'the simulated store';
  /** Requests time out, and watches break. */
  cut = false;
  /** The same, but for a cause that many links share. */
  down = () => false;
  /** Watches deliver nothing, yet do not break. */
  hungWatches: (kind: KindName) => boolean = () => false;
  /** The most that one way takes. */
  latencyMs = 2;
  /** The odds that a request is carried out but its reply is lost. */
  lossRate = 0;
  /** The odds that a write is held up on its way for far longer than its sender waits. */
  strayRate = 0;
  /** Called once the sender has decided on a create, and before it leaves. */
  beforeCreate: (draft: Draft) => void = () => {};
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #network: Clock;
  readonly #random: () => number;

  /** `network` times what is already on its way, which goes on when the sender's own clock has stopped. */
  constructor(store: Store, clock: Clock, random: () => number, network = clock) {
    this.#network = network;
    this.#store = store;
    this.#clock = clock;
    this.#random = random;
  }

  identity(signal: AbortSignal) {
    return this.carry(signal, () => this.#store.identity(NEVER_ABORTED));
  }

  get(kind: KindName, name: string, signal: AbortSignal) {
    return this.carry(signal, () => this.#store.get(kind, name, NEVER_ABORTED));
  }

  list(kind: KindName, selector: Selector, signal: AbortSignal) {
    return this.carry(signal, () => this.#store.list(kind, selector, NEVER_ABORTED));
  }

  watch(kind: KindName, selector: Selector, after: string, signal: AbortSignal) {
    return this.carryAll(kind, this.#store.watch(kind, selector, after, signal), signal);
  }

  async *carryAll<T>(kind: KindName, watch: AsyncIterable<T>, signal: AbortSignal) {
    for await (const changes of watch) {
      await this.#travel(signal);
      while (this.hungWatches(kind) && !this.#broken) await sleep(this.#clock, 500, signal);
      if (this.#broken) await this.#timeOut(signal);
      yield changes;
    }
  }

  create(draft: Draft, signal: AbortSignal) {
    this.beforeCreate(draft);
    return this.carryWrite(signal, () => this.#store.create(draft, NEVER_ABORTED));
  }

  update(current: Resource, edit: Edit, signal: AbortSignal) {
    return this.carryWrite(signal, () => this.#store.update(current, edit, NEVER_ABORTED));
  }

  updateStatus(current: Resource, status: unknown, signal: AbortSignal) {
    return this.carryWrite(signal, () => this.#store.updateStatus(current, status, NEVER_ABORTED));
  }

  delete(current: Resource, signal: AbortSignal) {
    return this.carryWrite(signal, () => this.#store.delete(current, NEVER_ABORTED));
  }

  async close() {}

  get #broken() {
    return this.cut || this.down();
  }

  carryWrite<T>(signal: AbortSignal, request: () => Promise<T>) {
    if (this.#broken || this.strayRate === 0 || this.#random() >= this.strayRate) return this.carry(signal, request);
    signal.throwIfAborted();
    this.#network.after(DEADLINE_MS + this.#random() * 30_000, () => void request().catch(() => {}));
    return this.#timeOut(signal);
  }

  async carry<T>(signal: AbortSignal, request: () => Promise<T>) {
    await this.#travel(signal);
    if (this.#broken) return this.#timeOut(signal);
    const [outcome] = await Promise.allSettled([request()]);
    await this.#travel(signal);
    if (this.#broken || (this.lossRate > 0 && this.#random() < this.lossRate)) return this.#timeOut(signal);
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  #travel(signal: AbortSignal) {
    return sleep(this.#clock, this.#random() * this.latencyMs, signal);
  }

  async #timeOut(signal: AbortSignal): Promise<never> {
    await sleep(this.#clock, DEADLINE_MS, signal);
    throw new StoreError('Unavailable', `${this.description} does not answer`);
  }
}
