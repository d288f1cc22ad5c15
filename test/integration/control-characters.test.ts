import { join } from 'node:path';
import { expect, it } from 'vitest';
import { healthConditions } from '../../src/crd/conditions.ts';
import { assignmentSpec, commandStore, SERVICE } from '../support/command-store.ts';
import { folderWith } from '../support/folder.ts';
import { Repository } from '../support/git.ts';
import { requires } from '../support/tools.ts';

const HOSTILE = 'x\nFORGED\r\t\x1b\x7f\x85\x9b\u061c\u200f\u2028\u202e\u2066';
const RAW = /^\s*FORGED|(?!\n)[\p{Cc}\p{Bidi_Control}\p{Zl}]/mu;

const unit = (name, spec) =>
  JSON.stringify({
    apiVersion: 'flotilla.dev/v1',
    kind: 'Unit',
    metadata: { name },
    spec: { content: SERVICE, ...spec },
  }).replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);

it("shows control characters from users' text as escapes, wherever it comes from", async () => {
  const cli = commandStore();
  const folder = folderWith({ 'a.json': unit('a', {}), [`odd/${HOSTILE}.yaml`]: 'kind: Other\n' });
  await cli.add('Unit', 'bad', { content: SERVICE, files: { [HOSTILE]: 1 } });
  await cli.add('Machine', 'm', { metadata: { [HOSTILE]: HOSTILE } });
  const status = { observedGeneration: 1, outcome: 'Failed', message: HOSTILE };
  await cli.add('Assignment', 'bad.0', assignmentSpec('bad', 'bad.service', 'm'), status);
  const outcomes = await Promise.all([
    cli.run('apply -f', HOSTILE),
    cli.run('apply -f', join(folder, 'odd')),
    cli.run('get', `--${HOSTILE}`),
    cli.run('get units -o', HOSTILE),
    cli.run('get units --store', HOSTILE),
    cli.run('logs web --machine', HOSTILE),
    cli.run('describe unit bad'),
    cli.run('get machines -o wide'),
    cli.run('stop bad'),
    cli.run('export'),
  ]);
  for (const { stdout, stderr } of outcomes) {
    expect(stdout + stderr).toContain('x\\nFORGED');
    expect(stdout + stderr).not.toMatch(RAW);
  }
});

it('keeps the lines of our own messages', async () => {
  const cli = commandStore();
  const key = 'x\nFORGED';
  const folder = folderWith({ 'a.json': unit('a', { [key]: 1 }), 'b.json': unit('b', { files: { [key]: '' } }) });
  const [applied, diffed, mistyped] = await Promise.all([
    cli.run('apply -f', folder),
    cli.run('diff -f', folder),
    cli.run('delete --al'),
  ]);
  expect(applied.stderr).toMatch(/^error: 2 problems:\n {2}.*spec\.x\\nFORGED: .*\n {2}.*files\.x\\nFORGED: .*\n$/);
  expect(diffed.stderr).toBe(applied.stderr);
  expect(mistyped.stderr).toBe("error: unknown option '--al'\n(Did you mean --all?)\n");
});

it.runIf(requires('git'))('does both for a commit that sync refuses', async () => {
  const repo = new Repository(folderWith());
  repo.commit({ 'a.json': unit('a', { 'x\nFORGED': 1 }), 'b.json': unit('b', { y: 1 }) });
  const { stderr } = await commandStore().run('sync --once --repo', repo.path);
  expect(stderr).toMatch(/^error: commit \w+: 2 problems:\n {2}a\.json:1: spec\.x\\nFORGED: .*\n {2}b\.json.*\n$/);
});

it('keeps them out of conditions, which kubectl prints', () => {
  const [ready] = healthConditions({ state: 'ready', reason: 'R', message: HOSTILE }, [], 1, new Date());
  expect(ready.message).toBe(String.raw`x\nFORGED\u000d\t\u001b\u007f\u0085\u009b\u061c\u200f\u2028\u202e\u2066`);
});
