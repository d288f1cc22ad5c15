import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { parseFiles, readInputs } from '../../src/input/read.ts';
import { hasUnitSuffix } from '../../src/unit/name.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));
const under = (folder) => readdirSync(join(root, folder), { recursive: true }).map((path) => join(folder, path));
const textOf = (path) => readFileSync(join(root, path), 'utf8');
const isOurs = (text) => /^(apiVersion: flotilla|kind: (Unit|Machine|Source)$)/m.test(text);

const examples = under('examples').filter(
  (path) => hasUnitSuffix(path) || (/\.yaml$/.test(path) && isOurs(textOf(path))),
);

const pages = [...readdirSync(root), ...under('docs'), ...under('examples')].filter((path) => path.endsWith('.md'));
const blocks = pages.flatMap((page) =>
  [...textOf(page).matchAll(/^```ya?ml\n(.*?)^```$|<< ?'?EOF'?\n(.*?)^EOF$/gms)]
    .map(([, fenced, piped], index) => ({ path: `${page}, block ${index + 1}`, text: fenced ?? piped, found: false }))
    .filter(({ text }) => isOurs(text)),
);

test.each(examples)('%s is valid', async (path) => {
  const warnings: string[] = [];
  expect(await readInputs([path], { root, warn: (each) => warnings.push(each) })).not.toEqual([]);
  expect(warnings).toEqual([]);
});

test.each(blocks)('$path is valid', (block) => {
  expect(parseFiles([block])).not.toEqual([]);
});

test('the examples and the manifests in the manual were found', () => {
  expect(examples).toContain('examples/hello.yaml');
  expect(blocks.map(({ path }) => path)).toContain('docs/units.md, block 1');
});
