import { describe, expect, it } from 'vitest';
import { takeScope } from '../../../src/planner/state/scope.ts';
import { machineDraft, SERVICE, unitDraft } from '../../support/objects.ts';
import { machineObjects, PlannedCluster, stored } from '../../support/planned-cluster.ts';

const three = () =>
  PlannedCluster.of({
    m1: { metadata: { region: 'eu' } },
    m2: { metadata: { region: 'us' } },
    m3: { metadata: { region: 'us' } },
  });
const ruled = (name, placement, spec = {}) => unitDraft(name, { placement, ...spec });
const count = (cluster, machine) => cluster.active.filter((each) => each.machine === machine).length;

describe('rules', () => {
  it('gives each instance the machine with the fewest units, ties by name', () => {
    const cluster = three();
    cluster.apply(unitDraft('web@.service', { replicas: 4 }));
    expect(cluster.where).toEqual({
      'web@1.service': 'm1',
      'web@2.service': 'm2',
      'web@3.service': 'm3',
      'web@4.service': 'm1',
    });
  });

  it.each(['m2', '0123456789abcdef', '01234567'])('pins by MachineID=%s', (machineID) => {
    const cluster = PlannedCluster.of({ m1: {}, m2: { id: '0123456789abcdef' } });
    cluster.apply(ruled('a.service', { machineID }));
    expect(cluster.where).toEqual({ 'a.service': 'm2' });
  });

  it('says rule by rule why an instance is pending, and places it once it fits', () => {
    const cluster = three();
    cluster.apply(
      ruled('web@.service', { machineMetadata: { region: ['eu'] }, conflicts: ['web@*'] }, { replicas: 2 }),
    );
    expect(cluster.report('web@.service').health).toEqual({
      state: 'working',
      reason: 'Unschedulable',
      message: 'web@2.service: 0/3 machines fit: 2 lack region=eu, 1 runs web@1.service, which conflicts',
    });
    cluster.machine('m3', { metadata: { region: 'eu' } });
    expect(cluster.where).toEqual({ 'web@1.service': 'm1', 'web@2.service': 'm3' });
    expect(cluster.report('web@.service').health.state).toBe('ready');
  });

  it('keeps a global unit off a machine whose unit conflicts with it, and lets it win among newcomers', () => {
    const cluster = three();
    cluster.apply(ruled('old.service', { conflicts: ['log.service'] }));
    cluster.apply(ruled('log.service', { global: true }), ruled('a.service', { conflicts: ['log.service'] }));
    expect(cluster.where).toEqual({ 'old.service': 'm1', 'a.service': 'm1', 'log.service': 'm2 m3' });
  });

  it('moves the unit whose rules were edited, not its neighbour', () => {
    const cluster = PlannedCluster.of({ m1: {} });
    cluster.apply(unitDraft('a.service'), unitDraft('b.service'));
    cluster.machine('m2');
    cluster.apply(ruled('a.service', { conflicts: ['b.service'] }));
    expect(cluster.where).toEqual({ 'a.service': 'm2', 'b.service': 'm1' });
  });

  it('evicts by Replaces, and ignores a mutual pair', () => {
    const cluster = three();
    cluster.apply(unitDraft('old.service'));
    cluster.apply(ruled('new.service', { machineID: 'm1', replaces: ['old.*'] }));
    expect(cluster.where).toEqual({ 'new.service': 'm1', 'old.service': 'm2' });
    const pair = PlannedCluster.of({ m1: {} });
    pair.apply(ruled('a.service', { replaces: ['b.service'] }), ruled('b.service', { replaces: ['a.service'] }));
    expect(pair.where).toEqual({ 'a.service': 'm1', 'b.service': 'm1' });
  });

  it('moves a Unit that comes to replace a global one, and leaves the global one', () => {
    const cluster = three();
    cluster.apply(ruled('logs.service', { global: true, machineMetadata: { region: ['eu'] } }));
    cluster.apply(ruled('new.service', { machineID: 'm1' }));
    cluster.apply(ruled('new.service', { replaces: ['logs.*'] }));
    expect(cluster.where).toEqual({ 'logs.service': 'm1', 'new.service': 'm2' });
  });

  it('never overcommits, and names the shortfall', () => {
    const cluster = PlannedCluster.of({
      big: { memory: '8Gi', reserved: { memory: '1Gi' } },
      small: { memory: '2Gi' },
    });
    cluster.apply(unitDraft('db@.service', { replicas: 3, resources: { memory: '3Gi' } }));
    expect(cluster.where).toEqual({ 'db@1.service': 'big', 'db@2.service': 'big' });
    expect(cluster.report('db@.service').pending[0].reason).toBe(
      '0/2 machines fit: 2 lack 3Gi of free memory (2Gi short, 1Gi short)',
    );
  });

  it('leaves a unit running as it is when its larger request fits nowhere', () => {
    const cluster = PlannedCluster.of({ m1: { memory: '2Gi' } });
    cluster.apply(unitDraft('db.service', { resources: { memory: '1Gi' } }));
    expect(
      cluster.apply(unitDraft('db.service', { resources: { memory: '3Gi' }, content: `${SERVICE}Nice=1\n` })),
    ).toEqual([]);
    expect(cluster.report('db.service').health.reason).toBe('Unschedulable');
  });

  it('spreads before it balances, but stays pending for no spread', () => {
    const zoned = (zone) => ({ metadata: { zone } });
    const cluster = PlannedCluster.of({ m1: zoned('a'), m2: zoned('a'), m3: zoned('a'), m4: zoned('b') });
    cluster.apply(ruled('web@.service', { spreadBy: ['zone'] }, { replicas: 4 }));
    expect(Object.values(cluster.where).sort()).toEqual(['m1', 'm2', 'm4', 'm4']);
    cluster.apply(ruled('one@.service', { spreadBy: ['zone'], conflicts: ['one@*'] }, { replicas: 4 }));
    expect(cluster.report('one@.service').status.ready).toBe(4);
  });

  it('takes no more than maxUnavailable replicas down for a selector that matches nothing', () => {
    const cluster = three();
    cluster.apply(unitDraft('web@.service', { replicas: 3 }));
    cluster.apply(ruled('web@.service', { machineMetadata: { regoin: ['eu'] } }, { replicas: 3 }));
    expect(Object.keys(cluster.where)).toEqual(['web@2.service', 'web@3.service']);
    expect(cluster.report('web@.service').pending[1].reason).toBe(
      'stays on m2 for now, but 0/3 machines fit: 3 lack regoin=eu',
    );
  });

  it('calls a global unit that matches no live machine Ready, and counts lost machines apart', () => {
    const cluster = three();
    cluster.apply(
      ruled('none.service', { global: true, machineMetadata: { region: ['ap'] } }),
      ruled('all.service', { global: true }),
    );
    cluster.machine('m3', { lost: true });
    expect(cluster.report('none.service').health).toMatchObject({ state: 'ready', reason: 'NoMatchingMachine' });
    expect(cluster.report('all.service')).toMatchObject({
      health: { state: 'ready' },
      status: { desired: 2, ready: 2, lost: 1 },
    });
  });
});

