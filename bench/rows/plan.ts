import { execFileSync } from 'node:child_process';
import { MAIN } from '../../test/support/cli.ts';
import { machineDraft, unitDraft } from '../../test/support/objects.ts';
import { median, numbered, timed } from '../measure.ts';
import { atMost, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';

const RUNS = 3;

/** Twenty instances a machine: services that conflict, spread, select a region and claim resources, each with a sidekick. */
function cluster(machineCount: number) {
  const machines = numbered('m', machineCount).map((name, index) =>
    machineDraft(name, { metadata: { region: `r${index % 4}`, zone: `z${index % 12}` } }),
  );
  // A region has a quarter of the machines, and replicas that conflict need one each.
  const replicas = Math.min(100, machineCount / 5);
  const units = numbered('web', (machineCount * 10) / replicas).flatMap((web, index) => [
    unitDraft(`${web}@.service`, {
      replicas,
      resources: { cpu: '500m', memory: `${1 + (index % 2)}Gi` },
      placement: { conflicts: [`${web}@*`], spreadBy: ['zone'], machineMetadata: { region: [`r${index % 4}`] } },
    }),
    unitDraft(`${web}-proxy@.service`, {
      replicas,
      resources: { cpu: '100m' },
      placement: { machineOf: [`${web}@%i.service`] },
    }),
  ]);
  return {
    instances: units.length * replicas,
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [...machines, ...units] }),
  };
}

async function measure(machines: number): Promise<number> {
  const { instances, input } = cluster(machines);
  const args = [MAIN, 'plan', '--offline', '-o', 'json', '-f', '-'];
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    let output = '';
    times.push(
      await timed(
        () => (output = execFileSync(process.execPath, args, { input, encoding: 'utf8', maxBuffer: 2 ** 28 })),
      ),
    );
    const placed = JSON.parse(output).placements.length;
    if (placed !== instances) throw new Error(`only ${placed} of ${instances} instances were placed`);
  }
  line(`${instances} instances on ${machines} machines`, median(times) / 1000, 's');
  return median(times) / 1000;
}

export async function plan({ planMachines }: Sizes): Promise<void> {
  heading('plan', `flotilla plan --offline, start to exit, median of ${RUNS}`);
  const small = await measure(planMachines / 10);
  const large = await measure(planMachines);
  atMost('the larger', large, 's', 5);
  atMost('ten times the input', large / small, '×', 15);
}
