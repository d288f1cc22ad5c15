import { describe, expect, it } from 'vitest';
import { undo } from '../../../src/apply/undo.ts';
import { parseSelector } from '../../../src/cli/selector.ts';
import { payloadOf } from '../../../src/signing/payload.ts';
import { compileUnit } from '../../../src/unit/compile.ts';
import { withFilesFrom } from '../../../src/unit/files-from.ts';
import { SERVICE, unitDraft } from '../../support/objects.ts';

const compile = (spec) => compileUnit(unitDraft('a.service', spec));
const at = (...paths: string[]) => ({ hostFiles: Object.fromEntries(paths.map((path) => [path, { content: '' }])) });
const dropIn = { dropIn: '50-a.conf' };

describe('a Unit for a node', () => {
  it.each([
    [at('etc/a'), 'not an absolute path'],
    [at('/etc/a/'), 'names no file'],
    [at('/etc/../a'), '".."'],
    [at('/etc//a'), '"//"'],
    [at('/etc/a\nb'), 'control character'],
    [at('/etc/a '), 'ends with a space'],
    [at(`/${'é'.repeat(128)}`), 'over 255 bytes'],
    [at('/proc/sys/vm/swappiness'), "the kernel's"],
    [at('/var/lib/flotilla/secrets.key'), "Flotilla's own"],
    [at('/etc/systemd/system/b.service.d/c.conf'), 'spec.dropIn'],
    [at('/etc/a', '/etc/a/b'), 'cannot hold'],
    [{ hostFiles: { '/a': { content: 'x'.repeat(512 * 1024) } } }, 'the limit is'],
    [{ ...dropIn, ports: [{ name: 'http' }] }, 'spec.ports: cannot be used with spec.dropIn'],
    [{ ...dropIn, onMachineLoss: 'fence' }, 'spec.onMachineLoss'],
    [{ ...dropIn, update: { strategy: 'manual' } }, 'cannot be undone'],
    [{ ...dropIn, placement: { machineOf: ['b'] } }, 'MachineOf'],
    [{ ...dropIn, placement: { global: false } }, 'needs machineID'],
    [{ ...dropIn, unitName: 'a.container' }, 'not a Quadlet file'],
    [{ ...dropIn, unitName: 'user-.slice' }, 'one unit'],
    [
      { ...dropIn, unitName: 'a.socket', content: '[Socket]\nListenStream=22\n' },
      'line 2: a drop-in cannot change ListenStream=',
    ],
    [{ ...dropIn, content: '[Service]\n' }, 'has no settings'],
    [{ removesTaint: 'a' }, 'needs a global unit'],
    [{ ...dropIn, removesTaint: 'node.kubernetes.io/not-ready' }, 'Kubernetes sets and removes itself'],
    [{ placement: { tolerations: [{ value: 'a' }] } }, 'needs a key'],
  ])('is refused with %j', (spec, message) => {
    expect(() => compile(spec)).toThrow(message);
  });

  it.each([
    [{ ...dropIn, unitName: 'getty@.service' }, 'getty@.service.d/50-a.conf'],
    [{ ...dropIn, unitName: 'getty@tty1.service', placement: { machineID: 'a' } }, 'getty@tty1.service.d/50-a.conf'],
    [{ ...dropIn, content: '[Service]\n', ...at('/etc/procedure', '/etc/proc') }, 'a.service.d/50-a.conf'],
  ])('%j is the global %s', (spec, name) => {
    const { instances, rules, warnings } = compile(spec);
    expect([[...instances.keys()], rules.global, warnings]).toEqual([[name], true, []]);
  });

  it('has a revision and a signature that cover its drop-in and all of each host file', () => {
    const file = { content: '', mode: '0600', owner: 'a', group: 'a', replace: true };
    const variants = [
      {},
      dropIn,
      { dropIn: '60-a.conf' },
      at('/a'),
      at('/b'),
      ...Object.entries(file)
        .slice(1)
        .map(([key, value]) => ({ hostFiles: { '/a': { content: '', [key]: value } } })),
    ];
    const payloads = variants.map((spec) => payloadOf({ unitName: 'a.service', content: SERVICE, ...spec }));
    expect(new Set([...payloads, ...variants.map((spec) => compile(spec).revisionName)]).size).toBe(
      2 * variants.length,
    );
  });

  it.each([
    [{ data: { a: '' } }, 'also in spec.files'],
    [{ data: { '.env': '' } }, 'plain file name'],
    [{ data: {}, binary: ['logo.png'] }, 'not UTF-8 text'],
  ])('borrows nothing from the ConfigMap %j', (configMap, message) => {
    expect(() => withFilesFrom({ content: SERVICE, files: { a: '' } }, new Map([['c', configMap]]))).toThrow(message);
  });

  it("is undone only as far as its ConfigMaps' files are the same", () => {
    const unit = unitDraft('a.service', { ...dropIn, filesFrom: [{ configMap: 'c' }] });
    const { revision } = compile({ ...dropIn, content: '[Service]\nNice=1\n', files: { own: '', lent: '1' } });
    expect(undo(unit, revision, { lent: '1' }).spec).toEqual({
      ...unit.spec,
      content: revision.content,
      files: { own: '' },
    });
    expect(() => undo(unit, revision, { lent: '2' })).toThrow('lent comes from a ConfigMap');
  });
});

describe('a selector', () => {
  const labels = { zone: 'a', 'kubernetes.io/os': 'linux' };
  it.each([
    ['zone=a', true],
    ['zone == a, kubernetes.io/os', true],
    ['zone!=a', false],
    ['rack!=a,!rack', true],
    ['zone in (b, a),kubernetes.io/os notin (windows)', true],
    ['constructor', false],
  ])('%j is %s', (text, matches) => expect(parseSelector(text)(labels)).toBe(matches));

  it.each(['', 'a=1,', 'a=b=c', 'a in b'])('%j is refused', (text) =>
    expect(() => parseSelector(text)).toThrow('is none of'),
  );
});
