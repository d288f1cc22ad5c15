import { describe, expect, it } from 'vitest';
import { RESTART, RESTART_INSTANCES } from '../../../src/crd/annotations.ts';
import { unitDraft } from '../../support/objects.ts';
import { PacedCluster, version } from '../../support/paced-cluster.ts';

const named = (name, unitName, spec = {}) => ({
  ...unitDraft(unitName, { content: version(1), ...spec }),
  metadata: { name },
});
const web = (spec = {}, machines?) =>
  new PacedCluster(machines).apply(named('web', 'web@.service', { replicas: 3, ...spec }));
const daemon = (spec = {}) =>
  new PacedCluster().apply(named('web', 'web.service', { placement: { global: true }, ...spec }));
const on = (key, ...hosts) => ({ placement: { global: true, machineMetadata: { [key]: hosts } } });
const READY = /^ready/;

describe('the rules of a global unit', () => {
  it('stop nothing if they match no machine, under a new leader too, until they are mended', () => {
    const cluster = daemon(on('host', 'a', 'b', 'c')).edit('web', on('hots', 'a', 'b', 'c'));
    expect(cluster.events).toEqual([]);
    expect(cluster.health('web')).toMatch(/^working Unschedulable: .*lacks hots=/);
    cluster.changeLeader();
    expect(cluster.run().events).toEqual([]);
    expect(cluster.edit('web', on('host', 'a', 'b', 'c')).health('web')).toBe('ready Running: 3/3 running');
  });

  it('stop nothing if they conflict with what every machine runs', () => {
    const cluster = daemon().apply(named('log', 'log.service', { placement: { global: true } }));
    expect(cluster.edit('web', { placement: { global: true, conflicts: ['*'] } }).events).toEqual([]);
  });

  it('are narrowed one machine at a time, once a copy that stays has proved the new revision', () => {
    const cluster = daemon().edit('web', { ...on('host', 'c'), content: version(2) });
    expect(cluster.largestStep('web')).toBe(1);
    expect([cluster.where, cluster.versions('web')]).toEqual([['web.service on c'], ['2']]);
    expect(cluster.health('web')).toMatch(READY);
  });

  it('stop nothing if they match no machine, whatever maxUnavailable is, unless there is one copy', () => {
    const cluster = daemon({ update: { maxUnavailable: '100%' } }).edit('web', on('hots', 'a'));
    expect([cluster.events, cluster.health('web')]).toEqual([[], expect.stringMatching(/^working Unschedulable/)]);
    expect(daemon(on('host', 'a')).edit('web', on('hots', 'a')).where).toEqual([]);
  });

  it.each([
    ['narrowed', on('host', 'c'), 'halt', 2],
    ['narrowed', on('host', 'c'), 'revert', 3],
    ['dropped', { placement: {} }, 'halt', 2],
    ['dropped', { placement: {} }, 'revert', 3],
  ])('remove no copy if they are %s together with a revision that fails (%#)', (_, fields, onFailure, left) => {
    const cluster = daemon({ update: { onFailure } }).edit('web', { ...fields, content: version('bad') });
    expect([cluster.fewest('web'), cluster.where.length, cluster.health('web')]).toEqual([
      2,
      left,
      expect.stringMatching(/^stalled Rollout/),
    ]);
    cluster.changeLeader();
    expect(cluster.edit('web', { content: version('bad too') }).fewest('web')).toBe(2);
    cluster.edit('web', { content: version(2) });
    expect([cluster.versions('web'), cluster.health('web')]).toEqual([['2'], expect.stringMatching(READY)]);
  });

  it('still take a copy off a machine whose metadata changes while a rollout is halted', () => {
    const cluster = daemon({ ...on('host', 'a', 'b', 'c'), update: { onFailure: 'revert' } }).edit('web', {
      content: version('bad'),
    });
    expect(cluster.machine('c', { metadata: {} }).where).toHaveLength(2);
  });

  it('wait for followers that a mistake of their own holds on the machine', () => {
    const side = (placement) =>
      named('side', 'side@.service', { replicas: 3, placement: { machineOf: ['web.service'], ...placement } });
    const cluster = daemon()
      .apply(side({}))
      .apply(side({ machineID: 'nowhere' }));
    expect(cluster.edit('web', { placement: {} }).fewest('side')).toBe(2);
    cluster.apply(side({}));
    expect([cluster.health('web'), cluster.health('side')]).toEqual(Array(2).fill(expect.stringMatching(READY)));
  });

  it('still take the last copies off machines whose metadata changes', () => {
    const cluster = daemon(on('host', 'a', 'b'));
    cluster.machine('a', { metadata: {} }).machine('b', { metadata: {} });
    expect([cluster.where, cluster.health('web')]).toEqual([[], expect.stringMatching(/^ready NoMatchingMachine/)]);
  });
});

