// Prints "N passed, N failed" for vitest's JSON report. A skipped test and a file that could not start both fail.
import { readFileSync } from 'node:fs';

const { testResults: files } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
let passed = 0;
let failed = 0;
for (const { status, assertionResults: tests } of files) {
  const good = tests.filter((test) => test.status === 'passed').length;
  passed += good;
  failed += Math.max(tests.length - good, status === 'failed' ? 1 : 0);
}
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 && passed > 0 ? 0 : 1;
