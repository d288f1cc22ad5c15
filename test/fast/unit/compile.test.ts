import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readInputs } from '../../../src/input/read.ts';
import { compileUnit } from '../../../src/unit/compile.ts';
import { mergeRules, resolveRules } from '../../../src/unit/rules.ts';
import { parseUnitFile } from '../../../src/unit/syntax.ts';
import { readXFleet } from '../../../src/unit/x-fleet.ts';
import { fleetMaterial } from '../../support/fleet-material.ts';

const SERVICE = '[Service]\nExecStart=/bin/true\n';
const compile = (spec) => compileUnit({ metadata: { name: 'web' }, spec: { content: SERVICE, ...spec } });
const xFleet = (lines) => ({ content: `${SERVICE}[X-Fleet]\n${lines}\n` });
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const template = { unitName: 'web@.service' };

describe('placement rules', () => {
  test.each([
    ['MachineID=a\nMachineID=b', { machineID: 'a' }],
    ['X-ConditionMachineBootID=a', { machineID: 'a' }],
    ['MachineMetadata="a=1" "b=x y"\nMachineMetadata=a=2', { machineMetadata: { a: ['1', '2'], b: ['x y'] } }],
    ['X-ConditionMachineMetadata=a=1 b=2', { machineMetadata: { a: ['1'], b: ['2'] } }],
    ['MachineOf=a b.timer\nX-ConditionMachineOf=c.service', { machineOf: ['a.service', 'b.timer', 'c.service'] }],
    ['Conflicts="a* b*"\nX-Conflicts=%p-*', { conflicts: ['a*', 'b*', 'web-*'] }],
    ['Replaces=%N-old.service', { replaces: ['web-old.service'] }],
    ['Global=no\nGlobal=T', { global: true }],
    ['MachineOf=%n', { machineOf: [] }],
  ])('reads %j', (lines, rules) => {
    expect(compile(xFleet(lines)).instances.get('web.service')).toMatchObject(rules);
  });

  test('spec.placement adds to [X-Fleet], and each instance gets its own specifiers', () => {
    const placement = { machineOf: ['b@%i'], machineMetadata: { zone: ['%i'] }, conflicts: ['c@%i.*'] };
    const { instances } = compile({ ...template, ...xFleet('MachineOf=a@%i'), instances: ['x\\x2d'], placement });
    expect(instances.get('web@x\\x2d.service')).toMatchObject({
      machineOf: ['a@x\\x2d.service', 'b@x\\x2d.service'],
      machineMetadata: { zone: ['x\\x2d'] },
      conflicts: ['c@x\\\\x2d.*'],
    });
  });

  test.each([
    ['Conflict=a', 'line 4: [X-Fleet] has no option "Conflict"; did you mean "Conflicts"?'],
    ['[x-fleet]\nGlobal=true', 'did you mean [X-Fleet]?'],
    ['Global=maybe', 'neither true nor false'],
    ['Global=true # everywhere', 'neither true nor false'],
    ['MachineMetadata=region', 'is not key=value'],
    ['MachineMetadata=a="1"', 'quotes around a whole value'],
    ['Conflicts=a[', 'not a valid glob'],
    ['Conflicts=a*,b*', 'can match no unit'],
    ['Global=true\nMachineID=a', 'Global cannot be used with MachineID'],
    ['Global=true\nMachineOf=a', 'Global cannot be used with MachineOf'],
    ['Global=true\nReplaces=a', 'Global cannot be used with Replaces'],
    ['Conflicts=a\nReplaces=b', 'Conflicts cannot be used with Replaces'],
    ['MachineOf=db\nConflicts=d*', 'also matches'],
    ['MachineOf=db@.service', 'is a template'],
  ])('refuses %j', (lines, message) => {
    expect(() => compile(xFleet(lines))).toThrow(message);
  });
});

