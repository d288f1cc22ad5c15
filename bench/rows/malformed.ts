import { INPUT_LIMITS } from '../../src/input/limits.ts';
import { MAIN } from '../../test/support/cli.ts';
import { unitDraft } from '../../test/support/objects.ts';
import { median, usageOf } from '../measure.ts';
import { atMost, heading } from '../report.ts';

const RUNS = 3;

interface Shape {
  readonly label: string;
  readonly head?: string;
  /** Repeated until the file is full. */
  readonly piece: (index: number) => string;
  readonly tail: string;
  readonly refusal: RegExp;
}

const yamlUnit = (index: number): string => `apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: web-${index}
spec:
  placement:
    conflicts: [web-${index}*]
  content: |
    [Unit]
    Description=Web ${index}
    [Service]
    ExecStart=/usr/bin/web --port ${index}
`;
const jsonUnit = (index: number): string =>
  JSON.stringify(unitDraft(`web-${index}.service`, { content: `[Service]\nExecStart=/bin/web ${'-v '.repeat(50)}\n` }));

const SHAPES: readonly Shape[] = [
  {
    label: 'YAML Units, the last quote open',
    piece: (index) => `${yamlUnit(index)}---\n`,
    tail: 'kind: "Unit\n',
    refusal: /Missing closing "quote/,
  },
  {
    label: 'a JSON List, its last Unit wrong',
    head: '{"kind":"List","items":[',
    piece: (index) => `${jsonUnit(index)},`,
    tail: '{"kind":"Unit"}]}',
    refusal: /apiVersion: is required/,
  },
  { label: 'one endless map', head: '{', piece: (index) => `k${index},`, tail: '', refusal: /tokens in one document/ },
  { label: 'one endless text', head: 'a: "', piece: () => 'b\n ', tail: '', refusal: /characters in one value/ },
  { label: 'aliases', head: 'a: &a b\nc: [', piece: () => '*a,', tail: '', refusal: /tokens in one document/ },
  { label: 'empty lines that end in CR', piece: () => '\r', tail: '"', refusal: /tokens in one document/ },
];

function fileOf({ head = '', piece, tail }: Shape, bytes: number): string {
  const pieces = [head];
  for (let index = 0, room = bytes - head.length - tail.length; ; index++) {
    const next = piece(index);
    room -= next.length;
    if (room < 0) return pieces.join('') + tail;
    pieces.push(next);
  }
}

export async function malformed(): Promise<void> {
  heading('malformed', `flotilla plan --offline refuses a file at the size limit, start to exit, median of ${RUNS}`);
  for (const shape of SHAPES) {
    const input = fileOf(shape, INPUT_LIMITS.fileBytes);
    const runs = Array.from({ length: RUNS }, () => usageOf([MAIN, 'plan', '--offline', '-f', '-'], input));
    const other = runs.find(({ stderr }) => !shape.refusal.test(stderr));
    if (other) throw new Error(`${shape.label}: it said ${other.stderr}`);
    atMost(shape.label, median(runs.map(({ seconds }) => seconds)), 's', 2);
    atMost('  peak RSS', (median(runs.map(({ mebibytes }) => mebibytes)) * 2 ** 20) / 1e6, 'MB', 300);
  }
}
