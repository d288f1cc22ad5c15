import { withoutTokens } from '../crd/credentials.ts';
import { oneLine, printable } from '../crd/printable.ts';

export { oneLine };

/** A reader that leaves early, as `head` does, is no error, and must not cut a command's writes to the store short. */
export function tolerateClosedPipes(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  // A full disk costs a daemon its log, not its life.
  process.stderr.on('error', () => {});
}

/** A result, on standard output. It may have lines, so users' text in it goes through `oneLine` first. */
export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** Progress, a warning or an error, on standard error. Each argument is one line. */
export function inform(...lines: readonly string[]): void {
  process.stderr.write(`${withoutTokens(lines.map(oneLine).join('\n'))}\n`);
}

export function warn(warning: string): void {
  inform(`warning: ${warning}`);
}