it('a drain waits for a follower that a mistake of its own keeps from going along', () => {
  const side = (placement) =>
    named('side', 'side@.service', { replicas: 3, placement: { machineOf: ['web@%i.service'], ...placement } });
  const cluster = web()
    .apply(side({}))
    .apply(side({ machineID: 'nowhere' }));
  expect(cluster.machine('b', { drain: true }).fewest('side')).toBe(2);
  expect(cluster.scheduling('web').pending[0].reason).toMatch(/^waits for its follower side@2.service to leave b/);
  expect(cluster.apply(side({})).where.filter((each) => each.endsWith(' b'))).toEqual([]);
});

describe('a change of placement.global', () => {
  it('to other and more instances counts every old copy', () => {
    const cluster = web({ replicas: undefined, instances: ['x'], placement: { global: true } });
    expect(
      cluster.edit('web', { instances: undefined, replicas: 3, placement: { conflicts: ['web@*'] } }).fewest('web'),
    ).toBe(2);
  });

  it.each([
    ['to global', () => web().edit('web', on('hots', 'a'))],
    ['from global', () => daemon().edit('web', { placement: { machineMetadata: { hots: ['a'] } } })],
    ['with a claim', () => web().edit('web', { placement: { global: true }, resources: { memory: '1Ti' } })],
    ['with machineOf', () => daemon().edit('web', { placement: { machineOf: ['nothing.service'] } })],
  ])('%s stops nothing if no machine would take it', (_, edit) => {
    const cluster = edit();
    expect([cluster.events, cluster.health('web')]).toEqual([[], expect.stringMatching(/^working/)]);
  });

  it('stops at the first of the old copies if the new ones fail', () => {
    const cluster = web().edit('web', { placement: { global: true }, content: version('bad') });
    expect(cluster.fewest('web')).toBeGreaterThanOrEqual(2);
  });

  it('completes although the old copies hold the port that the instances need', () => {
    const cluster = web({ ports: [{ name: 'http', port: 80 }], placement: { global: true } });
    cluster.edit('web', { placement: {} });
    expect([cluster.fewest('web'), cluster.health('web')]).toEqual([2, 'ready Running: 3/3 running']);
  });

  it('completes in both directions', () => {
    const cluster = web().edit('web', { placement: { global: true } });
    expect(cluster.health('web')).toBe('ready Running: 9/9 running');
    expect(cluster.edit('web', { placement: {} }).health('web')).toBe('ready Running: 3/3 running');
    expect([cluster.largestStep('web'), cluster.where.length]).toEqual([1, 3]);
  });
});

it.each([
  ['resources', { resources: { memory: '1Ti' } }],
  ['machineOf', { placement: { machineOf: ['nothing.service'] } }],
  ['a selector', { placement: { machineID: 'nowhere' } }],
  ['dependsOn', { dependsOn: ['nothing'], content: version(2) }],
  ['conflicts', { placement: { conflicts: ['*'] } }],
  ['ports', { ports: [{ name: 'http', port: 80 }] }],
])('a mistake in %s takes down no more than maxUnavailable', (_, fields) => {
  const cluster = web({ replicas: 6 }).edit('web', fields);
  expect(cluster.fewest('web')).toBeGreaterThanOrEqual(5);
  expect(cluster.health('web')).not.toMatch(READY);
});

