import { contentError, quote } from './error.ts';

export interface Entry {
  readonly section: string;
  readonly key: string;
  /** As systemd reads it: each continuation's backslash has become a space. */
  readonly value: string;
  /** As it was written, with the backslashes and line breaks of its continuations. */
  readonly written: string;
  readonly line: number;
}

const LINE_END = /(?:\r\n|\n\r|\n|\r)\0?|\0/;
const BLANKS = ' \t\n\r';

/**
 * Reads a unit file as systemd does. Where systemd would skip a line with only a warning in its journal, this
 * throws instead: such a line is nearly always the rest of a broken continuation.
 */
export function parseUnitFile(content: string): Entry[] {
  const entries: Entry[] = [];
  let section: string | undefined;
  for (const { parts, line } of logicalLines(content)) {
    const text = trim(parts.join(' '));
    if (text === '') continue;
    if (text.startsWith('[')) {
      section = /^\[([^\p{Cc}"'\\]+)\]$/u.exec(text)?.[1];
      if (section === undefined) throw contentError(line, `${quote(text)} is not a section header such as [Service]`);
      continue;
    }
    const equals = text.indexOf('=');
    if (equals < 0)
      throw contentError(line, `${quote(text)} has no "="; to continue a line, end it with "\\" and nothing after`);
    if (equals === 0) throw contentError(line, 'a setting has no name before its "="');
    if (section === undefined) throw contentError(line, `${quote(text)} stands before any section header`);
    const key = trim(text.slice(0, equals));
    if (!/^[A-Za-z]\w*$/.test(key) && !key.startsWith('X-') && !section.startsWith('X-')) {
      const cause = /[^ -~\t]/.test(key)
        ? 'it holds a character that is not ASCII'
        : 'does the line above lack a "\\"?';
      throw contentError(line, `${quote(key)} is not the name of a setting; ${cause}`);
    }
    const written = parts.join('\\\n');
    entries.push({
      section,
      key,
      value: trim(text.slice(equals + 1)),
      written: trim(written.slice(written.indexOf('=') + 1)),
      line,
    });
  }
  return entries;
}

function* logicalLines(content: string): Generator<{ parts: string[]; line: number }> {
  let parts: string[] = [];
  let line = 0;
  for (const [index, text] of content
    .replace(/^\uFEFF/, '')
    .split(LINE_END)
    .entries()) {
    if (/^[ \t]*[#;]/.test(text)) continue;
    if (parts.length === 0) line = index + 1;
    const continues = isContinued(text);
    parts.push(continues ? text.slice(0, -1) : text);
    if (continues) continue;
    yield { parts, line };
    parts = [];
  }
  if (parts.length > 0) yield { parts, line };
}

/** Whether a line ends in a backslash that is not itself escaped. */
export function isContinued(line: string): boolean {
  let backslashes = 0;
  while (line[line.length - 1 - backslashes] === '\\') backslashes++;
  return backslashes % 2 === 1;
}

// String.trim also strips Unicode spaces, which systemd keeps.
function trim(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && BLANKS.includes(text.charAt(start))) start++;
  while (end > start && BLANKS.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

export function entriesOf(entries: readonly Entry[], section: string, key: string): Entry[] {
  return entries.filter((entry) => entry.section === section && entry.key === key);
}

/** For settings where the last assignment wins. */
export function lastValue(entries: readonly Entry[], section: string, key: string): string | undefined {
  return entriesOf(entries, section, key).at(-1)?.value;
}

/** For settings that are space-separated lists and add up, such as dependencies. */
export function listValue(entries: readonly Entry[], section: string, key: string): string[] {
  return entriesOf(entries, section, key).flatMap(({ value }) => value.split(/[ \t]+/).filter(Boolean));
}

export function parseBoolean(value: string): boolean | undefined {
  if (/^(1|yes|y|true|t|on)$/i.test(value)) return true;
  return /^(0|no|n|false|f|off)$/i.test(value) ? false : undefined;
}

/** `Service` for `service`. */
export function sectionOf(type: string): string {
  return type.charAt(0).toUpperCase() + type.slice(1);
}
