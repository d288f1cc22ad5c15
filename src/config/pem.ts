import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { messageOf } from '../crd/errors.ts';
import { decodeText } from '../input/text.ts';
import { usageError } from './exit.ts';

const BEGIN = '-----BEGIN ';
const MAX_BYTES = 16 * 2 ** 20;

/** Refuses a file with no PEM block: given an empty authority, Node would trust the public ones instead. */
export async function readPem(flag: string, path: string): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(path, { end: MAX_BYTES }));
    if (bytes.length > MAX_BYTES) throw new Error(`${path} is larger than ${MAX_BYTES} bytes`);
    // Only the blocks count, which are ASCII. What stands between them may be any bytes.
    if (bytes.includes(BEGIN)) return decodeText(Buffer.from(bytes.toString().replaceAll('\0', '')));
    if (bytes.includes(Buffer.from(BEGIN, 'utf16le'))) return decodeText(bytes);
    throw new Error(`${path} is not in PEM format`);
  } catch (error) {
    throw usageError(`${flag}: ${messageOf(error)}`);
  }
}

/** Refuses a certificate and key that do not belong together, before anything listens or dials. */
export function checkKeyPair(tls: SecureContextOptions, certFile?: string, keyFile?: string): void {
  try {
    createSecureContext(tls);
  } catch (error) {
    throw usageError(`cannot use ${certFile} with ${keyFile}: ${messageOf(error)}`);
  }
}
