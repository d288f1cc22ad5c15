import { chmod, mkdir, mkdtemp, open, opendir, readdir, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheName } from '../crd/artifact.ts';
import type { ArtifactCache, Download } from './artifact-cache.ts';
import type { Network } from './download.ts';

/** Where downloads are put together. Only root can enter it. */
const WORK = '.work';

/** The cache in a real folder. An artifact gets its name by a rename, once it is checked and on the disk. */
export class LocalCache implements ArtifactCache {
  readonly #folder: string;
  readonly #network: Network;
  #cleaned: Promise<void> | undefined;

  constructor(folder: string, network: Network) {
    this.#folder = folder;
    this.#network = network;
  }

  async list(): Promise<string[]> {
    const names = await readdir(this.#folder).catch((): string[] => []);
    if (names.includes(WORK)) await this.#clean();
    return names.filter((name) => name !== WORK);
  }

  fetch(wanted: Download, signal: AbortSignal): Promise<void> {
    return this.#inWorkFolder(async (work) => {
      const [file, folder] = [join(work, 'download'), join(work, 'unpacked')];
      await (await import('./download.ts')).download(wanted, file, this.#network, signal);
      if (wanted.unpack) {
        await mkdir(folder);
        await (await import('./unpack.ts')).unpack(file, folder, signal);
        await publishAll(folder);
      } else await publish(file, 0o755);
      const name = cacheName(wanted);
      // Another Unit may have fetched it meanwhile, from another URL.
      if (!(await this.list()).includes(name)) await rename(wanted.unpack ? folder : file, join(this.#folder, name));
      await publish(this.#folder, 0o755);
    });
  }

  /** It loses its name first, so that half of a folder is never taken for all of it. */
  remove(name: string): Promise<void> {
    return this.#inWorkFolder((work) => rename(join(this.#folder, name), join(work, name)));
  }

  async #inWorkFolder(task: (work: string) => Promise<void>): Promise<void> {
    await this.#clean();
    await mkdir(join(this.#folder, WORK), { recursive: true });
    const work = await mkdtemp(join(this.#folder, WORK, 'artifact-'));
    await task(work).finally(() => rm(work, { recursive: true, force: true }));
  }

  /** Once, of what an earlier process left half done. */
  #clean(): Promise<void> {
    this.#cleaned ??= rm(join(this.#folder, WORK), { recursive: true, force: true }).catch(() => {});
    return this.#cleaned;
  }
}

/** Gives it its mode, whatever the umask, and waits for the disk. */
async function publish(path: string, mode: number): Promise<void> {
  await chmod(path, mode);
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}

async function publishAll(folder: string): Promise<void> {
  for await (const entry of await opendir(folder)) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await publishAll(path);
    else if (entry.isFile()) await publish(path, (await stat(path)).mode & 0o100 ? 0o755 : 0o644);
  }
  await publish(folder, 0o755);
}
