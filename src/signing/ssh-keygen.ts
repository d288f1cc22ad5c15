import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface Outcome {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

/** Rejects only if the program gave no verdict: it is missing, or it was killed. */
export function sshKeygen(args: readonly string[], { input = '', timeout = 0 } = {}): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const child = execFile('ssh-keygen', args, { timeout }, (error, stdout, stderr) => {
      if (!error || typeof error.code === 'number') resolve({ ok: !error, stdout, stderr: stderr.trim() });
      else if (error.code === 'ENOENT') reject(new Error("ssh-keygen is not installed; it is in OpenSSH's client"));
      else reject(new Error(`ssh-keygen did not finish (${error.signal ?? error.code})`));
    });
    // It may give its verdict without reading the input.
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** ssh-keygen takes signatures only as files. The folder is private to this user. */
export async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  // Shared memory stays writable in a container with a read-only root, and on a host with a full disk.
  const folder = await mkdtemp('/dev/shm/flotilla-').catch(() => mkdtemp(join(tmpdir(), 'flotilla-')));
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
