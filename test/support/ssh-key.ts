import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A new key without a passphrase. `line` is its entry for an allowed-signers file. */
export function createKey(folder: string, name: string, type = 'ed25519') {
  const file = join(folder, name);
  execFileSync('ssh-keygen', ['-q', '-t', type, '-N', '', '-C', name, '-f', file]);
  const publicKey = readFileSync(`${file}.pub`, 'utf8');
  return { file, publicKey, line: (options = '') => `${name}@example.com ${options} ${publicKey}` };
}
