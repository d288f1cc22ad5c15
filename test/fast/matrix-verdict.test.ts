import { expect, test } from 'vitest';
import { verdictOn } from '../matrix/verdict.ts';

const entry = { name: 'etcd-3.5', product: 'etcd', version: '3.5' } as const;
const file = { name: '/repo/test/a.test.ts', status: 'passed', assertionResults: [{ status: 'passed' }] };
const good = { suites: ['test/a'], code: 0, files: [file], seen: 'systemd 252\netcd 3.5.16\netcd 3.5.16\n' };

test('an entry of the matrix names the version that it passed on', () => {
  expect(verdictOn(entry, good)).toEqual({ passed: true, line: 'etcd-3.5: 1 passed on 3.5.16' });
});

test.each([
  [{ seen: 'etcd 3.5.16\netcd 3.4.16\n' }, 'it ran against etcd 3.4.16'],
  [{ seen: 'etcd 3.50.1\n' }, 'it ran against etcd 3.50.1'],
  [{ seen: 'systemd 252\n' }, 'no test started etcd'],
  [{ suites: ['test/a', 'test/b'] }, 'no test in test/b'],
  [{ code: 1, files: [{ ...file, status: 'failed' }] }, 'test/a.test.ts failed'],
  [{ code: null }, 'the test runner failed'],
  [{ files: [{ ...file, assertionResults: [{ status: 'skipped' }] }] }, 'a test was skipped'],
])('an entry of the matrix fails with %j', (change, problem) => {
  expect(verdictOn(entry, { ...good, ...change })).toEqual({ passed: false, line: `etcd-3.5: FAILED: ${problem}` });
});
