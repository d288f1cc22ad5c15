import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { run } from './process.ts';
import { type Need, REPO_ROOT } from './tools.ts';

/** The commit of every release that the working tree must stay compatible with, one a line. */
const COMMITS = [
  '31d7f9c1a5c46b0b237568f111b4712b76391966', // 0.1.0, store format 1
];

/** A built checkout. */
export class Build {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Its command line. The same words work on this machine and inside a host. */
  get flotilla(): string[] {
    return [process.execPath, this.path('dist/main.js')];
  }

  path(relative: string): string {
    return join(this.folder, relative);
  }
}

export class Release extends Build {
  readonly commit: string;

  constructor(commit: string) {
    super(join(REPO_ROOT, '.tools/releases', commit));
    this.commit = commit;
  }

  get name(): string {
    return this.commit.slice(0, 7);
  }

  /** What `build` needs, for `requires`. */
  get needs(): Need[] {
    const met = spawnSync('git', ['cat-file', '-e', `${this.commit}^{commit}`], { cwd: REPO_ROOT }).status === 0;
    const remedy = `release ${this.name} is not in this checkout's history; in a shallow clone: git fetch --unshallow`;
    return ['git', 'npm', 'flock', { met, remedy }];
  }

  /** Builds it from the repository's history, the first time. */
  async build(): Promise<void> {
    await run([join(REPO_ROOT, 'scripts/build-release'), this.commit, this.folder]);
  }
}

export const RELEASES = COMMITS.map((commit) => new Release(commit));
export const WORKING_TREE = new Build(REPO_ROOT);
