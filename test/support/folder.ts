import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A file's text, a link, or null to remove it. */
export type Entry = string | Buffer | { link: string } | null;

export function writeFiles(folder: string, files: Record<string, Entry>): string {
  mkdirSync(folder, { recursive: true });
  for (const [name, entry] of Object.entries(files)) {
    const path = join(folder, name);
    rmSync(path, { recursive: true, force: true });
    if (entry === null) continue;
    mkdirSync(dirname(path), { recursive: true });
    if (typeof entry === 'string' || Buffer.isBuffer(entry)) writeFileSync(path, entry);
    else symlinkSync(entry.link, path);
  }
  return folder;
}

/** A folder with these files, by relative path. It is removed when the test ends. */
export function folderWith(files: Record<string, Entry> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), 'flotilla-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return writeFiles(folder, files);
}
