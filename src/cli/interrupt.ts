/** Runs `work` with a signal that these signals of the process abort, so that it can clean up after itself. */
export async function interruptedBy<T>(
  names: readonly NodeJS.Signals[],
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort(new Error('interrupted'));
  for (const name of names) process.once(name, interrupt);
  try {
    return await work(interrupted.signal);
  } finally {
    for (const name of names) process.off(name, interrupt);
  }
}
