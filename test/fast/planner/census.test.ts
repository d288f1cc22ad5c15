import { expect, it } from 'vitest';
import { PROMOTE, RELOAD, RESTART, RESTART_INSTANCES } from '../../../src/crd/annotations.ts';
import { unitDraft } from '../../support/objects.ts';
import { PacedCluster, version } from '../../support/paced-cluster.ts';
import { seededRandom } from '../../support/virtual-clock.ts';

const SEEDS = 25 * Number(process.env.FUZZ_FACTOR ?? 1);
const MACHINES = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
const UNITS = ['web', 'side', 'node', 'db'];

const named = (name, unitName, spec) => ({
  ...unitDraft(unitName, { content: version(1), ...spec }),
  metadata: { name },
});

/** Tells one random story, and returns all that was stored after each step of it. */
function play(seed: number, beforeRound: (cluster: PacedCluster, step: number) => void) {
  const random = seededRandom(seed);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const metadata = () => ({ zone: pick(['x', 'y', 'z']), role: pick(['work', 'work', 'work', 'edge']) });
  const labels = new Map(MACHINES.map((name) => [name, metadata()]));
  const cluster = new PacedCluster(Object.fromEntries(MACHINES.map((name) => [name, { metadata: labels.get(name) }])));
  const trace: string[] = [];
  cluster.roundsPerStep = 10;
  cluster.onRound = () => beforeRound(cluster, trace.length);
  cluster.onStep = () => {
    const stored = UNITS.map((unit) => [
      cluster
        .specs(unit)
        .map((spec) => JSON.stringify(spec))
        .sort(),
      cluster.status(unit),
    ]);
    // Generations come from a counter that all clusters share.
    trace.push(JSON.stringify(stored).replace(/(eneration":|generation )\d+/g, (_, before) => `${before}0`));
  };

  const update = () => ({
    maxUnavailable: pick([1, 1, 2, '25%']),
    minReadySeconds: pick([0, 1]),
    canary: pick([0, 0, 0, 1, 4]),
    maxFailed: pick([0, 0, 2]),
    onFailure: pick(['halt', 'revert']),
    strategy: pick([undefined, undefined, undefined, 'manual']),
    paceCreate: pick([true, false, false]),
    paceDelete: pick([true, false]),
  });
  const placement = () => ({
    spreadBy: pick([[], ['zone']]),
    conflicts: pick([[], [], ['db@1*']]),
    machineMetadata: pick([{}, {}, { role: ['work'] }]),
  });
  const ties = pick(['', '[Unit]\nPartOf=web@%i.service\n', '[Unit]\nRequires=node.service\n']);
  cluster.runMs = 5000;
  cluster.apply(
    named('node', 'node.service', { placement: { global: true }, update: update() }),
    named('db', 'db@.service', { replicas: 6, onMachineLoss: pick(['move', 'fence', 'wait']), update: update() }),
    named('web', 'web@.service', {
      replicas: 12,
      placement: placement(),
      dependsOn: pick([[], ['db']]),
      update: update(),
    }),
    named('side', 'side@.service', {
      replicas: pick([8, 12]),
      content: version(1, ties),
      placement: { machineOf: pick([['web@%i.service'], ['web@%i.service', 'node.service'], ['node.service']]) },
      update: update(),
    }),
  );
  const machine = (name, options = {}) => cluster.machine(name, { metadata: labels.get(name), ...options });
  for (let step = 0; step < 14; step++) {
    const [unit, host] = [pick(UNITS), pick(MACHINES)];
    cluster.runMs = pick([250, 1000, 3000, 8000]);
    pick([
      () => cluster.edit(unit, { content: version(pick([2, 3, 4, 'bad']), unit === 'side' ? ties : '') }),
      () => cluster.edit(unit, { content: version(step + 5, unit === 'side' ? ties : '') }),
      () => cluster.edit(unit, { update: update() }),
      () => cluster.edit(unit, { desiredState: pick(['launched', 'launched', 'loaded']) }),
      () => cluster.edit('web', { placement: placement(), replicas: pick([9, 12, 12, 14]) }),
      () => cluster.edit('node', { placement: { global: true, machineMetadata: pick([{}, { role: ['work'] }]) } }),
      () => cluster.annotate(unit, pick([RESTART, RELOAD]), `${step}`),
      () => cluster.annotate('web', RESTART_INSTANCES, `${pick([1, 7, 11])}=${step}`),
      () => cluster.annotate(unit, PROMOTE, cluster.scheduling(unit).revision),
      () => machine(host, pick([{ lost: true }, { drain: true }, { unschedulable: true }])),
      () => machine(host, { lost: true }),
      () => machine(host),
      () => machine(host, { metadata: labels.set(host, metadata()).get(host) }),
      () => machine(`new-${step}`),
    ])();
  }
  return trace;
}

/** Which instance has which revision is left out. */
const withoutTurns = (stored: string) =>
  JSON.parse(stored).map(([specs, { desired, replicas, updated, ready, serving, failed }]) => ({
    places: specs.map((spec) => spec.replace(/,"revision.*/, '')),
    counts: [desired, replicas, updated, ready, serving, failed],
  }));

it('planning only the awake instances and a sample of the rest stores just what planning all of them does', () => {
  let [sampled, outOfTurn] = [0, 0];
  for (let seed = 1; seed <= SEEDS; seed++) {
    const whole = play(seed, ({ state }) => state.censuses.clear());
    const waited = new Set();
    const partial = play(seed, ({ state }, step) => {
      sampled += state.censuses.size;
      if (UNITS.some((unit) => state.dirty.requeue(unit)?.awaits?.size)) waited.add(step);
    });
    const step = whole.findIndex((stored, index) => stored !== partial[index]);
    if (step < 0) continue;
    // While a whole sample waits for another Unit's budget, an instance of another cohort may have its turn early.
    const where = `seed ${seed}, step ${step}`;
    if (!waited.has(step)) expect(JSON.parse(partial[step]), where).toEqual(JSON.parse(whole[step]));
    expect(withoutTurns(partial[step]), where).toEqual(withoutTurns(whole[step]));
    outOfTurn++;
  }
  expect(sampled).toBeGreaterThan(100 * SEEDS);
  expect(outOfTurn).toBeLessThan(SEEDS / 10);
});
