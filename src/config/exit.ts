import { LinesError } from '../crd/errors.ts';

/** Ends a command with a message on standard error, if there is one, and this exit code. */
export class Exit extends LinesError {
  readonly code: number;

  constructor(code: number, ...lines: readonly string[]) {
    super(lines);
    this.code = code;
  }
}

export function usageError(message: string): Exit {
  return new Exit(2, message);
}
