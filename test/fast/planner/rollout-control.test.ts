import { describe, expect, it } from 'vitest';
import { PROMOTE, RELOAD, RESTART, RESTART_INSTANCES, STOP } from '../../../src/crd/annotations.ts';
import { FEATURES } from '../../../src/crd/features.ts';
import { unitDraft } from '../../support/objects.ts';
import { PacedCluster, version } from '../../support/paced-cluster.ts';
import { PlannedCluster } from '../../support/planned-cluster.ts';

const draft = (spec) => ({
  ...unitDraft('web@.service', { replicas: 3, content: version(1), ...spec }),
  metadata: { name: 'web' },
});
const web = (spec = {}, machines?) => new PacedCluster(machines).apply(draft(spec));
const GLOBAL = { unitName: 'web.service', replicas: undefined, placement: { global: true } };
const OLDER = { agent: { features: [] } };
const READY = /^ready/;
const promote = (cluster, length = 7) =>
  cluster.annotate('web', PROMOTE, cluster.scheduling('web').revision.slice(0, length));

const failOn =
  (machine) =>
  (status, { spec }) =>
    spec.machine === machine && status.outcome === 'Ready'
      ? { ...status, outcome: 'Failed', activeState: 'failed' }
      : status;

describe('a canary', () => {
  const CANARY = { update: { canary: 1, progressDeadlineSeconds: 10 } };

  it.each([
    ['replicas', {}, {}],
    ['a global unit', GLOBAL, {}],
    ['a rename', {}, { unitName: 'next@.service' }],
    ['the rename of a global unit', GLOBAL, { unitName: 'next.service' }],
  ])('waits for its promotion, which is for that revision only: %s', (_, spec, edit) => {
    const cluster = web({ ...CANARY, ...spec }).edit('web', { ...edit, content: version(2) });
    expect(cluster.versions('web')).toEqual(['1', '1', '2']);
    expect(cluster.health('web')).toMatch(/^working AwaitingPromotion: 1\/3/);
    expect(promote(cluster, 6).events).toEqual([]);
    expect(promote(cluster).versions('web')).toEqual(['2', '2', '2']);
    expect(cluster.health('web')).toMatch(READY);
    expect(cluster.edit('web', { content: version(3) }).versions('web')).toEqual(['2', '2', '3']);
  });

  it.each(['move', 'fence'])(
    'is replaced by a canary, and any other %s instance by the last good revision',
    (onMachineLoss) => {
      const cluster = web({ ...CANARY, onMachineLoss }).edit('web', { content: version(2) });
      expect(cluster.machine('c', { lost: true }).versions('web')).toEqual(['1', '1', '2']);
      expect(cluster.edit('web', { replicas: 4 }).versions('web')).toEqual(['1', '1', '1', '2']);
      expect(cluster.machine('a', { lost: true }).versions('web')).toEqual(['1', '1', '1', '2']);
      expect(cluster.health('web')).toMatch(/AwaitingPromotion/);
    },
  );

  it('is not promoted by the loss of the others', () => {
    const cluster = web({ ...CANARY, ...GLOBAL }).edit('web', { content: version(2) });
    cluster.machine('b', { lost: true }).machine('c', { lost: true });
    expect(cluster.machine('b').machine('c').versions('web')).toEqual(['1', '1', '2']);
  });

  it("can be promoted although too few of a global unit's machines are live", () => {
    const cluster = web({ ...GLOBAL, update: { canary: 3 } }).machine('c', { lost: true });
    expect(cluster.edit('web', { content: version(2) }).health('web')).toMatch(/AwaitingPromotion: 2\/2/);
    expect(promote(cluster).health('web')).toMatch(READY);
  });

  it('holds up neither a restart nor a return to the last good revision', () => {
    const cluster = web({ update: { canary: 2 } }).edit('web', { content: version(2) });
    expect(cluster.annotate('web', RESTART, 'now').events).toHaveLength(6);
    expect(cluster.versions('web')).toEqual(['1', '2', '2']);
    expect(cluster.edit('web', { content: version(1) }).health('web')).toMatch(READY);
  });

  it('that fails is reverted', () => {
    const cluster = web({ update: { canary: 1, onFailure: 'revert' } }).edit('web', { content: version('bad') });
    expect([cluster.versions('web'), cluster.health('web')]).toEqual([
      ['1', '1', '1'],
      expect.stringMatching(/RolloutReverted/),
    ]);
  });
});