describe('a new name', () => {
  const WBE = { unitName: 'wbe@.service' };
  const inTurn = ['1.service on a', '2.service on b', '3.service on c'].flatMap((rest) => [
    `stop web@${rest}`,
    `start wbe@${rest}`,
  ]);

  it.each(['move', 'fence', 'wait'])('replaces each %s instance in turn, on its machine', (onMachineLoss) => {
    const cluster = web({ onMachineLoss, placement: { conflicts: ['w*@*'] }, ports: [{ name: 'http', port: 80 }] });
    cluster.machine('d');
    expect(cluster.edit('web', WBE).events).toEqual(inTurn);
    expect([cluster.health('web'), cluster.scheduling('web').inTransit]).toEqual([
      'ready Running: 3/3 running',
      undefined,
    ]);
  });

  it('waits for an instance that a scale-down is still stopping under the old name', () => {
    const cluster = web();
    cluster.tamper = (status) => (status.outcome === 'Unloaded' ? undefined : status);
    cluster.edit('web', { replicas: 2 }).edit('web', { ...WBE, replicas: 3 });
    expect(cluster.specs('web').map(({ unitName }) => unitName)).not.toContain('wbe@3.service');
    cluster.tamper = (status) => status;
    expect(cluster.run().health('web')).toBe('ready Running: 3/3 running');
  });

  it('does so although the leader changes at every step', () => {
    const cluster = web({ onMachineLoss: 'wait', update: { minReadySeconds: 0 } })
      .machine('b', { unschedulable: true })
      .machine('d');
    cluster.onStep = () => cluster.changeLeader();
    expect(cluster.edit('web', WBE).events).toEqual(inTurn);
  });

  it.each([
    ['another template', { replicas: 3 }, WBE],
    [
      'another template and other instances',
      { replicas: 3 },
      { ...WBE, replicas: undefined, instances: ['p', 'q', 'r'] },
    ],
    ['a plain name', { replicas: 3 }, { unitName: 'web.service', replicas: undefined }],
    [
      'a global unit',
      { unitName: 'web.service', replicas: undefined, placement: { global: true } },
      { unitName: 'wbe.service' },
    ],
  ])('halts at a failure, and heals when it is changed back: %s', (_, before, after) => {
    const cluster = web({ ...before, update: { onFailure: 'halt' } });
    const { where } = cluster;
    cluster.edit('web', { ...after, content: version('bad') });
    expect([cluster.fewest('web'), cluster.health('web')]).toEqual([
      2,
      expect.stringMatching(/^stalled RolloutFailed/),
    ]);
    cluster.edit('web', { unitName: 'web@.service', instances: undefined, ...before, content: version(1) });
    expect([cluster.fewest('web'), cluster.where]).toEqual([2, where]);
    expect(cluster.health('web')).toMatch(READY);

    cluster.edit('web', after);
    expect(cluster.largestStep('web')).toBe(1);
    expect(cluster.where.filter((each) => where.includes(each))).toEqual([]);
    expect(cluster.health('web')).toMatch(READY);
  });

  it('does not wait for the room of instances that it leaves over', () => {
    const cluster = web({ replicas: 6 });
    cluster.edit('web', { ...WBE, replicas: 3, placement: { conflicts: ['w*'] } });
    expect(cluster.fewest('web')).toBeGreaterThanOrEqual(2);
    expect(cluster.health('web')).toBe('ready Running: 3/3 running');
  });

  it('is no obstacle to scaling down at once', () => {
    expect(web({ replicas: 6 }).edit('web', { replicas: 2 }).largestStep('web')).toBe(4);
  });

  it.each(['move', 'fence'])('fails a %s instance over under its old name while it is halted', (onMachineLoss) => {
    const cluster = web({ onMachineLoss }).edit('web', { ...WBE, content: version('bad') });
    expect(cluster.machine('c', { lost: true }).events).toEqual([expect.stringMatching(/^start web@3/)]);
    expect(cluster.versions('web')).toEqual(['1', '1']);
  });

  it("waits for a wait instance's lost machine", () => {
    const cluster = web({ replicas: 1, onMachineLoss: 'wait' }).machine('a', { lost: true });
    expect(cluster.edit('web', WBE).actions).toEqual([]);
    expect(cluster.machine('a').events).toEqual(inTurn.slice(0, 2));
  });

  it('starts nothing while the old copy may run on a machine that was lost in its stop', () => {
    const cluster = web({ replicas: 1, onMachineLoss: 'wait' });
    cluster.tamper = () => undefined;
    cluster.edit('web', WBE).machine('a', { lost: true });
    expect([cluster.actions, cluster.health('web')]).toEqual([[], expect.stringMatching(/MachineLost/)]);
    cluster.tamper = (status) => status;
    expect(cluster.machine('a').where).toEqual(['wbe@1.service on a']);
  });

  it('takes a follower along that names it, and is refused while one names the old', () => {
    const follower = (target) => named('side', 'side@.service', { replicas: 3, placement: { machineOf: [target] } });
    const cluster = web().apply(follower('web@%i.service'));
    expect(cluster.edit('web', WBE).events).toEqual([]);
    expect(cluster.health('web')).toMatch(/^stalled RenameRefused: .*side follows the old name/);
    expect(cluster.apply(follower('wbe@%i.service')).events).toEqual(inTurn);
    expect([cluster.health('web'), cluster.health('side')]).toEqual(Array(2).fill('ready Running: 3/3 running'));
  });

  it.each([
    ['together with a change of global', { ...WBE, placement: { global: true } }],
    ['if a wait instance could not stay', { ...WBE, onMachineLoss: 'wait' }],
  ])('is refused %s', (_, fields) => {
    const cluster = web().apply(named('shy', 'shy.service', { placement: { global: true, conflicts: ['wbe@*'] } }));
    expect(cluster.edit('web', fields).events).toEqual([]);
    expect(cluster.health('web')).toMatch(/^stalled RenameRefused/);
  });

  it.each([
    ['a global unit', () => daemon().edit('web', { unitName: 'web@.service' })],
    ['replicas', () => web().edit('web', { ...WBE, replicas: undefined })],
  ])('is refused if it leaves no instances, unless that is asked for: %s', (_, edit) => {
    const cluster = edit();
    expect([cluster.events, cluster.health('web')]).toEqual([[], expect.stringMatching(/^stalled RenameRefused/)]);
    expect(cluster.edit('web', { replicas: 0 }).where).toEqual([]);
  });

  it.each(['loaded', 'inactive'])('that is refused does not keep the Unit from being %s', (desiredState) => {
    const cluster = web().edit('web', { ...WBE, placement: { global: true } });
    expect(cluster.edit('web', { desiredState }).where).toEqual([]);
    expect(cluster.edit('web', { desiredState: 'launched', placement: {} }).health('web')).toMatch(/Running: 3\/3/);
  });

  it('stops nothing if an older Unit has it', () => {
    const cluster = web().apply(named('other', 'wbe@.service', { replicas: 3 }));
    expect(cluster.edit('web', WBE).events).toEqual([]);
    expect(cluster.health('web')).toMatch(/^stalled NameTaken/);
  });

  it('waits for a restart request under the manual strategy', () => {
    const cluster = web({ update: { strategy: 'manual' } });
    expect(cluster.edit('web', WBE).events).toEqual([]);
    expect(cluster.annotate('web', RESTART, 'now').events).toEqual(inTurn);
  });

  it('runs a job once more', () => {
    const cluster = web({ replicas: 1, content: version(1, 'Type=oneshot') });
    expect(cluster.edit('web', WBE).events).toEqual(['start wbe@1.service on a']);
    expect(cluster.health('web')).toMatch(/^ready Succeeded/);
  });
});

