import type { Clock } from '../../src/runtime/clock.ts';
import { type Context, type Logger, noMetrics } from '../../src/runtime/context.ts';
import type { Store } from '../../src/store/store.ts';
import type { Host } from '../../src/systemd/host.ts';
import { StoreLink } from '../support/store-link.ts';

/** One daemon. Its clock has its own origin and a wrong time of day, and its timers stop when it is paused or killed. */
export class SimulatedProcess {
  readonly link: StoreLink;
  readonly context: Context;
  readonly #stop = new AbortController();
  #deferred: (() => void)[] | undefined;
  #killed = false;
  running = true;

  constructor(store: Store, world: Clock, random: () => number, log: Logger) {
    const origin = random() * 1e6;
    const skewMs = (random() - 0.5) * 600_000;
    const clock: Clock = {
      now: () => world.now() + Math.round(origin),
      date: () => new Date(world.date().getTime() + skewMs),
      after: (ms, callback) => {
        let cancelled = false;
        const cancel = world.after(ms, () => this.#whenAwake(() => cancelled || callback()));
        return () => {
          cancelled = true;
          cancel();
        };
      },
    };
    this.link = new StoreLink(store, clock, random, world);
    this.context = { clock, log, metrics: noMetrics, random };
  }

  start(main: (signal: AbortSignal) => Promise<void>, onCrash: (error: unknown) => void) {
    main(this.#stop.signal).then(
      () => {
        this.running = false;
      },
      (error) => this.#killed || onCrash(error),
    );
  }

  get paused() {
    return this.#deferred !== undefined;
  }

  pause() {
    this.#deferred ??= [];
  }

  resume() {
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    for (const callback of deferred) this.#whenAwake(callback);
  }

  /** SIGTERM. */
  terminate() {
    this.#whenAwake(() => this.#stop.abort());
  }

  /** SIGKILL: no timer of its own fires again, so nothing more reaches the store. */
  kill() {
    this.#killed = true;
    this.running = false;
    this.#stop.abort();
  }

  /** The host as this process sees it: a paused process makes no call. */
  see(host: Host): Host {
    const gated = <T extends object>(target: T, synchronous: string): T =>
      Object.fromEntries(
        Object.entries(target).map(([name, method]) => [
          name,
          (...args) =>
            this.paused && name !== synchronous
              ? new Promise<void>((resolve) => this.#whenAwake(resolve)).then(() => method(...args))
              : method(...args),
        ]),
      ) as T;
    const [files, hostFiles] = [gated(host.files, 'watch'), gated(host.hostFiles, 'watch')];
    return { ...host, systemd: gated(host.systemd, 'onChange'), files, hostFiles, undo: gated(host.undo, '') };
  }

  #whenAwake(callback: () => void) {
    if (this.#killed) return;
    if (this.#deferred) this.#deferred.push(callback);
    else callback();
  }
}
