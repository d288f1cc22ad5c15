import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { commandStore } from '../support/command-store.ts';
import { eventually } from '../support/eventually.ts';

// From inside the package, `import 'flotilla'` goes through its `exports`, as it does for a user.
const cwd = fileURLToPath(new URL('../..', import.meta.url));
const manual = readFileSync(`${cwd}docs/library.md`, 'utf8');
const [planning, controller] = [...manual.matchAll(/^```js\n(.*?)^```$/gms)].map(([, source]) => [
  '--input-type=module',
  '-e',
  source,
]);

test("the manual's plan example places both instances", () => {
  expect(execFileSync(process.execPath, planning, { cwd, encoding: 'utf8' })).toBe(
    'web@1.service on a\nweb@2.service on b\n',
  );
});

test("the manual's controller cordons a broken machine, and ends at Ctrl-C", async () => {
  const db = commandStore();
  const child = spawn(process.execPath, controller, {
    cwd,
    env: { FLOTILLA_STORE: db.store.description },
    stdio: 'inherit',
  });
  onTestFinished(() => void child.kill());
  await db.add('Machine', 'well', {});
  await db.add('Machine', 'sick', { metadata: { state: 'broken' } });
  await eventually(async () => (await db.get('Machine', 'sick')).spec.unschedulable === true);
  child.kill('SIGINT');
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect((await db.get('Machine', 'well')).spec).toEqual({});
});
