import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { INPUT_LIMITS } from '../../../src/input/limits.ts';
import { readInputs } from '../../../src/input/read.ts';
import { folderWith } from '../../support/folder.ts';

const SERVICE = '[Service]\nExecStart=/bin/true\n';
const TIMER = '[Timer]\nOnCalendar=daily\n';
const manifest = (name, spec = {}) =>
  JSON.stringify({
    apiVersion: 'flotilla.dev/v1',
    kind: 'Unit',
    metadata: { name },
    spec: { content: SERVICE, ...spec },
  });

async function readFolder(files, options = {}) {
  const warnings: string[] = [];
  const inputs = await readInputs(['.'], { root: folderWith(files), warn: (each) => warnings.push(each), ...options });
  const specs = Object.fromEntries(inputs.map(({ compiled, draft }) => [compiled.unitName, draft.spec]));
  return { inputs, specs, names: Object.keys(specs), warnings };
}

test('a file in a folder is refused past the size limit', async () => {
  const files = { 'large.yaml': Buffer.alloc(INPUT_LIMITS.fileBytes + 1, '#') };
  await expect(readFolder(files)).rejects.toThrow('large.yaml: is larger than the limit');
});

describe('a unit file', () => {
  test('gives the same Unit however it was saved, also on a path that is not ASCII', async () => {
    const folder = folderWith({
      'größe 日本/web.service': Buffer.from('\uFEFF[Service]\r\nExecStart=/bin/true', 'utf16le'),
    });
    const [{ draft }] = await readInputs([join(folder, 'größe 日本')]);
    expect(draft).toMatchObject({ kind: 'Unit', metadata: { name: 'web' } });
    expect(draft.spec).toEqual({ content: SERVICE });
  });

  test("in a .d folder is a drop-in for the host's unit, also beside a timer of ours", async () => {
    const content = '[Service]\nNice=5\n';
    const files = { 'a.service.d/10-x.conf': content, 'a.service.d/20-y.conf': content, 'a.timer': TIMER };
    expect((await readFolder(files)).inputs.map(({ draft }) => [draft.metadata.name, draft.spec])).toEqual([
      ['a.service.d.10-x', { unitName: 'a.service', dropIn: '10-x.conf', content }],
      ['a.service.d.20-y', { unitName: 'a.service', dropIn: '20-y.conf', content }],
      ['a.timer', { content: TIMER }],
    ]);
  });

  test('keeps a systemd name that is no object name in unitName', async () => {
    const { inputs } = await readFolder({ 'My_App.service': SERVICE });
    expect(inputs[0].draft).toMatchObject({
      metadata: { name: 'my-app--c78f6d1c4be9' },
      spec: { unitName: 'My_App.service' },
    });
  });

  test.each([
    [
      'web.service',
      `${SERVICE}[X-Fleet]\nGlobl=true`,
      'web.service:4: [X-Fleet] has no option "Globl"; did you mean "Global"?',
    ],
    ['web.service', '', 'web.service: has no settings'],
    ['web.service', '\x7fELF\0', 'web.service: holds NUL bytes'],
    ['web.servcie', SERVICE, 'does not end in a unit type such as .service; did you mean "service"?'],
  ])('%s with %j is refused', async (name, text, message) => {
    await expect(readInputs([name], { root: folderWith({ [name]: text }) })).rejects.toThrow(message);
  });
});

describe('a service that comes with its trigger', () => {
  const loaded = (placement?) => ({ desiredState: 'loaded', content: SERVICE, placement });

  test.each([
    ['follows it', { 'a.timer': TIMER }, loaded({ machineOf: ['a.timer'] })],
    ['follows one that names it', { 'b.timer': `${TIMER}Unit=a.service` }, loaded({ machineOf: ['b.timer'] })],
    ['needs no rule if the trigger follows it', { 'a.timer': `${TIMER}[X-Fleet]\nMachineOf=a.service` }, loaded()],
    [
      'is everywhere that a global trigger is',
      { 'a.timer': `${TIMER}[X-Fleet]\nGlobal=yes` },
      loaded({ global: true }),
    ],
    ['is launched if the trigger starts another', { 'a.timer': `${TIMER}Unit=b.service` }, { content: SERVICE }],
  ])('%s', async (_, trigger, spec) => {
    const { specs } = await readFolder({ 'a.service': SERVICE, ...trigger });
    expect(specs['a.service']).toEqual(spec);
  });

  test('follows it instance by instance', async () => {
    const { specs } = await readFolder({ 'a@.service': SERVICE, 'a@.timer': TIMER });
    expect(specs['a@.service'].placement).toEqual({ machineOf: ['a@%i.timer'] });
  });

  test.each([
    ['', { machineOf: ['a.socket'] }],
    ['[X-Fleet]\nGlobal=yes', { global: true }],
  ])('is delivered as a template beside a socket with Accept=yes %j', async (more, placement) => {
    const files = { 'a@.service': SERVICE, 'a.socket': `[Socket]\nAccept=yes\n${more}` };
    const { inputs, specs, warnings } = await readFolder(files);
    expect(specs['a@.service']).toEqual({ unitName: 'a@.service', ...loaded(placement) });
    expect([[...inputs[1].compiled.instances.keys()], warnings]).toEqual([['a@.service'], []]);
  });

  test('gets a warning if it is a manifest of such a template that reaches no machine', async () => {
    const files = { 'a.json': manifest('a', { unitName: 'a@.service' }), 'a.socket': '[Socket]\nAccept=yes' };
    expect((await readFolder(files)).warnings).toEqual([expect.stringContaining('machineOf: [a.socket]')]);
  });

  test('is left as written if it is a manifest', async () => {
    const { specs } = await readFolder({ 'a.json': manifest('a'), 'a.timer': TIMER });
    expect(specs['a.service']).toEqual({ content: SERVICE });
  });
});

