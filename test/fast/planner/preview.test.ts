import { describe, expect, test } from 'vitest';
import { RELOAD, STOP } from '../../../src/crd/annotations.ts';
import { AssignmentKind } from '../../../src/crd/assignment.ts';
import { FEATURES } from '../../../src/crd/features.ts';
import { draft } from '../../../src/crd/resource.ts';
import { RevisionKind } from '../../../src/crd/revision.ts';
import { summarizeEdit } from '../../../src/planner/preview/edit-summary.ts';
import { plan } from '../../../src/planner/preview/library.ts';
import { offlineCluster, preview } from '../../../src/planner/preview/preview.ts';
import { compileUnit } from '../../../src/unit/compile.ts';
import { machineDraft, SERVICE, unitDraft } from '../../support/objects.ts';
import { machineObjects, PlannedCluster, stored } from '../../support/planned-cluster.ts';

const EDITED = `${SERVICE}Nice=1\n`;
const JOB = '[Service]\nType=oneshot\nExecStart=/bin/true\n';
const web = (spec) => unitDraft('web.service', spec);

/** What `plan` says of an edit. `runs` is the spec that the process was started from. */
function actionsOf(before, edit, { activeState = 'active', runs = before } = {}) {
  const [installed, running] = [before, runs].map((spec) => compileUnit(web(spec)));
  const { desiredState = 'launched' } = before;
  const spec = { machine: 'a', unit: 'web', unitName: 'web.service', desiredState, onMachineLoss: 'move' };
  const staged = runs !== before || undefined;
  const assignment = stored(
    draft(AssignmentKind, { name: 'web.0' }, { ...spec, revision: installed.revisionName, staged }),
  );
  const status = { observedGeneration: assignment.metadata.generation, bootID: 'boot', outcome: 'Ready', activeState };
  const objects = [
    ...machineObjects('a'),
    stored(web(before)),
    ...[installed, running].map(({ revisionName, revision }) =>
      stored(draft(RevisionKind, { name: revisionName }, revision)),
    ),
    { ...assignment, status: { ...status, revision: running.revisionName } },
  ];
  return preview(objects, { put: [web({ ...before, ...edit })] }).changes.map(({ action }) => action);
}

const loaded = { desiredState: 'loaded' };
const manual = { update: { strategy: 'manual' } };

test.each([
  ['a new setting restarts', {}, { content: EDITED }, {}, 'restart'],
  ['a comment does not', {}, { content: `# note\n${SERVICE}` }, {}, 'update'],
  ['a staged revision does not', manual, { content: EDITED }, {}, 'update'],
  ['giving up the staging does', { ...manual, content: EDITED }, { update: {} }, { runs: {} }, 'restart'],
  ['a service that its trigger started restarts', loaded, { content: EDITED }, {}, 'restart'],
  ['one that is idle does not', loaded, { content: EDITED }, { activeState: 'inactive' }, 'update'],
  ['a triggered job is left to finish', { ...loaded, content: JOB }, { content: `${JOB}Nice=1\n` }, {}, 'update'],
])('%s', (_, before, edit, host, action) => {
  expect(actionsOf(before, edit, host)).toEqual([action]);
});

const changesOn = (...args: Parameters<typeof planOn>) => planOn(...args).changes;

/** What `plan` says of these edits, on one machine where `units` run. */
function planOn(units, edits, features = FEATURES, active: string[] = [], predict = preview) {
  const machine = machineObjects('a', { agent: { features } });
  const cluster = new PlannedCluster(machine);
  cluster.apply(...units);
  const { state } = cluster.dryRun;
  const objects = [
    ...machine,
    ...units.map(({ metadata }) => state.units.get(metadata.name).object),
    ...units
      .map(compileUnit)
      .map(({ revisionName: name, revision }) => stored(draft(RevisionKind, { name }, revision))),
    ...[...state.assignments()].map(({ assignment, spec }) => ({
      ...assignment,
      status: { ...assignment.status, ...(active.includes(spec.unitName) && { activeState: 'active' }) },
    })),
  ];
  return predict(objects, { put: edits });
}

