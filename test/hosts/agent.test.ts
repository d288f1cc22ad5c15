import { setMaxListeners } from 'node:events';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { isRetired } from '../../src/crd/assignment.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { AgentProcess, Desk, FENCED, type Order, SERVICE, version } from '../support/agent-desk.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { MemoryStore } from '../support/memory-store.ts';
import { openTestHost } from '../support/real-host.ts';
import { TestHost } from '../support/testhost.ts';
import { testContext } from '../support/virtual-clock.ts';

const host = new TestHost({ prefix: 'agent' });
const store = new MemoryStore();
const desk = new Desk(store);
const UNITS = '/run/systemd/system';
let agent: AgentProcess;
/** How often the agent has had systemd reload, and asked it about units. */
const calls = { reloads: 0, looks: 0 };

async function startAgent() {
  const real = await openTestHost(host);
  const { systemd } = real;
  const [reload, states] = [systemd.daemonReload.bind(systemd), systemd.states.bind(systemd)];
  systemd.daemonReload = (signal) => reload(signal).finally(() => calls.reloads++);
  systemd.states = (names, signal) => states(names, signal).finally(() => calls.looks++);
  agent = new AgentProcess(store, testContext(systemClock), real, { ttlSeconds: 30 });
  await eventually(() => expect(agent.agent.readiness()).toBeUndefined());
}

const reports = (unit: string, status: object) =>
  eventually(() => expect(desk.status(unit), unit).toMatchObject(status));

async function launch(units: Record<string, Order | string>) {
  for (const [unit, order] of Object.entries(units))
    await desk.assign(unit, typeof order === 'string' ? { content: order } : order);
  for (const unit of Object.keys(units)) await reports(unit, { outcome: 'Ready' });
}

const listFiles = () =>
  host.sh(
    `find ${UNITS} /etc/systemd/system /run/flotilla/units /var/lib/flotilla/units /var/lib/flotilla/files ! -type d 2>/dev/null | sort`,
  );
let pristine: string;

beforeAll(async () => {
  await host.powerOn();
  pristine = await listFiles();
  await startAgent();
});

// Every test also shows that the host is clean afterwards.
afterEach(async () => {
  const assignments = desk.assignments();
  const names = assignments.map(({ spec }) => spec.unitName);
  for (const each of assignments) if (!isRetired(each)) await desk.retire(each.spec.unitName);
  for (const name of names) await reports(name, { outcome: 'Unloaded' });
  for (const name of names) await desk.delete(name);
  await eventually(async () => expect(await listFiles()).toBe(pristine));
  const known: { unit: string; load: string; active: string }[] = JSON.parse(
    await host.systemctl('list-units', '--all', '--output=json'),
  );
  expect(
    known.filter(({ unit, load, active }) => names.includes(unit) && (load !== 'not-found' || active !== 'inactive')),
  ).toEqual([]);
});

afterAll(async () => {
  await agent?.kill();
  await host.down();
});

const touching = (path: string) => `[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo ran >>${path}'\n`;
const onlyLoaded = (content: string): Order => ({ content, desiredState: 'loaded' });