describe('a folder', () => {
  test('is read in name order, and its folders only when asked', async () => {
    const files = { 'b.YML': manifest('b'), 'a.service': SERVICE, 'in/c.json': manifest('c'), '.git/d.service': '' };
    expect((await readFolder(files)).names).toEqual(['a.service', 'b.service']);
    expect((await readFolder(files, { recursive: true })).names).toEqual(['a.service', 'b.service', 'c.service']);
  });

  test('may hold other files, and says which of them could be mistaken for its own', async () => {
    const { names, warnings } = await readFolder({
      'a.service': SERVICE,
      'a.service~': '',
      '._a.service': '\0',
      'README.md': '',
      'b.service.txt': SERVICE,
      'cluster.yaml': 'apiVersion: cluster.x-k8s.io/v1beta1\nkind: Machine',
      'kustomization.yaml': 'resources: [a.yaml]',
      'package.json': '{"name": "a"}',
      'tsconfig.json': '// a\n{"a": 1}',
    });
    expect(names).toEqual(['a.service']);
    expect(warnings.map((each) => /^([^:]*).*: skipped/.exec(each)?.[1])).toEqual([
      'b.service.txt',
      'cluster.yaml',
      'kustomization.yaml',
      'package.json',
      'tsconfig.json',
    ]);
  });

  test.each([
    ['db.kube', '', 'Quadlet'],
    ['db.POD', '', 'did you mean db.pod?'],
    ['db.contianer', '', 'did you mean db.container?'],
    ['eth0.network', '[Match]\nName=eth0\n[Network]\nDHCP=yes\n', "systemd-networkd's"],
    ['manual.pod', '=head1 NAME\n', 'no Quadlet file'],
    ['vm.nspawn', '', '.nspawn files are not delivered'],
    ['web.servce', '', 'did you mean web.service?'],
    ['web.serivce', '', 'did you mean web.service?'],
    ['WEB.SERVICE', '', 'did you mean WEB.service?'],
    ['web.service ', '', 'did you mean web.service?'],
    ['tick.timr', `# soon\n${TIMER}`, 'reads like a unit file'],
    ['web.service.j2', SERVICE, 'reads like a unit file'],
    ['web', SERVICE, 'reads like a unit file'],
    ['web.yam', '---\napiVersion: flotilla.dev/v1\nkind: Unit', 'reads like a manifest'],
    ['user-.slice.d/x.conf', SERVICE, 'only the drop-ins of one systemd unit'],
    ['b.container.d/x.conf', SERVICE, 'only the drop-ins of one systemd unit'],
    ['service.d/x.conf', SERVICE, 'only the drop-ins of one systemd unit'],
    ['multi-user.target.wants/a.service', { link: '../a.service' }, 'WantedBy=multi-user.target'],
    ['b.service.upholds/a.service', { link: '../a.service' }, 'UpheldBy=b.service'],
  ])('says that it skips %j', async (name, entry, cause) => {
    const { names, warnings } = await readFolder({ 'a.service': SERVICE, [name]: entry }, { recursive: true });
    expect([names, warnings]).toEqual([['a.service'], [expect.stringContaining(cause)]]);
    expect(warnings[0]).toContain(`${name.split('/')[0]}: skipped`);
  });

  test('is silent about what nobody would expect to be applied', async () => {
    const names = ['a.service.bak', '#a.service#', 'a.service.dpkg-old', 'README', 'a.service.md', 'meson.build'];
    const others = { 'fix.patch': '', 'a.toml': '[package]', 'conf.d/a.conf': 'server {}', 'a.png': '\0\xff' };
    const files = { ...Object.fromEntries(names.map((name) => [name, SERVICE])), ...others };
    for (const recursive of [false, true]) expect((await readFolder(files, { recursive })).warnings).toEqual([]);
  });

  test('names a folder of units inside it, unless that is read too', async () => {
    const root = folderWith({ 'in/a.service': SERVICE });
    expect((await readFolder({}, { root })).warnings).toEqual(['in: skipped: it is a folder, which only -R reads']);
    await readInputs(['.', 'in'], { root, warn: expect.unreachable });
  });

  test.each(['in/db.container', 'in/deep/a.service'])('names a folder that holds only %s', async (name) => {
    expect((await readFolder({ [name]: '' })).warnings).toEqual(['in: skipped: it is a folder, which only -R reads']);
  });

  test.each([
    [{ 'off.service': { link: '/dev/null' } }, 'off.service: is a mask'],
    [{ 'a.yaml': manifest('a').replace('flotilla', 'flotila') }, 'apiVersion: must be'],
    [{ 'a.yaml': 'metadata: {name: a}\nspec: {content: a}' }, 'kind: must be'],
    [{ 'a.yaml': manifest('a').slice(0, -1) }, 'a.yaml:2: '],
    [{ 'kustomization.yaml': 'resources: [a.yaml]\npatches: []' }, 'pipe `kubectl kustomize` into `-f -`'],
    [{ 'a.service': SERVICE, 'a.service.d/more.conf': '' }, "drop-ins are only for a host's own units"],
    [{ 'a@.service': SERVICE, 'a@1.service.d/more.conf': SERVICE }, 'move their settings into a@.service'],
    [{ 'a.json': manifest('a'), 'a.service.d/more.conf': SERVICE }, 'move their settings into a.json:1'],
    [{ 'a.json': manifest('a'), 'a.service': SERVICE }, 'a.service: Unit a is already defined at a.json:1'],
    [{ 'a.service': SERVICE, 'b.json': manifest('b', { unitName: 'a.service' }) }, 'a.service is already defined'],
    [
      { 'a@1.service': SERVICE, 'b.json': manifest('b', { unitName: 'a@.service', replicas: 1 }) },
      'a@1.service is already',
    ],
  ])('is refused where skipping would lose something: %j', async (files, message) => {
    await expect(readFolder(files)).rejects.toThrow(message);
  });

  test('that does not exist is an error, unlike an empty one', async () => {
    await expect(readInputs(['gone'], { root: folderWith() })).rejects.toThrow('gone: no such file or directory');
    expect((await readFolder({})).inputs).toEqual([]);
  });
});

