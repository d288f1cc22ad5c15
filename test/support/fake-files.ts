import { posix } from 'node:path';
import type { Files } from '../../src/systemd/host.ts';

type Node = { text: string; secret: boolean } | { target: string };

const textOf = (content: string | Uint8Array) =>
  typeof content === 'string' ? content : Buffer.from(content).toString('latin1');

/** A file system in memory. Folders exist only through what is in them. */
export class FakeFiles implements Files {
  readonly #nodes = new Map<string, Node>();
  readonly #folders = new Map<string, Set<string>>();
  readonly #watchers = new Set<{ folder: string; listener: (entry: string) => void }>();
  /** Writes and removals under these folders fail. */
  readonly readOnly = new Set<string>();
  /** What `room` answers, by folder. */
  readonly free = new Map<string, number>();
  /** How often each path was written. */
  readonly writes = new Map<string, number>();

  peek(path: string) {
    const node = this.#nodes.get(path);
    return node && 'text' in node ? node.text : undefined;
  }

  peekLink(path: string) {
    const node = this.#nodes.get(path);
    return node && 'target' in node ? node.target : undefined;
  }

  /** Every file and link under a folder. */
  under(folder: string) {
    return [...this.#nodes.keys()].filter((path) => path.startsWith(`${folder}/`)).sort();
  }

  /** Those that lie in the folder itself. */
  within(folder: string) {
    return [...(this.#folders.get(folder) ?? [])];
  }

  async read(path: string) {
    return this.peek(path);
  }

  async readLink(path: string) {
    return this.peekLink(path);
  }

  async holds(path: string, content: string | Uint8Array) {
    return this.peek(path) === textOf(content);
  }

  async list(folder: string) {
    return [...new Set(this.under(folder).map((path) => path.slice(folder.length + 1).split('/')[0]))];
  }

  async write(path: string, content: string | Uint8Array, { secret = false } = {}) {
    this.#set(path, { text: textOf(content), secret });
  }

  async link(path: string, target: string) {
    this.#set(path, { target });
  }

  async remove(path: string) {
    for (const each of this.#nodes.has(path) ? [path] : this.under(path)) this.#set(each, undefined);
  }

  async removeIfEmpty() {}

  async room(folder: string) {
    return this.free.get(folder) ?? Number.POSITIVE_INFINITY;
  }

  watch(folder: string, listener: (entry: string) => void) {
    const watcher = { folder, listener };
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** What a boot does to a tmpfs. */
  wipe(folder: string) {
    for (const path of this.under(folder)) {
      this.#nodes.delete(path);
      this.#folders.delete(posix.dirname(path));
    }
  }

  #set(path: string, node: Node | undefined) {
    for (const folder of this.readOnly) {
      if (path.startsWith(`${folder}/`)) throw new Error(`cannot write ${path}: EROFS: read-only file system`);
    }
    if (node) this.writes.set(path, (this.writes.get(path) ?? 0) + 1);
    if (node) this.#nodes.set(path, node);
    else this.#nodes.delete(path);
    const siblings = this.#folders.get(posix.dirname(path)) ?? new Set();
    this.#folders.set(posix.dirname(path), siblings);
    siblings[node ? 'add' : 'delete'](path);
    for (const { folder, listener } of this.#watchers)
      if (folder === posix.dirname(path)) listener(posix.basename(path));
  }
}
