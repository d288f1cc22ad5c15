import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { INPUT_LIMITS } from '../../../src/input/limits.ts';
import { readInputs } from '../../../src/input/read.ts';

const read = async (text: string | Buffer) =>
  (await readInputs(['-'], { stdin: Readable.from([Buffer.from(text)]) })).map(({ draft }) => draft);

const CLEAN = `apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: web
spec:
  unitName: web@.service
  replicas: 3
  placement:
    matchExpressions:
      - key: role
        operator: Exists
  content: |
    [Service]
    ExecStart=/bin/echo café \\
    \t日本
`;
const WEB = {
  apiVersion: 'flotilla.dev/v1',
  kind: 'Unit',
  metadata: { name: 'web' },
  spec: {
    unitName: 'web@.service',
    replicas: 3,
    placement: { matchExpressions: [{ key: 'role', operator: 'Exists' }] },
    content: '[Service]\nExecStart=/bin/echo café \\\n\t日本\n',
  },
};
const FROM_KUBECTL = {
  ...WEB,
  metadata: {
    name: 'web',
    annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{}' },
    creationTimestamp: '2030-01-01T00:00:00Z',
    generation: 2,
    managedFields: [{ manager: 'kubectl' }],
    resourceVersion: '7',
    uid: 'u',
  },
  status: { observedGeneration: 2 },
};
const utf16 = (text) => Buffer.from(text, 'utf16le');
const machine = (name) => ({ apiVersion: 'flotilla.dev/v1', kind: 'Machine', metadata: { name }, spec: {} });

/** A Unit whose further fields start on line 7. */
const unit = (fields) =>
  `apiVersion: flotilla.dev/v1\nkind: Unit\nmetadata: {name: web}\nspec:\n  unitName: web@.service\n  content: "[Service]\\nExecStart=a"\n  ${fields}\n`;

describe('a manifest gives the same Unit when saved', () => {
  test.each([
    ['cleanly', CLEAN],
    ['with CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['with CR', CLEAN.replaceAll('\n', '\r')],
    ['with LF and CR', CLEAN.replaceAll('\n', '\n\r')],
    ['with a byte-order mark', `\uFEFF${CLEAN}`],
    ['as UTF-16', utf16(`\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`)],
    ['as big-endian UTF-16', utf16(`\uFEFF${CLEAN}`).swap16()],
    ['as UTF-16 without a mark', utf16(CLEAN)],
    ['without a final newline', CLEAN.trimEnd()],
    ['indented with tabs', CLEAN.replace(/^( {2})+/gm, (spaces) => '\t'.repeat(spaces.length / 2))],
    ['among empty documents', `---\n# none\n---\n${CLEAN}...\n---\n`],
    ['as JSON', JSON.stringify(WEB)],
    ['as JSON indented with tabs', JSON.stringify(WEB, undefined, '\t')],
    ['in a JSON array', JSON.stringify([WEB])],
    ['by flotilla get', JSON.stringify({ items: [FROM_KUBECTL] })],
    ['by kubectl get', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [FROM_KUBECTL], metadata: {} })],
  ])('%s', async (_, text) => {
    expect(await read(text)).toEqual([WEB]);
  });
});

test.each([
  ['YAML files that were concatenated', (a, b) => `\uFEFF${a}\n\uFEFF---\n${b}`],
  ['JSON objects in a row', (a, b) => `${a}\n${b}\n`],
])('reads %s', async (_, join) => {
  const machines = [machine('a'), machine('b')];
  expect(await read(join(...machines.map((each) => JSON.stringify(each, undefined, 2))))).toEqual(machines);
});

test('reads anchors and merge keys, where a field of its own wins', async () => {
  const text = `x-base: &base {apiVersion: flotilla.dev/v1, kind: Machine, metadata: {name: a}}
kind: List
items: [*base, {metadata: {name: b}, <<: *base}]`;
  expect(await read(text)).toEqual([machine('a'), machine('b')]);
});

