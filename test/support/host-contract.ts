import { setMaxListeners } from 'node:events';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { BadArtifact, CACHE } from '../../src/artifacts/artifact-cache.ts';
import {
  deadlinePath,
  FENCE_PROGRAMS,
  FENCE_UNIT,
  fenceFiles,
  gracePath,
} from '../../src/controllers/agent/fence/fence-unit.ts';
import type { Artifact } from '../../src/crd/artifact.ts';
import type { Seal } from '../../src/secrets/source.ts';
import type { Host } from '../../src/systemd/host.ts';
import { isDown, type JobType, type UnitState } from '../../src/systemd/systemd.ts';
import { SERVICE } from './agent-desk.ts';
import { answering } from './answering.ts';

export interface HostFixture {
  /** Another connection to the same host. */
  connect(): Host | Promise<Host>;
  /** Lets time pass until `check` no longer throws. */
  eventually(check: () => Promise<void>): Promise<unknown>;
  seal: Seal;
  /** Puts a text where the host can download it. */
  serve(text: string): Pick<Artifact, 'url' | 'sha256'> | Promise<Pick<Artifact, 'url' | 'sha256'>>;
}

/** A public key whose other half nobody has. */
const STRANGER = 'age1mmjcp436wla6t7n7u67qk8flnv0emsd4taf7tznysnwltgqmw5wq05e5me';

let ports = 0;
const signal = new AbortController().signal;
setMaxListeners(0, signal);
const oneshot = (command: string) => `[Service]\nType=oneshot\nExecStart=${command}\n`;

