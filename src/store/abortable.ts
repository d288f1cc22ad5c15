import { setMaxListeners } from 'node:events';

/** For a shared request, which goes on for the others when one of its callers gives up. */
export const NEVER: AbortSignal = new AbortController().signal;

/** Those who wait on each signal. One listener serves them all: a signal walks its listeners at every add and remove. */
const waiting = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>();

/** Settles as `work` does, or with the signal's reason if that comes first. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const waiters = waitersOn(signal).add(reject);
    void work.then(resolve, reject).then(() => waiters.delete(reject));
    if (signal.aborted) reject(signal.reason);
  });
}

function waitersOn(signal: AbortSignal): Set<(reason: unknown) => void> {
  const known = waiting.get(signal);
  if (known) return known;
  const waiters = new Set<(reason: unknown) => void>();
  waiting.set(signal, waiters);
  signal.addEventListener('abort', () => {
    for (const reject of waiters) reject(signal.reason);
  });
  return waiters;
}

/** A controller that is also aborted with the caller's signal, until it is released. */
export function linked(caller: AbortSignal): { attempt: AbortController; release: () => void } {
  caller.throwIfAborted();
  const attempt = new AbortController();
  const follow = (): void => attempt.abort(caller.reason);
  // One signal may stand behind any number of calls; each removes its listener.
  setMaxListeners(0, caller);
  caller.addEventListener('abort', follow);
  return { attempt, release: () => caller.removeEventListener('abort', follow) };
}
