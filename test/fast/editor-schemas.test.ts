import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';

function accepts(kind, spec) {
  const schema = JSON.parse(readFileSync(new URL(`../../schemas/${kind.toLowerCase()}.json`, import.meta.url), 'utf8'));
  const manifest = { apiVersion: 'flotilla.dev/v1', kind, metadata: { name: 'a' }, ...(spec && { spec }) };
  return z.fromJSONSchema(schema).safeParse(manifest).success;
}

test.each([
  ['Unit', { content: 'a', replicas: 3, resources: { cpu: '250m' } }, true],
  ['Unit', { content: 'a', replica: 3 }, false],
  ['Unit', { content: 'a', update: { strategy: 'quick' } }, false],
  ['Unit', undefined, false],
  ['Machine', undefined, true],
  ['Source', { repo: 'a' }, true],
])("an editor's schema for a %s takes the spec %j: %s", (kind, spec, valid) => {
  expect(accepts(kind, spec)).toBe(valid);
});
