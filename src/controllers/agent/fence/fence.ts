import PQueue from 'p-queue';
import { messageOf } from '../../../crd/errors.ts';
import { FENCE_GRACE_SECONDS } from '../../../crd/lease.ts';
import type { Host } from '../../../systemd/host.ts';
import { isDown } from '../../../systemd/systemd.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';
import { deadlinePath, FENCE_PROGRAMS, FENCE_UNIT, fenceFiles } from './fence-unit.ts';

/** The host-side deadline, and the helper unit that enforces it with no help from the agent. */
export class Fence {
  readonly #host: Host;
  /** One write at a time, so that an extension never overtakes a later cut. */
  readonly #writes = new PQueue({ concurrency: 1 });
  #deadline = 0;
  #changes = 0;
  #helper: 'unknown' | 'active' | 'absent' = 'unknown';
  #deadlineProblem: string | undefined;
  #helperProblem: string | undefined;
  /** By unit name, the Assignments that were reported as unloaded although their files could not be removed. */
  readonly #surrendered = new Map<string, string>();

  constructor(host: Host) {
    this.#host = host;
  }

  async load(): Promise<void> {
    this.#deadline = Number((await this.#host.files.read(deadlinePath(this.#host.folders))) ?? 0) * 10 || 0;
  }

  get expired(): boolean {
    return this.#deadline <= this.#host.uptime();
  }

  /** Whether it ran out so long ago that its units may have been started elsewhere. */
  get outlived(): boolean {
    return this.#deadline > 0 && this.#deadline + FENCE_GRACE_SECONDS * 1000 < this.#host.uptime();
  }

  /** Whether a unit that is bound to the helper now would be allowed to run. */
  get armed(): boolean {
    return this.#helper === 'active' && !this.expired;
  }

  /** Whether the helper has left no trace. */
  get absent(): boolean {
    return this.#helper === 'absent';
  }

  /** Why this host cannot keep a fence now. */
  get problem(): string | undefined {
    return this.#deadlineProblem ?? this.#helperProblem;
  }

  /**
   * Gives up a fenced unit that is down, if the deadline has passed and cannot be written. It then stays passed for as
   * long as the unit has a record, so that nothing can start it. Returns whether the unit may run elsewhere.
   */
  surrender(record: UnitRecord): boolean {
    const idle = this.#writes.pending === 0;
    if (this.expired && this.#deadlineProblem && idle) this.#surrendered.set(nameOf(record), record.assignment.uid);
    return this.hasSurrendered(record);
  }

  hasSurrendered(record: UnitRecord): boolean {
    return this.#surrendered.get(nameOf(record)) === record.assignment.uid;
  }

  /** Forgets the surrendered units whose records have gone. */
  retain(recordOf: (name: string) => UnitRecord | undefined): void {
    for (const [name, uid] of this.#surrendered)
      if (recordOf(name)?.assignment.uid !== uid) this.#surrendered.delete(name);
  }

  extendTo(uptime: number): Promise<void> {
    return this.#move(() => (this.#surrendered.size > 0 ? this.#deadline : Math.max(this.#deadline, uptime)));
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
    if (!needed) this.#helperProblem = undefined;
    if (this.#helper === (needed ? 'active' : 'absent')) return;
    const { files, systemd } = this.#host;
    const wanted = fenceFiles(this.#host);
    for (const [path, text] of needed ? wanted : []) {
      const found = await files.read(path);
      if (found === text) continue;
      // That of an earlier version serves as well.
      await files.write(path, text).catch((error: unknown) => found || this.#fail(messageOf(error)));
    }
    this.#helper = 'unknown';
    const changes = this.#changes;
    const state = (await systemd.states([FENCE_UNIT], signal)).get(FENCE_UNIT);
    // Whoever announced a change meanwhile calls again.
    if (state?.job !== '' || changes !== this.#changes) return;
    if (needed) {
      if (state.activeState === 'active') this.#helper = 'active';
      else if (isDown(state) && !this.expired) await this.#startHelper(signal);
      this.#helperProblem = undefined;
    } else if (isDown(state)) {
      for (const path of wanted.keys()) await files.remove(path);
      if (state.activeState === 'failed') await systemd.resetFailed(FENCE_UNIT, signal);
      this.#helper = 'absent';
    } else {
      await systemd.enqueue('stop', FENCE_UNIT, signal);
    }
  }

  async #startHelper(signal: AbortSignal): Promise<void> {
    const missing = await this.#host.missingProgram(FENCE_PROGRAMS, signal);
    if (missing) this.#fail(`it needs ${missing}, which is missing`);
    await this.#host.systemd.enqueue('start', FENCE_UNIT, signal);
  }

  #fail(problem: string): never {
    this.#helperProblem = problem;
    throw new Error(problem);
  }

  #move(next: () => number): Promise<void> {
    return this.#writes.add(async () => {
      // Rounded as the host reads it, so that both agree on whether it has passed.
      const deadline = Math.floor(next() / 10) * 10;
      if (deadline === this.#deadline) return;
      try {
        await this.#host.files.write(deadlinePath(this.#host.folders), `${deadline / 10}\n`, { secret: true });
      } catch (error) {
        this.#deadlineProblem = messageOf(error);
        throw error;
      }
      this.#deadlineProblem = undefined;
      this.#deadline = deadline;
    });
  }
}