/** What the agent relies on. The real adapter and the stand-in both pass it. */
export function hostContract(fixture: HostFixture) {
  let host: Host;
  let other: Host;
  let units = 0;
  beforeEach(async () => {
    [host, other] = [await fixture.connect(), await fixture.connect()];
  });
  afterEach(() => {
    host.close();
    other.close();
  });

  const pathOf = (name: string) => `${host.folders.runtimeUnits}/${name}`;
  const state = async (name: string, through = host) =>
    (await through.systemd.states([name], signal)).get(name) as UnitState;
  const reaches = (name: string, wanted: Partial<UnitState>) =>
    fixture.eventually(async () => expect(await state(name)).toMatchObject(wanted));
  const write = async (content: string, type = 'service') => {
    const name = `contract-${++units}.${type}`;
    await host.files.write(pathOf(name), content);
    return name;
  };
  const run = async (type: JobType, name: string) => {
    await host.systemd.enqueue(type, name, signal);
    await reaches(name, { job: '' });
    return state(name);
  };

  /** Lets time pass until the promise has settled. */
  const finished = async (promise) => {
    let settled = false;
    promise
      .catch(() => {})
      .then(() => {
        settled = true;
      });
    await fixture.eventually(async () => expect(settled).toBe(true));
    return promise;
  };

  test('a new file loads without a reload', async () => {
    const name = 'contract\\x2dnew@1.service';
    expect(await state(name)).toMatchObject({ id: name, loadState: 'not-found', fragmentPath: '', invocationID: '' });
    await host.files.write(pathOf(name), SERVICE);
    expect(await state(name)).toMatchObject({
      loadState: 'loaded',
      activeState: 'inactive',
      fragmentPath: pathOf(name),
    });
    expect(await run('start', name)).toMatchObject({ activeState: 'active', subState: 'running', lastEvent: 'done' });
    expect(await host.systemd.remembersAny([name], signal)).toBe(true);
  });

  test('each start has its own invocation, and changes are announced', async () => {
    const name = await write(SERVICE);
    const first = await run('start', name);
    const announced = new Set();
    host.systemd.onChange((changed) => announced.add(changed));
    await other.systemd.enqueue('restart', name, signal);
    await fixture.eventually(async () => expect(announced).toContain(name));
    await reaches(name, { job: '', activeState: 'active' });
    expect(['', first.invocationID]).not.toContain((await state(name)).invocationID);
  });

  test('a unit keeps its text until a reload, but only while it is in use', async () => {
    const name = await write(SERVICE);
    await run('start', name);
    await host.files.remove(pathOf(name));
    expect((await state(name)).loadState).toBe('loaded');
    await host.systemd.daemonReload(signal);
    expect(await state(name)).toMatchObject({ loadState: 'not-found', activeState: 'active' });
    const idle = await write(SERVICE);
    await state(idle);
    await fixture.eventually(async () => expect(await host.systemd.remembersAny([idle], signal)).toBe(false));
  });

  test('tells a stop by someone else from an exit', async () => {
    const [stopped, exits] = [await write(SERVICE), await write('[Service]\nExecStart=/bin/sleep 0.1\n')];
    await run('start', stopped);
    await run('start', exits);
    await other.systemd.enqueue('stop', stopped, signal);
    await reaches(stopped, { activeState: 'inactive', job: '', lastEvent: 'stopped' });
    await reaches(exits, { activeState: 'inactive', lastEvent: 'done', exit: { status: 0, killed: false } });
  });

  const tied = (key: string, other: string) => write(`[Unit]\n${key}=${other}\nAfter=${other}\n${SERVICE}`);

  test('names the units that are tied to one, and whether each is up', async () => {
    const base = await write(SERVICE);
    const [requires, bound, part] = [
      await tied('Requires', base),
      await tied('BindsTo', base),
      await tied('PartOf', base),
    ];
    for (const name of [requires, bound, part]) await run('start', name);
    const rival = await write(`[Unit]\nConflicts=${base}\n${SERVICE}`);
    const relations = ['RequiredBy', 'BoundBy', 'ConsistsOf', 'PropagatesStopTo'] as const;
    expect(await host.systemd.relatives(base, relations, signal)).toEqual([
      { name: requires, relation: 'RequiredBy', up: true },
      { name: bound, relation: 'BoundBy', up: true },
      { name: part, relation: 'ConsistsOf', up: true },
    ]);
    await run('start', rival);
    for (const name of [requires, base]) await reaches(name, { activeState: 'inactive' });
    expect(await host.systemd.relatives(rival, ['Conflicts'], signal)).toContainEqual({
      name: base,
      relation: 'Conflicts',
      up: false,
    });
  });

  test('a restart that goes alone takes no other unit along, and a hold keeps back its second half', async () => {
    const base = await write(SERVICE);
    const others = [await tied('Requires', base), await tied('BindsTo', base), await tied('PartOf', base)];
    const invocations = async () => Promise.all(others.map(async (name) => (await state(name)).invocationID));
    for (const name of others) await run('start', name);
    const [before, { invocationID }] = [await invocations(), await state(base)];
    await host.systemd.holdStarts(base, [base], signal);
    await host.systemd.enqueue('restart', base, signal, 'alone');
    await reaches(base, { activeState: 'inactive', job: 'start' });
    await host.systemd.daemonReload(signal);
    expect(await state(base)).toMatchObject({ activeState: 'inactive', job: 'start' });
    await other.systemd.releaseStarts(base, signal);
    await reaches(base, { activeState: 'active', job: '' });
    expect((await state(base)).invocationID).not.toBe(invocationID);
    expect(await invocations()).toEqual(before);
  });

  test.each([
    ['/bin/true', 'done'],
    ['/bin/false', 'failed'],
  ])('a reload by %s is %s, and keeps the process', async (command, lastEvent) => {
    const name = await write(`${SERVICE}ExecReload=${command}\n`);
    const { invocationID } = await run('start', name);
    expect(await run('reload', name)).toMatchObject({ activeState: 'active', invocationID, lastEvent });
  });

  test('a timer that starts after a stamp makes up for a tick, and its last trigger outlasts its stop', async () => {
    const job = await write(oneshot('/bin/true'));
    const timer = await write(
      `[Timer]\nUnit=${job}\nOnCalendar=2001-01-01 00:00:00 UTC\nPersistent=true\nAccuracySec=1ms\n`,
      'timer',
    );
    await finished(host.stampTimer(timer, Date.UTC(2002, 0), signal));
    expect(await run('start', timer)).toMatchObject({
      subState: 'elapsed',
      armedAt: expect.any(Number),
      lastTrigger: undefined,
    });
    await run('stop', timer);
    await finished(host.stampTimer(timer, Date.UTC(2000, 0), signal));
    await run('start', timer);
    await reaches(timer, { lastTrigger: expect.any(Number) });
    expect(await run('stop', timer)).toMatchObject({ activeState: 'inactive', lastTrigger: expect.any(Number) });
  });

  test('only a witness knows that a oneshot succeeded', async () => {
    const name = await write(oneshot('/bin/true'));
    const after = await run('start', name);
    expect([after.activeState, after.lastEvent, after.invocationID]).toEqual([
      'inactive',
      'done',
      expect.stringMatching(/./),
    ]);
    await fixture.eventually(async () => expect(await host.systemd.remembersAny([name], signal)).toBe(false));
    expect(await state(name, other)).toMatchObject({ invocationID: '', lastEvent: undefined });
  });

  test('a failure stays for all to see until it is reset', async () => {
    const name = await write(oneshot("/bin/sh -c 'exit 3'"));
    const failure = { activeState: 'failed', result: 'exit-code', exit: { status: 3, killed: false } };
    expect(await run('start', name)).toMatchObject({ ...failure, lastEvent: 'failed' });
    expect(await state(name, other)).toMatchObject(failure);
    await host.systemd.resetFailed(name, signal);
    await host.systemd.resetFailed('contract-absent.service', signal);
    await reaches(name, { activeState: 'inactive' });
  });

  test('a oneshot that is stopped midway fails', async () => {
    const name = await write(oneshot('/bin/sleep 600'));
    await host.systemd.enqueue('start', name, signal);
    await reaches(name, { activeState: 'activating', job: 'start' });
    expect(await run('stop', name)).toMatchObject({ activeState: 'failed', result: 'signal', lastEvent: 'stopped' });
  });

  test('counts automatic restarts', async () => {
    const waits = await write('[Service]\nExecStart=/bin/false\nRestart=always\nRestartSec=600\n');
    const loops = await write('[Service]\nExecStart=/bin/false\nRestart=always\n');
    await host.systemd.enqueue('start', waits, signal);
    await host.systemd.enqueue('start', loops, signal);
    await reaches(waits, { activeState: 'activating', subState: 'auto-restart', result: 'exit-code', restarts: 0 });
    await fixture.eventually(async () => expect((await state(loops)).restarts).toBeGreaterThan(1));
    expect(isDown(await run('stop', loops))).toBe(true);
  });

  test('remembers how each run ended, although a restart follows at once', async () => {
    const loop = (command: string) =>
      `[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=${command}\nRestart=always\nRestartSec=0\n`;
    const [crashes, exits] = [await write(loop("/bin/sh -c 'sleep 0.2; exit 4'")), await write(loop('/bin/sleep 0.2'))];
    for (const [name, end] of [
      [crashes, { result: 'exit-code', exit: { status: 4, killed: false }, restarted: true }],
      [exits, { result: 'success', restarted: true }],
    ]) {
      await run('start', name);
      await fixture.eventually(async () => expect((await state(name)).ends.slice(0, 3)).toMatchObject([end, end, end]));
      // What came before a request must not be held against the run that follows it.
      const earlier = (await state(name)).ends[0].id;
      const { lastEvent, ends } = await run('stop', name);
      expect([lastEvent, ends.map(({ id }) => id).includes(earlier)]).toEqual(['stopped', false]);
    }
  });

  test('tells the run that a timer starts, with its times, and the next elapse', async () => {
    const job = await write(oneshot('/bin/sleep 0.2'));
    const timer = await write(`[Timer]\nUnit=${job}\nOnActiveSec=1\nOnUnitActiveSec=3600\nAccuracySec=1ms\n`, 'timer');
    expect((await state(job)).ends).toEqual([]);
    await run('start', timer);
    await reaches(job, { lastEvent: 'done', ends: [{ result: 'success', restarted: false }] });
    const [{ startedAt, endedAt }] = (await state(job)).ends;
    expect(endedAt - startedAt).toBeGreaterThan(0);
    await fixture.eventually(async () =>
      expect(Math.round(((await state(timer)).nextElapse - startedAt) / 60_000)).toBe(60),
    );
  });

  test('tells a start that came to no run, whoever asked for it', async () => {
    const broken = await write(oneshot('/bin/false'));
    const dependent = await write(`[Unit]\nRequires=${broken}\nAfter=${broken}\n${oneshot('/bin/true')}`);
    const skipped = await write(`[Unit]\nConditionPathExists=/absent\n${oneshot('/bin/true')}`);
    for (const [name, result] of [
      [dependent, 'dependency'],
      [skipped, 'skipped'],
    ]) {
      await state(name);
      await other.systemd.enqueue('start', name, signal);
      await reaches(name, { ends: [{ result }] });
    }
  });

  test('names the command that failed, also to a connection that came later', async () => {
    const name = await write(oneshot('/bin/false'));
    await run('start', name);
    const end = { result: 'exit-code', command: 'ExecStart=/bin/false', exit: { status: 1, killed: false } };
    expect([(await state(name)).ends, (await state(name, other)).ends]).toMatchObject([[end], [end]]);
  });

  test("names the only command of a service after someone else's reload, too", async () => {
    const name = await write('[Service]\nExecStart=/bin/false\n');
    await other.systemd.enqueue('start', name, signal);
    await fixture.eventually(async () => expect((await state(name, other)).activeState).toBe('failed'));
    await other.systemd.daemonReload(signal);
    expect((await state(name)).ends).toMatchObject([{ command: 'ExecStart=/bin/false', exit: { status: 1 } }]);
  });

  test.each([
    [['/bin/true'], { outcome: 'passed' }],
    [['false'], { outcome: 'failed', cause: 'false: status 1' }],
    [['/bin/sleep', '600'], { outcome: 'failed', cause: '/bin/sleep: no answer within 2 s' }],
    [['/absent'], { outcome: 'broken', cause: '/absent is missing or not executable (status 203)' }],
  ])('runs the probe %j', async (command, result) => {
    const unitName = await write(SERVICE);
    await run('start', unitName);
    expect(await finished(host.probe({ type: 'exec', unitName, command }, 2000, signal))).toEqual(result);
  });

  test("probes the host's own loopback", async () => {
    const port = 7000 + ++ports;
    const http = { type: 'http', port, path: '/', tls: false, headers: [] } as const;
    const probe = (check) => finished(host.probe(check, 10_000, signal));
    expect(await probe({ type: 'tcp', port })).toEqual({
      outcome: 'failed',
      cause: `port ${port}: connection refused`,
    });
    expect(await probe(http)).toMatchObject({ outcome: 'failed', cause: expect.stringContaining('refused') });
    for (const status of [302, 500]) {
      const name = await write(`[Service]\nExecStart=${answering(port, status)}\n`);
      await run('start', name);
      const result =
        status === 500 ? { outcome: 'failed', cause: `GET / on port ${port}: HTTP 500` } : { outcome: 'passed' };
      await fixture.eventually(async () => expect(await host.probe(http, 10_000, signal)).toEqual(result));
      expect(await probe({ type: 'tcp', port })).toEqual({ outcome: 'passed' });
      await run('stop', name);
    }
  });

  test('names the lines that systemd ignores', async () => {
    const [sound, mistyped] = [await write(SERVICE), await write(`${SERVICE}Usr=nobody\n`)];
    expect(await finished(host.ignoredLines([sound, mistyped].map(pathOf), signal))).toEqual([
      { path: pathOf(mistyped), line: 3, message: expect.stringContaining("'Usr'") },
    ]);
  });

  test('accounts for the CPU time of a unit that runs', async () => {
    const name = await write(SERVICE);
    expect(await host.systemd.usage(name, signal)).toEqual({});
    await run('start', name);
    await fixture.eventually(async () =>
      expect((await host.systemd.usage(name, signal)).cpuSeconds).toBeGreaterThan(0),
    );
  });

  test('says why a unit did not start', async () => {
    const skipped = await write(`[Unit]\nConditionPathExists=/absent\n${SERVICE}`);
    expect(await run('start', skipped)).toMatchObject({ activeState: 'inactive', lastEvent: 'skipped' });
    const broken = await write(oneshot('/bin/false'));
    const dependent = await write(`[Unit]\nRequires=${broken}\nAfter=${broken}\n${SERVICE}`);
    expect(await run('start', dependent)).toMatchObject({
      activeState: 'inactive',
      lastEvent: 'dependency',
      invocationID: '',
    });
    const lonely = await write('[Timer]\nOnActiveSec=1h\n', 'timer');
    expect(await run('start', lonely)).toMatchObject({
      activeState: 'inactive',
      lastEvent: 'failed',
      invocationID: '',
    });
  });

  test.each([
    ['NoSuchUnit', `[Unit]\nRequires=contract-absent.service\n${SERVICE}`],
    ['BadUnitSetting', '[Service]\nUser=root\n'],
    ['UnitMasked', ''],
  ])('refuses a start with %s', async (code, content) => {
    await expect(host.systemd.enqueue('start', await write(content), signal)).rejects.toMatchObject({ code });
  });

  test('shows an alias, and the file that overrides another', async () => {
    const name = await write(SERVICE);
    await host.files.link(pathOf('contract-alias.service'), name);
    expect((await state('contract-alias.service')).id).toBe(name);
    const overridden = await write(SERVICE);
    await host.files.write(`${host.folders.persistentUnits}/${overridden}`, SERVICE, { durable: true });
    expect((await state(overridden)).fragmentPath).toBe(`${host.folders.persistentUnits}/${overridden}`);
  });

  test('the fence stops a unit at the deadline, kills one that lingers, and then lets none start', async () => {
    const deadline = (ms: number) =>
      host.files.write(deadlinePath(host.folders), `${Math.floor((host.uptime() + ms) / 10)}\n`);
    const name = await write(
      `[Unit]\nBindsTo=${FENCE_UNIT}\nAfter=${FENCE_UNIT}\n[Service]\nExecStart=/bin/sleep infinity\nExecStop=/bin/sleep infinity\nRestart=always\n`,
    );
    for (const [path, text] of fenceFiles(host)) await host.files.write(path, text);
    await host.files.write(gracePath(host.folders, name), '2\n');
    await deadline(600_000);
    expect((await run('start', name)).activeState).toBe('active');
    await deadline(0);
    await reaches(name, { activeState: 'failed', job: '', lastEvent: 'stopped' });
    await fixture.eventually(async () => expect(isDown(await state(FENCE_UNIT))).toBe(true));
    expect((await run('start', name)).lastEvent).toBe('dependency');
  });

  test('files and links are replaced, listed, watched and removed', async () => {
    const { files } = host;
    const folder = `${host.folders.runtime}/contract`;
    const changed = new Set();
    const unwatch = files.watch(folder, (entry) => changed.add(entry));
    await files.link(`${folder}/a`, 'absent');
    await files.write(`${folder}/a`, 'é\r\n', { secret: true });
    await files.link(`${folder}/b`, 'absent');
    await files.write(`${folder}/c/d`, '');
    expect([await files.read(`${folder}/a`), await files.readLink(`${folder}/a`)]).toEqual(['é\r\n', undefined]);
    expect([await files.read(`${folder}/b`), await files.readLink(`${folder}/b`)]).toEqual([undefined, 'absent']);
    expect(await files.room(folder)).toBeGreaterThan(2 ** 20);
    await files.removeIfEmpty(folder);
    expect((await files.list(folder)).sort()).toEqual(['a', 'b', 'c']);
    await fixture.eventually(async () => expect(changed).toContain('a'));
    unwatch();
    await files.remove(folder);
    await files.remove(folder);
    expect(await files.list(folder)).toEqual([]);
  });

  test('a file holds its very bytes', async () => {
    const path = `${host.folders.runtime}/contract-bytes`;
    await host.files.write(path, Buffer.from([0, 254]), { secret: true });
    const held = [[0, 254], [0, 255], [0]].map((bytes) => host.files.holds(path, Buffer.from(bytes)));
    expect(await Promise.all(held)).toEqual([true, false, false]);
    await host.files.remove(path);
    expect(await host.files.holds(path, '')).toBe(false);
  });

  test('a port is bound for as long as its process runs', async () => {
    const name = await write(`[Service]\nExecStart=${answering('23456', 200)}\n`);
    const isBound = async () => (await finished(host.boundPorts(signal))).has(23_456);
    expect(await isBound()).toBe(false);
    await run('start', name);
    await fixture.eventually(async () => expect(await isBound()).toBe(true));
    await run('stop', name);
    expect(await isBound()).toBe(false);
  });

  test('has a key once it is asked to, and opens only what is sealed to that', async () => {
    const recipient = await host.keyring.recipient(true);
    const values = new Map([['key', Buffer.from([0, 255])]]);
    expect(await other.keyring.recipient(false)).toBe(recipient);
    expect(await other.keyring.open(await fixture.seal(recipient, values))).toEqual(values);
    await expect(host.keyring.open(await fixture.seal(STRANGER, values))).rejects.toThrow('no identity matched');
  });

  test('caches an artifact that has its hash, and no other', async () => {
    const { url, sha256 } = await fixture.serve('program');
    await expect(finished(host.artifacts.fetch({ url, sha256: '0'.repeat(64), headers: {} }, signal))).rejects.toThrow(
      BadArtifact,
    );
    expect(await host.artifacts.list()).toEqual([]);
    await finished(host.artifacts.fetch({ url, sha256, headers: {} }, signal));
    expect(await host.files.read(`${host.folders.artifacts}/${CACHE}/${sha256}`)).toBe('program');
    await host.artifacts.remove(sha256);
    expect(await host.artifacts.list()).toEqual([]);
  });

  test("makes a service of a Quadlet file, or gives Podman's reason", async () => {
    const generate = (text: string) =>
      finished(host.podman.generate('a.container', new Map([['a.container', text]]), signal));
    expect(await finished(host.podman.isInstalled(signal))).toBe(true);
    expect(await generate('[Container]\nImage=localhost/a\n')).toEqual({
      text: expect.stringMatching(/\[Service\].*ExecStart=/s),
    });
    expect(await generate('[Container]\nImage=localhost/a\nImgae=b\n')).toEqual({
      problem: `converting "a.container": unsupported key 'Imgae' in group 'Container' in a.container`,
    });
  });

  const setOf = (owner: string, ...files) => ({ owner, store: 'store', files });
  const sync = (...args) => finished(host.hostFiles.sync(setOf(...args), signal));
  const check = (...args) => finished(host.hostFiles.check(setOf(...args), signal));

  test('gives a host file one owner, repairs it, and puts back what it replaced', async () => {
    const [fresh, taken] = ['new/deep/a.conf', 'b.conf'].map((name) => `${host.folders.state}-contract/${name}`);
    const files = [
      { path: fresh, content: 'a\n' },
      { path: taken, content: 'b\n', replace: true },
    ];
    const read = () => Promise.all([fresh, taken].map((path) => host.files.read(path)));
    await host.files.write(taken, 'original');
    expect(await check('one', { path: taken, content: '' })).toEqual({
      refusal: `${taken} exists, and is not Flotilla's`,
    });
    await expect(sync('one', files[0], { path: taken, content: '' })).rejects.toThrow('exists');
    expect([await check('one', ...files), await read()]).toEqual([{ inPlace: false }, [undefined, 'original']]);

    await sync('one', ...files);
    expect([await check('one', ...files), await read()]).toEqual([{ inPlace: true }, ['a\n', 'b\n']]);
    expect(await check('one', files[0])).toEqual({ inPlace: false });
    expect(await check('two', files[1])).toEqual({ refusal: `${taken} belongs to one` });
    expect(await other.hostFiles.owners()).toEqual([{ owner: 'one', store: 'store' }]);

    let touched = false;
    const cancel = host.hostFiles.watch(taken, () => {
      touched = true;
    });
    await host.files.write(taken, 'edited');
    await fixture.eventually(async () => expect(touched).toBe(true));
    cancel();
    expect(await check('one', ...files)).toEqual({ inPlace: false });
    await sync('one', ...files);
    await sync('one');
    expect([await read(), await host.hostFiles.owners()]).toEqual([[undefined, 'original'], []]);
    expect(await host.files.list(`${host.folders.state}-contract`)).toEqual(['b.conf']);
    expect(await finished(host.modifiedAt(taken, signal))).toBeInstanceOf(Date);
    expect(await finished(host.modifiedAt(fresh, signal))).toBeUndefined();
  });

  test.each(['its time', 'the word'])('undoes a drop-in that broke a unit, at %s', async (moment) => {
    const name = await write(SERVICE);
    const path = `${host.folders.persistentUnits}/${name}.d/50-bad.conf`;
    await run('start', name);
    await sync(name, { path, content: '[Service]\nExecStart=\nExecStart=/bin/false\n' });
    await host.systemd.daemonReload(signal);
    expect(await host.systemd.traits(name, signal)).toEqual({ dropIns: [path], oneshot: false, onDemand: false });
    await run('restart', name);
    await reaches(name, { activeState: 'failed' });

    await other.undo.arm(
      { set: setOf(name), unit: name, job: 'restart', afterSeconds: moment === 'its time' ? 1 : 600 },
      signal,
    );
    other.close();
    if (moment === 'the word') await host.undo.fire(signal);
    await fixture.eventually(async () => expect(await host.undo.state()).toBe('done'));
    await reaches(name, { activeState: 'active' });
    expect([await host.files.read(path), await host.undo.disarm()]).toEqual([undefined, false]);
    await host.undo.clear(signal);
    expect(await host.undo.state()).toBe('none');
  });

  test('can be disarmed, and shows a drop-in that systemd cannot load', async () => {
    const name = await write(SERVICE);
    await run('start', name);
    await host.undo.arm({ set: setOf(name), unit: name, job: 'none', afterSeconds: 600 }, signal);
    await sync(name, { path: `${host.folders.persistentUnits}/${name}.d/50-twice.conf`, content: SERVICE });
    await host.systemd.daemonReload(signal);
    expect(await state(name)).toMatchObject({ loadState: 'bad-setting', activeState: 'active' });
    expect([await host.undo.state(), await host.undo.disarm(), await host.undo.state()]).toEqual([
      'armed',
      true,
      'none',
    ]);
    await host.undo.clear(signal);
    await sync(name);
  });

  test('has what the fence needs', async () => {
    expect(await host.missingProgram(FENCE_PROGRAMS, signal)).toBeUndefined();
  });

  test('has one lock, and is not shutting down', async () => {
    const unlock = await host.lock();
    expect(await other.lock()).toBeUndefined();
    unlock?.();
    const again = await other.lock();
    expect([unlock, again]).toEqual([expect.any(Function), expect.any(Function)]);
    again?.();
    expect(await host.systemd.isShuttingDown(signal)).toBe(false);
  });
}
