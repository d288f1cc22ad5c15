import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { runProgram } from '../../src/cli/program.ts';
import { defaultStorePath, openBackend, openExistingBackend } from '../../src/config/open-backend.ts';
import { SERVICE } from '../support/command-store.ts';
import { startEtcd } from '../support/etcd.ts';
import { folderWith } from '../support/folder.ts';
import { aUnit, failure, follow, never } from '../support/store-contract.ts';
import { requires } from '../support/tools.ts';

const COMMANDS = [
  ...['get units', 'get units -w', 'describe web', 'status', 'export', 'logs web', 'wait web', 'plan -f FILE'],
  ...['rollout history web', 'rollout status web', 'rollout undo web', 'accept-store --dry-run', 'rebalance'],
  ...['delete unit web', 'delete -f FILE', 'start web', 'stop web', 'restart web', 'run web', 'scale web 2'],
  ...['suspend web', 'release web', 'label a k=v', 'cordon a', 'drain a', 'leave a'],
];

/** Runs commands in this process, which for so many is much quicker. */
function commandsOn(store: string) {
  const file = join(folderWith({ 'web.service': SERVICE }), 'web.service');
  return async (line: string) => {
    const [stdout, stderr] = [process.stdout, process.stderr].map((each) =>
      vi.spyOn(each, 'write').mockReturnValue(true),
    );
    const code = await runProgram([...line.replace('FILE', file).split(' '), '--store', store]);
    const outcome = { code, stdout: stdout.mock.calls.join(''), stderr: stderr.mock.calls.join('') };
    vi.restoreAllMocks();
    return outcome;
  };
}

async function expectOnlyApplyCreates(store: string, traces: () => Promise<unknown>) {
  const run = commandsOn(store);
  const before = await traces();
  const stderr = expect.stringContaining(`there is no store at ${store}`);
  for (const line of COMMANDS) expect(await run(line), line).toEqual({ code: 1, stdout: '', stderr });
  expect(await run('diff -f FILE')).toEqual({ code: 1, stdout: expect.stringContaining('+  name: web'), stderr });
  expect(await traces()).toEqual(before);
  expect(await run('apply -f FILE')).toMatchObject({ code: 0 });
  expect(await run('get units')).toMatchObject({ code: 0, stdout: expect.stringContaining('web') });
}

describe('only apply creates a named store', () => {
  test('in a folder that is missing', async () => {
    const folder = folderWith();
    await expectOnlyApplyCreates(`sqlite:${folder}/missing/typo.db`, async () => readdirSync(folder));
  });

  test('in an empty file', async () => {
    const folder = folderWith({ empty: '' });
    const traces = async () => [readdirSync(folder), statSync(`${folder}/empty`).size];
    await expectOnlyApplyCreates(`sqlite:${folder}/empty`, traces);
  });

  test.runIf(requires('etcd', 'etcdctl'))(
    'in etcd, where Units without an identity can still be exported',
    async () => {
      const etcd = await startEtcd();
      onTestFinished(() => etcd.stop());
      await expectOnlyApplyCreates(`${etcd.url}/typo`, () => etcd.revision());
      await etcd.ctl('del', '/typo/identity');
      const before = await etcd.revision();
      expect(await commandsOn(`${etcd.url}/typo`)('export')).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('name: web'),
      });
      expect(await etcd.revision()).toBe(before);
    },
  );
});

test('the default store reads as empty until it is created, which ends a watch', async () => {
  const folder = folderWith();
  vi.stubEnv('XDG_STATE_HOME', folder);
  vi.spyOn(process, 'getuid').mockReturnValue(1000);
  onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks());
  expect(defaultStorePath()).toContain(folder);
  const [{ store: reader }, { store: writer }] = [await openExistingBackend({}), await openBackend({})];
  onTestFinished(async () => void (await Promise.all([reader.close(), writer.close()])));

  expect((await reader.list('Unit', {}, never)).items).toEqual([]);
  const watch = await follow(reader, 'Unit');
  await expect(reader.create(aUnit(), never)).rejects.toThrow('there is no store');
  expect(readdirSync(folder)).toEqual([]);
  await writer.create(aUnit('web'), never);
  expect(await watch.ended).toEqual(failure('Expired'));
  expect(await reader.get('Unit', 'web', never)).toBeDefined();
});