describe('other instances of one template', () => {
  const listed = (spec = {}) => web({ replicas: undefined, instances: ['x', 'y', 'z'], ...spec });
  const names = ({ where }) => where.map((each) => /@(\w+)/.exec(each)[1]).join('');
  const failing = (cluster, pattern) => {
    cluster.tamper = (status, { spec }) =>
      pattern.test(spec.unitName) && status.outcome === 'Ready'
        ? { ...status, outcome: 'Failed', activeState: 'failed' }
        : status;
    return cluster;
  };
  const APART = { placement: { conflicts: ['web@*'] } };
  const PORT = { ports: [{ name: 'http', port: 80 }] };

  it.each([
    ['under the manual strategy', () => listed({ update: { strategy: 'manual' } }), 'wxy'],
    ["if the old one's machine is lost", () => listed({ onMachineLoss: 'wait' }).machine('c', { lost: true }), 'wxy'],
    ["if another's is", () => listed({ onMachineLoss: 'wait' }).machine('a', { lost: true }), 'wy'],
    ['if another has failed', () => failing(listed(), /@x/).annotate('web', RESTART, 'now'), 'wxy'],
    ['if it needs the place of the old one too', () => listed({ ...APART }).machine('a', { lost: true }), 'wy'],
  ])('start on their own %s', (_, before, after) => {
    expect(names(before().edit('web', { instances: ['w', 'x', 'y'] }))).toBe(after);
  });

  it('go where their own rules say, although they wait for their machines', () => {
    const placement = { machineMetadata: { host: ['%i'] } };
    const cluster = listed({ instances: ['a', 'b'], onMachineLoss: 'wait', placement });
    expect(cluster.edit('web', { instances: ['a', 'c'] }).where).toEqual(['web@a.service on a', 'web@c.service on c']);
  });

  it.each([
    ['with room for all', {}, 3],
    ['with Conflicts', APART, 2],
    ['with a port', PORT, 2],
    ['on every machine', { placement: { global: true } }, 9],
  ])('take over in turn %s, under any leader', (_, spec, fewest) => {
    const cluster = listed({ ...spec, update: { minReadySeconds: 0 } });
    cluster.onStep = () => cluster.changeLeader();
    cluster.edit('web', { instances: undefined, replicas: 3 });
    expect([cluster.fewest('web'), cluster.health('web')]).toEqual([fewest, expect.stringMatching(READY)]);
    expect(names(cluster)).toMatch(/^1+2+3+$/);
  });

  it.each([
    ['fail', { content: version('bad') }],
    ['find no machine', { placement: { machineID: 'nowhere' } }],
    ['find no machine, and are many', { placement: { machineID: 'nowhere' }, instances: [...'abcdef'] }],
  ])('leave the old ones running if they %s, and the old list heals the Unit', (_, fields) => {
    const cluster = listed().edit('web', { instances: ['p', 'q', 'r'], ...fields });
    expect([cluster.fewest('web'), READY.test(cluster.health('web'))]).toEqual([2, false]);
    cluster.edit('web', { instances: ['x', 'y', 'z'], content: version(1), placement: {} });
    expect([cluster.fewest('web'), names(cluster), READY.test(cluster.health('web'))]).toEqual([2, 'xyz', true]);
  });

  it('push out no old one while another old one has no place', () => {
    const cluster = listed({ ...PORT, instances: [...'wxyz'] });
    const before = cluster.where;
    expect(before).toHaveLength(3);
    expect(cluster.edit('web', { instances: [...'pqrs'] }).where).toEqual(before);
    expect(names(cluster.edit('web', { update: { maxUnavailable: 2 } }))).toMatch(/^[p-s]{3}$/);
  });

  it('do not hold up a stop', () => {
    const cluster = listed().edit('web', { instances: ['p', 'q', 'r'], content: version('bad') });
    expect(cluster.edit('web', { desiredState: 'loaded' }).where).toEqual([]);
  });

  it('are not what a shorter list is, whatever state the rest is in', () => {
    const cluster = failing(listed({ instances: [...'vwxyz'], update: { maxUnavailable: 1 } }), /@[vw]/);
    cluster.annotate('web', RESTART_INSTANCES, 'v=1').edit('web', { instances: ['v', 'w'] });
    expect([cluster.largestStep('web'), names(cluster)]).toEqual([3, 'vw']);
  });
});

