/** Shows control characters and bidirectional overrides as escapes, so users' text cannot drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** A result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** Progress, a warning or an error, on standard error. */
export function inform(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}
