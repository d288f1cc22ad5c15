/**
 * Bugs that the simulation must catch, one patch each in `bugs/`. A patch begins with a line that describes it, and
 * then `Breaks: PATTERN`, which the failure must match. A patch that merely wrecks the program thus catches nothing.
 */
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { REPO_ROOT } from '../support/tools.ts';
import { Story } from './story.ts';

export interface Bug {
  readonly name: string;
  readonly description: string;
  readonly breaks: RegExp;
  readonly patch: string;
}

const FOLDER = join(REPO_ROOT, 'test/simulation/bugs');

export const BUGS = readdirSync(FOLDER)
  .filter((file) => file.endsWith('.patch'))
  .map((file) => parseBug(basename(file, '.patch'), readFileSync(join(FOLDER, file), 'utf8')));

export function parseBug(name: string, patch: string): Bug {
  const [, description, pattern] = /^(.+)\nBreaks: (.+)\n/.exec(patch) ?? [];
  if (!pattern) throw new Error(`${name} must begin with a description and a "Breaks:" line`);
  return { name, description, breaks: new RegExp(pattern), patch };
}

/** Throws unless the patch applies to the working tree, which it leaves as it is. */
export function checkPatch(bug: Bug) {
  gitApply(bug, REPO_ROOT, '--check');
}

/** Yields each seed that catches the bug. Throws if the patch does not apply, or the patched code does not load. */
export async function* catchesOf(bug: Bug, from: number, to: number) {
  const scratch = mkdtempSync(join(tmpdir(), 'flotilla-bug-'));
  try {
    for (const path of ['package.json', 'src', 'test/simulation', 'test/support'])
      cpSync(join(REPO_ROOT, path), join(scratch, path), { recursive: true });
    for (const path of ['node_modules', '.tools']) symlinkSync(join(REPO_ROOT, path), join(scratch, path));
    gitApply(bug, scratch);
    const patched = await import(pathToFileURL(join(scratch, 'test/simulation/story.ts')).href).catch((cause) => {
      throw new Error(`the patched code does not load: ${cause}`, { cause });
    });
    for (let seed = from; seed <= to; seed++) {
      const violations = await violationsOf(new patched.Story(seed));
      if (violations.length === 0) continue;
      if ((await violationsOf(new Story(seed))).length > 0) throw new Error(`seed ${seed} fails without the patch too`);
      const failure = violations.find((each) => bug.breaks.test(each));
      if (failure) yield { seed, failure };
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The first line of each. */
async function violationsOf(story: Story) {
  await story.run().catch(() => {});
  return story.world.violations.map((violation) => violation.split('\n')[0]);
}

function gitApply({ patch }: Bug, cwd: string, ...flags: string[]) {
  // Without GIT_DIR, git would look for a repository above the folder, and take the paths to start there.
  const env = { ...process.env, GIT_DIR: join(cwd, 'no-repository') };
  const { status, stderr, error } = spawnSync('git', ['apply', ...flags], { cwd, env, input: patch, encoding: 'utf8' });
  if (status !== 0) throw new Error(`the patch does not apply: ${error ?? stderr.trim()}`);
}