describe('a new loss policy', () => {
  it.each([
    ['fence', {}, { onMachineLoss: 'fence' }, 'fenceGraceSeconds'],
    ['persistent', { onMachineLoss: 'wait' }, { persistent: true }, 'persistent'],
    ['fence, signed', { signature: 'one' }, { onMachineLoss: 'fence', signature: 'two' }, 'fenceGraceSeconds'],
  ])('reaches one instance at a time, and the Unit is Ready only then: %s', (_, before, after, field) => {
    const cluster = web(before);
    const [{ revision: old }] = cluster.specs('web');
    const seen: [number, boolean][] = [];
    cluster.onStep = () => {
      const specs = cluster.specs('web');
      if (after.signature) for (const spec of specs) expect(spec.revision !== old).toBe(field in spec && !!spec[field]);
      seen.push([specs.filter((spec) => spec[field]).length, READY.test(cluster.health('web'))]);
    };
    cluster.edit('web', after);
    for (const count of [1, 2]) expect(seen.filter(([each]) => each === count).length).toBeGreaterThanOrEqual(8);
    expect([...new Set(seen.filter(([, ready]) => ready).map(([count]) => count))]).toEqual([3]);
  });
});

describe("a trigger's service", () => {
  const content = (name) => version(name, '# triggered');
  const echo = (update = {}) => daemon({ desiredState: 'loaded', content: content(1), update });

  it('halts at the first machine where it fails, or goes back', () => {
    const cluster = echo()
      .trigger()
      .edit('web', { content: content('bad') });
    expect([cluster.fewest('web'), cluster.health('web')]).toEqual([
      2,
      expect.stringMatching(/^stalled RolloutFailed/),
    ]);
    cluster.edit('web', { update: { onFailure: 'revert' } });
    expect(new Set(cluster.specs('web').map(({ revision }) => revision))).toEqual(
      new Set([cluster.scheduling('web').lastGoodRevision]),
    );
  });

  it('proves itself for minReadySeconds if it runs, and waits as long for a client if it is idle', () => {
    const edit = (cluster) => cluster.edit('web', { content: content(2) }).actions.length;
    expect([edit(echo({ minReadySeconds: 100 }).trigger().run(200_000)), edit(echo({ minReadySeconds: 100 }))]).toEqual(
      [1, 1],
    );
    expect(edit(echo({ minReadySeconds: 5 }))).toBe(3);
  });

  it('is unlike a stopped one, whose new revision is not taken for good', () => {
    const cluster = web().edit('web', { desiredState: 'loaded' });
    const { lastGoodRevision } = cluster.scheduling('web');
    expect(cluster.edit('web', { content: version('bad') }).health('web')).toMatch(READY);
    expect(cluster.scheduling('web').lastGoodRevision).toBe(lastGoodRevision);
  });
});

