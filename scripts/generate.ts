/** Writes the files that derive from the source. With --check it writes nothing, and fails if one is out of date. */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { chartFiles } from './generators/chart.ts';
import { commandFiles } from './generators/commands.ts';
import { crdFiles } from './generators/crds.ts';
import { referenceFiles } from './generators/reference.ts';
import { schemaFiles } from './generators/schemas.ts';
import { statusFiles } from './generators/status.ts';

/** Each returns the text of its files, by their path in the repository. */
const GENERATORS: readonly (() => Record<string, string> | Promise<Record<string, string>>)[] = [
  crdFiles,
  chartFiles,
  schemaFiles,
  referenceFiles,
  commandFiles,
  statusFiles,
];

const checkOnly = process.argv.includes('--check');

for (const generate of GENERATORS) {
  for (const [path, text] of Object.entries(await generate())) {
    const file = new URL(`../${path}`, import.meta.url);
    if (existsSync(file) && readFileSync(file, 'utf8') === text) continue;
    if (checkOnly) {
      console.error(`${path} is out of date: run npm run generate`);
      process.exitCode = 1;
    } else {
      mkdirSync(new URL('.', file), { recursive: true });
      writeFileSync(file, text);
      console.log(`wrote ${path}`);
    }
  }
}
