/** How much a change makes the planner do, in counts of what it looks at. */
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Feasibility } from '../../../src/planner/placement/feasibility.ts';
import { planRound } from '../../../src/planner/plan.ts';
import { SecretIndex } from '../../../src/planner/state/secret-index.ts';
import { SERVICE, unitDraft } from '../../support/objects.ts';
import { PacedCluster, version } from '../../support/paced-cluster.ts';
import { machineObjects, PlannedCluster, stored } from '../../support/planned-cluster.ts';

afterEach(() => vi.restoreAllMocks());

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const machines = (count: number, options = {}) => Object.fromEntries(range(count).map((i) => [`m${i}`, options]));

/** Each instance that a round takes up is asked for its secrets' version once. */
function instancesPlannedBy(change: () => unknown): number {
  const spy = vi.spyOn(SecretIndex.prototype, 'versionFor');
  change();
  const count = spy.mock.calls.length;
  spy.mockRestore();
  return count;
}

describe('beside ten times the instances, a round takes up no more for', () => {
  const sized = (size: number) => {
    const cluster = new PacedCluster(machines(size));
    cluster.runMs = 1000;
    const common = { content: version(1), replicas: 4 * size, update: { minReadySeconds: 0 } };
    return cluster.apply(
      unitDraft('web@.service', common),
      unitDraft('side@.service', { ...common, placement: { machineOf: ['web@%i.service'] } }),
      unitDraft('node.service', { content: version(1), placement: { global: true }, update: common.update }),
    );
  };
  const nameOf = (unitName) => unitDraft(unitName).metadata.name;
  const rolling = (unitName) => (cluster) =>
    cluster.edit(nameOf(unitName), { content: version(2), update: { minReadySeconds: 0 } });

  it.each([
    ['a cordon', () => {}, (cluster) => cluster.machine('m1', { unschedulable: true })],
    ['a drain', () => {}, (cluster) => cluster.machine('m1', { drain: true })],
    ['a lost machine', () => {}, (cluster) => cluster.machine('m1', { lost: true })],
    ['a new machine', () => {}, (cluster) => cluster.machine('new')],
    ['steps of a rollout', rolling('web@.service'), (cluster) => cluster.run()],
    ["steps of a global unit's rollout", rolling('node.service'), (cluster) => cluster.run()],
  ])('%s', (_, prepare, change) => {
    const [small, large] = [10, 100].map((size) => {
      const cluster = sized(size);
      prepare(cluster);
      return instancesPlannedBy(() => change(cluster));
    });
    expect(large).toBeLessThanOrEqual(small * 1.2);
    expect(large).toBeLessThan(400);
  });
});

it.each([
  [
    "another unit's rule",
    [unitDraft('guard.service', { content: `${SERVICE}[X-Fleet]\nGlobal=true\nConflicts=u*\n` })],
    {},
  ],
  ['a port', [], { ports: [{ name: 'http', port: 80 }] }],
  ['memory', [], { resources: { memory: '6Gi' } }],
])('instances that wait because of %s do not each ask every machine', (_, others, spec) => {
  const cluster = PlannedCluster.of(machines(40, { agent: { features: ['ports'] } }));
  const judged = vi.spyOn(Feasibility.prototype, 'failureOn');
  cluster.apply(...others, unitDraft('u@.service', { replicas: 1000, ...spec }));
  expect(cluster.report('u@.service').pending.length).toBeGreaterThanOrEqual(960);
  expect(judged.mock.calls.length).toBeLessThan(1000);
});

it('a large group with one misfit is not tried anew for each member, and loses only that one', () => {
  const cluster = PlannedCluster.of(machines(2));
  const follower = (i) =>
    unitDraft(`f${i}.service`, {
      placement: { machineOf: ['root.service'], machineID: i === 300 ? 'none' : undefined },
    });
  const judged = vi.spyOn(Feasibility.prototype, 'failureOn');
  cluster.apply(unitDraft('root.service'), ...range(600).map(follower));
  expect(cluster.active).toHaveLength(600);
  expect(cluster.report('f300.service').health.reason).toBe('Unschedulable');
  expect(judged.mock.calls.filter(([group]) => group.length > 1).length).toBeLessThan(100);
});

