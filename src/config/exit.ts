/** Ends a command with a message on standard error, if there is one, and this exit code. */
export class Exit extends Error {
  readonly code: number;

  constructor(code: number, message = '') {
    super(message);
    this.code = code;
  }
}

export function usageError(message: string): Exit {
  return new Exit(2, message);
}
