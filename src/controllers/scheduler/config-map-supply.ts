import { messageOf } from '../../crd/errors.ts';
import type { KnownConfigMaps } from '../../planner/state/config-maps.ts';
import type { Context } from '../../runtime/context.ts';
import { retry, untilAborted } from '../../runtime/wait.ts';
import type { ConfigMapSource } from '../../store/backend.ts';

/** Follows the ConfigMaps from the moment that a Unit first names one. */
export class ConfigMapSupply {
  readonly #source: ConfigMapSource | undefined;
  readonly #context: Context;
  readonly #onChange: (known: KnownConfigMaps) => void;
  readonly #wanted = new AbortController();

  constructor(source: ConfigMapSource | undefined, context: Context, onChange: (known: KnownConfigMaps) => void) {
    this.#source = source;
    this.#context = context;
    this.#onChange = onChange;
  }

  want(): void {
    this.#wanted.abort();
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.race([signal, this.#wanted.signal].map(untilAborted));
    const source = this.#source;
    if (source) return retry(this.#context, 'watch the ConfigMaps', signal, () => this.#follow(source, signal));
    this.#onChange({ problem: 'filesFrom needs a kubernetes: store' });
    return untilAborted(signal);
  }

  /** What has been read stands while the watch is broken. */
  async #follow(source: ConfigMapSource, signal: AbortSignal): Promise<void> {
    let listed = false;
    try {
      for await (const latest of source.follow(signal)) {
        listed = true;
        this.#onChange(latest);
      }
    } catch (error) {
      if (!listed && !signal.aborted) this.#onChange({ problem: messageOf(error) });
      throw error;
    }
  }
}