describe('a restart that takes other units along', () => {
  const tied = (name, to, spec = {}) =>
    named(name, `${name}@.service`, { replicas: 3, content: version(1, `[Unit]\nPartOf=${to}`), ...spec });
  const base = (spec = {}) => daemon({ update: { maxUnavailable: '100%' }, ...spec });

  it("keeps to their Unit's pace", () => {
    const cluster = base().apply(tied('side', 'web.service'));
    expect(cluster.edit('web', { content: version(2) }).fewest('web')).toBe(2);
    expect(cluster.versions('web')).toEqual(['2', '2', '2']);
    expect(cluster.annotate('web', RESTART, 'now').fewest('web')).toBe(2);
  });

  it('does so through a unit in between', () => {
    const middle = named('middle', 'middle.service', {
      content: version(1, '[Unit]\nBindsTo=web.service'),
      placement: { global: true },
      update: { maxUnavailable: 3 },
    });
    const cluster = base().apply(middle, tied('side', 'middle.service'));
    expect(cluster.edit('web', { content: version(2) }).fewest('web')).toBe(2);
  });

  it("counts a socket's service", () => {
    const socket = (port) =>
      named('socket', 'web.socket', {
        content: `[Socket]\nListenStream=${port}`,
        placement: { global: true },
        update: { maxUnavailable: 3 },
      });
    expect(daemon().apply(socket(1)).apply(socket(2)).fewest('socket')).toBe(2);
  });

  it('is not made if one machine has too many of them, until the cure is applied', () => {
    const cluster = base().apply(tied('side', 'web.service', { replicas: 6 }));
    expect(cluster.edit('web', { content: version(2) }).events).toEqual([]);
    expect(cluster.health('web')).toMatch(
      /WouldDisrupt: .*2 instances of the Unit side; raise its maxUnavailable to 2/,
    );
    expect(cluster.edit('side', { update: { maxUnavailable: 2 } }).versions('web')).toEqual(['2', '2', '2']);
  });

  it('completes when two Units that are tied to each other are edited together', () => {
    const pair = (n) => [
      named('web', 'web.service', { placement: { global: true }, content: version(n, '[Unit]\nPartOf=side.service') }),
      named('side', 'side.service', { placement: { global: true }, content: version(n, '[Unit]\nPartOf=web.service') }),
    ];
    const cluster = new PacedCluster().apply(...pair(1)).apply(...pair(2));
    expect([cluster.fewest('web'), cluster.fewest('side')]).toEqual([2, 2]);
    expect([...cluster.versions('web'), ...cluster.versions('side')]).toEqual(Array(6).fill('2'));
  });

  it('charges nobody for a change that disturbs nothing, unless the agent restarts for it', () => {
    const slice = (limit) =>
      named('app', 'app.slice', { content: `[Slice]\nTasksMax=${limit}`, placement: { global: true } });
    const edited = (agent) =>
      new PacedCluster({ a: { agent } }).apply(slice(1), tied('side', 'app.slice')).apply(slice(2));
    expect(edited({ features: ['changes'] }).health('app')).toMatch(READY);
    expect(edited({ features: [] }).health('app')).toMatch(/WouldDisrupt/);
  });
});
