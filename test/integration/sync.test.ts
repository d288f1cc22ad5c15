import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { sourceController } from '../../src/controllers/sync/controller.ts';
import { Syncer } from '../../src/controllers/sync/sync.ts';
import { findCondition } from '../../src/crd/conditions.ts';
import { draft } from '../../src/crd/resource.ts';
import { SourceKind } from '../../src/crd/source.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { writeFiles } from '../support/folder.ts';
import { Repository } from '../support/git.ts';
import { MemoryStore } from '../support/memory-store.ts';
import { requires } from '../support/tools.ts';
import { testContext, VirtualClock } from '../support/virtual-clock.ts';

const signal = new AbortController().signal;
const service = (version) => `[Service]\nExecStart=/bin/echo ${version}\n`;

let folder;
let repo;
let store;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'flotilla-sync-test-'));
  repo = new Repository(folder);
  store = new MemoryStore();
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

function syncer(spec = {}, clock = systemClock) {
  const hooks = { report() {}, warn() {} };
  const created = new Syncer(store, testContext(clock), 'test', { repo: repo.path, prune: true, ...spec }, hooks);
  onTestFinished(() => created.close());
  return () => created.sync(signal);
}

const units = () => Object.fromEntries(store.all('Unit').map(({ metadata, spec }) => [metadata.name, spec.content]));

async function listen(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `127.0.0.1:${server.address().port}`;
}

/** Serves the repository's files, which is git's plainest protocol, to the user `ci`. */
function serveWithPassword(password) {
  repo.git('update-server-info');
  return listen(({ url, headers }, response) => {
    const file = join(repo.path, '.git', url.split('?')[0]);
    if (headers.authorization !== `Basic ${btoa(`ci:${password}`)}`) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    } else if (existsSync(file)) response.end(readFileSync(file));
    else response.writeHead(404).end();
  });
}