describe('a Unit', () => {
  test.each([
    [{}, ['web.service']],
    [template, []],
    [{ ...template, replicas: 2 }, ['web@1.service', 'web@2.service']],
    [{ ...template, instances: ['eu'] }, ['web@eu.service']],
  ])('%j has the instances %j', (spec, names) => {
    expect([...compile(spec).instances.keys()]).toEqual(names);
  });

  test.each([
    [{ replicas: 1 }, 'spec.replicas: needs a template'],
    [{ ...template, replicas: 1, instances: ['a'] }, 'cannot be used with spec.replicas'],
    [{ ...template, instances: ['a', 'a'] }, 'names an instance twice'],
    [{ unitName: `${'a'.repeat(245)}@.service`, replicas: 10 }, 'longer than 255'],
    [{ unitName: 'flotilla-internal-a.service' }, "the agent's own"],
    [{ content: '# nothing\n' }, 'has no settings'],
    [{ persistent: true }, 'needs a unit that never moves'],
    [{ persistent: true, onMachineLoss: 'fence', placement: { global: true } }, 'must not start without a lease'],
    [{ onMachineLoss: 'fence', content: `${SERVICE}KillMode=process` }, 'line 3: KillMode=process'],
    [{ onMachineLoss: 'fence', content: `${SERVICE}PAMName=login` }, 'line 3: PAMName=login'],
    [{ ...xFleet('MachineID=a'), placement: { machineID: 'b' } }, 'names the machine "a"'],
    [{ placement: { matchExpressions: [{ key: 'a', operator: 'Gt', values: ['x'] }] } }, 'exactly one number'],
  ])('%j is refused', (spec, message) => {
    expect(() => compile(spec)).toThrow(message);
  });

  test.each([
    [{ content: `${SERVICE}[install]\nWantedBy=a` }, 'line 4: systemd ignores the section "install" in a service; did'],
    [{ onMachineLoss: 'fence', content: '[Service]\nExecStart=/usr/bin/docker run a' }, "outside the unit's cgroup"],
    [
      { onMachineLoss: 'fence', content: `${SERVICE}ExecStartPost=su - db -c run\nPAMName=a\nPAMName=` },
      'login session',
    ],
  ])('%j gets a warning', (spec, warning) => {
    expect(compile(spec).warnings).toEqual([expect.stringContaining(warning)]);
  });
});

describe('limits', () => {
  const long = (index) => `${index}${'a'.repeat(230)}`;

  test.each([
    ['bytes', { files: { a: 'é'.repeat(300_000) } }],
    ['files', { files: Object.fromEntries(many(65, (index) => [`f${index}`, ''])) }],
    ['globs', xFleet(`Conflicts=${many(257, String).join(' ')}`)],
    [
      'rules over all instances',
      { ...template, replicas: 10_000, placement: { conflicts: many(256, (index) => `%i${long(index)}`) } },
    ],
    [
      'matching',
      { placement: { machineOf: many(256, long), conflicts: many(256, (index) => `*${'a'.repeat(115)}b${index}`) } },
    ],
  ])('too many %s are refused', (_, spec) => {
    expect(() => compile(spec)).toThrow('limit');
  });

  test('the largest template with everyday rules is within them', () => {
    const placement = { machineOf: ['database-proxy@%i.service'], conflicts: ['web@*.service', 'batch-*.service'] };
    expect(compile({ ...template, replicas: 10_000, placement }).instances.size).toBe(10_000);
  });
});

// These files download and run things, so they are only ever parsed.
const corpus = fleetMaterial('units/');
if (corpus) {
  const lines = readFileSync(`${corpus}expected.jsonl`, 'utf8').trim().split('\n');
  test.each(lines.map((line) => JSON.parse(line)))('reads $file as fleet does', async (expected) => {
    const path = corpus + expected.file;
    const written = mergeRules(readXFleet(parseUnitFile(readFileSync(path, 'utf8'))));
    const { conflicts, global, machineOf, machineMetadata, replaces } = resolveRules(written, basename(path));
    expect(expected).toMatchObject({ conflicts, global, machineOf, replaces });
    expect(machineMetadata).toEqual(expected.metadata);
    // fleet also refused MachineID with other rules, which has one clear meaning.
    if (expected.refused?.startsWith('Global')) await expect(readInputs([path])).rejects.toThrow('Global cannot');
    else expect(await readInputs([path])).toMatchObject([{ compiled: { rules: written, warnings: [] } }]);
  });
}