describe('by unit type', () => {
  const RELOADS = { content: `${SERVICE}ExecReload=/bin/true\n`, update: { reload: true } };
  const mount = (what, size) => ({ content: `[Mount]\nWhat=${what}\nWhere=/m\nOptions=size=${size}\n` });
  const text = (content) => ({ content });

  test.each([
    ['a.service', { ...RELOADS, files: { a: '1' } }, { ...RELOADS, files: { a: '2' } }, 'reload'],
    ['a.service', { files: { a: '1' } }, { files: { a: '2' } }, 'restart'],
    ['a.service', text(JOB), text(`${JOB}Nice=1\n`), 'restart'],
    ['m.mount', mount('tmpfs', '1M'), mount('tmpfs', '2M'), 'remount'],
    ['m.mount', mount('tmpfs', '1M'), mount('other', '1M'), 'restart'],
    ['a.timer', text('[Timer]\nOnCalendar=daily\n'), text('[Timer]\nOnCalendar=weekly\n'), 're-arm'],
    ['a.slice', text('[Slice]\nTasksMax=1\n'), text('[Slice]\nTasksMax=2\n'), 'update'],
  ])('`plan` and `diff` agree on %s: %#', (name, from, to, action) => {
    const [before, after] = [unitDraft(name, from), unitDraft(name, to)];
    const reason = expect.stringContaining(action === 'update' ? 'nothing restarts' : '');
    expect(changesOn([before], [after])).toMatchObject([{ action, reason }]);
    expect(summarizeEdit(before, after)).toBe(action === 'update' ? 'nothing restarts' : action);
    if (action !== 'reload') expect(changesOn([before], [after], [])).toMatchObject([{ action: 'restart' }]);
  });

  test.each([[[]], [['a@.service']]])('nothing restarts for a delivered template, with %j active', (active) => {
    const version = (content) => unitDraft('a@.service', { content, ...loaded, placement: { global: true } });
    expect(changesOn([version(SERVICE)], [version(EDITED)], FEATURES, active)).toMatchObject([{ action: 'update' }]);
    expect(summarizeEdit(version(SERVICE), version(EDITED))).toBe('nothing restarts');
  });

  test('a request to reload is a reload', () => {
    const before = web(RELOADS);
    const after = { ...before, metadata: { ...before.metadata, annotations: { [RELOAD]: '1' } } };
    expect(changesOn([before], [after])).toMatchObject([{ action: 'reload' }]);
    expect(changesOn([before], [after], FEATURES, [], plan)).toMatchObject([{ action: 'update', by: 'reload' }]);
    expect(summarizeEdit(before, after)).toBe('reload');
  });

  test('a request to stop ends only what runs', () => {
    const before = web(loaded);
    const after = { ...before, metadata: { ...before.metadata, annotations: { [STOP]: '1' } } };
    expect(changesOn([before], [after], FEATURES, ['web.service'])).toMatchObject([{ action: 'stop' }]);
    expect(changesOn([before], [after])).toEqual([]);
  });

  test('a rollout with a canary is listed up to its pause', () => {
    const version = (content) => unitDraft('web@.service', { content, replicas: 3, update: { canary: 1 } });
    expect(planOn([version(SERVICE)], [version(EDITED)])).toMatchObject({
      changes: [{ action: 'restart' }],
      warnings: [expect.stringContaining('flotilla rollout promote')],
    });
  });

  test.each([
    [undefined, {}, 'start'],
    [{}, undefined, 'stop'],
    [{}, loaded, 'stop'],
    [loaded, { ...loaded, content: EDITED }, 'restart, if it runs'],
    [manual, { ...manual, content: EDITED }, 'nothing restarts until'],
    [{}, { placement: { machineID: 'b' } }, 'nothing restarts; `flotilla plan`'],
    [{}, { unitName: 'www.service' }, 'replace web.service with www.service'],
    [{ content: 'oops' }, {}, 'it was invalid'],
  ])('`diff` says of %j to %j: %s', (from, to, summary) => {
    const sides = [from, to].map((spec) => spec && { ...web({}), spec: { content: SERVICE, ...spec } });
    expect(summarizeEdit(...sides).slice(0, summary.length)).toBe(summary);
  });
});

const tied = (name, line, spec = {}) => unitDraft(name, { content: `[Unit]\n${line}\n${SERVICE}`, ...spec });

describe('a restart takes along', () => {
  const named = (changes) => changes.map(({ action, unit }) => `${action} ${unit}`);
  const units = [
    web({}),
    tied('bound.service', 'BindsTo=web.service'),
    tied('part.service', 'PartOf=bound.service'),
    tied('idle.service', 'PartOf=web.service', loaded),
    tied('needy.service', 'Requires=web.service'),
  ];

  test('what runs and is bound to it, and what is bound to that', () => {
    const changes = changesOn(units, [web({ content: EDITED })]);
    expect(named(changes)).toEqual(['restart bound.service', 'restart part.service', 'restart web.service']);
    expect(changes[1].reason).toContain('bound.service');
  });

  test('under an older agent, also what requires it', () => {
    expect(named(changesOn(units, [web({ content: EDITED })], []))).toContain('restart needy.service');
  });

  test('no target that only requires a mount', () => {
    const mount = (what) => unitDraft('m.mount', { content: `[Mount]\nWhat=${what}\nWhere=/m\n` });
    const target = unitDraft('a.target', { content: '[Unit]\nRequires=m.mount\n' });
    expect(named(changesOn([mount('a'), target], [mount('b')]))).toEqual(['restart m.mount']);
  });

  test("a socket's service, if it runs", () => {
    const socket = (port) => unitDraft('web.socket', { content: `[Socket]\nListenStream=${port}\n` });
    const changes = (active) => named(changesOn([socket(1), web(loaded)], [socket(2)], FEATURES, active));
    expect(changes([])).toEqual(['restart web.socket']);
    expect(changes(['web.service'])).toEqual(['restart web.service', 'restart web.socket']);
  });
});

