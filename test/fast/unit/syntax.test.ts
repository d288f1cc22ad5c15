import { describe, expect, test } from 'vitest';
import { compileGlob, isValidGlob } from '../../../src/unit/glob.ts';
import { expandSpecifiers, unitNameProblem } from '../../../src/unit/name.ts';
import { parseUnitFile } from '../../../src/unit/syntax.ts';
import { triggeredUnit } from '../../../src/unit/traits.ts';
import { isJob, parseWorkload } from '../../../src/unit/workload.ts';

const settings = (text) => parseUnitFile(text).map(({ key, value }) => `${key}=${value}`);

describe('unit syntax, as systemd reads it', () => {
  test.each([
    ['CRLF, a byte-order mark and ; comments', '\uFEFF[S]\r\n; no\r\nA=1\r\n', ['A=1']],
    ['a continuation becomes a space and keeps its indentation', '[S]\nA=1\\\n  2', ['A=1   2']],
    ['a continuation across CRLF', '[S]\r\nA=1\\\r\n2\r\n', ['A=1 2']],
    ['a comment inside a continuation is skipped', '[S]\nA=1\\\n # no\n2', ['A=1 2']],
    ['a comment that ends in a backslash ends there', '[S]\n# no \\\nA=1', ['A=1']],
    ['a space after the backslash continues nothing', '[S]\nA=1\\ \nB=2', ['A=1\\', 'B=2']],
    ['an escaped backslash continues nothing', '[S]\nA=1\\\\\nB=2', ['A=1\\\\', 'B=2']],
    ['a blank line ends a continuation', '[S]\nA=1\\\n\nB=2', ['A=1', 'B=2']],
    ['the end of the file ends a continuation', '[S]\nA=1\\', ['A=1']],
    ['a lone CR or NUL ends the line', '[S]\rA=1\0B=2', ['A=1', 'B=2']],
    ['an inline # is data', '[S]\nA=1 # 2', ['A=1 # 2']],
    ['blanks around the key and the value go', '[S]\n\t A \t= \t1=2\t', ['A=1=2']],
    ['a no-break space in a value stays', '[S]\nA=\u00a0é\u00a0', ['A=\u00a0é\u00a0']],
    ['an empty assignment is kept', '[S]\nA=1\nA=', ['A=1', 'A=']],
    ['an X- section may hold any key', '[X-Own]\nmy key.1=2', ['my key.1=2']],
  ])('%s', (_, text, expected) => {
    expect(settings(text)).toEqual(expected);
  });

  test.each([
    ['[S]\nA=1\n--flag', 'line 3: "--flag" has no "="'],
    ['[S]\nA=run\n  -e B=2', 'line 3: "-e B" is not the name of a setting; does the line above lack a "\\"?'],
    ['[S]\n\u00a0A=1', 'line 2: "\u00a0A" is not the name of a setting; it holds a character that is not ASCII'],
    ['[S] # why', 'line 1: "[S] # why" is not a section header'],
    ['\nA=1\n[S]', 'line 2: "A=1" stands before any section header'],
    ['[S]\n=1', 'line 2: a setting has no name'],
  ])('refuses %j, which systemd would skip or not load', (text, message) => {
    expect(() => parseUnitFile(text)).toThrow(message);
  });

  test('an entry knows its section, its first line and how it was written', () => {
    expect(parseUnitFile('[a]\n\nA=1 \\\n  2\n[A]\nB=3')).toEqual([
      { section: 'a', key: 'A', value: '1    2', written: '1 \\\n  2', line: 3 },
      { section: 'A', key: 'B', value: '3', written: '3', line: 6 },
    ]);
  });
});

describe('unit names', () => {
  test.each(['-a.service', '.a.service', 'a@b@c.socket', 'A:_\\x2d.mount', `${'a'.repeat(247)}.service`])(
    'accepts %.30s',
    (name) => expect(unitNameProblem(name)).toBeUndefined(),
  );

  test.each([
    [`${'a'.repeat(248)}.service`, 'longer than 255'],
    ['@a.service', 'no name before'],
    ['a@b.mount', 'no templates of mount units'],
    ['../a.service', 'only ASCII'],
    ['é.service', 'only ASCII'],
    ['a.servcie', 'did you mean "service"'],
  ])('refuses %.30s', (name, problem) => expect(unitNameProblem(name)).toContain(problem));

  test('expands the specifiers of a name once, and leaves the others', () => {
    expect(expandSpecifiers('%n %N %p %i %%i %H', 'a.b@c.d.timer')).toBe('a.b@c.d.timer a.b@c.d a.b c.d %i %H');
  });
});

describe('globs', () => {
  test.each(['[', '[]', '[]a]', '[^]', '[a-]', '[-a]', 'a\\', '[a'])('%s is malformed', (pattern) => {
    expect(isValidGlob(pattern)).toBe(false);
  });

  test('many stars do not make matching exponential', () => {
    expect(compileGlob(`${'*a'.repeat(120)}b`)('a'.repeat(255))).toBe(false);
  });
});

describe('traits', () => {
  test.each([
    ['a.timer', '[Timer]\nOnCalendar=daily', 'a.service'],
    ['a@1.timer', '[Timer]\nUnit=b@%i.service', 'b@1.service'],
    ['a.path', '[Path]\nUnit=b.service\nUnit=', 'a.service'],
    ['a.socket', '[Socket]\nService=b.service', 'b.service'],
    ['a.socket', '[Socket]\nAccept=yes', 'a@.service'],
    ['a.automount', '[Automount]\nWhere=/a', 'a.mount'],
    ['a.service', '[Timer]\nUnit=b.service', undefined],
  ])('%s with %j triggers %s', (name, text, triggered) => {
    expect(triggeredUnit(name, parseUnitFile(text))).toBe(triggered);
  });

  test.each([
    ['Type=oneshot', true],
    ['Type=oneshot\nRemainAfterExit=on', false],
    ['Type=oneshot\nType=simple', false],
  ])('a service with %j is a job: %s', (lines, job) => {
    expect(isJob(parseWorkload({ unitName: 'a.service', content: `[Service]\n${lines}` }))).toBe(job);
  });
});