describe.each(['loaded', 'inactive'])('a Unit that is %s and then launched again', (desiredState) => {
  const stop = (cluster) => {
    const seen = new Set<string>();
    cluster.onStep = () => seen.add(cluster.health('web'));
    expect(cluster.edit('web', { desiredState }).health('web')).toMatch(READY);
    expect([cluster.where, [...seen].filter((each) => each.startsWith('stalled'))]).toEqual([[], []]);
    cluster.changeLeader();
    return cluster;
  };
  const LAUNCHED = { desiredState: 'launched' };

  it.each([{}, { canary: 1 }, { onFailure: 'revert' }, { paceCreate: true }])(
    'stays halted, on the last good revision: %o',
    (update) => {
      const cluster = stop(web({ update }).edit('web', { content: version('bad') })).edit('web', LAUNCHED);
      expect([cluster.versions('web'), cluster.health('web')]).toEqual([
        ['1', '1', '1'],
        expect.stringMatching(/^stalled Rollout/),
      ]);
    },
  );

  it('still awaits its promotion', () => {
    const cluster = stop(web({ update: { canary: 1 } }).edit('web', { content: version(2) })).edit('web', LAUNCHED);
    expect([cluster.versions('web'), cluster.health('web')]).toEqual([
      ['1', '1', '2'],
      expect.stringMatching(/AwaitingPromotion/),
    ]);
  });

  it.each([0, 1])('starts only its canary on a revision that the same edit mends, after canary: %i', (canary) => {
    const cluster = stop(web({ update: { canary, maxUnavailable: 2 } }).edit('web', { content: version('bad') }));
    cluster.edit('web', { ...LAUNCHED, content: version(2), update: { canary: 1 } });
    expect(cluster.versions('web')).toEqual(['1', '1', '2']);
  });
});

it("a timer's job waits for its promotion too", () => {
  const job = (name) => version(name, 'Type=oneshot\n# triggered');
  const cluster = web({ ...GLOBAL, desiredState: 'loaded', content: job(1), update: { canary: 1 } });
  expect(cluster.edit('web', { content: job(2) }).health('web')).toMatch(/^working AwaitingPromotion: 1\/3/);
  expect(promote(cluster).health('web')).toMatch(READY);
  expect(new Set(cluster.specs('web').map(({ revision }) => revision)).size).toBe(1);
});

describe('maxFailed', () => {
  it('passes over so many failures, and leaves the Unit not Ready', () => {
    const cluster = web({ update: { maxFailed: 1 } });
    cluster.tamper = (status, { spec }) =>
      spec.machine === 'a' && status.outcome === 'Ready'
        ? { ...status, outcome: 'Failed', activeState: 'failed' }
        : status;
    const stalledAt = new Set();
    cluster.onStep = () => cluster.health('web').startsWith('stalled') && stalledAt.add(cluster.versions('web').join());
    cluster.edit('web', { content: version(2) });
    expect([...stalledAt]).toEqual(['2,2,2']);
    expect(cluster.health('web')).toMatch(/^stalled Failed: web@1/);
  });

  describe('with one broken host', () => {
    const broken = (update, spec = GLOBAL) => {
      const cluster = web({ ...spec, update }, { a: {}, b: {}, c: {}, d: {} });
      cluster.tamper = failOn('a');
      return cluster.edit('web', { content: version(2) });
    };
    const elsewhere = (cluster) => cluster.versions('web').join('');

    it('lets an undo through', () => {
      expect(elsewhere(broken({ maxFailed: 1 }).edit('web', { content: version(1) }))).toBe('1111');
    });

    it('lets the last good revision advance', () => {
      const cluster = broken({ maxFailed: 1, onFailure: 'revert' }).edit('web', { content: version(3) });
      expect(elsewhere(cluster.edit('web', { content: version('bad') }))).toBe('3333');
    });

    it('lifts a halt once it is raised far enough', () => {
      const cluster = broken({});
      expect(cluster.health('web')).toMatch(/RolloutFailed/);
      expect(elsewhere(cluster.edit('web', { update: { maxFailed: 1 } }))).toBe('2222');
    });

    it('takes another canary', () => {
      const cluster = broken({ maxFailed: 1, canary: 1 });
      expect([elsewhere(cluster), cluster.health('web')]).toEqual([
        '1122',
        expect.stringMatching(/AwaitingPromotion: 1\/4/),
      ]);
    });
  });

  it('invites no promotion of a canary that has failed', () => {
    const cluster = web({ update: { canary: 1, maxFailed: 1 } });
    cluster.onStep = () => expect(cluster.health('web')).not.toMatch(/AwaitingPromotion/);
    expect(cluster.edit('web', { content: version('bad') }).health('web')).toMatch(/RolloutFailed/);
  });

  it('takes no revision for good that has failed everywhere', () => {
    const cluster = web({ update: { maxFailed: 3 } });
    const { lastGoodRevision } = cluster.scheduling('web');
    expect(cluster.edit('web', { content: version('bad') }).scheduling('web')).toMatchObject({ lastGoodRevision });
  });

  it('halts at one more', () => {
    const cluster = web({ replicas: 5, update: { maxFailed: 2 } }).edit('web', { content: version('bad') });
    expect([cluster.fewest('web'), cluster.health('web')]).toEqual([2, expect.stringMatching(/RolloutFailed/)]);
  });
});

