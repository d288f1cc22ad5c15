/** V8's defaults suit long, hot work. Daemons work in short bursts, beside the services that they start. */
import { setFlagsFromString } from 'node:v8';

/** Later versions lack some flags. */
const IS_NODE_20 = process.versions.node.startsWith('20.');

/** Must come before the agent's code is loaded: that alone grows the young generation, and it never shrinks again. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
}

export function tuneForAgent(): void {
  // On so small a heap, the optimizing compiler and the collector's threads cost more than they save.
  setFlagsFromString('--no-opt');
  setFlagsFromString('--no-parallel-scavenge');
  collectOnceAfterWork();
}

export function tuneForServer(): void {
  // Optimizes only what is really hot: in a burst, the compiler took a third of the time.
  if (IS_NODE_20) setFlagsFromString('--interrupt-budget=1000000');
  collectOnceAfterWork();
}

/** When calm returns, V8 collects the whole heap up to three times. Only the first frees much. */
function collectOnceAfterWork(): void {
  if (IS_NODE_20) setFlagsFromString('--memory-reducer-single-gc');
}