describe('units', () => {
  test('timers, sockets, paths, mounts, targets and slices work, and what they trigger is no drift', async () => {
    await launch({
      'tick.timer': '[Timer]\nOnActiveSec=10ms\nAccuracySec=1ms\n',
      'tick.service': onlyLoaded(touching('/run/ticked')),
      'echo.socket': '[Socket]\nListenFIFO=/run/echo.fifo\n',
      'echo.service': onlyLoaded(SERVICE),
      'inbox.path': '[Path]\nPathChanged=/run/inbox\n',
      'inbox.service': onlyLoaded(touching('/run/noticed')),
      'run-scratch.mount': '[Mount]\nWhat=tmpfs\nWhere=/run/scratch\nType=tmpfs\n',
      'app.target': '[Unit]\nDescription=App\n',
      'app.slice': '[Slice]\nTasksMax=100\n',
    });
    await host.sh('echo >/run/echo.fifo; touch /run/inbox; mountpoint /run/scratch');
    await reports('echo.service', { outcome: 'Ready', activeState: 'active' });
    await eventually(async () => expect(await host.read('/run/noticed')).toContain('ran'));
    await eventually(async () => expect(await host.read('/run/ticked')).toBe('ran\n'));
    await reports('tick.service', { outcome: 'Ready', activeState: 'inactive' });
    expect(await host.activeUnits('app.*', 'echo.*')).toEqual([
      'app.slice',
      'app.target',
      'echo.service',
      'echo.socket',
    ]);
  });

  test("[Install] links a unit to its target and its alias, but takes no name of the host's", async () => {
    await launch({ 'app.target': '[Unit]\nDescription=App\n' });
    await launch({ 'web.service': `${SERVICE}[Install]\nWantedBy=app.target\nAlias=www.service dbus.service\n` });
    await eventually(async () => expect((await host.show('app.target', 'Wants')).Wants).toBe('web.service'));
    expect([(await host.show('www.service', 'Id')).Id, await host.read(`${UNITS}/dbus.service`)]).toEqual([
      'web.service',
      undefined,
    ]);
  });

  test('text reaches the host byte for byte, and files reach only root', async () => {
    const long = Array.from({ length: 60 }, (_, i) => `  word${i}-${'x'.repeat(45)} \\\n`).join('');
    const contents = {
      'long.service': `[Service]\nExecStart=/bin/sh -c 'exec sleep infinity' \\\n# a comment\n${long}  "a \\"quoted\\" é"\n`,
      'windows.service': SERVICE.replaceAll('\n', '\r\n'),
    };
    const content = `${SERVICE}User=nobody\nEnvironmentFile=%S/flotilla/files/%p@.service/app.env\n`;
    await launch({ ...contents, 'env@1.service': { content, files: { 'app.env': 'PORT=8080\n' } } });
    for (const [unit, text] of Object.entries(contents)) expect(await host.read(`${UNITS}/${unit}`)).toBe(text);
    expect(await host.sh('stat -c %a /var/lib/flotilla/files/env@1.service/app.env')).toMatch(/^600\s*$/);
    await eventually(async () =>
      expect(await host.read(`/proc/${await host.pid('env@1.service')}/environ`)).toContain('PORT=8080'),
    );
  });

  test('reports how a unit failed, was skipped or is not ready yet', async () => {
    const cases = {
      'missing.service': [
        '[Service]\nExecStart=/absent\n',
        { outcome: 'Failed', message: 'exit-code, status 203 (ExecStart=/absent)' },
      ],
      'empty.service': ['[Service]\nUser=root\n', { outcome: 'Failed', reason: 'BadUnitFile' }],
      'brief.service': ['[Service]\nExecStart=/bin/true\n', { outcome: 'Failed', reason: 'Exited', exitStatus: 0 }],
      'loop.service': [
        '[Service]\nExecStart=/bin/false\nRestart=always\nRestartSec=600\n',
        { reason: 'Restarting', failures: 1 },
      ],
      'skipped.service': [
        `[Unit]\nConditionPathExists=/absent\n${SERVICE}`,
        { outcome: 'Refused', reason: 'ConditionNotMet' },
      ],
      'silent.service': [`${SERVICE}Type=notify\n`, { outcome: 'Pending', activeState: 'activating' }],
      'job.service': [touching('/run/job'), { outcome: 'Ready', exitStatus: 0, job: { state: 'Succeeded' } }],
      'setup.service': [`${touching('/run/setup')}RemainAfterExit=yes\n`, { outcome: 'Ready', subState: 'exited' }],
    } as const;
    for (const [unit, [content]] of Object.entries(cases)) await desk.assign(unit, { content });
    for (const [unit, [, status]] of Object.entries(cases)) await reports(unit, status);
    expect(await host.read('/run/job')).toBe('ran\n');
    await launch({
      'missing.service': SERVICE,
      'empty.service': SERVICE,
      'loop.service': SERVICE,
      'silent.service': SERVICE,
    });
  });

  test('a killed unit stays down until a restart is requested', async () => {
    await launch({ 'web.service': SERVICE });
    await host.systemctl('kill', 'web.service');
    await reports('web.service', { outcome: 'Failed', message: 'exited, signal 15' });
    await launch({ 'web.service': { restart: 'now' } });
    expect(await host.activeState('web.service')).toBe('active');
  });

  test('a service, its sidekick and a timer come up in whatever order they arrive', async () => {
    const late = {
      'web.timer': '[Timer]\nOnActiveSec=1h\n',
      'web.service': `[Unit]\nRequires=side.service\nAfter=side.service\n${SERVICE}`,
    };
    for (const [unit, content] of Object.entries(late)) {
      await desk.assign(unit, { content });
      await reports(unit, { reason: 'CannotStart' });
    }
    await launch({ 'side.service': SERVICE });
    await eventually(async () => expect(await host.activeUnits('web.*', 'side.*')).toHaveLength(3));
  });

  test('ExecStop finishes before the file goes, even if the unit refuses manual stops', async () => {
    const stop = `ExecStop=/bin/sh -c 'sleep 0.5; cp ${UNITS}/%n /run/seen'\n`;
    await launch({ 'web.service': `[Unit]\nRefuseManualStop=yes\n${SERVICE}${stop}` });
    await desk.retire('web.service');
    await reports('web.service', { outcome: 'Unloaded' });
    expect(await host.read('/run/seen')).toContain(stop);
  });

  test("never shadows or stops the host's own units", async () => {
    await host.write('/lib/systemd/system/own.service', SERVICE);
    await host.sh(
      'systemctl start own; systemctl mask hidden.service; ln -s own.service /lib/systemd/system/nick.service',
    );
    const pid = await host.pid('own.service');
    const names = ['own.service', 'hidden.service', 'nick.service', 'system.slice'];
    for (const name of names) await desk.assign(name, { content: version(2) });
    for (const name of names) await reports(name, { outcome: 'Refused', reason: 'NameTaken' });
    for (const name of names) await desk.retire(name);
    for (const name of names) await reports(name, { outcome: 'Unloaded' }).then(() => desk.delete(name));
    expect([await host.pid('own.service'), await host.read(`${UNITS}/own.service`)]).toEqual([pid, undefined]);
    await host.systemctl('unmask', 'hidden.service');
  });
});

