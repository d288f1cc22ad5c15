import type { JsonTestResults } from 'vitest/reporters';
import { type Entry, isVersionOf } from './entries.ts';

export interface Run {
  /** The beginnings of the paths that were asked for. */
  suites: readonly string[];
  code: number | null;
  files: JsonTestResults['testResults'];
  /** What `noteVersion` wrote. */
  seen: string;
}

/** An entry passes only if every suite ran, on servers that all reported its version. */
export function verdictOn(entry: Entry, { suites, code, files, seen }: Run): { passed: boolean; line: string } {
  const prefix = `${entry.product} `;
  const lines = seen.split('\n').filter((line) => line.startsWith(prefix));
  const versions = [...new Set(lines.map((line) => line.slice(prefix.length)))];
  const failed = files
    .filter(({ status }) => status === 'failed')
    .map(({ name }) => name.replace(/.*\/test\//, 'test/'));
  const statuses = files.flatMap((file) => file.assertionResults).map(({ status }) => status);
  const problems = [
    ...(code === 0 ? [] : [`${failed.join(', ') || 'the test runner'} failed`]),
    ...(code === 0 && statuses.some((status) => status !== 'passed') ? ['a test was skipped'] : []),
    ...suites.filter((suite) => !files.some(({ name }) => name.includes(suite))).map((suite) => `no test in ${suite}`),
    ...(versions.length === 0 ? [`no test started ${entry.product}`] : []),
    ...versions.filter((each) => !isVersionOf(entry, each)).map((each) => `it ran against ${prefix}${each}`),
  ];
  const passed = problems.length === 0;
  const text = passed ? `${statuses.length} passed on ${versions.join(' and ')}` : `FAILED: ${problems.join('; ')}`;
  return { passed, line: `${entry.name}: ${text}` };
}
