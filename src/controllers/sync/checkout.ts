import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../crd/errors.ts';
import { git } from './git.ts';
import type { Location } from './location.ts';

const FETCHED = 'refs/flotilla/fetched';

/** Outranks the repository's .gitattributes: files come out as committed, and no filter program runs. */
const ATTRIBUTES = '* -filter -text -ident -working-tree-encoding\n';

/** A private copy of one commit at a time, in a temporary folder. */
export class Checkout {
  readonly #root: string;
  /** The commit's files. The git folder lies beside it, out of any link's reach. */
  readonly tree: string;
  #initialised = false;

  private constructor(root: string) {
    this.#root = root;
    this.tree = join(root, 'tree');
  }

  static async create(): Promise<Checkout> {
    return new Checkout(await mkdtemp(join(tmpdir(), 'flotilla-sync-')));
  }

  /** Returns the commit that `ref` names on the remote now. */
  async fetch({ repo, ref }: Location, signal: AbortSignal): Promise<string> {
    if (!this.#initialised) await this.#initialise(repo, signal);
    const fetch = (options: string[], ...refspecs: string[]): Promise<string> =>
      this.#git(
        ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules', ...options, '--', repo, ...refspecs],
        signal,
      );
    const commitOf = (name: string): Promise<string> =>
      this.#git(['rev-parse', '--verify', `${name}^{commit}`], signal);
    try {
      await fetch(['--depth=1'], `+${ref}:${FETCHED}`);
    } catch (error) {
      if (/does not support shallow/.test(messageOf(error))) {
        await fetch([], `+${ref}:${FETCHED}`);
      } else if (/^[0-9a-f]{4,64}$/i.test(ref)) {
        // An abbreviated commit cannot be asked for, and some servers refuse full ones: look through the history.
        await fetch([], '+refs/heads/*:refs/remote/heads/*', '+refs/tags/*:refs/remote/tags/*');
        return commitOf(ref).catch(() => Promise.reject(error));
      } else {
        throw error;
      }
    }
    return commitOf(FETCHED);
  }

  /** Writes the commit's files afresh into `tree`. */
  async open(commit: string, signal: AbortSignal): Promise<void> {
    await rm(this.tree, { recursive: true, force: true });
    await mkdir(this.tree);
    await this.#git([`--work-tree=${this.tree}`, 'read-tree', '--reset', '-u', commit], signal);
  }

  remove(): Promise<void> {
    return rm(this.#root, { recursive: true, force: true });
  }

  /** Git fetches only into a repository with the remote's object format, which the length of its hashes gives away. */
  async #initialise(repo: string, signal: AbortSignal): Promise<void> {
    const gitDir = join(this.#root, 'git');
    const refs = await this.#git(['ls-remote', '--', repo], signal);
    const format = /^[0-9a-f]{64}\s/.test(refs) ? ['--object-format=sha256'] : [];
    await git(['init', '--quiet', '--bare', '--template=', ...format, gitDir], signal);
    await mkdir(join(gitDir, 'info'), { recursive: true });
    await writeFile(join(gitDir, 'info', 'attributes'), ATTRIBUTES);
    this.#initialised = true;
  }

  #git(args: readonly string[], signal: AbortSignal): Promise<string> {
    return git([`--git-dir=${join(this.#root, 'git')}`, ...args], signal);
  }
}
