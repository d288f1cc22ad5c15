import { expect, it } from 'vitest';
import { PROMOTE, RESTART } from '../../../src/crd/annotations.ts';
import { unitDraft } from '../../support/objects.ts';
import { PacedCluster, version } from '../../support/paced-cluster.ts';
import { seededRandom } from '../../support/virtual-clock.ts';

const SEEDS = 60 * Number(process.env.FUZZ_FACTOR ?? 1);

/** Edits that leave the number of instances as it is, each made before the last has come to rest. */
function story(seed: number) {
  const random = seededRandom(seed);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const global = random() < 0.3;
  const names = global
    ? [{ unitName: 'web.service' }, { unitName: 'wbe.service' }, { unitName: 'web@.service', replicas: 1 }]
    : ['web@.service', 'wbe@.service'].flatMap((unitName) =>
        [{ replicas: 3 }, { instances: ['x', 'y', 'z'] }, { instances: ['2', 'y', '7'] }].map((rest) => ({
          unitName,
          ...rest,
        })),
      );
  const onMachineLoss = pick(['move', 'fence', 'wait']);
  // Renamed `wait` instances stay apart. Those that replace others of one template do so only if Conflicts say so.
  const apart = onMachineLoss === 'wait' && !global && pick([true, false]);
  const choices =
    onMachineLoss === 'wait' && !global && !apart ? [pick(names.slice(0, 3)), pick(names.slice(3))] : names;
  const placement = () => ({ global, conflicts: apart ? ['w*'] : pick([[], ['w*']]) });
  const naming = () => ({ replicas: undefined, instances: undefined, ...pick(choices) });
  const update = () => ({
    minReadySeconds: pick([0, 1]),
    canary: pick([0, 0, 1, 2]),
    onFailure: pick(['halt', 'revert']),
    paceCreate: pick([true, false]),
    paceDelete: pick([true, false]),
  });
  const edit = pick.bind(undefined, [
    naming,
    naming,
    () => ({ update: update() }),
    () => ({ content: version(pick([1, 2, 'bad'])) }),
    () => ({ ...naming(), content: version(pick([1, 2, 'bad'])) }),
    () => ({ placement: placement() }),
    () => ({ onMachineLoss: onMachineLoss === 'wait' ? 'wait' : pick(['move', 'fence']) }),
  ]);
  const spec = {
    content: version(1),
    ...naming(),
    update: update(),
    onMachineLoss,
    placement: apart ? placement() : { global },
  };
  return { spec, edit: () => edit()(), pick, onMachineLoss };
}

it('random edits in quick succession keep to maxUnavailable, and a good one then heals the Unit', () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { spec, edit, pick, onMachineLoss } = story(seed);
    const cluster = new PacedCluster().apply({ ...unitDraft(spec.unitName, spec), metadata: { name: 'web' } });
    cluster.onStep = () => {
      expect(cluster.where.length, `seed ${seed}`).toBeGreaterThanOrEqual(2);
      const machines = cluster.where.map((each) => each.at(-1));
      if (onMachineLoss === 'wait') expect(new Set(machines).size, `seed ${seed}`).toBe(machines.length);
    };
    const promote = () => cluster.annotate('web', PROMOTE, cluster.scheduling('web').revision);
    for (let step = 0; step < 12; step++) {
      cluster.runMs = pick([250, 500, 750, 1000, 2000, 10_000]);
      cluster.edit('web', edit());
      pick([promote, () => cluster.changeLeader(), () => cluster.annotate('web', RESTART, `${step}`), () => {}])();
    }
    cluster.runMs = 30_000;
    cluster.edit('web', { content: version(3) });
    if (promote().health('web').includes('release it first')) cluster.releaseUnused();
    expect(promote().health('web'), `seed ${seed}`).toBe('ready Running: 3/3 running');
    expect(cluster.versions('web'), `seed ${seed}`).toEqual(['3', '3', '3']);
    expect(cluster.run().actions, `seed ${seed}`).toEqual([]);
  }
});

it('a Unit heals after random edits among drains, losses, stops and scaling', () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { spec, edit, pick } = story(seed);
    const cluster = new PacedCluster().apply({ ...unitDraft(spec.unitName, spec), metadata: { name: 'web' } });
    const machines = ['a', 'b', 'c'];
    for (let step = 0; step < 16; step++) {
      cluster.runMs = pick([250, 500, 750, 1000, 2000, 10_000]);
      cluster.edit('web', edit());
      pick([
        () => cluster.machine(pick(machines), pick([{}, {}, { lost: true }, { drain: true }])),
        () => cluster.machine(pick(machines), pick([{}, {}, { lost: true }, { drain: true }])),
        () => cluster.edit('web', { desiredState: pick(['launched', 'launched', 'loaded', 'inactive']) }),
        () => cluster.edit('web', { unitName: 'web@.service', instances: undefined, replicas: pick([0, 1, 5]) }),
        () => cluster.changeLeader(),
      ])();
    }
    for (const name of machines) cluster.machine(name);
    cluster.runMs = 60_000;
    cluster.edit('web', { ...spec, desiredState: 'launched', content: version(3) });
    cluster.annotate('web', PROMOTE, cluster.scheduling('web').revision);
    if (/release it first|which conflicts; `flotilla release/.test(cluster.health('web'))) cluster.releaseUnused();
    expect(cluster.health('web'), `seed ${seed}`).toBe('ready Running: 3/3 running');
    expect(cluster.versions('web'), `seed ${seed}`).toEqual(['3', '3', '3']);
    expect(cluster.scheduling('web').inTransit, `seed ${seed}`).toBe(undefined);
    expect(cluster.run().actions, `seed ${seed}`).toEqual([]);
  }
});
