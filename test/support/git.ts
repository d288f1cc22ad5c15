import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A file's text, a link, or null to remove it. */
type Entry = string | { link: string } | null;

export function writeFiles(folder: string, files: Record<string, Entry>): string {
  mkdirSync(folder, { recursive: true });
  for (const [name, entry] of Object.entries(files)) {
    const path = join(folder, name);
    rmSync(path, { recursive: true, force: true });
    if (entry === null) continue;
    mkdirSync(dirname(path), { recursive: true });
    if (typeof entry === 'string') writeFileSync(path, entry);
    else symlinkSync(entry.link, path);
  }
  return folder;
}

/** A real git repository in a new folder inside `parent`. */
export class Repository {
  readonly path: string;

  constructor(parent: string) {
    this.path = mkdtempSync(join(parent, 'repo-'));
    this.git('init', '--quiet', '--initial-branch=main');
  }

  git(...args: string[]): string {
    const settings = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
    const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
    return execFileSync('git', ['-C', this.path, ...settings, ...args], { env, encoding: 'utf8' }).trim();
  }

  /** Returns the new commit. */
  commit(files: Record<string, Entry>): string {
    writeFiles(this.path, files);
    this.git('add', '--all');
    this.git('commit', '--quiet', '--allow-empty', '--message=Change');
    return this.git('rev-parse', 'HEAD');
  }
}
