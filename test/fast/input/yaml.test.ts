import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { Unreadable } from '../../../src/input/problems.ts';
import type { Tree } from '../../../src/input/tree.ts';
import { parseDocuments } from '../../../src/input/yaml.ts';
import { check, textOf } from '../../support/properties.ts';

function plain(tree: Tree): unknown {
  if (tree.type === 'scalar') return tree.style === 'null' ? null : tree.text;
  if (tree.type === 'list') return tree.items.map(plain);
  return Object.fromEntries([...tree.fields].map(([key, { value }]) => [key, plain(value)]));
}

const ours = (text: string) => [...parseDocuments(text)].map(plain);

function theLibrarys(text: string): unknown[] {
  const documents = parseAllDocuments(text, { schema: 'failsafe', customTags: ['null'], merge: true });
  expect(documents.flatMap(({ errors }) => errors)).toEqual([]);
  return documents.map((document) => document.toJS()).filter((value) => value !== null);
}

test.each([
  'a:\n- b\n-\n- - c\n  - d: e\n    f:\ng: h\n',
  '  a:\n# b\n     c: d # e\n\n  f: ~\n',
  'a: b\n  c\n\n  d\ne: f#g:h\n',
  "a: \"b\\\n  c\\x41\\u00e9\\n\n  d\"\ne: 'it''s\n  f'\n",
  'a: |+\n  b\n\nc: >-\n  d\n  e\n\n   f\ng: |2 # h\n    i\n  \tj\nk: |\n',
  '- |\n a\n # b\n# c\n- >\n\n  d\n',
  'a: [\n  b, {c: d, e}, f: g, ? h : i, "j":k, [],\n]\n',
  'a: &x\n  &y b: c\nd: *x\ne: [*y, &z , *z]\n*y : f\n',
  'a: &x\n- b\nc: !!map\n  d: !!str\n  e: !!str ~\n',
  '? a\n: - b\n? |\n  c\n: d: e\n? f\n',
  'a:\tb\nc:\n \td\ne: [f,\tg]\t# h\n',
  '%YAML 1.2\n%TAG !y! tag:yaml.org,2002: # a\n--- !y!seq\n- b\n... # c\n--- {d: e}\n---\n...\nf: ---\n',
  'a: -b\n?c: :d\n---e: [-f, g:h, http://i]\n',
])('reads %j as the library does', (text) => {
  expect(ours(text)).toEqual(theLibrarys(text));
});

test('reads whatever the library writes', () => {
  const text = textOf([...'a \t\n#:-?"\'\\|>&*!{[,]}%', '---', 'some more words'], 6);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(text, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const style = fc.record({
    indent: fc.integer({ min: 2, max: 4 }),
    indentSeq: fc.boolean(),
    lineWidth: fc.constantFrom(0, 25),
    collectionStyle: fc.constantFrom('any', 'flow'),
    defaultStringType: fc.constantFrom('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE', 'BLOCK_LITERAL', 'BLOCK_FOLDED'),
  });
  check(
    fc.property(value, style, (each, options) => {
      const written = stringify({ a: each, b: [each] }, { ...options, defaultKeyType: 'PLAIN' });
      fc.pre(parseAllDocuments(written).every(({ errors }) => errors.length === 0));
      expect(ours(written)).toEqual(theLibrarys(written));
    }),
    500,
  );
});

test('accepts nothing that the library refuses', () => {
  const pieces = [...'\n a,:[]{}"\'|#-?', '\n  ', 'b: ', 'c:\n', '- ', '? ', '&x ', '*x', '!!str ', '\n---', '\n...'];
  check(
    fc.property(textOf(pieces, 8), (rest) => {
      const text = `k: ${rest}\n`;
      try {
        ours(text);
      } catch (error) {
        return void expect(error).toBeInstanceOf(Unreadable);
      }
      expect(parseAllDocuments(text, { uniqueKeys: false }).flatMap(({ errors }) => errors)).toEqual([]);
    }),
    2000,
  );
});

test.each([
  ['a: b\nc: d: e\n', 2, 'a value holds ": " and needs quotes'],
  ['a: b\n  c: d\n', 1, 'a value holds ": " and needs quotes'],
  ['a:\n    b: [c]\n  d: e\n', 3, 'All mapping items must start at the same column'],
  ['a: b\nc\n', 2, 'Implicit map keys need to be followed by map values'],
  ['a: |\n  b\n\nc: "d\n', 4, 'Missing closing "quote'],
  ['{"a": "b"\n "c": "d"}\n', 2, 'Missing , between flow map items'],
  ['a: [b,\nc: d\n', 2, 'must be sufficiently indented and end with a ]'],
  ['a: "\\ud800"\n', 1, 'half of a Unicode surrogate pair'],
  ['a: !!int b\n', 1, 'the tag is not supported'],
])('refuses %j on line %i', (text, line, cause) => {
  expect(() => ours(text)).toThrow(expect.objectContaining({ line, message: expect.stringContaining(cause) }));
});
