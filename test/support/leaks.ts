import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A secret as it is, in hexadecimal, and in base64 at each of the three offsets at which it may begin. */
function formsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const base64 = [0, 1, 2].map((skip) => bytes.subarray(skip).toString('base64').slice(0, -4));
  return [secret, bytes.toString('hex'), ...base64];
}

/** The names of the texts that hold one of the secrets. */
export function leaksIn(texts: Record<string, string | Buffer>, secrets: readonly string[]): string[] {
  const forms = secrets.flatMap(formsOf);
  return Object.keys(texts).filter((name) => forms.some((form) => texts[name].includes(form)));
}

/** Every file below a folder, by its path. */
export function filesBelow(folder: string): Record<string, Buffer> {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return Object.fromEntries(
    files.map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name))]),
  );
}
