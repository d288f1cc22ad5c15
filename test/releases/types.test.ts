import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { folderWith } from '../support/folder.ts';
import { attempt } from '../support/process.ts';
import { RELEASES, WORKING_TREE } from '../support/releases.ts';
import { requires } from '../support/tools.ts';

/** Classes are left out: their private members make two builds' types differ whatever they offer. */
const VALUES = `openBackend runControlPlane findCondition effectiveMetadata readInputs offlineCluster plan systemClock
  noLog noMetrics isStoreError atVersion created edited partitionOf raceError draft decode`.split(/\s+/);

/** What a program builds itself and hands in. */
const INPUTS = 'Unit Assignment Machine Revision Source Lease Context Store Backend Proposal StoreSettings'.split(' ');

function compile(release, ...statements) {
  const folder = folderWith({
    'program.mts': [
      `import type * as Released from '${release.path('dist/index.js')}';`,
      `import * as Present from '${WORKING_TREE.path('dist/index.js')}';`,
      ...statements,
    ].join('\n'),
  });
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  const tsc = WORKING_TREE.path('node_modules/.bin/tsc');
  return attempt([tsc, ...flags, join(folder, 'program.mts')], { cwd: WORKING_TREE.folder });
}

for (const release of RELEASES) {
  describe.runIf(requires(...release.needs))(`a program typed against ${release.name}`, () => {
    beforeAll(() => release.build());

    it('still compiles', async () => {
      const outcome = await compile(
        release,
        ...VALUES.map((name) => `export const ${name}: typeof Released.${name} = Present.${name};`),
        ...INPUTS.map((name) => `export const pass${name} = (value: Released.${name}): Present.${name} => value;`),
      );
      expect(outcome).toMatchObject({ code: 0, stdout: '' });
    });

    it('does not compile against a function of another shape', async () => {
      const { stdout } = await compile(release, 'export const plan: typeof Released.plan = Present.readInputs;');
      expect(stdout).toContain('TS2322');
    });
  });
}
