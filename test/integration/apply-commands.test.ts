import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { flotilla, flotillaOk, startFlotilla } from '../support/cli.ts';
import { unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { writeFiles } from '../support/folder.ts';
import { Repository } from '../support/git.ts';
import { registryDump } from '../support/registry-dump.ts';
import { requires } from '../support/tools.ts';

const content = '[Service]\nExecStart=/bin/true\n';

let cwd;
let options;

beforeEach(() => {
  cwd = mkdtempSync(join(tmpdir(), 'flotilla-apply-'));
  options = { cwd, env: { FLOTILLA_STORE: `sqlite:${join(cwd, 'store.db')}` } };
});
afterEach(() => rmSync(cwd, { recursive: true }));

const ok = (line, input?) => flotillaOk(line.split(' '), { ...options, input });
const attempt = (line, input?) => flotilla(line.split(' '), { ...options, input });
const failure = (code, text) => ({ code, stdout: '', stderr: expect.stringContaining(text) });

describe('apply --prune', () => {
  it("deletes neither another folder's Units nor those of folders that it does not read", async () => {
    writeFiles(cwd, { 'one/a.service': content, 'one/b.service': content, 'one/deep/c.service': content });
    writeFiles(cwd, { 'two/d.service': content });
    await ok('apply -R -f one');
    expect(await ok('apply --prune -f two')).toBe('unit/d created\n');
    expect(await ok('apply --prune -f one')).toBe('unit/a unchanged\nunit/b unchanged\n');
    writeFiles(cwd, { 'two/d.service': null, 'two/e.service': content });
    expect(await ok(`apply --prune -f ${cwd}/two/`)).toBe('unit/e created\nunit/d pruned\n');
  });

  it.runIf(requires('git'))('tells two repositories at one path apart', async () => {
    const repo = new Repository(cwd);
    repo.git('remote', 'add', 'origin', 'https://ci:s3cret@git.example/one');
    await ok(`apply -f ${writeFiles(repo.path, { 'a.service': content })}`);
    repo.git('remote', 'set-url', 'origin', 'https://git.example/two');
    writeFiles(repo.path, { 'a.service': null, 'b.service': content });
    expect(await ok(`apply --prune -f ${repo.path}`)).toBe('unit/b created\n');
    expect(await ok('get units -o json')).not.toContain('s3cret');
  });

  it('deletes nothing if one of its folders is empty or missing, unless that is allowed', async () => {
    writeFiles(cwd, { 'one/a.service': content, 'two/b.service': content });
    await ok('apply -f one two');
    writeFiles(cwd, { 'two/b.service': null });
    expect(await attempt('apply --prune -f one two')).toEqual(failure(1, 'found no objects in two'));
    expect(await attempt('apply --prune -f one three')).toEqual(failure(1, 'three: no such file'));
    expect(await ok('apply --prune --allow-empty -f one two')).toContain('unit/b pruned');
  });

  it('needs a name for standard input', async () => {
    await ok('apply --owner ci -f -', unitManifest('a', { content }));
    const next = unitManifest('b', { content });
    expect(await attempt('apply --prune -f -', next)).toEqual(failure(2, '--owner'));
    expect(await ok('apply --prune --owner ci -f -', next)).toBe('unit/b created\nunit/a pruned\n');
  });
});

it('export warns that a backup is empty', async () => {
  await ok('apply -f -', unitManifest('a', { content }));
  await ok('delete unit a');
  expect(await attempt('export')).toEqual({
    code: 0,
    stdout: '',
    stderr: expect.stringContaining('nothing to export'),
  });
});

describe('diff', () => {
  it('exits 1 for a difference, 0 for none and 2 for an error, and writes nothing', async () => {
    writeFiles(cwd, { 'a.service': content, 'bad.service': 'oops\n' });
    expect(await attempt('diff -f a.service')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('+  name: a'),
    });
    expect(await ok('apply -f a.service')).toBe('unit/a created\n');
    expect(await attempt('diff -f a.service')).toEqual({ code: 0, stdout: '', stderr: '' });
    expect(await attempt('diff -f bad.service')).toEqual(failure(2, 'bad.service:1'));
  });
});

describe.runIf(requires('git'))('sync', () => {
  it.each(['--ref', '--path'])('does not take an empty %s for the default', async (flag) => {
    const repo = new Repository(cwd);
    repo.commit({ 'a.service': content });
    expect(await attempt(`sync --once --repo ${repo.path} ${flag}=`)).toEqual(failure(2, `${flag} is empty`));
  });

  it('fails once, or reports and carries on until it is stopped', async () => {
    const repo = new Repository(cwd);
    repo.commit({ 'a.service': 'oops\n' });
    expect(await attempt(`sync --once --repo ${repo.path}`)).toEqual(failure(1, 'a.service:1'));

    const sync = startFlotilla(['sync', '--repo', repo.path, '--interval', '200ms'], options);
    onTestFinished(() => void sync.child.kill());
    await eventually(() => sync.output.stderr.includes('a.service:1'));
    const commit = repo.commit({ 'a.service': content });
    await eventually(() => sync.output.stdout.includes(commit));
    await ok('apply -f -', unitManifest('a', { content: `${content}# by hand\n` }));
    await eventually(() => sync.output.stdout.includes('configured'));
    expect(await sync.stop()).toMatchObject({
      code: 0,
      stdout: `unit/a created\nsynced commit ${commit}\nunit/a configured\n`,
    });
  });
});

describe('convert', () => {
  it("turns fleet's registry into manifests that apply takes, and fails naming what it left out", async () => {
    const jobs = {
      'db.service': { text: content, state: 'launched', target: 'abcd1234' },
      'web@.service': { text: content },
    };
    const dump = registryDump({ ...jobs, 'odd.service': { text: content, state: 'paused' } });
    const { code, stdout, stderr } = await attempt('convert --keep-machines -', dump);
    expect([code, stderr]).toEqual([1, expect.stringContaining('job/odd.service')]);
    expect(stdout).toContain('machineID: abcd1234');
    expect(await ok('apply -f -', stdout)).toMatch(/^unit\/db created\nunit\/web--\w+ created\n$/);
    expect(await ok('convert -', registryDump(jobs))).not.toContain('machineID');
  });
});

describe('a rename that cannot be carried out', () => {
  it.each([
    [{ unitName: 'b.service', placement: { global: true } }, 'a.service cannot change its name and placement.global'],
    [{ unitName: 'b@.service' }, 'neither replicas nor instances'],
  ])('is named by plan, diff and apply: %j', async (edit, text) => {
    await ok('apply -f -', unitManifest('a', { content }));
    const next = unitManifest('a', { content, ...edit });
    const named = expect.stringContaining(text);
    expect(JSON.parse(await ok('plan -o json -f -', next)).pending).toContainEqual({
      unit: edit.unitName,
      reason: named,
    });
    expect(await attempt('diff -f -', next)).toMatchObject({ code: 1, stdout: named });
    expect(await attempt('apply -f -', next)).toMatchObject({ code: 0, stdout: 'unit/a configured\n', stderr: named });
  });

  it('is not one that keeps the template, or that scales to none', async () => {
    const template = { content, unitName: 'a@.service', instances: ['x'] };
    await ok('apply -f -', unitManifest('a', template));
    for (const spec of [
      { ...template, instances: ['y'], placement: { global: true } },
      { content, unitName: 'b@.service', replicas: 0, placement: { global: true } },
    ]) {
      expect(await attempt('apply -f -', unitManifest('a', spec))).toMatchObject({ code: 0, stderr: '' });
    }
  });
});