describe('over time', () => {
  test('repairs an edited file, a removed file and a stop by hand', async () => {
    await launch({ 'web.service': SERVICE });
    const pid = await host.pid('web.service');
    for (const damage of [`echo Nice=5 >>${UNITS}/web.service; systemctl daemon-reload`, `rm ${UNITS}/web.service`]) {
      await host.sh(damage);
      await eventually(async () => expect(await host.read(`${UNITS}/web.service`)).toBe(SERVICE));
      await eventually(async () =>
        expect(await host.show('web.service', 'Nice', 'NeedDaemonReload')).toEqual(
          expect.objectContaining({ Nice: '0', NeedDaemonReload: 'no' }),
        ),
      );
    }
    expect(await host.pid('web.service')).toBe(pid);
    await host.systemctl('stop', 'web.service');
    await eventually(async () => expect([0, pid]).not.toContain(await host.pid('web.service')));
  });

  test('updates in place, and fences and unfences without a restart', async () => {
    await launch({ 'web.service': version(1) });
    await launch({ 'web.service': version(2) });
    const pid = await host.pid('web.service');
    await eventually(async () => expect(await host.read(`/proc/${pid}/environ`)).toContain('VERSION=2'));
    await launch({ 'web.service': FENCED });
    expect((await host.show('web.service', 'BindsTo')).BindsTo).toBe('flotilla-internal-fence.service');
    await launch({ 'web.service': { onMachineLoss: 'move', fenceGraceSeconds: undefined } });
    await eventually(async () => (await host.activeState('flotilla-internal-fence.service')) === 'inactive');
    expect(await host.pid('web.service')).toBe(pid);
  });

  test.each(['stop', 'kill'] as const)(
    'after a %s, the next agent adopts: same PIDs, no file written, no reload',
    async (end) => {
      await launch({
        'a.service': SERVICE,
        'b@1.service': { content: SERVICE, files: { x: 'y' } },
        'c.service': FENCED,
      });
      const look = () =>
        host.sh(`systemctl show -p MainPID a b@1 c; find ${UNITS} /var/lib/flotilla/files -printf '%p %i %T@\\n'`);
      await agent[end]();
      const [before, { reloads }] = [await look(), { ...calls }];
      await startAgent();
      await launch({
        'a.service': { maxFailures: 1 },
        'b@1.service': { maxFailures: 1 },
        'c.service': { maxFailures: 1 },
      });
      expect([await look(), calls.reloads]).toEqual([before, reloads]);
    },
  );

  test('200 units start without a reload, and then systemd is left in peace', async () => {
    const { reloads } = calls;
    await launch(Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`many@${i}.service`, SERVICE])));
    expect([(await host.activeUnits('many@*')).length, calls.reloads]).toEqual([200, reloads]);
    const { looks } = calls;
    agent.writes.length = 0;
    await consistently(() => expect(agent.writes.filter((write) => write !== 'update Lease')).toEqual([]), 2000);
    // The slow resync may fall into the wait.
    expect(calls.looks - looks).toBeLessThanOrEqual(4);
  });
});

