import { printable } from '../config/printable.ts';

/** Also escapes line feeds and tabs, so that users' text cannot pass for another row or column. */
export function oneLine(text: string): string {
  return printable(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
}

/** A reader that leaves early, as `head` does, is no error, and must not cut a command's writes to the store short. */
export function tolerateClosedPipes(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  // A full disk costs a daemon its log, not its life.
  process.stderr.on('error', () => {});
}

/** A result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** Progress, a warning or an error, on standard error. */
export function inform(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function warn(warning: string): void {
  inform(`warning: ${warning}`);
}
