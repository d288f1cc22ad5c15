const PULSE_MS = 10_000;

const listeners = new Set<() => void>();
let timer: NodeJS.Timeout | undefined;

/**
 * Calls back every ten seconds, the first time perhaps sooner. All listeners share one timer, because waking up is
 * most of what an idle process pays for. Returns the function that ends this.
 */
export function onPulse(listener: () => void): () => void {
  listeners.add(listener);
  timer ??= setInterval(() => {
    for (const each of listeners) each();
  }, PULSE_MS).unref();
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}
