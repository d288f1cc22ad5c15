// Loaded into a server: keeps the longest block of its event loop so far, in milliseconds, in a file named by its process ID.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';

const file = join(new URL(import.meta.url).searchParams.get('folder'), `longest-block-${process.pid}`);
const delays = monitorEventLoopDelay({ resolution: 10 });
let longest = 0;
// Its start-up is no part of its work as a leader.
setTimeout(() => delays.enable(), 2000).unref();
setInterval(() => {
  if (delays.max > longest) writeFileSync(file, String(delays.max / 1e6));
  longest = delays.max;
}, 200).unref();