describe('groups', () => {
  const orders = (list) =>
    list.length < 2 ? [list] : list.flatMap((item, i) => orders(list.toSpliced(i, 1)).map((rest) => [item, ...rest]));

  it('brings a follower of two units together with both, in any order of arrival', () => {
    const both = ['a.service', 'b.service'];
    const units = [
      unitDraft('a.service'),
      unitDraft('b.service'),
      ruled('c.service', { machineOf: both }),
      ruled('d.service', { conflicts: both }),
    ];
    for (const order of orders(units)) {
      const cluster = PlannedCluster.of({ m1: {}, m2: {} });
      for (const unit of order) cluster.apply(unit);
      const { 'a.service': home, 'd.service': apart } = cluster.where;
      expect(cluster.where).toEqual({
        'a.service': home,
        'b.service': home,
        'c.service': home,
        'd.service': home === 'm1' ? 'm2' : 'm1',
      });
      cluster.machine(home, { lost: true });
      cluster.machine('m3');
      expect(cluster.where).toEqual({ 'a.service': 'm3', 'b.service': 'm3', 'c.service': 'm3', 'd.service': apart });
    }
  });

  it('places a mutual pair on a machine that suits both', () => {
    const cluster = three();
    cluster.apply(
      ruled('a.service', { machineOf: ['b'] }),
      ruled('b.service', { machineOf: ['a'], machineMetadata: { region: ['us'] } }),
    );
    expect(cluster.where).toEqual({ 'a.service': 'm2', 'b.service': 'm2' });
  });

  it('lets a follower that cannot be satisfied wait alone', () => {
    const cluster = three();
    cluster.apply(
      unitDraft('a.service'),
      ruled('b.service', { machineOf: ['a'], machineID: 'nowhere' }),
      ruled('c.service', { machineOf: ['ghost'] }),
    );
    expect(cluster.where).toEqual({ 'a.service': 'm1' });
    expect(cluster.report('c.service').health).toMatchObject({
      state: 'working',
      message: expect.stringContaining('ghost.service'),
    });
  });

  it('follows a global unit, and stops every follower whose target is deleted', () => {
    const cluster = three();
    const proxy = ruled('proxy.service', { global: true, machineMetadata: { region: ['us'] } });
    cluster.apply(proxy, ruled('app@.service', { machineOf: ['proxy'] }, { replicas: 2 }));
    expect(cluster.where).toEqual({ 'proxy.service': 'm2 m3', 'app@1.service': 'm2', 'app@2.service': 'm3' });
    cluster.delete(proxy);
    expect(cluster.where).toEqual({});
  });

  it('holds a whole group under its strictest loss policy', () => {
    const cluster = three();
    cluster.apply(unitDraft('app.service'), ruled('disk.service', { machineOf: ['app'] }, { onMachineLoss: 'wait' }));
    expect(cluster.active.map(({ onMachineLoss }) => onMachineLoss)).toEqual(['wait', 'wait']);
    expect(cluster.machine('m1', { lost: true })).toEqual([]);
    cluster.delete(machineDraft('m1'));
    expect(cluster.where).toEqual({ 'app.service': 'm2', 'disk.service': 'm2' });
  });
});

