import { type FSWatcher, watch } from 'node:fs';

/** Only a safety net, unless the kernel has no file watch to spare. */
const SLOW_POLL_MS = 2000;
const FAST_POLL_MS = 50;

/** Tells a process's watches when to look at the file again. It holds no timer or handle while there are none. */
export class ChangeSignal {
  readonly #path: string;
  #users = 0;
  #watched: { inode: bigint; watcher: FSWatcher | undefined; poll: NodeJS.Timeout } | undefined;
  #next: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Follows the file with this inode, until the returned function is called. */
  follow(inode: bigint): () => void {
    if (this.#watched?.inode !== inode) {
      this.#stop();
      const watcher = this.#watchFile();
      const poll = setInterval(() => this.notify(), watcher ? SLOW_POLL_MS : FAST_POLL_MS);
      this.#watched = { inode, watcher, poll };
    }
    this.#users++;
    return () => {
      if (--this.#users === 0) this.#stop();
    };
  }

  /** Resolves when the file may have changed. Ask before reading, so that no change falls in between. */
  next(): Promise<void> {
    this.#next ??= new Promise((resolve) => {
      // One commit raises several events; this makes one wake-up of them.
      this.#wake = () => setImmediate(resolve);
    });
    return this.#next;
  }

  notify(): void {
    this.#wake?.();
    this.#wake = undefined;
    this.#next = undefined;
  }

  /** A writer holds its lock from before its first write to the file, so a reader woken here sees the whole commit. */
  #watchFile(): FSWatcher | undefined {
    try {
      return watch(this.#path, () => this.notify()).on('error', () => this.notify());
    } catch {
      return undefined;
    }
  }

  #stop(): void {
    this.#watched?.watcher?.close();
    clearInterval(this.#watched?.poll);
    this.#watched = undefined;
  }
}