describe('values take the type of their field', () => {
  test.each([
    ['replicas: "3"', { replicas: 3 }],
    ['replicas: 3.0', { replicas: 3 }],
    ['placement: {global: yes}', { placement: { global: true } }],
    ['placement: {global: "Off"}', { placement: { global: false } }],
    ['placement: {conflicts: web*, machineOf: ~}', { placement: { conflicts: ['web*'] } }],
    ['placement: {machineID: 12345e67}', { placement: { machineID: '12345e67' } }],
    [
      'placement: {machineMetadata: {v: 1.10, rack: [007, 0x1F], 1: no, at: 2030-01-01}}',
      { placement: { machineMetadata: { v: ['1.10'], rack: ['007', '0x1F'], 1: ['no'], at: ['2030-01-01'] } } },
    ],
    ['instances: [01, true]', { instances: ['01', 'true'] }],
    ['resources: {cpu: 0.5, memory: 1024}', { resources: { cpu: '0.5', memory: 1024 } }],
    ['resources: {cpu: "2"}', { resources: { cpu: '2' } }],
    ['update: {maxUnavailable: "2"}', { update: { maxUnavailable: 2 } }],
    ['update: {maxUnavailable: 25%}', { update: { maxUnavailable: '25%' } }],
  ])('%s', async (fields, expected) => {
    const [{ spec }] = await read(unit(fields));
    expect(spec).toEqual({ unitName: 'web@.service', content: '[Service]\nExecStart=a', ...expected });
  });
});

describe('a mistake is named with its line, field and cause', () => {
  test.each([
    ['replica: 3', '7: spec.replica: is not a known field; did you mean "replicas"?'],
    ['global: true', '7: spec.global: is not a known field; did you mean "placement.global"?'],
    ['placement:\n    MachineOf: a', '8: spec.placement.MachineOf: is not a known field; did you mean "machineOf"?'],
    ['replicas: three', '7: spec.replicas: must be a whole number, not "three"'],
    ['replicas: 010', '7: spec.replicas: must be a whole number, not "010"'],
    ['replicas: 1.000', '7: spec.replicas: must be a whole number, not "1.000"'],
    ['replicas: null', '7: spec.replicas: has no value; to run nothing, write replicas: 0'],
    ['replicas: -1', '7: spec.replicas: must be at least 0'],
    ['replicas: 10001', '7: spec.replicas: is over the limit of 10000'],
    ['instances: 3', '7: spec.instances: is a list of names in [ ]; for a count, use replicas'],
    ['dependsOn: a, b', '7: spec.dependsOn: "a, b" could be one value or several; quote it, or write a list in [ ]'],
    [
      'onMachineLoss: fense',
      '7: spec.onMachineLoss: must be one of move, fence, wait, not "fense"; did you mean "fence"?',
    ],
    ['persistent: [true]', '7: spec.persistent: must be a single value, not a list'],
    ['resources: {memory: 1GB}', '7: spec.resources.memory: must be bytes, such as 128Mi, 2Gi or 500M'],
    ['reschedule: {}', '7: spec.reschedule.afterFailures: is required'],
    ['placement: {machineMetadata: {region: }}', '7: spec.placement.machineMetadata.region: has no value'],
    ['files: {__proto__: a}', '7: spec.files.__proto__: is not a known field'],
    ['unitName: again.service', '7: "unitName" is already set on line 5'],
    ['placement: {conflicts: [*.service]}', '7: an alias names no earlier anchor; quote text that starts with *'],
    ['placement: {global: true, machineOf: a}', '7: placement rules: Global cannot be used with MachineOf'],
    ['replicas: {{ count }}', '7: a key must be text; is this a template to fill in?'],
    [
      'replicas: 1\n\tsuspend: true',
      '8: is indented with both tabs and spaces, so its nesting is ambiguous; indent with spaces',
    ],
  ])('%j', async (fields, message) => {
    await expect(read(unit(fields))).rejects.toHaveProperty('message', `<stdin>:${message}`);
  });

  test.each([
    [unit('files: {../a: b}'), '7: spec.files.../a: must be a plain file name'],
    [unit('files: {a: !!binary YQ==}'), '7: the tag'],
    [unit('files: {a: !secret b}'), '7: the tag is not supported'],
    [`\`\`\`yaml\n${CLEAN}`, '1: this is a Markdown fence'],
    [CLEAN.replace('kind: ', 'kind:\u00a0'), '2: holds a no-break space'],
    [`// web\n${JSON.stringify(WEB, undefined, 2)}`, '1: JSON has no comments'],
    [CLEAN.replace('ExecStart=', 'ExecStart '), '14: spec.content, line 2:'],
    [CLEAN.replace('name: web', 'name: My_App'), '4: metadata.name: must be lower-case'],
    [CLEAN.replace('Unit', 'unit'), '2: kind: must be one of Unit, Machine, Source, not "unit"; did you mean "Unit"?'],
    [CLEAN.replace('/v1', '/v2'), '1: apiVersion: must be flotilla.dev/v1, not "flotilla.dev/v2"'],
    [Buffer.from(CLEAN.replace('日本', ''), 'latin1'), '14: is neither UTF-8 nor UTF-16'],
    ['apiVersion: v1\nkind: ConfigMap', '1: the kind "ConfigMap" is not of flotilla.dev/v1'],
    ['# web\n[Service]\nExecStart=a', ' this is a unit file; pass it under its name'],
  ])('%#', async (text, message) => {
    await expect(read(text)).rejects.toThrow(`<stdin>:${message}`);
  });

  test.each(['KEY=swordfish', ...['*', '!', '!a!', '!!', '|', '>', '@'].map((sign) => `\n    a: ${sign}swordfish`)])(
    'the problem with files: %j does not quote them',
    async (files) => {
      await expect(read(unit(`files: ${files}`))).rejects.toThrow(/^<stdin>:[78]: (?!.*swordfish)/s);
    },
  );

  test('one error lists every problem', async () => {
    const error = await read(`${unit('replicas: x\n  suspend: y?')}---\n${unit('a: b')}`).catch((thrown) => thrown);
    expect(error.problems.map(({ line }) => line)).toEqual([7, 8, 16]);
    expect(error.message).toMatch(/^3 problems:\n/);
  });
});