describe('paceCreate', () => {
  const PACED = { update: { paceCreate: true } };

  it.each([
    ['replicas', {}],
    ['a global unit', GLOBAL],
  ])('halts a first start at a failure, until it is mended: %s', (_, spec) => {
    const cluster = web({ ...PACED, ...spec, content: version('bad') });
    expect([cluster.events.length, cluster.health('web')]).toEqual([
      1,
      expect.stringMatching(/^stalled RolloutFailed/),
    ]);
    cluster.edit('web', { content: version(2) });
    expect([cluster.largestStep('web'), cluster.health('web')]).toEqual([1, 'ready Running: 3/3 running']);
  });

  it('is not halted by an instance that had failed before', () => {
    const cluster = web(PACED);
    cluster.tamper = failOn('a');
    cluster.annotate('web', RESTART_INSTANCES, '1=x').tamper = (status) => status;
    cluster.edit('web', { replicas: 5 });
    expect([cluster.largestStep('web'), cluster.where.length]).toEqual([1, 5]);
    expect(cluster.health('web')).toMatch(/^stalled Failed: web@1/);
  });

  it('paces a scale-up, and a start after a stop or an unload', () => {
    const cluster = web(PACED);
    expect(cluster.edit('web', { replicas: 6 }).largestStep('web')).toBe(1);
    for (const desiredState of ['loaded', 'inactive']) {
      cluster.edit('web', { desiredState }).edit('web', { desiredState: 'launched' });
      expect([cluster.largestStep('web'), cluster.where.length]).toEqual([1, 6]);
    }
  });

  it.each(['move', 'fence'])('delays no failover of %s instances', (onMachineLoss) => {
    const cluster = web({ ...PACED, onMachineLoss }, { a: {} })
      .machine('b')
      .machine('a', { lost: true });
    expect([cluster.largestStep('web'), cluster.where.length]).toEqual([3, 3]);
  });

  it('delays no machine that joins a proven global unit, even beside a copy that is not well', () => {
    const cluster = web({ ...PACED, ...GLOBAL });
    cluster.tamper = (status, { spec }) => (spec.machine === 'd' ? undefined : status);
    expect(cluster.machine('d').machine('e').events).toEqual(['start web.service on e']);
  });
});

describe('paceDelete', () => {
  const PACED = { replicas: 6, update: { paceDelete: true, maxUnavailable: 2, progressDeadlineSeconds: 100 } };

  it.each([
    ['scaling down', (cluster) => cluster.edit('web', { replicas: 0 })],
    ['a stop', (cluster) => cluster.edit('web', { desiredState: 'loaded' })],
    ['an unload', (cluster) => cluster.edit('web', { desiredState: 'inactive' })],
    ['a deletion', (cluster) => cluster.delete('web')],
  ])('paces %s, under any leader', (_, act) => {
    const cluster = web(PACED);
    cluster.onStep = () => cluster.changeLeader();
    expect([act(cluster).largestStep('web'), cluster.where]).toEqual([2, []]);
    expect(act(web({ replicas: 6 })).largestStep('web')).toBe(6);
  });

  it('waits for a stop that hangs until the deadline, and not at all for a lost machine', () => {
    const cluster = web({ ...PACED, ...GLOBAL, update: { ...PACED.update, maxUnavailable: 1 } }).machine('a', {
      lost: true,
    });
    cluster.tamper = () => undefined;
    expect(cluster.delete('web').where).toHaveLength(1);
    expect(cluster.run().where).toEqual([]);
  });
});

