// Names what failed in vitest's JSON report, since a log's end may be all that is read, and prints
// "N passed, N failed". A skipped test and a file that could not start both fail.
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';

const { testResults: files } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
let passed = 0;
let failed = 0;

function fail(file, what, why = '') {
  failed++;
  console.log(`FAILED ${relative('.', file)}: ${what}\n${why.slice(0, 1000)}`);
}

for (const { name, status, message, assertionResults: tests } of files) {
  const bad = tests.filter((test) => test.status !== 'passed');
  passed += tests.length - bad.length;
  for (const test of bad) fail(name, test.fullName, test.failureMessages?.[0] ?? test.status);
  if (status === 'failed' && bad.length === 0) fail(name, 'outside its tests', message);
}
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 && passed > 0 ? 0 : 1;