describe('machines', () => {
  it('leaves an instance on its lost machine while it has nowhere else to go', () => {
    const cluster = PlannedCluster.of({ m1: {} });
    cluster.apply(unitDraft('a.service'));
    expect(cluster.machine('m1', { lost: true })).toEqual([]);
    expect(cluster.report('a.service').health.reason).toBe('MachineLost');
    cluster.machine('m2');
    expect(cluster.where).toEqual({ 'a.service': 'm2' });
  });

  it('drains by starting the new copy first, except under fence, and leaves global and wait units', () => {
    const cluster = PlannedCluster.of({ m1: {} });
    cluster.apply(
      unitDraft('move.service'),
      unitDraft('fence.service', { onMachineLoss: 'fence' }),
      unitDraft('wait.service', { onMachineLoss: 'wait' }),
      ruled('all.service', { global: true }),
    );
    expect(cluster.machine('m1', { drain: true })).toEqual([]);
    const actions = cluster.machine('m2');
    const story = (unit) =>
      actions
        .filter(({ spec }) => spec.unitName === unit)
        .map(({ type, name, spec }) => `${type} ${name} ${spec.machine}`);
    expect(story('move.service')).toEqual(['create move.1 m2', 'update move.0 m1', 'delete move.0 m1']);
    expect(story('fence.service')).toEqual(['update fence.0 m1', 'delete fence.0 m1', 'create fence.0 m2']);
    expect(cluster.where).toMatchObject({ 'wait.service': 'm1', 'all.service': 'm1 m2' });
  });

  it('places nothing on a cordoned machine but global units, and moves no group because of it', () => {
    const cluster = three();
    cluster.apply(unitDraft('a.service'));
    cluster.machine('m1', { unschedulable: true });
    cluster.apply(ruled('b.service', { machineOf: ['a'] }), ruled('all.service', { global: true }));
    expect(cluster.where).toEqual({ 'a.service': 'm1', 'all.service': 'm1 m2 m3' });
    expect(cluster.report('b.service').health.message).toContain('m1, which is cordoned');
  });

  it.each([
    ['one template', [unitDraft('web@.service', { replicas: 12 })]],
    ['twelve units', Array.from({ length: 12 }, (_, i) => unitDraft(`u${i}.service`))],
    ['fenced units', [unitDraft('web@.service', { replicas: 12, onMachineLoss: 'fence' })]],
  ])('rebalances %s in four moves, and only when asked', (_, units) => {
    const cluster = PlannedCluster.of({ m1: {}, m2: {} });
    cluster.apply(...units);
    expect(cluster.machine('m3')).toEqual([]);
    const actions = cluster.put(['m1', 'm2', 'm3'].flatMap((name) => machineObjects(name, { rebalance: 'now' })));
    expect(actions.filter(({ type }) => type === 'create')).toHaveLength(4);
    expect(['m1', 'm2', 'm3'].map((name) => count(cluster, name))).toEqual([4, 4, 4]);
  });
});

