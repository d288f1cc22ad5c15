import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished } from 'vitest';
import { MAIN } from '../support/cli.ts';
import { assignmentSpec, commandStore, SERVICE } from '../support/command-store.ts';
import { eventually } from '../support/eventually.ts';
import { requires } from '../support/tools.ts';

async function populated() {
  const cli = commandStore();
  for (const name of ['db', 'idle']) await cli.add('Unit', name, { content: SERVICE, onMachineLoss: 'wait' });
  for (const name of ['sidecar', 'web']) await cli.add('Unit', name, { content: SERVICE });
  for (const name of ['db', 'sidecar']) {
    await cli.add('Assignment', name, assignmentSpec(name, `${name}.service`, 'm1', { onMachineLoss: 'wait' }));
  }
  return cli;
}

/** `script` gives the command a real pseudo-terminal. */
function onTerminal({ store }, flags = '') {
  const env = { PATH: process.env.PATH, NODE: process.execPath, MAIN, FLOTILLA_STORE: store.description };
  const child = spawn('script', ['-qec', `exec "$NODE" "$MAIN" delete --all ${flags}`, '/dev/null'], { env });
  onTestFinished(() => void child.kill());
  let screen = '';
  child.stdout.on('data', (text) => {
    screen += text;
  });
  return {
    asked: () => eventually(() => screen.includes('[y/N]') && screen.replaceAll('\r', '')),
    type: (keys: string) => child.stdin.write(keys),
    code: once(child, 'close').then(([code]) => code),
  };
}

describe.runIf(requires('script'))('delete --all', () => {
  it('names the wait units on a terminal, and deletes only what it asked about', async () => {
    const cli = await populated();
    const terminal = onTerminal(cli);
    expect(await terminal.asked()).toContain(
      'wait):\n  unit/db on m1\n  unit/idle\n  unit/sidecar on m1\nDelete 4 Units?',
    );
    await cli.add('Unit', 'later', { content: SERVICE });
    terminal.type('y\n');
    expect([await terminal.code, await cli.names('Unit')]).toEqual([0, ['later']]);
  });

  it.each(['\n', 'no\n', '\x03', '\x04'])('deletes nothing after %j', async (keys) => {
    const cli = await populated();
    const terminal = onTerminal(cli);
    await terminal.asked();
    terminal.type(keys);
    expect([await terminal.code, (await cli.names('Unit')).length]).toEqual([1, 4]);
  });

  it('does not ask with --yes, or without a terminal', async () => {
    const [asked, scripted] = [await populated(), await populated()];
    expect([await onTerminal(asked, '--yes').code, await asked.names('Unit')]).toEqual([0, []]);
    expect([(await scripted.run('delete --all')).stderr, await scripted.names('Unit')]).toEqual(['', []]);
  });
});
