import type { Steps } from '../crd/steps.ts';
import type { Clock } from './clock.ts';
import { sleep } from './wait.ts';

const SLICE_MS = 20;

/** Runs long work in slices, so that heartbeats, watches and requests get their turn in between. */
export async function inSlices<Result>(clock: Clock, steps: Steps<Result>, signal: AbortSignal): Promise<Result> {
  for (;;) {
    const end = clock.now() + SLICE_MS;
    do {
      const step = steps.next();
      if (step.done) return step.value;
    } while (clock.now() < end);
    await sleep(clock, 0, signal);
  }
}
