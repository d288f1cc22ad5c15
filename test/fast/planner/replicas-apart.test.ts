import { expect, test } from 'vitest';
import { unitDraft } from '../../support/objects.ts';
import { PlannedCluster } from '../../support/planned-cluster.ts';

const web = (replicas: number, placement = {}) => unitDraft('web@.service', { replicas, placement });

/** Every machine but `a` is busy. */
function lopsided(machines: Record<string, object> = { a: {}, b: {}, c: {} }) {
  const cluster = PlannedCluster.of(machines);
  const busy = Object.keys(machines).filter((name) => name !== 'a');
  cluster.apply(
    ...busy.map((name) => unitDraft(`on-${name}@.service`, { replicas: 8, placement: { machineID: name } })),
  );
  return cluster;
}

const machinesOf = ({ where }: PlannedCluster, prefix = 'web@') =>
  Object.entries(where)
    .flatMap(([name, machine]) => (name.startsWith(prefix) ? machine : []))
    .sort()
    .join('');

test('replicas go to different machines although one is the emptiest by far, and then to the emptiest', () => {
  const cluster = lopsided();
  cluster.apply(web(4), unitDraft('api@.service', { replicas: 3 }), unitDraft('zed.service'));
  expect(['web@', 'api@', 'zed'].map((prefix) => machinesOf(cluster, prefix))).toEqual(['aabc', 'abc', 'a']);
});

test('so do those of a later scale-up', () => {
  const cluster = lopsided();
  for (const replicas of [1, 2, 3]) cluster.apply(web(replicas));
  expect(machinesOf(cluster)).toBe('abc');
});

test.each([{ lost: true }, { drain: true }])('and one that leaves a machine with %j', (change) => {
  const cluster = lopsided();
  cluster.apply(web(2));
  cluster.machine('b', change);
  expect(machinesOf(cluster)).toBe('ac');
});

test('groups keep apart too', () => {
  const cluster = lopsided();
  cluster.apply(web(3), unitDraft('proxy@.service', { replicas: 3, placement: { machineOf: ['web@%i.service'] } }));
  expect([machinesOf(cluster), machinesOf(cluster, 'proxy@')]).toEqual(['abc', 'abc']);
});

test('spreadBy weighs more', () => {
  const zone = (name: string) => ({ metadata: { zone: name } });
  const cluster = lopsided({ a: zone('x'), b: zone('y'), c: zone('y'), d: zone('y') });
  cluster.apply(web(4, { spreadBy: ['zone'] }));
  expect(machinesOf(cluster)).toBe('aabc');
});

test('nothing that runs is moved for it', () => {
  const cluster = PlannedCluster.of({ a: {} });
  cluster.apply(web(3));
  expect(cluster.machine('b')).toEqual([]);
});

test('a rebalance stacks no replicas that were apart, but passes on to a machine that has none', () => {
  const cluster = lopsided({ a: {}, b: {} });
  cluster.apply(web(2));
  cluster.machine('b', { rebalance: '1' });
  expect(machinesOf(cluster)).toBe('ab');

  cluster.machine('c');
  cluster.apply(unitDraft('on-c@.service', { replicas: 3, placement: { machineID: 'c' } }));
  cluster.machine('b', { rebalance: '2' });
  expect(machinesOf(cluster)).toBe('ac');
});
