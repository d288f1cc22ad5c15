/** An archive's symbolic links. They are made last, so that nothing is written through one, whatever the order. */
import { mkdir, symlink } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { isRecord } from '../crd/json.ts';
import { refusedEntry } from './limits.ts';

const PATH_MAX = 4096;

export class Links {
  /** Targets, by the link's path. */
  readonly #targets = new Map<string, string>();

  has(path: string): boolean {
    return this.#targets.has(join('.', path));
  }

  add(path: string, target: string): void {
    if (path.length + target.length > PATH_MAX) throw refusedEntry(path, 'the link is too long');
    // A ".." after a name leads up from wherever that name leads, which its text does not tell.
    const climbs = (text: string): boolean => text.split('/').includes('..');
    const descent = target.replace(/^(\.{0,2}(\/|$))+/, '');
    if ([path, target].some(isAbsolute) || [path, descent, join(dirname(path), target)].some(climbs))
      throw refusedEntry(path, 'the link may lead out of the folder');
    this.#targets.set(join('.', path).replace(/\/$/, ''), target);
  }

  async make(folder: string): Promise<void> {
    for (const [path, target] of this.#targets) {
      for (let parent = dirname(path); parent !== '.'; parent = dirname(parent))
        if (this.#targets.has(parent)) throw refusedEntry(path, 'it lies behind another link');
      await mkdir(join(folder, dirname(path)), { recursive: true })
        .then(() => symlink(target, join(folder, path)))
        .catch((error: unknown) => {
          const clashes = isRecord(error) && ['EEXIST', 'ENOTDIR', 'ENOENT'].includes(String(error.code));
          throw clashes ? refusedEntry(path, 'the link clashes with another entry') : error;
        });
    }
  }
}
