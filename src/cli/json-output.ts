import { print } from './terminal.ts';

/** Lossless: what `print` escapes can stand only inside a string, where JSON reads the escape back. */
export function printJson(value: unknown): void {
  print(JSON.stringify(value, undefined, 2));
}
