/** A secret's value where only text will do. */
import { isUtf8 } from 'node:buffer';

/** The kernel's limit for one variable, with room for its name. */
const MAX_BYTES = 127 * 1024;

/** Without the line break that `echo` and editors add. */
export function textOf(value: Uint8Array): string {
  return new TextDecoder().decode(value).replace(/\r?\n$/, '');
}

/** Why systemd would drop or alter it as a variable, if it would. */
export function variableProblem(value: Uint8Array): string | undefined {
  if (value.length > MAX_BYTES) return `is longer than the ${MAX_BYTES} bytes that env can hold`;
  const plain =
    isUtf8(value) && !/[^\P{Cc}\t\n]|\p{Noncharacter_Code_Point}/u.test(textOf(value).replaceAll('\r\n', '\n'));
  if (!plain) return 'is not text, so it cannot go into env; read it from $CREDENTIALS_DIRECTORY';
  return textOf(value) === '' ? 'is empty' : undefined;
}

/** A line for EnvironmentFile=. Between double quotes, only these four characters mean anything. */
export function variableLine(name: string, value: Uint8Array): string {
  return `${name}="${textOf(value)
    .replaceAll('\r\n', '\n')
    .replace(/["\\`$]/g, '\\$&')}"\n`;
}