describe('trouble', () => {
  test.each([
    ['a restarted bus', 'systemctl stop dbus.socket dbus.service; systemctl start dbus.socket dbus.service'],
    ['daemon-reexec', 'systemctl daemon-reexec'],
  ])('carries on after %s', async (_, command) => {
    await launch({ 'web.service': SERVICE });
    const pid = await host.pid('web.service');
    await host.sh(command);
    await launch({ 'new.service': SERVICE });
    expect(await host.pid('web.service')).toBe(pid);
    await host.systemctl('kill', '--signal=KILL', 'web.service');
    await reports('web.service', { outcome: 'Failed', message: 'killed by signal 9 (ExecStart=/bin/sleep infinity)' });
  });

  test.each([
    ['read-only', 'mount -t tmpfs -o ro none', 'EROFS'],
    ['full', 'mount -t tmpfs -o nr_inodes=1 none', 'ENOSPC'],
  ])('reports a %s unit folder, and recovers', async (_, mount, cause) => {
    await host.sh(`${mount} ${UNITS}`);
    await desk.assign('web.service');
    await reports('web.service', { outcome: 'Pending', message: expect.stringContaining(cause) });
    await launch({ 'disk.service': { persistent: true } });
    expect(desk.machine.status?.agent?.problem).toContain(cause);
    await host.sh(`umount ${UNITS}`);
    await reports('web.service', { outcome: 'Ready' });
    await eventually(() => expect(desk.machine.status?.agent?.problem).toBeUndefined());
  });

  test('more jobs that never end than the system bus can track leave it usable', async () => {
    const { systemd, files, close } = await openTestHost(host);
    const signal = new AbortController().signal;
    setMaxListeners(0, signal);
    const names = Array.from({ length: 540 }, (_, i) => `stuck@${i}.target`);
    await files.write(`${UNITS}/hang.service`, `${SERVICE}Type=notify\nTimeoutSec=infinity\n`);
    await files.write(`${UNITS}/stuck@.target`, '[Unit]\nRequires=hang.service\nAfter=hang.service\n');
    for (let from = 0; from < names.length; from += 30) {
      const batch = names.slice(from, from + 30);
      await systemd.states(batch, signal);
      await Promise.all(batch.map((name) => systemd.enqueue('start', name, signal)));
    }
    await launch({ 'web.service': SERVICE });
    expect((await host.systemctl('list-jobs', '--no-legend')).trim().split('\n')).toHaveLength(541);
    close();
    await host.sh(`systemctl stop hang.service; rm ${UNITS}/hang.service ${UNITS}/stuck@.target`);
  });

  test('a persistent unit boots with its files and no agent, and is adopted without a restart', async () => {
    const content = `${SERVICE}EnvironmentFile=%S/flotilla/files/%n/env\n`;
    await launch({ 'db.service': { content, files: { env: 'A=1\n' }, persistent: true }, 'web.service': SERVICE });
    await agent.kill();
    await host.powerOff();
    await host.powerOn();
    const pid = await host.pid('db.service');
    expect([pid > 0, await host.activeState('web.service')]).toEqual([true, 'inactive']);
    await desk.revoke();
    await startAgent();
    const bootID = (await host.read('/proc/sys/kernel/random/boot_id'))?.trim();
    for (const unit of ['db.service', 'web.service']) await reports(unit, { outcome: 'Ready', bootID });
    expect(await host.pid('db.service')).toBe(pid);
  });
});
