import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { formatDocuments } from '../../src/apply/format.ts';
import { printable } from '../../src/crd/printable.ts';
import { objectName } from '../../src/crd/resource.ts';
import { InputError } from '../../src/input/problems.ts';
import { parseFiles } from '../../src/input/read.ts';
import { decodeText } from '../../src/input/text.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import { UnitError } from '../../src/unit/error.ts';
import { compileGlob, escapeGlob, isValidGlob } from '../../src/unit/glob.ts';
import { UNIT_TYPES, unitNameProblem } from '../../src/unit/name.ts';
import { globalAssignmentName, objectNameFor, slotAssignmentName } from '../../src/unit/object-names.ts';
import { parseUnitFile } from '../../src/unit/syntax.ts';
import { check, textOf } from '../support/properties.ts';

function failsOnlyWith(type, work) {
  try {
    work();
  } catch (error) {
    expect(error).toBeInstanceOf(type);
  }
}

describe('the unit parser', () => {
  const word = textOf([...'az=#;%"[]é\u00a0', '\\\\'], 6).map((rest) => `w${rest}`);
  const setting = fc.record({
    section: fc.constantFrom('Unit', 'Service', 'X-Own'),
    key: fc.constantFrom('A', 'ExecStart', 'X-b'),
    words: fc.array(word, { maxLength: 3 }),
    pad: fc.constantFrom('', ' ', '\t'),
    between: fc.constantFrom(' ', '\\\n', '\\\n# inside\n', '\\\n ; inside \\\n'),
    after: fc.constantFrom('', '\n', '# ends in \\\n', ';x=y\n'),
  });

  test('reads back the settings, however they are laid out', () => {
    const lineEnd = fc.constantFrom('\n', '\r\n', '\r');
    check(
      fc.property(fc.array(setting), lineEnd, fc.constantFrom('', '\uFEFF'), (settings, end, mark) => {
        const lines = settings.map(
          ({ section, key, words, pad, between, after }) =>
            `${pad}[${section}]${pad}\n${pad}${key}${pad}=${pad}${words.join(between)}${pad}\n${after}`,
        );
        expect(parseUnitFile(mark + lines.join('').replaceAll('\n', end))).toMatchObject(
          settings.map(({ section, key, words }) => ({ section, key, value: words.join(' ') })),
        );
      }),
    );
  });

  test('refuses any text only with a UnitError', () => {
    const options = ['MachineOf=', 'Conflicts=', 'MachineMetadata=', 'Global=', 'Replaces=', '[X-Fleet]', '[Service]'];
    const pieces = [...options.map((each) => `\n${each}`), ...'\n\r\0\\ "=[]*%#;a@', '%i', '__proto__', 'yes'];
    check(
      fc.property(textOf(pieces), (text) => {
        const spec = { unitName: 'a@.service', replicas: 2, content: `[X-Fleet]${text}` };
        failsOnlyWith(UnitError, () => compileUnit({ metadata: { name: 'a' }, spec }));
      }),
      1000,
    );
  });
});

describe('the glob matcher', () => {
  const REGEX_OF = {
    a: 'a',
    b: 'b',
    '*': '.*',
    '?': '.',
    '[ab]': '[ab]',
    '[^a]': '[^a]',
    '[b-c]': '[b-c]',
    '\\*': '[*]',
  };

  test('agrees with a regular expression', () => {
    const tokens = fc.array(fc.constantFrom(...Object.keys(REGEX_OF)), { maxLength: 6 });
    check(
      fc.property(tokens, textOf([...'abc*'], 6), (glob, name) => {
        const regex = new RegExp(`^${glob.map((token) => REGEX_OF[token]).join('')}$`);
        expect(compileGlob(glob.join(''))(name)).toBe(regex.test(name));
      }),
      2000,
    );
  });

  test('matches an escaped name and no other, and a malformed pattern nothing', () => {
    const text = textOf([...'ab*?[]^-\\'], 5);
    check(
      fc.property(text, text, (name, other) => {
        expect([name, other].map(compileGlob(escapeGlob(name)))).toEqual([true, name === other]);
        expect(isValidGlob(name) || !compileGlob(name)(other)).toBe(true);
      }),
      500,
    );
  });
});

describe('name mapping', () => {
  const stem = textOf([...'aA0-_.:@\\', '.service', '.timer', '--0123456789ab', 'x'.repeat(99)], 5);
  const unitName = fc
    .tuple(stem, fc.constantFrom('service', 'service', ...UNIT_TYPES))
    .map((parts) => parts.join('.'))
    .filter((name) => unitNameProblem(name) === undefined);

  test('gives distinct systemd names distinct, valid object names', () => {
    check(
      fc.property(fc.uniqueArray(unitName, { minLength: 20, maxLength: 40 }), (names) => {
        // A name chosen to look like another's mapped name is the likeliest collision.
        const all = [...new Set([...names, ...names.map((name) => `${objectNameFor(name)}.service`)])];
        const assignments = all.flatMap((name) => [
          slotAssignmentName(name, 0),
          slotAssignmentName(name, 1),
          globalAssignmentName(name, 'm'),
          globalAssignmentName(name, 'm'.repeat(240)),
        ]);
        for (const mapped of [all.map(objectNameFor), assignments]) {
          expect(new Set(mapped).size).toBe(mapped.length);
          expect(mapped.filter((name) => !objectName.safeParse(name).success)).toEqual([]);
        }
      }),
      30,
    );
  });
});

describe('manifests', () => {
  const read = (text) => parseFiles([{ path: 'a.yaml', text: decodeText(Buffer.from(text)), found: false }]);
  const awkward = [
    ...'a \t\n\r#:-"\'\\|>&*!{[,=\0\x1b\x7f\x85\x9b\xa0\u2028\u202e\ufeff😀',
    'no',
    '0022',
    '<<',
    '---',
    '~',
  ];

  test('printed as YAML or JSON hold no control character, and read back the same', () => {
    const text = textOf(awkward, 6);
    check(
      fc.property(text, text, (key, value) => {
        const spec = { metadata: { [key]: value } };
        const machine = { apiVersion: 'flotilla.dev/v1', kind: 'Machine', metadata: { name: 'a' }, spec };
        const yaml = formatDocuments([machine]);
        expect(parse(yaml, { version: '1.1' })).toEqual(machine);
        for (const printed of [yaml, printable(JSON.stringify(machine, undefined, 2))]) {
          expect(printed).not.toMatch(/(?![\n\t])[\p{Cc}\u202e]/u);
          expect(read(printed)[0].draft).toEqual(machine);
        }
      }),
      150,
    );
  });

  test('are refused only with an InputError', () => {
    const pieces = [
      ...'\n\t :,{}[]"?-|#',
      '\n  ',
      '&a ',
      '*a ',
      '<<: ',
      '!!set ',
      '!!omap ',
      '!x ',
      '---',
      '%YAML 1.1',
      'replicas: ',
      'files: ',
    ];
    check(
      fc.property(textOf(pieces), (text) => {
        failsOnlyWith(InputError, () => read(`kind: Unit\nspec: ${text}`));
      }),
      300,
    );
  });
});