describe('a reload', () => {
  const RELOADS = { update: { reload: true }, files: { conf: 'one' } };
  const reloads = ['1.service on a', '2.service on b', '3.service on c'].map((rest) => `reload web@${rest}`);

  it('follows new files and a request, one instance at a time', () => {
    const cluster = web({ ...RELOADS, update: { reload: true, minReadySeconds: 40 } });
    expect(cluster.edit('web', { files: { conf: 'two' } }).events).toEqual(reloads.slice(0, 2));
    cluster.run(200_000);
    expect(cluster.annotate('web', RELOAD, 'now').events).toEqual(reloads.slice(0, 2));
    expect([cluster.run().events, cluster.health('web')]).toEqual([reloads.slice(2), expect.stringMatching(READY)]);
  });

  it('that fails halts the rollout, or reverts it', () => {
    const cluster = web(RELOADS).edit('web', { files: { conf: 'bad' } });
    expect([cluster.events, cluster.health('web')]).toEqual([
      reloads.slice(0, 1),
      expect.stringMatching(/RolloutFailed.*its reload failed/),
    ]);
    expect(cluster.edit('web', { update: { reload: true, onFailure: 'revert' } }).events).toEqual(reloads.slice(0, 1));
  });

  it('that was only requested halts too, and a new request tries again', () => {
    const cluster = web({ replicas: 4, update: { maxUnavailable: 2 } });
    cluster.tamper = (status) =>
      status.reload === 'one' ? { ...status, outcome: 'Failed', reason: 'ReloadFailed' } : status;
    expect(cluster.annotate('web', RELOAD, 'one').events).toHaveLength(2);
    expect(cluster.health('web')).toMatch(/RolloutFailed/);
    expect(cluster.annotate('web', RELOAD, 'two').events).toHaveLength(4);
    expect(cluster.health('web')).toMatch(READY);
  });

  it('keeps the Unit from being Ready until it is answered', () => {
    const cluster = web({ replicas: 1 });
    cluster.tamper = (status) => ({ ...status, reload: undefined });
    expect(cluster.annotate('web', RELOAD, 'now').health('web')).toMatch(/^working/);
  });

  it('is ignored, with a warning, by a service that has no way to reload', () => {
    const cluster = web({ content: '[Service]\nExecStart=/bin/serve 1' }).annotate('web', RELOAD, 'now');
    expect([cluster.actions, cluster.health('web')]).toEqual([[], expect.stringMatching(READY)]);
    expect(cluster.warnings('web')).toContainEqual(expect.stringMatching(/reload request is ignored/));
  });

  it('waits for an older agent, which a restart does not', () => {
    const cluster = web({ ...RELOADS, replicas: 1 }, { a: OLDER });
    for (const ask of [
      () => cluster.annotate('web', RELOAD, 'now'),
      () => cluster.edit('web', { files: { conf: 'two' } }),
    ]) {
      expect([ask().actions, cluster.health('web')]).toEqual([[], expect.stringMatching(/UnsupportedFeature/)]);
    }
    expect(cluster.edit('web', { content: version(2) }).health('web')).toMatch(READY);
  });
});

it('a template for a socket goes only to an agent that knows of such', () => {
  const cluster = web(
    { replicas: undefined, desiredState: 'loaded', placement: { global: true } },
    { a: OLDER, b: {} },
  );
  expect(cluster.specs('web')).toMatchObject([{ machine: 'b', unitName: 'web@.service' }]);
  expect(cluster.health('web')).toContain('a lacks an agent that supports templates for sockets');
});

describe('a stop', () => {
  const stops = (cluster) => cluster.specs('web').map(({ stop }) => stop);

  it.each(['move', 'fence'])('stays with a %s instance through a move, until it is launched', (onMachineLoss) => {
    const cluster = web({ replicas: 1, onMachineLoss }).edit('web', { desiredState: 'loaded' });
    const [token] = stops(cluster);
    expect(token).toBeDefined();
    expect(cluster.machine('a', { drain: true }).specs('web')).toMatchObject([{ machine: 'b', stop: token }]);
    expect(stops(cluster.edit('web', { desiredState: 'launched' }))).toEqual([undefined]);
  });

  it('is not what waiting for a dependency is', () => {
    expect(web({ replicas: 1, dependsOn: ['absent'] }).specs('web')).toMatchObject([
      { desiredState: 'loaded', stop: undefined },
    ]);
  });

  it('ends what a trigger has started once for each value, and no later instance', () => {
    const cluster = web({ replicas: 1, desiredState: 'loaded' }).trigger();
    expect(cluster.annotate('web', STOP, 'one').events).toEqual(['stop web@1.service on a']);
    expect(stops(cluster.edit('web', { replicas: 2 }))).toEqual(['one', undefined]);
    cluster.changeLeader();
    expect(cluster.trigger().where).toHaveLength(2);
    expect(cluster.annotate('web', STOP, 'two').where).toEqual([]);
  });

  it('keeps the Unit from being Ready until it is answered', () => {
    const cluster = web({ replicas: 1, desiredState: 'loaded' });
    cluster.tamper = (status) => ({ ...status, stop: undefined });
    expect(cluster.annotate('web', STOP, 'now').health('web')).toMatch(/^working/);
  });

  it('is refused in words by an older agent', () => {
    const cluster = web({ replicas: 1, desiredState: 'loaded' }, { a: OLDER }).trigger();
    expect(cluster.annotate('web', STOP, 'now').health('web')).toMatch(/UnsupportedFeature/);
  });

  it('that cannot be made is told', () => {
    const cluster = web();
    cluster.tamper = (status) => ({ ...status, outcome: 'Pending', reason: 'CannotStop', message: 'it is busy' });
    for (const desiredState of ['loaded', 'inactive'])
      expect(cluster.edit('web', { desiredState }).health('web')).toMatch(/^working CannotStop: .*on a: it is busy/);
  });
});

