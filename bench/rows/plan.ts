import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { MAIN } from '../../test/support/cli.ts';
import { type Input, mixedCluster, SHAPES } from '../inputs.ts';
import { median, usageOf } from '../measure.ts';
import { atMost, figure, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';

const RUNS = 3;

/** The medians of a few runs, each of which must come to the right plan. */
function planned({ drafts, placed, pending }: Input) {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: drafts });
  const runs = Array.from({ length: RUNS }, () => {
    const run = usageOf([MAIN, 'plan', '--offline', '-o', 'json', '-f', '-'], input);
    if (!run.stdout) throw new Error(run.stderr);
    const plan = JSON.parse(run.stdout);
    if (plan.placements.length !== placed || plan.pending.length !== pending)
      throw new Error(`${plan.placements.length} were placed and ${plan.pending.length} wait`);
    return { seconds: run.seconds, cpuSeconds: run.cpuSeconds, mebibytes: run.mebibytes };
  });
  const of = (field: keyof (typeof runs)[number]) => median(runs.map((run) => run[field]));
  return { seconds: of('seconds'), cpuSeconds: of('cpuSeconds'), mebibytes: of('mebibytes') };
}

export async function plan({ planMachines }: Sizes): Promise<void> {
  heading('plan', `flotilla plan --offline, start to exit, median of ${RUNS}`);
  const instances = 20 * planMachines;
  const { seconds, mebibytes } = planned(mixedCluster(planMachines, instances));
  atMost(`${figure(instances)} instances on ${figure(planMachines)} machines`, seconds, 's', 4);
  line('peak RSS', mebibytes, 'MiB');
}

export async function shapes({ shape: size }: Sizes): Promise<void> {
  heading('shapes', `flotilla plan --offline at sizes ${figure(size / 10)} and ${figure(size)}, less its start-up`);
  const idle = planned(SHAPES['Units without rules'](1));
  for (const [name, make] of Object.entries(SHAPES)) {
    const [small, large] = [planned(make(size / 10)), planned(make(size))];
    const growth = (field: 'cpuSeconds' | 'mebibytes') => (large[field] - idle[field]) / (small[field] - idle[field]);
    line(name, large.cpuSeconds - idle.cpuSeconds, 's', `of CPU, and ${figure(large.mebibytes - idle.mebibytes)} MiB`);
    atMost('  time', growth('cpuSeconds'), '×', 15);
    atMost('  memory', growth('mebibytes'), '×', 15);
  }
}

export async function planner({ million: { machines, instances } }: Sizes): Promise<void> {
  const script = join(import.meta.dirname, '../systems/planner.ts');
  const args = ['--import=tsx', '--expose-gc', script, String(machines), String(instances)];
  const { stdout } = spawnSync(process.execPath, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  const { seconds, peakBytes, retainedBytes } = JSON.parse(stdout);
  heading('planner', `the planner alone, ${figure(instances)} instances on ${figure(machines)} machines`);
  atMost('until all are placed and Ready', seconds, 's', 60);
  atMost('peak RSS', peakBytes / 2 ** 30, 'GiB', 3);
  line('retained, for each instance', retainedBytes / instances, 'bytes');
}
