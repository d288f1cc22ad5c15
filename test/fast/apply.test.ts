import fc from 'fast-check';
import { beforeEach, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { applyObjects, listDeclarable } from '../../src/apply/apply.ts';
import { describeChange, planChanges } from '../../src/apply/changes.ts';
import { diffOf } from '../../src/apply/diff.ts';
import { exportObjects, hasNewerFields } from '../../src/apply/export.ts';
import { formatDocuments } from '../../src/apply/format.ts';
import { withKeepsakes } from '../../src/apply/keepsake.ts';
import { BATCH, RESTART, RUN } from '../../src/crd/annotations.ts';
import { MachineKind, SELF_REGISTERED } from '../../src/crd/machine.ts';
import { printable } from '../../src/crd/printable.ts';
import { REQUESTS } from '../../src/crd/requests.ts';
import { draft } from '../../src/crd/resource.ts';
import { SourceKind } from '../../src/crd/source.ts';
import { UnitKind } from '../../src/crd/unit.ts';
import { parseFiles } from '../../src/input/read.ts';
import { StoreError } from '../../src/store/store.ts';
import { MemoryStore } from '../support/memory-store.ts';

const signal = new AbortController().signal;
const content = '[Service]\nExecStart=/bin/true\n';
const edited = '[Service]\nExecStart=/bin/false\n';
const folder = { via: 'apply', id: 'folder' };
const otherFolder = { via: 'apply', id: 'other folder' };
const git = { via: 'sync', id: 'git' };
const otherGit = { via: 'sync', id: 'other git' };

const unit = (name, spec = {}, metadata = {}) => draft(UnitKind, { name, ...metadata }, { content, ...spec });
const web = (spec = {}, metadata = {}) => unit('web', { unitName: 'web@.service', ...spec }, metadata);
const unitFile = (name, spec = {}) => ({ ...unit(name, spec), fromUnitFile: true });
const machine = (name, spec = {}, metadata = {}) => draft(MachineKind, { name, ...metadata }, spec);

let store;
let writes;

beforeEach(() => {
  store = new MemoryStore();
  writes = [];
  for (const method of ['create', 'update', 'delete']) {
    around(method, (write, { kind, metadata }) => {
      writes.push(`${method} ${kind} ${metadata.name}`);
      return write();
    });
  }
});

function around(method, wrapper) {
  const original = store[method].bind(store);
  store[method] = (...args) => wrapper(() => original(...args), args[0]);
}

async function apply(drafts, policy = {}) {
  const lines = [];
  const hooks = { random: Math.random, report: (change) => lines.push(describeChange(change)) };
  writes = [];
  await applyObjects(store, { drafts, policy: { owner: folder, ...policy } }, hooks, signal);
  return lines;
}

async function diff(drafts, policy = {}) {
  const changes = planChanges(drafts, await listDeclarable(store, signal), { owner: folder, ...policy });
  return changes.flatMap((change) => diffOf(change) ?? []).join('\n');
}

function edit(name, spec, annotations = {}) {
  const current = store.peek('Unit', name);
  const change = {
    spec: { ...current.spec, ...spec },
    annotations: { ...current.metadata.annotations, ...annotations },
  };
  return store.update(current, change, signal);
}

const specOf = (name) => store.peek('Unit', name)?.spec;
const annotationsOf = (name) => store.peek('Unit', name).metadata.annotations;
const names = (kind = 'Unit') => store.all(kind).map(({ metadata }) => metadata.name);

describe('merging', () => {
  it('writes nothing the second time, explicit false and empty values included', async () => {
    const drafts = [unit('a', { persistent: false, suspend: false, dependsOn: [], placement: {} }), machine('m')];
    expect(await apply(drafts)).toEqual(['machine/m created', 'unit/a created']);
    expect(await apply(drafts)).toEqual(['machine/m unchanged', 'unit/a unchanged']);
    expect(writes).toEqual([]);
    expect(await diff(drafts)).toBe('');
  });

  it('removes what the file dropped, and keeps what it never declared', async () => {
    const spec = { placement: { conflicts: ['x*'] }, files: { a: '1', b: '2' }, update: { minReadySeconds: 1 } };
    await apply([web(spec, { labels: { team: 'a' } })]);
    const byHand = { replicas: 5, suspend: true, future: 1, update: { minReadySeconds: 1, maxUnavailable: 2 } };
    await edit('web', byHand, { [RESTART]: 'now' });
    await apply([web({ files: { a: '1' } })]);
    expect(specOf('web')).toEqual({ ...web().spec, ...byHand, files: { a: '1' }, update: { maxUnavailable: 2 } });
    expect(annotationsOf('web')[RESTART]).toBe('now');
    expect(store.peek('Unit', 'web').metadata.labels).toEqual({});
  });

  it('makes any spec of any earlier one', async () => {
    const map = (values) => fc.dictionary(fc.constantFrom('a', 'b.c', 'constructor', '10'), values);
    const placement = fc.record({ machineMetadata: map(fc.constantFrom(['x'], ['y', 'z'])) }, { requiredKeys: [] });
    const spec = fc.record({ replicas: fc.nat(3), files: map(fc.string()), placement }, { requiredKeys: ['replicas'] });
    const property = fc.asyncProperty(spec, async (next) => {
      await apply([web(next)]);
      expect(specOf('web')).toEqual(web(next).spec);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('records which fields were declared, but not their values', async () => {
    await apply([unit('a', { files: { env: 'hunter2' } })]);
    expect(JSON.stringify(annotationsOf('a'))).not.toMatch(/hunter2|ExecStart/);
  });

  it('lets declared instances displace replicas that were scaled by hand', async () => {
    await apply([web()]);
    await edit('web', { replicas: 3 });
    await apply([web({ instances: ['eu'] })]);
    expect(specOf('web')).toEqual(web({ instances: ['eu'] }).spec);
  });

  it.each([{ replicas: 3 }, { instances: ['eu'] }])(
    'keeps %j when the file drops it, or renames the Unit',
    async (count) => {
      await apply([web(count)]);
      expect(await apply([web()])).toEqual([expect.stringMatching(/^unit\/web unchanged \(keeps its/)]);
      expect(await apply([web()])).toEqual(['unit/web unchanged']);
      await apply([web({}, { name: 'site' })], { prune: true });
      expect([names(), specOf('site')]).toEqual([['site'], web(count).spec]);
      await apply([web({ replicas: 0 }, { name: 'site' })]);
      expect(specOf('site')).toEqual(web({ replicas: 0 }).spec);
    },
  );

  it('drops the count of a Unit that is no longer a template', async () => {
    await apply([web({ replicas: 3 })]);
    await apply([unit('web')]);
    expect(specOf('web')).toEqual({ content });
  });

  it('leaves a unit file loaded when its timer goes, but not a manifest that drops the field', async () => {
    await apply([unitFile('job', { desiredState: 'loaded' }), unit('app', { desiredState: 'loaded' })]);
    await apply([unitFile('job'), unit('app')]);
    expect([specOf('job'), specOf('app')]).toEqual([{ content, desiredState: 'loaded' }, { content }]);
  });

  it('leaves nothing under a signature that was not signed', async () => {
    await store.create(unit('a', { files: { old: '1' }, onMachineLoss: 'wait', desiredState: 'loaded' }), signal);
    await apply([unit('a', { signature: 'sig' })]);
    expect(specOf('a')).toEqual({ content, signature: 'sig', desiredState: 'loaded' });
  });

  it('writes nothing at all if one merged result is invalid', async () => {
    await store.create(unit('b', { onMachineLoss: 'wait', persistent: true }), signal);
    await expect(apply([unit('a'), unit('b', { onMachineLoss: 'fence' })])).rejects.toThrow(
      /unit\/b \(with the stored fields.*spec.persistent/,
    );
    expect(writes).toEqual([]);
  });

  it.each([[{ content: 7, replicas: 'many' }], ['text'], [{ content, placement: { future: true } }]])(
    'replaces the invalid stored spec %j',
    async (spec) => {
      await store.create({ ...unit('a'), spec }, signal);
      expect(await apply([unit('a')])).toEqual(['unit/a configured']);
      expect(specOf('a')).toEqual({ content });
    },
  );

  it('takes no bookkeeping from a file', async () => {
    await store.create(unit('a'), signal);
    await apply([unit('a', {}, { annotations: { 'flotilla.dev/created-by': 'folder' } })]);
    await apply([unit('b')], { prune: true });
    expect(names()).toEqual(['a', 'b']);
  });
});

describe('systemd names', () => {
  it("applies a unit file to the Unit that has its name, and keeps that Unit's other fields", async () => {
    await apply([unit('frontend', { unitName: 'web.service', onMachineLoss: 'wait' })], { owner: otherFolder });
    for (const action of ['configured', 'unchanged']) {
      expect(await apply([unitFile('web', { content: edited })], { prune: true })).toEqual([`unit/frontend ${action}`]);
      expect(specOf('frontend')).toEqual({ unitName: 'web.service', onMachineLoss: 'wait', content: edited });
    }
  });

  it('keeps a Unit that a unit file has adopted, at every later sync', async () => {
    const spec = { unitName: 'web.service', onMachineLoss: 'wait' };
    await apply([unit('frontend', spec)]);
    for (const adopt of [true, false, false]) {
      expect(await apply([unitFile('web')], { owner: git, prune: true, adopt })).toEqual(['unit/frontend unchanged']);
    }
    expect(specOf('frontend')).toEqual({ ...spec, content });
  });

  it("refuses a new claim on a template's instance from either side, but not one that is stored already", async () => {
    const single = (instance) => unit('one', { unitName: `web@${instance}.service` });
    await apply([web({ replicas: 2 })]);
    await expect(apply([single(2)])).rejects.toThrow('unit/one: the systemd name web@2.service is taken by unit/web');
    await apply([single(3)]);
    for (const count of [{ replicas: 3 }, { instances: ['3'] }]) {
      await expect(apply([web(count)])).rejects.toThrow(
        'unit/web: the systemd name web@3.service is taken by unit/one',
      );
    }
    await edit('web', { replicas: 3 });
    expect(await apply([web({ replicas: 3, content: edited })])).toEqual(['unit/web configured']);
  });

  it('refuses a manifest that claims a taken name', async () => {
    await apply([unit('frontend', { unitName: 'web.service' })]);
    await expect(apply([unit('web')])).rejects.toThrow(
      'unit/web: the systemd name web.service is taken by unit/frontend',
    );
  });

  it('refuses a unit file whose object name holds another unit', async () => {
    await apply([web({ replicas: 2 })]);
    await expect(apply([unitFile('web')])).rejects.toThrow(
      'web.service would be stored as unit/web, which holds web@.',
    );
  });

  it('renames a Unit when the old one is pruned', async () => {
    await apply([unit('frontend', { unitName: 'web.service' })]);
    expect(await apply([unit('web')], { prune: true })).toEqual(['unit/web created', 'unit/frontend pruned']);
  });
});

describe('pruning', () => {
  it('deletes only what the same source created', async () => {
    await store.create(unit('by-kubectl'), signal);
    await store.create(unit('taken-up'), signal);
    await apply([unit('other')], { owner: otherFolder });
    await apply([unit('synced')], { owner: git });
    await apply([unit('kept'), unit('dropped'), unit('taken-up')]);
    expect(await apply([unit('kept')], { prune: true })).toEqual([
      'unit/kept unchanged',
      'unit/dropped pruned',
      'unit/taken-up released (this source did not create it, so it stays)',
    ]);
    expect(names()).toEqual(['by-kubectl', 'taken-up', 'other', 'synced', 'kept']);
  });

  it.each([otherFolder, git])('keeps a Unit whose file moved to $id', async (owner) => {
    await apply([unit('a'), unit('moved')]);
    await apply([unit('moved')], { owner });
    await apply([unit('a')], { prune: true });
    expect(names()).toEqual(['a', 'moved']);
  });

  it.each([otherFolder, git])('deletes what it adopted from $id', async (owner) => {
    await apply([unit('a')], { owner });
    await apply([unit('a')], { adopt: true });
    expect(await apply([unit('b')], { prune: true })).toContain('unit/a pruned');
  });

  it('deletes everything only when that is allowed', async () => {
    await apply([unit('a')]);
    await expect(apply([], { prune: true })).rejects.toThrow('nothing is pruned');
    expect(await apply([], { prune: true, allowEmpty: true })).toEqual(['unit/a pruned']);
  });

  it('never deletes a Machine that has joined', async () => {
    await apply([machine('joined', { metadata: { rack: '1' } }), machine('absent')]);
    await store.update(store.peek('Machine', 'joined'), { spec: { metadata: { rack: '1' }, drain: true } }, signal);
    await store.updateStatus(store.peek('Machine', 'joined'), { agent: { id: 'x' } }, signal);
    await apply([unit('a')], { prune: true });
    expect(store.all('Machine')).toMatchObject([{ metadata: { name: 'joined' } }]);
    expect(store.peek('Machine', 'joined').spec).toEqual({ drain: true });
  });

  it('makes a self-registered Machine a declared one', async () => {
    await store.create(machine('m', {}, { labels: { [SELF_REGISTERED]: 'true' } }), signal);
    await apply([machine('m')]);
    expect(store.peek('Machine', 'm').metadata.labels).toEqual({});
  });
});

describe('syncing', () => {
  const sync = (drafts, policy = {}) => apply(drafts, { owner: git, prune: true, ...policy });

  it('undoes an apply by hand in the fields that git declares, and only those', async () => {
    await sync([web()]);
    expect(await apply([web({ content: edited, replicas: 4 })])).toEqual([
      'unit/web configured (git undoes edits to its fields)',
    ]);
    await sync([web()]);
    expect(specOf('web')).toEqual(web({ replicas: 4 }).spec);
  });

  it('tells an apply by hand that git still holds the Unit, until it adopts it', async () => {
    await sync([unit('a'), unit('b')]);
    expect(await apply([unit('a')])).toEqual(['unit/a unchanged (git holds it; adopt it to take it over)']);
    expect(await apply([unit('a')], { adopt: true })).toEqual(['unit/a unchanged']);
    await sync([unit('b')]);
    expect(names()).toEqual(['a', 'b']);
  });

  it('neither changes nor prunes a suspended Unit, even one that git says is not', async () => {
    await sync([unit('a', { suspend: false }), unit('b')]);
    await edit('a', { suspend: true });
    await edit('b', { suspend: true });
    const next = [unit('a', { suspend: false, content: edited })];
    expect(await sync(next)).toEqual(['unit/a suspended', 'unit/b suspended']);
    expect(writes).toEqual([]);
    await edit('a', { suspend: undefined });
    await edit('b', { suspend: undefined });
    expect(await sync(next)).toEqual(['unit/a configured', 'unit/b pruned']);
  });

  it('lifts a suspension that git itself declared', async () => {
    await sync([unit('a', { suspend: true })]);
    await sync([unit('a')]);
    expect(specOf('a')).toEqual({ content });
  });

  it.each([RESTART, RUN, ...REQUESTS])(
    'passes on %s from git once, leaves later ones alone and exports none',
    async (key) => {
      const asking = (value) => [unit('a', {}, { annotations: { [key]: value } })];
      await sync(asking('1'));
      await edit('a', {}, { [key]: 'by hand' });
      await sync(asking('1'));
      expect(annotationsOf('a')[key]).toBe('by hand');
      await sync(asking('2'));
      await sync([unit('a')]);
      expect(annotationsOf('a')[key]).toBe('2');
      expect(exportObjects(store.all('Unit'))[0].metadata.annotations).toBeUndefined();
    },
  );

  it("refuses another repository's object until it is adopted", async () => {
    await sync([unit('a'), unit('b')]);
    await expect(sync([unit('a')], { owner: otherGit })).rejects.toThrow('unit/a is also declared by git');
    await sync([unit('a')], { owner: otherGit, adopt: true });
    await sync([unit('b')]);
    expect(names()).toEqual(['a', 'b']);
  });
});

describe('writing', () => {
  const lostReply = () => new StoreError('Unavailable', 'no answer');

  it('writes Machines, then Units, and prunes last', async () => {
    await apply([unit('a')]);
    await apply([unit('b'), machine('z')], { prune: true });
    expect(writes).toEqual(['create Machine z', 'create Unit b', 'delete Unit a']);
  });

  it('marks exactly what changes as a batch, and counts the pruned Units in', async () => {
    await apply([unit('same'), unit('gone')]);
    await apply([unit('same'), unit('a'), unit('b'), machine('m')], { prune: true });
    expect(annotationsOf('a')[BATCH]).toMatch(/^\w+\/4$/);
    expect(store.peek('Machine', 'm').metadata.annotations[BATCH]).toBe(annotationsOf('a')[BATCH]);
    expect(annotationsOf('b')[BATCH]).toBe(annotationsOf('a')[BATCH]);
    expect(annotationsOf('same')[BATCH]).not.toBe(annotationsOf('a')[BATCH]);
    await apply([unit('a', { content: edited }), unit('b')]);
    expect(annotationsOf('a')[BATCH]).toBeUndefined();
  });

  it('merges anew with a write that came between', async () => {
    await apply([web()]);
    let raced = false;
    around('update', async (write) => {
      if (!raced) {
        raced = true;
        await edit('web', { replicas: 9 });
      }
      return write();
    });
    expect(await apply([web({ content: edited })])).toEqual(['unit/web configured']);
    expect(specOf('web')).toMatchObject({ content: edited, replicas: 9 });
  });

  it('reads again after a lost reply, and neither repeats nor misreports the write', async () => {
    await apply([unit('old')]);
    for (const method of ['create', 'delete'])
      around(method, (write) => write().then(() => Promise.reject(lostReply())));
    expect(await apply([unit('a')], { prune: true })).toEqual(['unit/a created', 'unit/old pruned']);
    expect(writes).toEqual(['create Unit a', 'delete Unit old']);
  });

  it.each([lostReply(), new StoreError('Denied', 'forbidden')])('prunes nothing after $code writes', async (error) => {
    await apply([unit('old')]);
    around('create', () => Promise.reject(error));
    await expect(apply([unit('a')], { prune: true })).rejects.toThrow(error);
    expect(names()).toEqual(['old']);
  });
});

describe('diff', () => {
  it('shows changed lines, new objects and pruned ones', async () => {
    await apply([unit('a'), unit('gone')]);
    const text = await diff([unit('a', { content: edited }), unit('new')], { prune: true });
    expect(text).toContain('-    ExecStart=/bin/true\n+    ExecStart=/bin/false');
    expect(text).toContain('--- /dev/null\n+++ merged/unit/new');
    expect(text).toContain('--- live/unit/gone\n+++ /dev/null');
    expect(text).not.toContain('flotilla.dev/applied');
  });

  it('shows that files and credentials change, but not to what', async () => {
    const objects = (secret) => [
      unit('a', { files: { env: secret, same: 'secret-0' } }),
      draft(SourceKind, { name: 's' }, { repo: `https://ci:${secret}@git.example/units` }),
    ];
    await apply(objects('secret-1'));
    const text = await diff(objects('secret-2'));
    expect(text).toContain('+    env: (hidden, changed)\n     same: (hidden)');
    expect(text).toContain('+  repo: https://git.example/units (credentials changed)');
    expect(text).not.toContain('secret');
  });
});

describe('export', () => {
  it('holds what users declared, and no bookkeeping or request', async () => {
    const self = { labels: { [SELF_REGISTERED]: 'true' } };
    await store.create(machine('plain', {}, self), signal);
    await store.create(machine('labelled', { metadata: { a: 'b' }, rebalance: '1', acceptStore: 'x' }, self), signal);
    const units = [unit('a', {}, { labels: { team: 'x' }, annotations: { note: 'y' } }), unit('b')];
    await apply(units);
    await edit('b', {}, { [RESTART]: 'now' });
    const exported = exportObjects(await listDeclarable(store, signal));
    expect(exported).toEqual([machine('labelled', { metadata: { a: 'b' } }), ...units]);
  });

  /** Through text, into an empty store. */
  async function restore(change = (text) => text) {
    const stored = await listDeclarable(store, signal);
    const text = change(formatDocuments(withKeepsakes(exportObjects(stored), stored)));
    const backup = parseFiles([{ path: 'backup.yaml', text, found: false }]).map((input) => input.draft);
    for (const object of stored) await store.delete(object, signal);
    await apply(backup, { owner: otherFolder });
    return backup;
  }

  it('leaves what was set by hand to outlast the next apply, however often it is restored', async () => {
    const files = [machine('m', { drain: false }), web({ persistent: false })];
    await apply(files);
    await edit('web', { replicas: 3, desiredState: 'loaded' });
    await store.update(store.peek('Machine', 'm'), { spec: { drain: false, metadata: { ssd: 'yes' } } }, signal);
    const backup = await restore();
    await apply(backup, { owner: otherFolder });
    expect(writes).toEqual([]);
    expect(await apply(files)).toEqual(['machine/m unchanged', 'unit/web unchanged']);
    await apply([web()]);
    expect(store.peek('Unit', 'web').spec).toEqual(web({ replicas: 3, desiredState: 'loaded' }).spec);
  });

  it.each([folder, git])('has the files of $id repeat no request, and prune what they made', async (owner) => {
    const files = [unit('a', {}, { annotations: { [RESTART]: '1', [RUN]: '1' } })];
    await apply([...files, unit('b', {}, { annotations: { [RESTART]: '1' } })], { owner });
    await restore((text) => text.replace('/bin/true', '/bin/false'));
    expect(await apply(files, { owner, prune: true })).toEqual(['unit/a configured', 'unit/b pruned']);
    const { annotations } = store.peek('Unit', 'a').metadata;
    expect([annotations[RESTART], annotations[RUN]]).toEqual([undefined, undefined]);
  });

  it('becomes a source like any other once it is edited', async () => {
    await store.create(web({ replicas: 1 }), signal);
    const [restored] = await restore();
    await apply([{ ...restored, spec: { ...restored.spec, persistent: false } }]);
    await apply([{ ...restored, spec: { ...restored.spec, replicas: 2 } }]);
    expect(store.peek('Unit', 'web').spec).toEqual(web({ replicas: 2 }).spec);
  });

  it('keeps a Machine that has only a label, a note or a field of a newer version, and tells of such fields', async () => {
    const labels = { [SELF_REGISTERED]: 'true' };
    await store.create(machine('a', {}, { labels: { ...labels, team: 'x' } }), signal);
    await store.create(machine('b', {}, { labels, annotations: { note: 'y' } }), signal);
    await store.create(machine('c', { newer: 1 }, { labels }), signal);
    await store.create(machine('uncordoned', { unschedulable: false, metadata: {} }, { labels }), signal);
    await store.create(unit('d', { update: { newer: 1 } }), signal);
    const exported = exportObjects(await listDeclarable(store, signal));
    expect(exported.map((each) => [each.metadata.name, hasNewerFields(each)])).toEqual([
      ['a', false],
      ['b', false],
      ['c', true],
      ['d', true],
    ]);
    await expect(restore()).rejects.toThrow('spec.update.newer: is not a known field');
  });

  it('prints any text so that it is safe on a terminal and reads back exactly, in YAML 1.1 too', () => {
    const pieces = ['\n', '\r', '\t', ' ', '\0', '\x1b', '\x7f', '\x85', '\u2028', '\u202e', '\ufeff', '\\', '"', "'"];
    const piece = fc.constantFrom(...pieces, '#', ': ', '---', 'no', '0022', '1e3', '~', '<<', 'é', '😀', 'x');
    const property = fc.property(fc.string({ unit: piece, maxLength: 6 }), (text) => {
      const object = unit('a', { files: { 1: text }, content: `${content}#${text.replace(/[\n\r\0\\]/g, '')}\n` });
      const yaml = formatDocuments([object]);
      expect(printable(yaml)).toBe(yaml);
      expect(parse(yaml, { version: '1.1' })).toEqual(object);
      expect(parseFiles([{ path: 'a.yaml', text: yaml, found: false }])[0].draft).toEqual(object);
    });
    fc.assert(property, { seed: 1, numRuns: 400 });
  });
});