describe('limits', () => {
  const laughs = Array.from({ length: 30 }, (_, level) => `l${level + 1}: &l${level + 1} [*l${level}, *l${level}]`);

  test.each([
    ['nesting in brackets', '['.repeat(1_000_000), 'over the limit of 64 levels'],
    ['nesting in dashes', '- '.repeat(1_000_000), 'over the limit of 64 levels'],
    ['aliases', `l0: &l0 []\n${laughs.join('\n')}`, 'aliases expand to more than the limit'],
    ['an alias inside its own anchor', 'a: &a [*a]', 'names no earlier anchor'],
    ['the length of a value', `a: ${'b'.repeat(3_000_000)}`, 'characters in one value'],
    ['tokens', `[${'a,'.repeat(700_000)}]`, 'tokens in one document'],
    ['JSON objects in a row', '{"items": []}\n'.repeat(100_005), 'over the limit of 100000 documents'],
    [
      'mistakes in one map',
      unit(`files: {${Array.from({ length: 500 }, (_, index) => `${index < 300 ? 'a' : '.'}${index}: b`)}}`),
      /^the first 100 problems:.*spec\.files\.\.399: must be a plain file name[^\n]*$/s,
    ],
    ['stray brackets', ']'.repeat(3_000_000), '1: Unexpected flow-seq-end'],
    ['problems', '--- a\n'.repeat(100_000), `the first ${INPUT_LIMITS.problems} problems`],
    [
      'mistakes in one list',
      unit(`instances: [${'"?",'.repeat(20_000)}]`),
      'spec.instances: is over the limit of 10000',
    ],
  ])('%s', async (_, text, message) => {
    await expect(read(text)).rejects.toThrow(message);
  });

  test('an endless stream is refused at the size limit', async () => {
    const stdin = (async function* () {
      for (;;) yield Buffer.alloc(1 << 20, '#');
    })();
    await expect(readInputs(['-'], { stdin })).rejects.toThrow(`larger than the limit of ${INPUT_LIMITS.fileBytes}`);
  });
});

test.each([
  ['flotilla.dev/relaod: a', ['<stdin>:6: flotilla.dev/relaod: asks for nothing; did you mean "reload"?']],
  ['flotilla.dev/restart-instances: web@2=a', [expect.stringContaining('write only "2"')]],
  ['flotilla.dev/restart-instances: 2=a@b', []],
  ['flotilla.dev/created-by: me', []],
])('a request that would do nothing gets a warning: %s', async (line, expected) => {
  const text = CLEAN.replace('spec:', `  annotations:\n    ${line}\nspec:`);
  const warnings: string[] = [];
  await readInputs(['-'], { stdin: Readable.from([Buffer.from(text)]), warn: (each) => warnings.push(each) });
  expect(warnings).toEqual(expected);
});