describe('a restart of one instance', () => {
  const starts = ({ events }) =>
    events.filter((event) => event.startsWith('start')).map((event) => /@(\d)/.exec(event)[1]);

  it.each([
    ['service', ''],
    ['job', 'Type=oneshot'],
  ])('restarts that %s once, whatever becomes of the entry', (_, more) => {
    const cluster = web({ content: version(1, more) });
    expect(starts(cluster.annotate('web', RESTART_INSTANCES, '2=x'))).toEqual(['2']);
    expect(starts(cluster.annotate('web', RESTART, 'all'))).toEqual(['1', '2', '3']);
    expect(starts(cluster.annotate('web', RESTART_INSTANCES, '2=x,3=y'))).toEqual(['3']);
    expect(starts(cluster.annotate('web', RESTART_INSTANCES, ''))).toEqual([]);
    expect(starts(cluster.annotate('web', RESTART_INSTANCES, '2=x'))).toEqual([]);
    expect(starts(cluster.annotate('web', RESTART, ''))).toEqual([]);
    expect(cluster.health('web')).toMatch(READY);
  });

  it('keeps to the budget, and the Unit is Ready only after the last', () => {
    const cluster = web();
    cluster.onStep = () => READY.test(cluster.health('web')) && expect(cluster.events).toHaveLength(4);
    expect(cluster.annotate('web', RESTART_INSTANCES, '1=x,2=x').fewest('web')).toBe(2);
  });

  it('does not take up a halted rollout', () => {
    const cluster = web({ update: { maxUnavailable: 2 }, replicas: 4 }).edit('web', { content: version('bad') });
    expect(starts(cluster.annotate('web', RESTART_INSTANCES, '1=x'))).toEqual(['1']);
    expect(cluster.health('web')).toMatch(/RolloutFailed/);
  });

  it("names a global unit's copy by its machine", () => {
    expect(web(GLOBAL).annotate('web', RESTART_INSTANCES, 'b=x').events).toEqual([
      'stop web.service on b',
      'start web.service on b',
    ]);
  });
});

it('the history has the last ten revisions, stored even if none ran, and one that returns moves to the end', () => {
  const cluster = web({ desiredState: 'inactive' });
  for (const name of [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 5]) cluster.edit('web', { content: version(name) });
  const { history } = cluster.scheduling('web');
  expect(history.map(({ number }) => number)).toEqual([3, 4, 6, 7, 8, 9, 10, 11, 12, 13]);
  expect(cluster.state.revisions.get(history.at(-1).revision).spec.content).toBe(version(5));
});

it.each([
  ['a rename', { paceCreate: true, paceDelete: true }, 3],
  ['a rename with a canary', { canary: 1 }, 1],
])('a dry run of %s comes to rest where the rollout does', (_, update, renamed) => {
  const cluster = PlannedCluster.of({ a: { agent: { features: FEATURES } }, b: { agent: { features: FEATURES } } });
  const requested = { name: 'web', annotations: { [RELOAD]: 'one', [RESTART_INSTANCES]: '1=one' } };
  cluster.apply(draft({ update, onMachineLoss: 'wait' }));
  const machines = Object.values(cluster.where).sort();
  cluster.apply({ ...draft({ update, onMachineLoss: 'wait', unitName: 'next@.service' }), metadata: requested });
  expect(Object.keys(cluster.where).filter((name) => name.startsWith('next'))).toHaveLength(renamed);
  expect(Object.values(cluster.where).sort()).toEqual(machines);
  expect(cluster.report('web.service').health.reason).toBe(update.canary ? 'AwaitingPromotion' : 'Running');
});
