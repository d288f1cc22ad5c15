import { isUtf8 } from 'node:buffer';
import { Unreadable } from './problems.ts';

const LF = 0x0a;
const CR = 0x0d;
const MARK = Buffer.from('\uFEFF');

/** A file's text as a Unix editor would have saved it: no byte-order mark, and every line ended by a line feed. */
export function decodeText(bytes: Buffer): string {
  const utf8 = asUtf8(bytes);
  if (utf8.includes(0)) throw new Unreadable('holds NUL bytes, so it is not text; save it as UTF-8');
  const text = (utf8.includes(CR) || utf8.includes(MARK) ? withLineFeeds(utf8) : utf8).toString();
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
}

function asUtf8(bytes: Buffer): Buffer {
  const encoding = wideEncoding(bytes);
  if (encoding) {
    try {
      return Buffer.from(new TextDecoder(encoding, { fatal: true }).decode(bytes));
    } catch {
      throw new Unreadable('starts like UTF-16 but is not; save it as UTF-8');
    }
  }
  if (isUtf8(bytes)) return bytes;
  throw new Unreadable('is neither UTF-8 nor UTF-16, and a guess could alter it; save it as UTF-8', brokenLine(bytes));
}

/** Also drops the marks that start a line. `replace` would hold all matches at once: 40 bytes for each line. */
function withLineFeeds(bytes: Buffer): Buffer {
  const result = Buffer.alloc(bytes.length);
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    if (byte === CR || byte === LF) {
      if (bytes[at + 1] === (byte === CR ? LF : CR)) at++;
      result[length++] = LF;
    } else if (byte === MARK[0] && (length === 0 || result[length - 1] === LF) && isMarkAt(bytes, at)) at += 2;
    else result[length++] = byte;
  }
  return result.subarray(0, length);
}

function isMarkAt(bytes: Buffer, at: number): boolean {
  return MARK.every((byte, index) => bytes[at + index] === byte);
}

// Without a byte-order mark, the zero byte of the first character, which is ASCII in every format, tells.
function wideEncoding([first, second]: Buffer): string | undefined {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return undefined;
}

/** A lossy reading keeps every byte before the first bad one, and the line feeds among them. */
function brokenLine(bytes: Buffer): number {
  const lossy = Buffer.from(bytes.toString());
  let line = 1;
  for (let at = 0; at < bytes.length && bytes[at] === lossy[at]; at++) if (bytes[at] === LF) line++;
  return line;
}
