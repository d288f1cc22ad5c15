import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, writeFiles } from './folder.ts';

/** A real git repository in a new folder inside `parent`. */
export class Repository {
  readonly path: string;

  constructor(parent: string, objectFormat = 'sha1') {
    this.path = mkdtempSync(join(parent, 'repo-'));
    this.git('init', '--quiet', '--initial-branch=main', `--object-format=${objectFormat}`);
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
