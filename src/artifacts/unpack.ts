import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { createGunzip } from 'node:zlib';
import { ReadEntry, UnpackSync } from 'tar';
import { messageOf } from '../crd/errors.ts';
import { isRecord } from '../crd/json.ts';
import { BadArtifact } from './artifact-cache.ts';
import { ARTIFACT_LIMITS, allowance, refusedEntry } from './limits.ts';
import { Links } from './links.ts';

const GZIP = '1f8b';
const OTHER_FORMATS = { '28b52ffd': 'zstd', fd377a58: 'xz', '425a68': 'bzip2', '504b0304': 'zip' };
/** What a file takes on the disk at the least. */
const BLOCK = 4096;
const SPARSE = 'it is a sparse file; pack it without --sparse, or with --no-read-sparse';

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
    filter: (_, entry) => entry instanceof ReadEntry && succeeds(() => contents.admit(entry)) && !isLink(entry),
  })
    .on('error', (error: unknown) => {
      failure ??= error;
    })
    .on('ignoredEntry', (entry: ReadEntry) => {
      // GNU tar's label is no file. Anything else would be missing without a word.
      if (isLink(entry) || entry.type === 'TapeVolumeHeader') return;
      failure ??= refusedEntry(entry.path, entry.type === 'SparseFile' ? SPARSE : `its type is ${entry.type}`);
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
  const source = createReadStream(archive, { signal });
  // No pipeline: gunzip ends before the padding that bsdtar adds, and that would count as a failure.
  const stream = gzipped ? source.pipe(createGunzip()) : source;
  source.on('error', (error) => stream.destroy(error));
  await feed(stream).catch((error: unknown) => {
    failure ??= error;
  });
  source.destroy();
  signal.throwIfAborted();
  if (failure) throw explained(failure);
  if (contents.entries === 0) throw new BadArtifact('it is an empty archive');
  await contents.links.make(folder);
}

function isLink({ type }: ReadEntry): boolean {
  return type === 'SymbolicLink';
}

/** What is checked of an archive's entries beyond what the library checks. */
class Contents {
  readonly #allow: (bytes: number) => void;
  readonly links = new Links();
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
    if (/(^|\/)GNUSparseFile\.\d+\//.test(path)) throw refusedEntry(path, SPARSE);
    if (type === 'Link' && this.links.has(linkpath)) throw refusedEntry(path, 'it is a hard link to a symbolic one');
    if (isLink(entry)) this.links.add(path, linkpath);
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
  if (entry instanceof ReadEntry) return refusedEntry(entry.header.path ?? entry.path, cause);
  return new BadArtifact(`it is no whole tar archive: ${cause}`);
}
