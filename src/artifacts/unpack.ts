import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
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
  const total = { entries: 0, bytes: 0, read: 0 };
  let failure: unknown;
  // The synchronous one, fed in small pieces: once it has failed, nothing is still being written.
  const unpacker = new UnpackSync({
    cwd: folder,
    strict: true,
    preserveOwner: false,
    brotli: false,
    zstd: false,
    filter(_, entry): boolean {
      try {
        if (++total.entries > ARTIFACT_LIMITS.entries)
          throw new BadArtifact(`it is over the limit of ${ARTIFACT_LIMITS.entries} entries`);
        total.bytes += Math.max(entry.size, BLOCK);
        allow(total.bytes);
        // No setuid bit, even for a moment.
        if (entry instanceof ReadEntry)
          entry.mode = (entry.mode ?? 0) & 0o111 || entry.type === 'Directory' ? 0o755 : 0o644;
      } catch (error) {
        failure ??= error;
      }
      return failure === undefined;
    },
  });
  unpacker.on('error', (error: unknown) => {
    failure ??= error;
  });
  const feed = async (chunks: AsyncIterable<Buffer>): Promise<void> => {
    for await (const chunk of chunks) {
      if (total.read === 0 && chunk.toString('hex', 0, 2) === GZIP) throw new BadArtifact('it is gzipped twice');
      total.read += chunk.length;
      // Padding and headers are in no entry's size.
      if (total.read > 2 * ARTIFACT_LIMITS.bytes) allow(total.read);
      unpacker.write(chunk);
      if (failure) return;
    }
    unpacker.end();
  };
  const source = createReadStream(archive);
  await (gzipped ? pipeline(source, createGunzip(), feed, { signal }) : pipeline(source, feed, { signal })).catch(
    (error: unknown) => {
      signal.throwIfAborted();
      failure ??= error;
    },
  );
  if (failure) throw explained(failure);
  if (total.entries === 0) throw new BadArtifact('it is an empty archive');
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
