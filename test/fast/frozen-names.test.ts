/** Stores and hosts hold these values. A change to any of them restarts or orphans users' units at an upgrade. */
import { expect, test } from 'vitest';
import { revisionName } from '../../src/crd/revision.ts';
import { globalAssignmentName, objectNameFor, slotAssignmentName } from '../../src/unit/object-names.ts';
import { parseUnitFile } from '../../src/unit/syntax.ts';
import { runDigest } from '../../src/unit/traits.ts';

const content = '[Service]\nExecStart=/bin/true\n';

test.each([
  ['web.service', 'web'],
  ['web.timer', 'web.timer'],
  ['web.timer.service', 'web.timer.service'],
  ['web@.service', 'web--ca7ab97a8346'],
  ['web@1.service', 'web-1--eb1439943a3c'],
  ['My_App.service', 'my-app--c78f6d1c4be9'],
  ['_.service', 'unit--90b7c896bb18'],
  ['web--0123456789ab.service', 'web-0123456789ab--8d33f324d042'],
])('%s is stored as %s', (unitName, name) => {
  expect(objectNameFor(unitName)).toBe(name);
});

test('Assignments are named by instance and slot, or by instance and machine', () => {
  expect(slotAssignmentName('web.service', 0)).toBe('web.0');
  expect(slotAssignmentName('web@1.service', 1)).toBe('web-1--eb1439943a3c.1');
  expect(globalAssignmentName('web.service', 'm1')).toBe('web-m1--770a997049e5');
  expect(globalAssignmentName('web@1.service', 'm1')).toBe('web-1-m1--80a2877b2738');
});

test('a revision is named by a hash that ignores key order and defaults', () => {
  const plain = { unitName: 'web.service', content };
  expect(revisionName(plain)).toBe('06c5a8ff24ae2effe56aa27a1c8772689c9c7e3d');
  expect(revisionName({ ...plain, files: {} })).toBe(revisionName(plain));
  const signed = { signature: 's', instances: ['eu'], persistent: true, onMachineLoss: 'wait' } as const;
  expect(revisionName({ ...plain, files: { b: 'é', a: '1' }, signed })).toBe(
    'a5fd18f5a80763f8e263c2ddc3b39beb7782299a',
  );
  const defaults = { signature: 's', instances: [], persistent: false, onMachineLoss: 'move' } as const;
  expect(revisionName({ ...plain, signed: defaults })).toBe(revisionName({ ...plain, signed: { signature: 's' } }));
});

test('the run digest covers settings and files, but no comment, description, [Install] or X- section', () => {
  const digest = (text, files?) => runDigest(parseUnitFile(text), files);
  const decorated = `[Unit]\nDescription=a\n# b\n${content}X-c=d\n[Install]\nWantedBy=e\n[X-Fleet]\nGlobal=true`;
  expect(digest(content)).toBe('c7faeeb88637474fb144');
  expect(digest(decorated, {})).toBe('c7faeeb88637474fb144');
  expect(digest(content, { b: '2', a: '1' })).toBe('c81eaa5820c820b601b5');
});
