// planner.ts MACHINES INSTANCES: the built planner, with agents that answer at once, in a process of its own.
import { DryRun } from '../../dist/planner/preview/dry-run.js';
import { offlineCluster } from '../../dist/planner/preview/preview.js';
import { stored } from '../../test/support/planned-cluster.ts';
import { mixedCluster } from '../inputs.ts';

const [machines, instances] = process.argv.slice(2).map(Number);
const { drafts } = mixedCluster(machines, instances);
const objects = [
  ...offlineCluster(drafts.filter(({ kind }) => kind === 'Machine')),
  ...drafts.filter(({ kind }) => kind === 'Unit').map((unit) => stored(unit)),
];

const heapBytes = () => {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
};
const before = heapBytes();
const start = performance.now();
const dryRun = new DryRun(objects, new Date());
dryRun.run();
const seconds = (performance.now() - start) / 1000;
const peakBytes = process.resourceUsage().maxRSS * 1024;

// Only a preview keeps these.
dryRun.actions.length = 0;
const retainedBytes = heapBytes() - before;
const ready = [...dryRun.reports.values()].reduce((sum, { status }) => sum + status.ready, 0);
if (ready !== instances) throw new Error(`only ${ready} of ${instances} instances are Ready`);
console.log(JSON.stringify({ seconds, peakBytes, retainedBytes }));
