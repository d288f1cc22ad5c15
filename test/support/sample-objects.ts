/** Valid objects with random fields, drawn from the schemas so that a later field is among them. */
import fc from 'fast-check';
import { problemOf } from '../../src/apply/merge-object.ts';
import { ONE_OFF } from '../../src/apply/ownership.ts';
import { isRecord } from '../../src/crd/json.ts';
import { type Draft, draft, type Kind } from '../../src/crd/resource.ts';
import { z } from '../../src/crd/zod.ts';
import { textOf } from './properties.ts';

const SEED = Number(process.env.FUZZ_SEED ?? 20_141_101);
const TRIES = 12;
const PIECES = [
  'no',
  '007',
  '1.10',
  '~',
  'a,b',
  ': ',
  '#',
  '\n',
  '\r',
  '\t',
  ' ',
  '\x1b',
  '\x85',
  '\u202e',
  '"',
  'é😀',
];
const text = fc.oneof(fc.constantFrom('word', 'other.service', '3', 'true', 'null'), textOf(PIECES, 3));

const ON_EVERY_NODE = {
  removesTaint: 'example.com/new',
  placement: { global: true, matchExpressions: [{ key: 'rack', operator: 'In', values: ['07'] }] },
};

function arbitraryOf(schema): fc.Arbitrary<unknown> {
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.anyOf) return fc.oneof(...schema.anyOf.map(arbitraryOf));
  if (schema.type === 'boolean') return fc.boolean();
  if (schema.type === 'integer')
    return fc.integer({ min: schema.minimum, max: Math.min(schema.maximum, schema.minimum + 9) });
  if (schema.type === 'string') return schema.pattern ? fc.stringMatching(new RegExp(schema.pattern)) : text;
  if (schema.type === 'array') return fc.array(arbitraryOf(schema.items), { minLength: schema.minItems, maxLength: 2 });
  if (!schema.properties) {
    const [key, value] = [schema.propertyNames, schema.additionalProperties].map(arbitraryOf);
    return fc.dictionary(key, value, { maxKeys: 2, noNullPrototype: true });
  }
  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const value = arbitraryOf(field);
    return [name, schema.required?.includes(name) ? value : fc.option(value, { nil: undefined, freq: 2 })];
  });
  return fc.record(Object.fromEntries(fields));
}

function required({ name }: Kind, index: number): object {
  if (name !== 'Unit') return name === 'Source' ? { repo: '/nowhere' } : {};
  // Random fields would hardly ever suit these.
  if (index === 1) return { unitName: 'ssh.service', dropIn: '50-a.conf', content: '[Service]\nNice=1\n' };
  if (index === 2) return { ...required({ name }, 0), unitName: 'node.service', ...ON_EVERY_NODE };
  return { unitName: `Sample_${index}${index % 2 ? '@' : ''}.service`, content: '[Service]\nExecStart=/bin/true\n' };
}

/** Each field gets the first of a few values that suits the fields before it. */
export function sampleObjects(kind: Kind, count: number): Draft[] {
  const fields = Object.entries(z.toJSONSchema(kind.spec).properties).map(
    ([name, schema]) => [name, arbitraryOf(schema)] as const,
  );
  const annotations = fc.dictionary(fc.constantFrom('note', 'example.com/Note', ...ONE_OFF), text, { maxKeys: 3 });
  const labels = fc.dictionary(fc.constantFrom('team', 'example.com/a'), fc.constantFrom('', 'no', '007'));
  return fc.sample(fc.record({ labels, annotations }), { seed: SEED, numRuns: count }).map((metadata, index) => {
    let object = draft(kind, { name: `sample-${index}`, ...metadata }, required(kind, index));
    for (const [position, [name, arbitrary]] of fields.entries()) {
      const [absent, ...values] = fc.sample(fc.tuple(fc.boolean(), arbitrary), {
        seed: SEED + index * 1000 + position,
        numRuns: TRIES,
      });
      if (absent[0] && index % 4 === 0) continue;
      const candidates = values.map(([, value]) =>
        JSON.parse(JSON.stringify({ ...object, spec: { [name]: value, ...object.spec } })),
      );
      object = candidates.find((each) => !problemOf(each)) ?? object;
    }
    return object;
  });
}

/** Such as `Unit.update.canary`. */
export function schemaPaths({ name, spec }: Kind): string[] {
  const walk = (schema, path) =>
    Object.entries((schema.items ?? schema).properties ?? {}).flatMap(([key, field]) => [
      `${path}.${key}`,
      ...walk(field, `${path}.${key}`),
    ]);
  return walk(z.toJSONSchema(spec), name);
}

export function pathsOf(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => pathsOf(item, path));
  return Object.entries(isRecord(value) ? value : {}).flatMap(([key, each]) => [
    `${path}.${key}`,
    ...pathsOf(each, `${path}.${key}`),
  ]);
}
