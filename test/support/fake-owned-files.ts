/** Plays the two shell scripts of a host: that for owned files, and the undo. Both outlast the agent and a boot. */
import { basename, dirname } from 'node:path';
import type { Clock } from '../../src/runtime/clock.ts';
import type { FileSet, FilesVerdict, UndoOrder, UndoState } from '../../src/systemd/host.ts';
import type { FakeFiles } from './fake-files.ts';
import type { FakeSystemd } from './fake-systemd.ts';

/** It knows no modes, owners or links. */
export class FakeOwnedFiles {
  readonly #files: FakeFiles;
  readonly #taken = new Map<string, { owner: string; original: string | undefined }>();
  readonly #stores = new Map<string, string>();

  constructor(files: FakeFiles) {
    this.#files = files;
  }

  check({ owner, files }: FileSet): FilesVerdict {
    for (const { path, replace } of files) {
      const holder = this.#taken.get(path)?.owner;
      if (holder !== undefined && holder !== owner) return { refusal: `${path} belongs to ${holder}` };
      if (!holder && !replace && this.#files.peek(path) !== undefined)
        return { refusal: `${path} exists, and is not Flotilla's` };
    }
    const holds = files.every(({ path, content }) => this.#taken.has(path) && this.#files.peek(path) === content);
    return { inPlace: holds && this.#pathsOf(owner).length === files.length };
  }

  async sync(set: FileSet) {
    const { owner, store, files } = set;
    const { refusal } = this.check(set);
    if (refusal) throw new Error(refusal);
    this.#stores.set(owner, store);
    const writes = files.map(({ path, content }) => {
      if (!this.#taken.has(path)) this.#taken.set(path, { owner, original: this.#files.peek(path) });
      return this.#files.peek(path) === content || this.#files.write(path, content);
    });
    for (const path of this.#pathsOf(owner).filter((each) => !files.some((file) => file.path === each))) {
      const { original } = this.#taken.get(path);
      writes.push(original === undefined ? this.#files.remove(path) : this.#files.write(path, original));
      this.#taken.delete(path);
    }
    if (files.length === 0) this.#stores.delete(owner);
    await Promise.all(writes);
    return [];
  }

  owners() {
    return [...this.#stores].map(([owner, store]) => ({ owner, store }));
  }

  watch(path: string, listener: () => void) {
    return this.#files.watch(dirname(path), (entry) => entry === basename(path) && listener());
  }

  #pathsOf(owner: string) {
    return [...this.#taken].flatMap(([path, each]) => (each.owner === owner ? path : []));
  }
}

export class FakeUndo {
  readonly #clock: Clock;
  readonly #owned: FakeOwnedFiles;
  readonly #systemd: FakeSystemd;
  #order: UndoOrder | undefined;
  #cancel = () => {};
  state: UndoState = 'none';

  constructor(clock: Clock, owned: FakeOwnedFiles, systemd: FakeSystemd) {
    this.#clock = clock;
    this.#owned = owned;
    this.#systemd = systemd;
  }

  arm(order: UndoOrder) {
    this.#order = order;
    this.state = 'armed';
    this.#after(order.afterSeconds * 1000, () => this.fire());
  }

  /** Also at a boot. */
  fire() {
    if (this.state !== 'armed' && this.state !== 'fired') return;
    this.state = 'fired';
    this.#after(50, async () => {
      const { set, unit, job } = this.#order;
      await this.#owned.sync(set);
      this.#systemd.daemonReload();
      if (job !== 'none' && this.#systemd.unit(unit).definition.loadState === 'loaded') {
        const { activeState, definition } = this.#systemd.unit(unit);
        const reloads = activeState === 'active' && definition.entries.some(({ key }) => key === 'ExecReload');
        this.#systemd.resetFailed(unit);
        this.#systemd.enqueue(job === 'reload' && !reloads ? 'restart' : job, unit, 'alone');
      }
      this.state = 'done';
    });
  }

  disarm() {
    if (this.state === 'armed') this.clear();
    return this.state === 'none';
  }

  clear() {
    this.state = 'none';
    this.powerOff();
  }

  powerOff() {
    this.#cancel();
  }

  #after(ms: number, action: () => void) {
    this.#cancel();
    this.#cancel = this.#clock.after(ms, action);
  }
}
