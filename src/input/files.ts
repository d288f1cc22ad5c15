import { createReadStream, type Dirent, readFileSync, statSync } from 'node:fs';
import { open, readdir, realpath, stat } from 'node:fs/promises';
import { basename, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { compareText } from '../crd/json.ts';
import { hasUnitSuffix } from '../unit/name.ts';
import { withoutAliases } from './aliases.ts';
import { INPUT_LIMITS } from './limits.ts';
import { type Report, Unreadable } from './problems.ts';
import {
  dropInAt,
  isBystander,
  isInputName,
  targetOfDropIns,
  unitOfDropIns,
  whyFolderIsSkipped,
  whyNameIsSkipped,
  whyTextIsSkipped,
} from './strays.ts';
import { decodeText } from './text.ts';

export const STDIN = '<stdin>';

/** How much of a file with another name is read, to tell whether it was meant for us. */
const HEAD_BYTES = 4096;
/** How many levels of a folder that is not read are searched, to tell the same. */
const GLANCE_DEPTH = 3;

export interface InputFile {
  /** As messages show it. */
  readonly path: string;
  readonly text: string;
  /** Found in a folder, not named by the user, so it may be meant for another program. */
  readonly found: boolean;
  /** Where it is once links are followed. A pipe is nowhere. */
  readonly real?: string | undefined;
}

type Where = Pick<InputFile, 'found' | 'real'>;

export interface FileOptions {
  /** Also read the folders inside a folder. */
  readonly recursive?: boolean | undefined;
  /** Otherwise, say nothing of the folders that this leaves out. */
  readonly quietFolders?: boolean | undefined;
  /** A git checkout. Paths are relative to it, and no path or link may lead out of it or into its `.git`. */
  readonly root?: string | undefined;
  /** What `-` reads. Default: standard input. */
  readonly stdin?: AsyncIterable<Buffer> | undefined;
}

/** Reads files and folders in a fixed order. What cannot be read goes to the report. */
export async function loadFiles(paths: readonly string[], options: FileOptions, report: Report): Promise<InputFile[]> {
  const root = options.root === undefined ? undefined : await realpath(options.root);
  const loader = new Loader({ ...options, root }, report);
  for (const path of new Set(paths)) await loader.addNamed(path);
  await loader.reportUnread();
  return withoutAliases(loader.files, report);
}

class Loader {
  readonly files: InputFile[] = [];
  readonly #options: FileOptions;
  readonly #report: Report;
  /** Files by the path that reached them, since links give one file several unit names. Folders by real path. */
  readonly #seen = new Set<string>();
  /** Folders with inputs or their lookalikes, inside a folder that was not read recursively. */
  readonly #unread: string[] = [];
  #bytes = 0;

  constructor(options: FileOptions, report: Report) {
    this.#options = options;
    this.#report = report;
  }

  async addNamed(path: string): Promise<void> {
    if (path === '-' && this.#options.root === undefined) {
      return this.#reporting(STDIN, () => this.#read(STDIN, this.#options.stdin ?? process.stdin, { found: false }));
    }
    await this.#reporting(path, async () => {
      await this.#refuseMask(path);
      const location = await this.#locate(path);
      await ((await stat(location)).isDirectory() ? this.#addFolder(path) : this.#addFile(path, location, false));
    });
  }

  /** Call last, since a folder that one path leaves out may be named by another. */
  async reportUnread(): Promise<void> {
    for (const path of this.#unread) {
      if (!this.#seen.has((await this.#real(path)) ?? '')) this.#skip(path, 'it is a folder, which only -R reads');
    }
  }

  async #addFolder(path: string): Promise<void> {
    const location = await realpath(await this.#locate(path));
    if (!this.#firstVisit(location)) return;
    const entries = (await readdir(location, { withFileTypes: true })).sort((a, b) => compareText(a.name, b.name));
    // Git has no empty folders of its own.
    const insideCheckout = this.#options.root !== undefined && location !== this.#options.root;
    if (insideCheckout && entries.length === 0) this.#report.gap({ file: path }, 'it is a submodule');
    const names = new Set(entries.map(({ name }) => name));
    for (const entry of entries) {
      const child = join(path, entry.name);
      if (entry.name.startsWith('.')) continue;
      await this.#reporting(child, () =>
        entry.isFile() && isInputName(entry.name)
          ? this.#addPlainFile(child, join(location, entry.name))
          : this.#addEntry(child, entry, names),
      );
    }
  }

  async #addEntry(path: string, entry: Dirent, siblings: ReadonlySet<string>): Promise<void> {
    const { name } = entry;
    const owner = unitOfDropIns(name);
    if (owner && siblings.has(owner)) {
      throw new Unreadable(`drop-ins are only for a host's own units; move their settings into ${owner}`);
    }
    const holdsDropIns = targetOfDropIns(name) !== undefined;
    const why = holdsDropIns ? undefined : whyFolderIsSkipped(name);
    if (why) return this.#skip(path, why);
    const target = entry.isSymbolicLink() ? await stat(this.#resolve(path)).catch(() => entry) : entry;
    if (target.isSymbolicLink() && (holdsDropIns || (this.#options.recursive && !isInputName(name)))) {
      return this.#report.gap({ file: path }, 'it is a link that leads nowhere');
    }
    if (target.isDirectory())
      return this.#options.recursive || holdsDropIns ? this.#addFolder(path) : this.#passFolder(path);
    if (!isInputName(name) && !dropInAt(path)) return this.#passFile(path, target.isFile());
    await this.#refuseMask(path);
    const location = await this.#locate(path);
    if (!(await stat(location)).isFile()) throw new Unreadable('is not a regular file');
    await this.#addFile(path, location, true);
  }

  async #passFolder(path: string): Promise<void> {
    if (!this.#options.quietFolders && (await this.#holdsOurs(path, GLANCE_DEPTH))) this.#unread.push(path);
  }

  /** What cannot be looked at is no problem here, since it was never asked for. */
  async #holdsOurs(path: string, depth: number): Promise<boolean> {
    const all = await this.#locate(path)
      .then((location) => readdir(location, { withFileTypes: true }))
      .catch(() => []);
    const entries = all.filter(({ name }) => !name.startsWith('.'));
    if (
      entries.some(
        ({ name }) => isInputName(name) || targetOfDropIns(name) || (!isBystander(name) && whyNameIsSkipped(name)),
      )
    )
      return true;
    for (const entry of depth > 1 ? entries : []) {
      if (entry.isDirectory() && (await this.#holdsOurs(join(path, entry.name), depth - 1))) return true;
    }
    return false;
  }

  async #passFile(path: string, isRegular: boolean): Promise<void> {
    const name = basename(path);
    if (isBystander(name)) return;
    const head = async (): Promise<string> => (isRegular ? readHead(await this.#locate(path)) : '');
    const why = whyNameIsSkipped(name) ?? whyTextIsSkipped(await head().catch(() => ''));
    if (why) this.#skip(path, why);
  }

  #skip(file: string, why: string): void {
    this.#report.warning({ file }, `skipped: ${why}`);
  }

  async #refuseMask(path: string): Promise<void> {
    if (!(hasUnitSuffix(basename(path)) || dropInAt(path)) || (await this.#real(path)) !== '/dev/null') return;
    throw new Unreadable(
      'is a mask (a link to /dev/null), and masks are not delivered; remove it, or give the Unit desiredState: inactive',
    );
  }

  #real(path: string): Promise<string | undefined> {
    return realpath(this.#resolve(path)).catch(() => undefined);
  }

  async #addFile(path: string, location: string, found: boolean): Promise<void> {
    if (!this.#firstVisit(this.#resolve(path))) return;
    const real = await this.#real(path);
    await this.#read(path, createReadStream(location), { found, real });
  }

  /** For a regular file in a folder, which is no link. Thousands of small ones are read ten times faster by blocking. */
  #addPlainFile(path: string, real: string): void {
    if (!this.#firstVisit(this.#resolve(path))) return;
    checkSize(statSync(real).size);
    this.#keep(path, readFileSync(real), { found: true, real });
  }

  async #read(path: string, stream: AsyncIterable<Buffer>, where: Where): Promise<void> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of stream) {
      size += chunk.length;
      checkSize(size);
      chunks.push(chunk);
    }
    this.#keep(path, Buffer.concat(chunks), where);
  }

  #keep(path: string, bytes: Buffer, where: Where): void {
    const { totalBytes, files } = INPUT_LIMITS;
    this.#bytes += bytes.length;
    if (this.#bytes > totalBytes || this.files.length >= files) {
      this.#report.fatal({ file: path }, `the input is over the limit of ${files} files or ${totalBytes} bytes`);
    }
    this.files.push({ path, text: decodeText(bytes), ...where });
  }

  #resolve(path: string): string {
    return resolve(this.#options.root ?? '', path);
  }

  async #locate(path: string): Promise<string> {
    const { root } = this.#options;
    if (root === undefined) return path;
    const real = await realpath(this.#resolve(path));
    const inside = relative(root, real);
    if (isAbsolute(inside) || inside.split(sep).some((part) => part === '..' || part === '.git')) {
      throw new Unreadable('leads out of the checkout, so it is not followed');
    }
    return real;
  }

  #firstVisit(key: string): boolean {
    return this.#seen.size < this.#seen.add(key).size;
  }

  async #reporting(file: string, work: () => Promise<void> | void): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (error instanceof Unreadable) return this.#report.problem({ file, line: error.line }, error.message);
      if (!(error instanceof Error && 'errno' in error)) throw error;
      this.#report.problem({ file }, getSystemErrorMap().get(Number(error.errno))?.[1] ?? error.message);
    }
  }
}

function checkSize(bytes: number): void {
  if (bytes > INPUT_LIMITS.fileBytes)
    throw new Unreadable(`is larger than the limit of ${INPUT_LIMITS.fileBytes} bytes`);
}

async function readHead(location: string): Promise<string> {
  const file = await open(location);
  try {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(HEAD_BYTES) });
    return new TextDecoder().decode(buffer.subarray(0, bytesRead));
  } finally {
    await file.close();
  }
}
