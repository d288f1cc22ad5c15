/** `npm run matrix`: the host and store suites, on each version. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { ENTRIES, type Entry, environmentOf, needsInstalling, SUITES } from './entries.ts';
import { verdictOn } from './verdict.ts';

const USAGE = `usage: npm run matrix -- [--smoke] [ENTRY...] [test/FILE...]
entries: ${ENTRIES.map(({ name }) => name).join(' ')}`;

function refuse(problem: string): never {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

async function execute(program: string, args: string[], env: Record<string, string> = {}): Promise<number | null> {
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: 'inherit' });
  const [status, signal] = await once(child, 'exit');
  if (signal === 'SIGINT') process.exit(130);
  return status;
}

async function runEntry(entry: Entry, suites: string[]) {
  if (needsInstalling(entry) && (await execute('scripts/install-matrix', [entry.name])) !== 0) {
    return { passed: false, line: `${entry.name}: FAILED: it could not be installed` };
  }
  const folder = mkdtempSync(join(tmpdir(), 'flotilla-matrix-'));
  const [report, seen] = [join(folder, 'report.json'), join(folder, 'seen')];
  const read = (file: string) => (existsSync(file) ? readFileSync(file, 'utf8') : '');
  try {
    const flags = ['--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
    // With CI=true, a suite that cannot run fails.
    const env = { ...environmentOf(entry), MATRIX_ENTRY: entry.name, MATRIX_SEEN: seen, CI: 'true' };
    const code = await execute('node_modules/.bin/vitest', ['run', ...flags, ...suites], env);
    return verdictOn(entry, {
      suites,
      code,
      files: JSON.parse(read(report) || '{}').testResults ?? [],
      seen: read(seen),
    });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const words = process.argv.slice(2);
const smoke = words.includes('--smoke');
const files = words.filter((word) => word.startsWith('test/'));
const named = words
  .filter((word) => word !== '--smoke' && !files.includes(word))
  .map((word) => ENTRIES.find(({ name }) => name === word) ?? refuse(`"${word}" is no entry of the matrix`));
if (files.length > 0 && named.length === 0) refuse('name the entry to run these files on');
if (process.getuid?.() !== 0) refuse('the matrix needs root: sudo env "PATH=$PATH" npm run matrix');

// A suite that lacks one of these says so itself.
await execute('scripts/install-tools', []);
const runs = (named.length > 0 ? named : ENTRIES).map((entry) => () => {
  console.log(`\n=== ${entry.name}`);
  const own = [`test/matrix/${entry.name}/`].filter((folder) => existsSync(folder));
  return runEntry(entry, files.length > 0 ? files : [...SUITES[entry.product][smoke ? 'smoke' : 'full'], ...own]);
});
// A smoke test mostly waits, while a whole suite fills the machine by itself.
const verdicts = await new PQueue({ concurrency: smoke ? 3 : 1 }).addAll(runs);
console.log(`\n${verdicts.map(({ line }) => line).join('\n')}`);
process.exitCode = verdicts.every(({ passed }) => passed) ? 0 : 1;
