import { isDropIn } from '../../../crd/drop-in.ts';
import type { Context } from '../../../runtime/context.ts';
import type { FileSet, Host } from '../../../systemd/host.ts';
import { ownedFiles } from '../state/owned-files.ts';
import type { UnitRecord } from '../state/records.ts';

interface Ownership {
  readonly store: string;
  readonly watches: (() => void)[];
}

/** The instances' files outside Flotilla's folders. They are on disk, so they may outlast their record. */
export class HostFiles {
  readonly #host: Host;
  readonly #log: Context['log'];
  readonly #onTouched: (unitName: string) => void;
  readonly #owners = new Map<string, Ownership>();

  constructor(host: Host, log: Context['log'], onTouched: (unitName: string) => void) {
    this.#host = host;
    this.#log = log;
    this.#onTouched = onTouched;
  }

  async load(): Promise<void> {
    for (const { owner, store } of await this.#host.hostFiles.owners()) this.#owners.set(owner, { store, watches: [] });
  }

  /** What the record asks for. A drop-in that is only loaded is not on the host. */
  setOf(record: Pick<UnitRecord, 'assignment' | 'revision' | 'run' | 'seen'>): FileSet {
    const owner = record.assignment.spec.unitName;
    const absent = isDropIn(owner) && !record.run.launched;
    return { owner, store: record.seen.store, files: absent ? [] : ownedFiles(record.revision, this.#host.folders) };
  }

  async hasDrifted(record: UnitRecord, signal: AbortSignal): Promise<boolean> {
    const set = this.setOf(record);
    if (set.files.length === 0) return false;
    this.#watch(set);
    const verdict = await this.#host.hostFiles.check(set, signal);
    return !('inPlace' in verdict && verdict.inPlace);
  }

  async sync(set: FileSet, signal: AbortSignal): Promise<void> {
    if (set.files.length === 0 && !this.#owners.has(set.owner)) return;
    // A write that fails half-way has taken some.
    this.#watch({ ...set, files: [] });
    for (const problem of await this.#host.hostFiles.sync(set, signal))
      this.#log.warn({ unit: set.owner, problem }, 'left a host file as it is');
    if (set.files.length > 0) this.#watch(set);
    else this.#owners.delete(set.owner);
  }

  release(owner: string, signal: AbortSignal): Promise<void> {
    return this.sync({ owner, store: '', files: [] }, signal);
  }

  /** Who has files here, and the store that asked for them. */
  owners(): [owner: string, store: string][] {
    return [...this.#owners].map(([owner, { store }]) => [owner, store]);
  }

  stop(): void {
    for (const { watches } of this.#owners.values()) for (const cancel of watches.splice(0)) cancel();
  }

  #watch({ owner, store, files }: FileSet): void {
    for (const cancel of this.#owners.get(owner)?.watches ?? []) cancel();
    const watches = files.map(({ path }) => this.#host.hostFiles.watch(path, () => this.#onTouched(owner)));
    this.#owners.set(owner, { store, watches });
  }
}