describe('warnings', () => {
  const cluster = offlineCluster(['m1', 'm2'].map((name) => machineDraft(name)));
  const on = (machineID) => ({ placement: { machineID } });
  const warningsOf = (...put) => preview(cluster, { put }).warnings;
  const mount = { content: '[Mount]\nWhat=tmpfs\nWhere=/srv\n' };

  test.each([
    ['app.service', '[Unit]\nRequires=db.service', 'db.service', {}],
    ['app.service', '[Unit]\nRequisite=db.service', 'db.service', {}],
    ['app.service', '[Unit]\nBindsTo=db.service', 'db.service', {}],
    ['app.service', '[Unit]\nPartOf=db.service', 'db.service', {}],
    ['app.service', '[Unit]\nRequiresMountsFor=/srv/app', 'srv.mount', mount],
    ['db.timer', '[Timer]\nOnCalendar=daily', 'db.service', loaded],
    ['app.service', '[Install]\nRequiredBy=db.service', 'db.service', {}],
    ['app.service', '[Install]\nUpheldBy=db.service', 'db.service', {}],
    ['app.service', '[Service]\nSockets=db.socket', 'db.socket', { content: '[Socket]\nListenStream=1' }],
    ['app.service', '[Unit]\nOnFailure=db.service', 'db.service', loaded],
    ['app.service', '[Unit]\nOnSuccess=db.service', 'db.service', loaded],
    ['app.service', '[Unit]\nUpholds=db.service', 'db.service', {}],
    ['app.service', '[Unit]\nJoinsNamespaceOf=db.service', 'db.service', {}],
  ])('%s with %j is warned of only if %s is managed and elsewhere', (name, content, other, spec) => {
    const unit = unitDraft(name, { content, ...on('m1') });
    const apart = new RegExp(`^${name} on m1 .* ${other}, which is on m2; .*machineOf`);
    expect(warningsOf(unit, unitDraft(other, { ...spec, ...on('m2') }))).toEqual([expect.stringMatching(apart)]);
    expect(warningsOf(unit, unitDraft(other, { ...spec, ...on('m1') }))).toEqual([]);
    expect(warningsOf(unit)).toEqual([]);
  });

  test('an instance that no Unit lists is not warned of', () => {
    const app = tied('app.service', 'OnFailure=mail@%N.service', on('m1'));
    const mail = (instances) => unitDraft('mail@.service', { instances, ...loaded, ...on('m2') });
    expect(warningsOf(app, mail(['other']))).toEqual([]);
    expect(warningsOf(app, mail(['app']))).toHaveLength(1);
  });

  test("systemd's own Conflicts= is warned of only between launched units on one machine", () => {
    const rival = tied('new.service', 'Conflicts=web.service', on('m1'));
    expect(warningsOf(rival, web(on('m1')))).toEqual([expect.stringContaining('placement.conflicts')]);
    expect(warningsOf(rival, web(on('m2')))).toEqual([]);
    expect(warningsOf(rival, web({ ...loaded, ...on('m1') }))).toEqual([]);
  });

  test('are one for each pair of Units, and few', () => {
    const needy = (index) => tied(`app${index}@.service`, 'Requires=web.service', { replicas: 3, ...on('m1') });
    const warnings = warningsOf(web(on('m2')), ...Array.from({ length: 25 }, (_, index) => needy(index)));
    expect([warnings.length, warnings.at(-1)]).toEqual([21, 'and 5 more warnings']);
    expect(warnings[0]).toContain('(and 2 like it)');
  });
});

test('a rename that is refused as a whole is listed as pending', () => {
  const renamed = web({ unitName: 'site.service', placement: { global: true } });
  expect(planOn([web({})], [renamed], FEATURES, [], plan)).toMatchObject({
    changes: [],
    pending: [{ unit: 'site.service', reason: expect.stringContaining('cannot change its name and placement.global') }],
  });
});
