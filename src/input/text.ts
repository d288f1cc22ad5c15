import { isUtf8 } from 'node:buffer';
import { Unreadable } from './problems.ts';

/** A file's text as a Unix editor would have saved it: no byte-order mark, and every line ended by a line feed. */
export function decodeText(bytes: Buffer): string {
  const text = decode(bytes)
    .split(/\r\n|\n\r|\r/)
    .join('\n')
    .replace(/(^|\n)\uFEFF+/g, '$1');
  if (text.includes('\0')) throw new Unreadable('holds NUL bytes, so it is not text; save it as UTF-8');
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
}

function decode(bytes: Buffer): string {
  const encoding = wideEncoding(bytes);
  if (encoding) {
    try {
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
      throw new Unreadable('starts like UTF-16 but is not; save it as UTF-8');
    }
  }
  if (isUtf8(bytes)) return bytes.toString('utf8');
  throw new Unreadable('is neither UTF-8 nor UTF-16, and a guess could alter it; save it as UTF-8', brokenLine(bytes));
}

// Without a byte-order mark, the zero byte of the first character, which is ASCII in every format, tells.
function wideEncoding([first, second]: Buffer): string | undefined {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return undefined;
}

function brokenLine(bytes: Buffer): number {
  for (let line = 1, start = 0; ; line++) {
    const end = bytes.indexOf('\n', start);
    if (end < 0 || !isUtf8(bytes.subarray(start, end))) return line;
    start = end + 1;
  }
}
