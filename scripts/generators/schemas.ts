import type { Kind } from '../../src/crd/resource.ts';
import { z } from '../../src/crd/zod.ts';
import { DECLARED_KINDS, manifestSchema } from '../../src/input/envelope.ts';

/** JSON Schemas for editors: one a kind, and one for files that mix kinds. */
export function schemaFiles(): Record<string, string> {
  const any = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Flotilla manifest',
    type: 'object',
    required: ['kind'],
    properties: { kind: { enum: DECLARED_KINDS.map(({ name }) => name) } },
    // Unlike oneOf, this makes an editor report only the mistakes of the kind that was meant.
    allOf: DECLARED_KINDS.map((kind) => ({
      if: { properties: { kind: { const: kind.name } }, required: ['kind'] },
      // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
      then: { $ref: fileOf(kind) },
    })),
  };
  const files = [['manifest.json', any], ...DECLARED_KINDS.map((kind) => [fileOf(kind), schemaOf(kind)])];
  return Object.fromEntries(files.map(([name, schema]) => [`schemas/${name}`, `${JSON.stringify(schema, null, 2)}\n`]));
}

function fileOf({ name }: Kind): string {
  return `${name.toLowerCase()}.json`;
}

function schemaOf(kind: Kind): object {
  const schema = z.toJSONSchema(manifestSchema(kind), { target: 'draft-7' });
  const needsSpec = !kind.spec.safeParse({}).success;
  return {
    ...schema,
    title: `Flotilla ${kind.name}`,
    required: schema.required?.filter((field) => field !== 'spec' || needsSpec),
    patternProperties: { '^(\\$schema$|x-)': {} },
  };
}