describe('Units', () => {
  it('gives a contested name to the older Unit, and hands it over without a restart', () => {
    const cluster = three();
    const older = unitDraft('web.service');
    const younger = { ...older, metadata: { name: 'a-copy', creationTimestamp: '2031-01-01T00:00:00Z' } };
    cluster.apply(older, younger);
    expect(cluster.dryRun.reports.get('a-copy').health).toMatchObject({
      state: 'stalled',
      message: 'web.service belongs to the older Unit web',
    });
    expect(cluster.delete(older)).toMatchObject([
      { type: 'update', spec: { unit: 'a-copy', desiredState: 'launched' } },
    ]);
  });

  it.each([
    [{ content: '[Service]\nExecStart\n' }, 'line 2'],
    [{ placement: { futureRule: true } }, 'futureRule'],
    [{ replicas: 'many' }, 'spec.replicas'],
  ])('leaves alone what an invalid Unit runs, and says why: %j', (spec, cause) => {
    const cluster = three();
    cluster.apply(unitDraft('a.service'));
    cluster.apply(unitDraft('a.service', spec), unitDraft('b.service'));
    expect(cluster.where).toEqual({ 'a.service': 'm1', 'b.service': 'm2' });
    expect(cluster.report('a.service').health).toEqual({
      state: 'stalled',
      reason: 'Invalid',
      message: expect.stringContaining(cause),
    });
  });

  it('keeps the fields of an Assignment that it does not know', () => {
    const cluster = three();
    cluster.apply(unitDraft('a.service'));
    const [{ assignment }] = cluster.dryRun.state.assignments();
    cluster.put([{ ...assignment, spec: { ...assignment.spec, fromTheFuture: 1 } }]);
    expect(cluster.apply(unitDraft('a.service', { desiredState: 'loaded' }))).toMatchObject([
      { spec: { desiredState: 'loaded', fromTheFuture: 1 } },
    ]);
  });

  it('reports a cycle of dependsOn, and starts nothing in it', () => {
    const cluster = three();
    cluster.apply(unitDraft('a.service', { dependsOn: ['b'] }), unitDraft('b.service', { dependsOn: ['a.service'] }));
    expect(cluster.report('a.service').health).toMatchObject({
      state: 'stalled',
      message: 'dependsOn goes in a circle: a.service → b.service → a.service',
    });
    expect(cluster.active.map(({ desiredState }) => desiredState)).toEqual(['loaded', 'loaded']);
    cluster.apply(unitDraft('b.service'));
    expect(cluster.active.map(({ desiredState }) => desiredState)).toEqual(['launched', 'launched']);
  });

  it('warns of a Requires= on a unit that runs elsewhere', () => {
    const cluster = three();
    cluster.apply(unitDraft('app.service', { content: `[Unit]\nRequires=db.service network.target\n${SERVICE}` }));
    expect(cluster.report('app.service').status.warnings).toBeUndefined();
    cluster.apply(unitDraft('db.service'));
    expect(cluster.report('app.service').status.warnings).toEqual([
      expect.stringContaining('requires db.service, which is not on m1'),
    ]);
  });

  it('plans only what a change concerns', () => {
    const cluster = three();
    cluster.apply(...Array.from({ length: 50 }, (_, i) => unitDraft(`u${i}.service`)));
    cluster.dryRun.put(stored(unitDraft('one-more.service')));
    expect(takeScope(cluster.dryRun.state, 0).units).toEqual(['one-more']);
  });
});
