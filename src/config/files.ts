/** Files that settings name. */
import { createReadStream } from 'node:fs';
import { messageOf } from '../crd/errors.ts';
import { usageError } from './exit.ts';
import { nameOf } from './table.ts';

const MAX_BYTES = 1024 * 1024;

export async function readSettingFile(key: string, path: string): Promise<string> {
  // Most commands name no file, and start sooner without these.
  const [{ buffer }, { decodeText }] = await Promise.all([import('node:stream/consumers'), import('../input/text.ts')]);
  try {
    const bytes = await buffer(createReadStream(path, { end: MAX_BYTES }));
    if (bytes.length > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES} bytes`);
    return decodeText(bytes);
  } catch (error) {
    throw usageError(`--${nameOf(key)}: cannot read ${path}: ${messageOf(error)}`);
  }
}

/** A secret that is given either as the setting `key` or in the file that its twin names. */
export async function readSecret(
  key: string,
  value: string | undefined,
  path: string | undefined,
): Promise<string | undefined> {
  if (path === undefined) return value;
  if (value !== undefined) throw usageError(`give ${nameOf(key)} or ${nameOf(key)}-file, not both`);
  const secret = (await readSettingFile(`${key}File`, path)).replace(/\n+$/, '');
  if (secret === '') throw usageError(`--${nameOf(key)}-file: ${path} is empty`);
  return secret;
}
