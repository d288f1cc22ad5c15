import { setTimeout as sleep } from 'node:timers/promises';
import { etcdStore } from '../../test/support/cluster.ts';
import { eventually } from '../../test/support/eventually.ts';
import { SERVICE, unitDraft } from '../../test/support/objects.ts';
import { never } from '../history.ts';
import { cpuMs, inParallel, median, numbered } from '../measure.ts';
import { atMost, figure, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { startFlotilla } from '../systems/flotilla.ts';
import { Puppets } from '../systems/puppets.ts';
import { LONG_WAIT } from '../systems/simulated.ts';
import { withCleanup } from '../systems/system.ts';

const UNITS = 20;
const REPEATS = 5;
const STEPS = 20;
const QUIET = { ms: 250, cpuMs: 1 };

/** The server's CPU time in milliseconds: for one cordon, and for each instance of a lost machine or a rollout. */
function costs(machineCount: number, instances: number) {
  return withCleanup(async (defer) => {
    const { store, control } = await startFlotilla(defer, etcdStore(), 0);
    const puppets = new Puppets(store);
    const machines = numbered('machine', machineCount);
    await puppets.start(defer, machines);
    const statusOf = async (name: string) => (await store.get('Unit', name, never)).status;

    /** Until the server has been quiet for a while, which is longer than it waits to write a status. */
    const untilQuiet = async () => {
      for (let quiet = 0; quiet < 2; ) {
        const before = cpuMs(control.server);
        await sleep(QUIET.ms);
        quiet = puppets.idle && cpuMs(control.server) - before < QUIET.cpuMs ? quiet + 1 : 0;
      }
    };
    const cost = async (change: () => unknown, done: () => unknown = () => true) => {
      const before = cpuMs(control.server);
      await change();
      await eventually(done, LONG_WAIT);
      await untilQuiet();
      return cpuMs(control.server) - before;
    };

    const replicas = instances / UNITS;
    const drafts = numbered('app', UNITS).map((name) =>
      unitDraft(`${name}@.service`, { replicas, update: { minReadySeconds: 0 } }),
    );
    const names = drafts.map(({ metadata }) => metadata.name);
    await store.create(unitDraft('everywhere.service', { placement: { global: true } }), never);
    await inParallel(drafts, UNITS, (each) => store.create(each, never));
    const allReady = async () => (await Promise.all(names.map(statusOf))).every((status) => status?.ready === replicas);
    await eventually(allReady, { ...LONG_WAIT, intervalMs: 1000 });
    // What a new Unit sets off later, such as the check of its labels, is no part of what follows.
    await sleep(15_000);
    await untilQuiet();

    const cordons: number[] = [];
    const losses: number[] = [];
    const steps: number[] = [];
    for (const name of machines.slice(0, REPEATS)) {
      const edit = (unschedulable: boolean) =>
        puppets.modify('Machine', name, (machine) => store.update(machine, { spec: { unschedulable } }, never));
      cordons.push(await cost(() => edit(true)));
      await cost(() => edit(false));
    }
    for (const name of machines.slice(0, REPEATS)) {
      const held = [...puppets.assignments.values()].filter(({ spec }) => spec.machine === name && !spec.global);
      const gone = () => held.every(({ metadata }) => !puppets.assignments.has(metadata.name));
      losses.push((await cost(() => puppets.lose(name), gone)) / held.length);
    }

    const [rolling] = names;
    puppets.silent = true;
    const edit = (unit) => store.update(unit, { spec: { ...unit.spec, content: `${SERVICE}Nice=1\n` } }, never);
    await cost(() => puppets.modify('Unit', rolling, edit));
    for (let step = 1; step <= Math.min(STEPS, replicas - 1); step++) {
      const isNext = async () => (await statusOf(rolling)).updated === step + 1;
      steps.push(await cost(() => puppets.answer(), isNext));
    }
    return { cordon: median(cordons), loss: median(losses), step: median(steps) };
  });
}

export async function smallChanges({ etcd: { machines, instances } }: Sizes): Promise<void> {
  const small = await costs(Math.max(machines / 100, 2 * REPEATS), Math.max(instances / 100, 5 * UNITS));
  const large = await costs(machines, instances);
  heading('changes', `the server's CPU time beside ${figure(instances)} instances, and beside a hundredth of them`);
  for (const [key, label] of [
    ['cordon', 'a cordon'],
    ['loss', 'a lost machine, for each of its instances'],
    ['step', 'one step of a rollout'],
  ] as const) {
    line(label, large[key], 'ms', `against ${figure(small[key])} ms`);
    atMost('  large / small', large[key] / small[key], '×', 3);
  }
}