describe('links', () => {
  test('that are aliases make no second Unit, however the files are named', async () => {
    const root = folderWith({
      'web.service': SERVICE,
      'a.service': { link: 'www.service' },
      'www.service': { link: 'web.service' },
    });
    for (const paths of [['.'], ['a.service', 'web.service', 'www.service']]) {
      const warnings: string[] = [];
      const inputs = await readInputs(paths, { root, warn: (each) => warnings.push(each) });
      expect(inputs.map(({ compiled }) => compiled.unitName)).toEqual(['web.service']);
      expect(warnings).toEqual(['a', 'www'].map((name) => expect.stringContaining(`Alias=${name}.service`)));
    }
  });

  test('to a file that is not read itself are that file, under their own name', async () => {
    const { names, warnings } = await readFolder({
      '.lib/a.service': SERVICE,
      '.lib/b-v2.service': SERVICE,
      'a.service': { link: '.lib/a.service' },
      'b.service': { link: '.lib/b-v2.service' },
    });
    expect([names, warnings]).toEqual([['a.service', 'b.service'], []]);
  });

  test('to one such file are a Unit each, with a warning', async () => {
    const link = { link: '.lib/real.service' };
    const { names, warnings } = await readFolder({
      '.lib/real.service': SERVICE,
      'a.service': link,
      'b.service': link,
    });
    expect(names).toEqual(['a.service', 'b.service']);
    expect(warnings).toEqual([expect.stringContaining('b.service: it links to the same file as a.service')]);
  });

  test('that lead nowhere are named, since a folder of Units may be missing', async () => {
    const root = folderWith({ 'a.service': SERVICE });
    symlinkSync('unmounted', join(root, 'more'));
    const { names, warnings } = await readFolder({}, { root, recursive: true });
    expect([names, warnings]).toEqual([['a.service'], ['more: skipped: it is a link that leads nowhere']]);
  });

  test('give a template the names of its instances, and may form a loop', async () => {
    const root = folderWith({ 'a@.service': SERVICE });
    symlinkSync('a@.service', join(root, 'a@1.service'));
    symlinkSync('.', join(root, 'loop'));
    const inputs = await readInputs(['.', 'a@1.service'], { root, recursive: true });
    expect(inputs.map(({ compiled }) => compiled.unitName)).toEqual(['a@.service', 'a@1.service']);
  });

  test.each([
    ['a.service', '../outside/a.service'],
    ['more', '../outside'],
    ['a.service', '.git/config'],
  ])('from %s to %s are followed only without a root', async (link, target) => {
    const root = join(folderWith({ 'outside/a.service': SERVICE, 'root/.git/config': SERVICE }), 'root');
    symlinkSync(target, join(root, link));
    expect(await readInputs([root], { recursive: true })).toHaveLength(1);
    await expect(readInputs(['.'], { root, recursive: true })).rejects.toThrow(`${link}: leads out of the checkout`);
  });
});