describe.runIf(requires('git'))('syncing a repository', () => {
  it('follows a branch through edits, removals and a rewritten history', async () => {
    const sync = syncer({ path: 'prod' });
    const files = { 'prod/a.service': service(1), 'prod/db/b.service': service(1), 'c.service': service(1) };
    const first = repo.commit(files);
    expect(await sync()).toEqual({ commit: first });
    expect(units()).toEqual({ a: service(1), b: service(1) });
    repo.commit({ 'prod/a.service': service(2), 'prod/db': null });
    await sync();
    expect(units()).toEqual({ a: service(2) });
    repo.git('reset', '--quiet', '--hard', first);
    expect(await sync()).toEqual({ commit: first });
    expect(units()).toEqual({ a: service(1), b: service(1) });
  });

  it('takes a branch, a tag, a commit or an abbreviated commit', async () => {
    const commit = repo.commit({ 'a.service': service(1) });
    repo.git('branch', 'release/1');
    repo.git('tag', '--annotate', '--message=v1', 'v1');
    repo.commit({ 'a.service': service(2) });
    for (const ref of ['release/1', 'v1', commit, commit.slice(0, 8)])
      expect(await syncer({ ref })()).toEqual({ commit });
    expect(units()).toEqual({ a: service(1) });
    for (const ref of ['nope', 'deadbeef']) {
      expect(await syncer({ ref })()).toEqual({ failure: 'FetchFailed', message: expect.stringContaining(ref) });
    }
  });

  it.each([
    ['a broken file', { 'prod/a.service': service(2), 'prod/b.service': 'ExecStart=x\n' }, /prod\/b.service:1: /],
    ['an empty folder', { 'prod/a.service': null, 'prod/README.md': '' }, /found no objects in prod\//],
    ['a missing folder', { prod: null }, /has no folder prod\//],
    ['a linked file outside', { 'prod/a.service': { link: '../../git/config' } }, /leads out of the checkout/],
  ])('changes nothing for a commit with %s', async (_, files, message) => {
    const sync = syncer({ path: 'prod' });
    repo.commit({ 'prod/a.service': service(1) });
    await sync();
    const before = store.snapshot();
    repo.commit(files);
    expect(await sync()).toEqual({ failure: 'Refused', message: expect.stringMatching(message) });
    expect(store.snapshot()).toEqual(before);
  });

  it.each([
    ['it is empty', () => repo.commit({ 'team/b.yaml': '' })],
    [
      'it is a Git LFS pointer',
      () => repo.commit({ 'team/b.yaml': 'version https://git-lfs.github.com/spec/v1\nsize 9\n' }),
    ],
    ['it is a link that leads nowhere', () => repo.commit({ team: { link: '../../elsewhere' } })],
    [
      'it is a submodule',
      (commit) => {
        repo.git('update-index', '--add', '--cacheinfo', `160000,${commit},team`);
        repo.git('commit', '--quiet', '--message=submodule');
      },
    ],
  ])('prunes nothing while it skips a path because %s', async (cause, addGap) => {
    const sync = syncer();
    repo.commit({ 'a.service': service(1), 'b.service': service(1) });
    await sync();
    addGap(repo.commit({ 'b.service': null }));
    expect(await sync()).toEqual({
      failure: 'Refused',
      message: expect.stringContaining(`${cause}; unit/b may belong`),
    });
    expect(await syncer({ prune: false })()).toEqual({ commit: expect.any(String) });
    expect(Object.keys(units())).toEqual(['a', 'b']);
    await syncer({ allowEmpty: true })();
    expect(Object.keys(units())).toEqual(['a']);
  });

  it('prunes everything for a missing folder when that is allowed', async () => {
    const sync = syncer({ path: 'prod', allowEmpty: true });
    repo.commit({ 'prod/a.service': service(1) });
    await sync();
    expect(units()).toHaveProperty('a');
    repo.commit({ prod: null });
    await sync();
    expect(units()).toEqual({});
  });

  it('follows links inside the checkout, and none to a folder outside', async () => {
    const outside = writeFiles(join(folder, 'outside'), { 'x.service': service(0) });
    repo.commit({ 'lib/a': service(1), 'good/a.service': { link: '../lib/a' }, 'bad/out': { link: outside } });
    for (const path of ['bad', 'bad/out']) expect((await syncer({ path })()).message).toMatch(/leads out/);
    await syncer({ path: 'good' })();
    expect(units()).toEqual({ a: service(1) });
  });

  it('does not prune a Unit whose file is an alias link', async () => {
    const sync = syncer();
    repo.commit({ 'web.service': service(1), 'www.service': service(1) });
    await sync();
    repo.commit({ 'web.service': service(2), 'www.service': { link: 'web.service' } });
    await sync();
    expect(units()).toEqual({ web: service(2), www: service(1) });
  });

  it('runs no hook or filter, and ignores the repository that it was started from', async () => {
    repo.commit({ 'a.service': service('$Id$'), '.gitattributes': '* filter=mark ident' });
    const mark = join(folder, 'mark');
    writeFiles(folder, {
      config: `[filter "mark"]\nsmudge = touch ${mark}\n[core]\nhooksPath = ${folder}\n`,
      'reference-transaction': `#!/bin/sh\ntouch ${mark}\n`,
    });
    chmodSync(join(folder, 'reference-transaction'), 0o755);
    vi.stubEnv('GIT_CONFIG_GLOBAL', join(folder, 'config'));
    vi.stubEnv('GIT_INDEX_FILE', mark);
    await syncer()();
    expect(units()).toEqual({ a: service('$Id$') });
    expect(existsSync(mark)).toBe(false);
  });

  it("uses credentials from the URL or from git's helper, never asks, and never repeats them", async () => {
    const commit = repo.commit({ 'a.service': service(1) });
    const address = await serveWithPassword('s3cret');
    vi.stubEnv('no_proxy', '127.0.0.1');
    expect(await syncer({ repo: `http://ci:s3cret@${address}/` })()).toEqual({ commit });
    const wrong = await syncer({ repo: `http://ci:wr0ng@${address}/` })();
    expect(wrong.message).toMatch(/Authentication failed/);
    expect(wrong.message).not.toContain('wr0ng');
    expect((await syncer({ repo: `http://${address}/` })()).message).toMatch(/terminal prompts disabled/);

    const saved = join(folder, 'saved');
    writeFiles(folder, {
      saved: `http://ci:s3cret@${address}\n`,
      config: `[credential]\nhelper = store --file ${saved}\n`,
    });
    vi.stubEnv('GIT_CONFIG_GLOBAL', join(folder, 'config'));
    expect(await syncer({ repo: `http://${address}/` })()).toEqual({ commit });
  });

  it('gives up on a remote that never answers, and leaves no process connected to it', async () => {
    const sockets = [];
    const clock = new VirtualClock();
    vi.stubEnv('no_proxy', '127.0.0.1');
    const result = syncer({ repo: `http://${await listen(({ socket }) => sockets.push(socket))}/` }, clock)();
    await eventually(() => sockets.length > 0);
    await clock.advance(120_000);
    expect(await result).toEqual({ failure: 'FetchFailed', message: expect.stringContaining('no answer within') });
    await eventually(() => sockets[0].destroyed);
  });
});

describe.runIf(requires('git'))('a SHA-256 repository', () => {
  beforeEach(() => {
    repo = new Repository(folder, 'sha256');
  });

  it.each(['2', '0'])('is synced by branch, and by whole or short commit, over protocol %s', async (version) => {
    vi.stubEnv('GIT_CONFIG_PARAMETERS', `'protocol.version=${version}'`);
    const first = repo.commit({ 'a.service': service(1) });
    const second = repo.commit({ 'a.service': service(2) });
    expect([await syncer()(), units()]).toEqual([{ commit: second }, { a: service(2) }]);
    for (const length of [64, 50, 8]) {
      expect([await syncer({ ref: first.slice(0, length) })(), units()]).toEqual([
        { commit: first },
        { a: service(1) },
      ]);
    }
  });

  it('is synced over plain HTTP', async () => {
    vi.stubEnv('no_proxy', '127.0.0.1');
    const commit = repo.commit({ 'a.service': service(1) });
    expect(await syncer({ repo: `http://ci:pw@${await serveWithPassword('pw')}/` })()).toEqual({ commit });
  });

  it("may give way to a SHA-1 one at the same address, whatever git's default is", async () => {
    vi.stubEnv('GIT_DEFAULT_HASH', 'sha256');
    repo.commit({ 'a.service': service(1) });
    const sync = syncer();
    await sync();
    const other = new Repository(folder);
    const commit = other.commit({ 'a.service': service(2) });
    rmSync(repo.path, { recursive: true });
    renameSync(other.path, repo.path);
    await sync();
    expect(await sync()).toEqual({ commit });
  });
});

describe.runIf(requires('git'))('the Source controller', () => {
  let logged;

  beforeEach(() => {
    logged = [];
    const record = (fields) => logged.push(JSON.stringify(fields));
    const context = { ...testContext(systemClock), log: { debug: record, info: record, warn: record, error: record } };
    const stop = new AbortController();
    const running = sourceController(store, context)(stop.signal);
    vi.stubEnv('no_proxy', '127.0.0.1');
    return () => {
      stop.abort();
      return running;
    };
  });

  const create = (name, spec) => store.create(draft(SourceKind, { name }, spec), signal);
  const status = (name) => store.peek('Source', name).status;
  const until = (name, type, reason) =>
    eventually(() => expect(findCondition(status(name), type)).toMatchObject({ status: 'True', reason }));

  it('reports the synced commit and the last error, and recovers by itself', async () => {
    const good = repo.commit({ 'a.service': service(1) });
    await create('s', { repo: repo.path, intervalSeconds: 1 });
    await until('s', 'Ready', 'Synced');
    expect(status('s')).toMatchObject({ commit: good, observedGeneration: 1 });

    const broken = repo.commit({ 'a.service': 'oops\n' });
    await until('s', 'Stalled', 'Refused');
    expect(status('s')).toMatchObject({ commit: good, lastError: expect.stringContaining(broken.slice(0, 12)) });

    const fixed = repo.commit({ 'a.service': service(2) });
    renameSync(repo.path, `${repo.path}.away`);
    await until('s', 'Reconciling', 'FetchFailed');
    renameSync(`${repo.path}.away`, repo.path);
    await until('s', 'Ready', 'Synced');
    expect([status('s').commit, status('s').lastError, units()]).toEqual([fixed, undefined, { a: service(2) }]);
  });

  it('follows a Source to a repository of the other object format, and back', async () => {
    const repos = [repo, new Repository(folder, 'sha256'), repo];
    await create('s', { repo: repo.path, suspend: true });
    for (const [version, each] of repos.entries()) {
      const commit = each.commit({ 'a.service': service(version) });
      await store.update(store.peek('Source', 's'), { spec: { repo: each.path } }, signal);
      await eventually(() => expect([status('s')?.commit, units()]).toEqual([commit, { a: service(version) }]));
    }
  });

  it('neither applies nor prunes for a suspended Source, and catches up once it is resumed', async () => {
    const first = repo.commit({ 'a.service': service(1), 'b.service': service(1) });
    const spec = { repo: repo.path, prune: true, intervalSeconds: 1 };
    await create('s', spec);
    await until('s', 'Ready', 'Synced');
    await store.update(store.peek('Source', 's'), { spec: { ...spec, suspend: true } }, signal);
    await until('s', 'Reconciling', 'Suspended');

    repo.commit({ 'a.service': service(2), 'b.service': null });
    await consistently(() => expect(units()).toEqual({ a: service(1), b: service(1) }), 1500);
    expect(status('s')).toMatchObject({ commit: first, observedGeneration: 2 });

    await store.update(store.peek('Source', 's'), { spec }, signal);
    await until('s', 'Ready', 'Synced');
    expect(units()).toEqual({ a: service(2) });
  });

  it('is held up by no invalid, hanging or refused Source, and keeps passwords out of logs and status', async () => {
    repo.commit({ 'a.service': service(1) });
    await create('invalid', { repo: 7 });
    await create('hanging', { repo: `http://${await listen(() => {})}/` });
    await create('refused', { repo: `http://ci:wr0ng@${await serveWithPassword('s3cret')}/` });
    await create('good', { repo: repo.path });
    await until('good', 'Ready', 'Synced');
    await until('invalid', 'Stalled', 'Refused');
    await until('refused', 'Reconciling', 'FetchFailed');
    expect(logged.join()).toContain('Authentication failed');
    expect(logged.join() + JSON.stringify(status('refused'))).not.toContain('wr0ng');

    await store.update(store.peek('Source', 'hanging'), { spec: { repo: repo.path } }, signal);
    await until('hanging', 'Stalled', 'Refused');
    expect(status('hanging').lastError).toContain('unit/a is also declared by source/good');
  });
});
