import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { tool } from './tools.ts';

/** A key from the real age-keygen, and the real age to encrypt to it. */
export function ageKey(folder: string, name = 'age.key') {
  const file = join(folder, name);
  execFileSync(tool('age-keygen'), ['-o', file], { stdio: 'pipe' });
  const recipient = execFileSync(tool('age-keygen'), ['-y', file], { encoding: 'utf8' }).trim();
  const encrypt = (input: string | Buffer) =>
    execFileSync(tool('age'), ['-a', '-r', recipient], { input, encoding: 'utf8' });
  return { file, recipient, encrypt };
}
