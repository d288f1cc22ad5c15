import { usageError } from './exit.ts';

const MIN_TOKEN_LENGTH = 16;

/** One a line, with comments. `maker` is a command that prints one. */
export function tokensOf(text: string, source: string, maker: string): string[] {
  return text.split('\n').flatMap((line, index) => {
    const token = line.trim();
    if (token === '' || token.startsWith('#')) return [];
    if (/^[\w.~+/-]+=*$/.test(token) && token.length >= MIN_TOKEN_LENGTH) return [token];
    throw usageError(
      `${source}, line ${index + 1}: must be ${MIN_TOKEN_LENGTH} or more letters, digits or -._~+/ on a line of ` +
        `their own; "${maker}" makes one`,
    );
  });
}