it('a long circle of dependsOn is named by its beginning', () => {
  const cluster = PlannedCluster.of(machines(1));
  cluster.apply(...range(100).map((i) => unitDraft(`u${i}.service`, { dependsOn: [`u${(i + 1) % 100}`] })));
  expect(cluster.report('u7.service').health.message).toMatch(
    /^dependsOn goes in a circle: u7.service → u8.service → .* → … → u7.service$/,
  );
});

describe('a round', () => {
  function flooded() {
    const cluster = PlannedCluster.of(machines(3));
    cluster.apply(unitDraft('zz.service'));
    const { dryRun } = cluster;
    dryRun.state.dirty.limits = { wave: 50, besideFailover: 10 };
    for (const i of range(10)) dryRun.put(stored(unitDraft(`u${i}@.service`, { replicas: 40 })));
    const planned = () =>
      planRound(dryRun.state, { now: 0, date: new Date() }).units.map(({ status }) => status.unitName);
    return { cluster, dryRun, planned };
  }

  it('takes a large apply in parts, in the order of one round, and leaves nothing out', () => {
    const { planned } = flooded();
    expect(range(5).map(planned)).toEqual(range(5).map((i) => [`u${2 * i}@.service`, `u${2 * i + 1}@.service`]));
    expect(planned()).toEqual([]);
  });

  it('takes a small edit at once, beside the backlog', () => {
    const { dryRun, planned } = flooded();
    planned();
    dryRun.put(stored(unitDraft('zzz.service')));
    expect(planned()).toEqual(['u2@.service', 'u3@.service', 'zzz.service']);
  });

  it('deals with a lost machine first, and alone', () => {
    const { cluster, dryRun, planned } = flooded();
    for (const object of machineObjects(cluster.where['zz.service'], { lost: true })) dryRun.put(object);
    expect(planned()).toEqual(['zz.service']);
    expect(planned()).toContain('u0@.service');
  });
});

describe('an apply that takes several rounds stops nothing that one round would keep', () => {
  const unit = (name, spec = {}) => unitDraft(`${name}.service`, { content: version(1), ...spec });
  const global = { placement: { global: true } };
  const memory = { resources: { memory: '1Gi' } };

  it.each([
    [
      'a follower of two new global units',
      [unit('app')],
      [unit('g1', global), unit('g2', global), unit('app', { placement: { machineOf: ['g1.service', 'g2.service'] } })],
    ],
    [
      'a conflict with what is scaled away',
      [unit('app'), unit('old@', { replicas: 2 })],
      [unit('app', { placement: { conflicts: ['old@2.service'] } }), unit('old@', { replicas: 1 })],
    ],
  ])('%s', (_, before, after) => {
    const cluster = new PacedCluster({ a: {} }).apply(...before);
    cluster.state.dirty.limits = { wave: 2, besideFailover: 2 };
    expect(cluster.apply(...after).fewest('app')).toBe(1);
    expect(cluster.health('app')).toMatch(/^ready/);
  });

  it('a move whose room a newcomer takes', () => {
    const cluster = new PacedCluster({ a: { memory: '1Gi' }, b: { memory: '1Gi' } });
    cluster.apply(unit('app', { ...memory, onMachineLoss: 'fence' }));
    cluster.state.dirty.limits = { wave: 4, besideFailover: 4 };
    cluster.runMs = 0;
    cluster.machine('a', { memory: '1Gi', drain: true });
    cluster.runMs = 60_000;
    expect(cluster.apply(unit('bulk@', { replicas: 10 }), unit('new', memory)).fewest('app')).toBe(1);
  });

  it('but carries out a drain once the edits are through', () => {
    const cluster = new PacedCluster({ a: {}, b: {} }).apply(unit('app', { onMachineLoss: 'fence' }));
    cluster.state.dirty.limits = { wave: 4, besideFailover: 4 };
    cluster.runMs = 0;
    cluster.machine('a', { drain: true });
    cluster.runMs = 60_000;
    const waiting = { replicas: 10, placement: { machineID: 'none' } };
    expect(cluster.apply(...range(3).map((i) => unit(`bulk${i}@`, waiting))).where).toEqual(['app.service on b']);
    expect(cluster.state.nextPlanAt(cluster.now)).toBe(Infinity);
  });
});
