import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { normalize } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { ReadEntry, UnpackSync } from 'tar';
import { messageOf } from '../crd/errors.ts';
import { isRecord } from '../crd/json.ts';
import { quote } from '../unit/error.ts';
import { BadArtifact } from './artifact-cache.ts';
import { ARTIFACT_LIMITS, allowance } from './limits.ts';

const GZIP = '1f8b';
const OTHER_FORMATS = { '28b52ffd': 'zstd', fd377a58: 'xz', '425a68': 'bzip2', '504b0304': 'zip' };
/** What a file takes on the disk at the least. */
const BLOCK = 4096;

/** Unpacks into an empty folder. After a failure the folder holds anything, and must be thrown away. */
export async function unpack(archive: string, folder: string, signal: AbortSignal): Promise<void> {
  const gzipped = await isGzipped(archive);
  const allow = await allowance(folder, 'what it unpacks to');
  const contents = new Contents(allow);
  let failure: unknown;
  const succeeds = (step: () => void): boolean => {
    try {
      if (failure === undefined) step();
    } catch (error) {
      failure ??= error;
    }
    return failure === undefined;
  };
  // The synchronous one, fed in small pieces: once it has failed, nothing is still being written.
  const unpacker = new UnpackSync({
    cwd: folder,
    strict: true,
    preserveOwner: false,
    brotli: false,
    zstd: false,
    filter: (_, entry) => entry instanceof ReadEntry && succeeds(() => contents.admit(entry)),
  }).on('error', (error: unknown) => {
    failure ??= error;
  });
  let read = 0;
  const write = (chunk: Buffer): void => {
    if (read === 0 && chunk.toString('hex', 0, 2) === GZIP) throw new BadArtifact('it is gzipped twice');
    read += chunk.length;
    // Padding and headers are in no entry's size.
    if (read > 2 * ARTIFACT_LIMITS.bytes) allow(read);
    unpacker.write(chunk);
  };
  const feed = async (chunks: AsyncIterable<Buffer>): Promise<void> => {
    for await (const chunk of chunks) if (!succeeds(() => write(chunk))) return;
    unpacker.end();
  };
  const source = createReadStream(archive);
  const fed = gzipped ? pipeline(source, createGunzip(), feed, { signal }) : pipeline(source, feed, { signal });
  await fed.catch((error: unknown) => {
    signal.throwIfAborted();
    failure ??= error;
  });
  if (failure) throw explained(failure);
  if (contents.entries === 0) throw new BadArtifact('it is an empty archive');
}

/** What is checked of an archive's entries beyond what the library checks. */
class Contents {
  readonly #allow: (bytes: number) => void;
  readonly #links = new Set<string>();
  #bytes = 0;
  entries = 0;

  constructor(allow: (bytes: number) => void) {
    this.#allow = allow;
  }

  admit(entry: ReadEntry): void {
    const { type, path, linkpath = '', size, mode = 0 } = entry;
    if (++this.entries > ARTIFACT_LIMITS.entries)
      throw new BadArtifact(`it is over the limit of ${ARTIFACT_LIMITS.entries} entries`);
    this.#bytes += Math.max(size, BLOCK);
    this.#allow(this.#bytes);
    // The library judges each link by its text. But a ".." after another link leads up from wherever that one leads.
    const climbs =
      type === 'SymbolicLink' &&
      linkpath
        .replace(/^(\.{0,2}(\/|$))+/, '')
        .split('/')
        .includes('..');
    if (climbs || (type === 'Link' && this.#links.has(normalize(linkpath))))
      throw new BadArtifact(`its entry ${quote(path)} is refused: the link may lead out of the folder`);
    if (type === 'SymbolicLink') this.#links.add(normalize(path));
    // No setuid bit, even for a moment.
    entry.mode = mode & 0o111 || type === 'Directory' ? 0o755 : 0o644;
  }
}

async function isGzipped(path: string): Promise<boolean> {
  const file = await open(path);
  const { buffer } = await file.read({ buffer: Buffer.alloc(4) }).finally(() => file.close());
  const head = buffer.toString('hex');
  const [, other] = Object.entries(OTHER_FORMATS).find(([magic]) => head.startsWith(magic)) ?? [];
  if (other) throw new BadArtifact(`it is in ${other} format; only tar, plain or gzipped, can be unpacked`);
  return head.startsWith(GZIP);
}

/** The disk's faults may pass. Those that tar or zlib find are the archive's. */
function explained(error: unknown): unknown {
  const { code = '', tarCode, entry } = isRecord(error) ? error : {};
  if (['ENOSPC', 'EDQUOT', 'EIO', 'EROFS'].includes(String(code))) return error;
  if (!tarCode && !String(code).startsWith('Z_')) return error;
  const cause = messageOf(error).replace(/^TAR_\w+: /, '');
  if (entry instanceof ReadEntry)
    return new BadArtifact(`its entry ${quote(entry.header.path ?? entry.path)} is refused: ${cause}`);
  return new BadArtifact(`it is no whole tar archive: ${cause}`);
}
