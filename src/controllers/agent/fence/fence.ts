import PQueue from 'p-queue';
import type { Host } from '../../../systemd/host.ts';
import { isDown } from '../../../systemd/systemd.ts';
import { deadlinePath, FENCE_UNIT, fenceFiles } from './fence-unit.ts';

/** The host-side deadline, and the helper unit that enforces it with no help from the agent. */
export class Fence {
  readonly #host: Host;
  /** One write at a time, so that an extension never overtakes a later cut. */
  readonly #writes = new PQueue({ concurrency: 1 });
  #deadline = 0;
  #changes = 0;
  #helper: 'unknown' | 'active' | 'absent' = 'unknown';

  constructor(host: Host) {
    this.#host = host;
  }

  async load(): Promise<void> {
    this.#deadline = Number((await this.#host.files.read(deadlinePath(this.#host.folders))) ?? 0) * 10 || 0;
  }

  get expired(): boolean {
    return this.#deadline <= this.#host.uptime();
  }

  /** Whether a unit that is bound to the helper now would be allowed to run. */
  get armed(): boolean {
    return this.#helper === 'active' && !this.expired;
  }

  /** Whether the helper has left no trace. */
  get absent(): boolean {
    return this.#helper === 'absent';
  }

  extendTo(uptime: number): Promise<void> {
    return this.#move(() => Math.max(this.#deadline, uptime));
  }

  cutTo(uptime: number): Promise<void> {
    return this.#move(() => Math.min(this.#deadline, uptime));
  }

  helperChanged(): void {
    this.#helper = 'unknown';
    this.#changes++;
  }

  /** Takes the helper one step towards running while it is needed, and towards leaving no trace when it is not. */
  async tend(needed: boolean, signal: AbortSignal): Promise<void> {
    if (this.#helper === (needed ? 'active' : 'absent')) return;
    const { files, systemd } = this.#host;
    const wanted = fenceFiles(this.#host);
    for (const [path, text] of needed ? wanted : []) {
      if ((await files.read(path)) !== text) await files.write(path, text);
    }
    this.#helper = 'unknown';
    const changes = this.#changes;
    const state = (await systemd.states([FENCE_UNIT], signal)).get(FENCE_UNIT);
    // Whoever announced a change meanwhile calls again.
    if (state?.job !== '' || changes !== this.#changes) return;
    if (needed) {
      if (state.activeState === 'active') this.#helper = 'active';
      else if (isDown(state) && !this.expired) await systemd.enqueue('start', FENCE_UNIT, signal);
    } else if (isDown(state)) {
      for (const path of wanted.keys()) await files.remove(path);
      if (state.activeState === 'failed') await systemd.resetFailed(FENCE_UNIT, signal);
      this.#helper = 'absent';
    } else {
      await systemd.enqueue('stop', FENCE_UNIT, signal);
    }
  }

  #move(next: () => number): Promise<void> {
    return this.#writes.add(async () => {
      // Rounded as the host reads it, so that both agree on whether it has passed.
      const deadline = Math.floor(next() / 10) * 10;
      if (deadline === this.#deadline) return;
      await this.#host.files.write(deadlinePath(this.#host.folders), `${deadline / 10}\n`, {
        secret: true,
      });
      this.#deadline = deadline;
    });
  }
}
