import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { sqliteStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import {
  canRunHosts,
  crashAgent,
  deleteEverything,
  hostOf,
  linesOf,
  machineOfHostname,
  machinesOf,
  readiness,
  recordStart,
  service,
  starts,
  untilUnit,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

const GIB = 2 ** 30;

describe.runIf(canRunHosts())('operating units on real hosts', () => {
  const cluster = useCluster({ store: sqliteStore, machines: { a: {}, b: {} } });
  afterEach(() => deleteEverything(cluster));
  const versions = (prefix?: string) => starts(cluster, prefix).map(({ version }) => version);
  const machineManifest = (name: string, spec: object) =>
    JSON.stringify({ apiVersion: 'flotilla.dev/v1', kind: 'Machine', metadata: { name }, spec });

  test('a manual update stages the file, and restarts once when asked', async () => {
    const db = (version: string) =>
      unitManifest('db', { update: { strategy: 'manual' }, content: service(cluster, version) });
    await cluster.apply(db('v1'));
    const host = await hostOf(cluster, 'db');
    const pid = await host.pid('db');

    await cluster.apply(db('v2'));
    await eventually(async () => expect(await host.systemctl('cat', 'db')).toContain(' v2 '));
    await untilUnit(cluster, 'db', /restart/i);
    expect(await host.pid('db')).toBe(pid);

    await cluster.flotilla('restart', 'db');
    await cluster.wait('db');
    await eventually(() => expect(versions()).toEqual(['v1', 'v2']));
  });

  test('a crashed unit reports its cause, and a restart starts it once across an agent restart', async () => {
    await cluster.apply(unitManifest('fragile', { content: service(cluster) }));
    const host = await hostOf(cluster, 'fragile');
    await cluster.wait('fragile');
    await host.systemctl('kill', '--signal=KILL', 'fragile');
    await untilUnit(cluster, 'fragile', /^False.*(signal|KILL)/);

    await host.stopAgent();
    await cluster.flotilla('restart', 'fragile');
    await host.startAgent();
    await hostOf(cluster, 'fragile');
    await crashAgent(cluster, host);
    await cluster.wait('fragile');
    await consistently(() => expect(starts(cluster)).toHaveLength(2), 1500);
  });

  test('requests are never overcommitted, and what is left over names the shortfall', async () => {
    // Both hosts report this computer's memory, which a reserve cuts down to two and eight shares.
    const [{ status }] = await cluster.get('machines');
    const total = status?.agent?.capacity?.memoryBytes ?? 0;
    const share = Math.min(GIB, Math.floor(total / 10));
    const leaving = (name: string, shares: number) =>
      machineManifest(name, { reserved: { memory: String(total - shares * share) } });
    await cluster.apply(leaving('a', 2), leaving('b', 8));

    const spec = { replicas: 3, resources: { memory: String(3 * share) }, content: service(cluster) };
    await cluster.apply(unitManifest('big', { unitName: 'big@.service', ...spec }));
    await untilUnit(cluster, 'big', /^False.*0\/2 machines fit.*memory/);
    await eventually(async () => expect(await machinesOf(cluster, 'big@')).toEqual(['b', 'b']));
  });

  test('a unit that keeps failing on one machine moves, if it opted in', async () => {
    await cluster.machines.a.write('/run/sick', '');
    const content = service(cluster, 'v1', 'ExecStartPre=/bin/test ! -e /run/sick\n');
    await cluster.apply(unitManifest('picky', { reschedule: { afterFailures: 2 }, content }));

    expect((await hostOf(cluster, 'picky')).name).toBe('b');
    expect(starts(cluster).map(({ machine }) => machine)).toEqual(['a', 'a', 'b']);
  });

  test('a unit starts and updates only after the job that it depends on, wherever that runs', async () => {
    const app = (version: string) =>
      unitManifest('app', {
        dependsOn: ['migrate'],
        placement: { machineID: 'a' },
        content: service(cluster, version),
      });
    const migrate = (version: string) =>
      unitManifest('migrate', {
        placement: { machineID: 'b' },
        content: `[Service]\nType=oneshot\nExecStart=/bin/sh -c 'sleep 1; ${recordStart(cluster, version)}'\n`,
      });
    await cluster.apply(app('v1'));
    await untilUnit(cluster, 'app', /^False.*migrate/);
    await cluster.apply(migrate('v1'));
    await cluster.wait('app');
    await cluster.apply(app('v2'), migrate('v2'));
    await cluster.wait('app');

    expect(starts(cluster).map(({ unit, version }) => `${unit} ${version}`)).toEqual([
      'migrate.service v1',
      'app.service v1',
      'migrate.service v2',
      'app.service v2',
    ]);
  });

  test('a plain Requires= on a unit that runs elsewhere gets a warning', async () => {
    await cluster.apply(
      unitManifest('db', { placement: { machineID: 'b' }, content: service(cluster) }),
      unitManifest('app', {
        placement: { machineID: 'a' },
        content: `[Unit]\nRequires=db.service\n${service(cluster)}`,
      }),
    );
    await eventually(async () => expect(await cluster.flotilla('describe', 'app')).toMatch(/db\.service.*dependsOn/));
  });

  test('files arrive for root only, restart the unit when they change, and go with it', async () => {
    const withFiles = (value: string) =>
      unitManifest('configured', {
        files: { 'app.env': `SECRET=${value}\n` },
        content: service(cluster, '$$SECRET', 'EnvironmentFile=%S/flotilla/files/%n/app.env\n'),
      });
    await cluster.apply(withFiles('swordfish'));
    const host = await hostOf(cluster, 'configured');
    expect(await host.sh('stat -Lc "%U %a" /var/lib/flotilla/files/configured.service/app.env')).toBe('root 600');

    await cluster.apply(withFiles('marlin'));
    await cluster.wait('configured');
    expect(versions()).toEqual(['swordfish', 'marlin']);
    expect((await cluster.flotilla('describe', 'configured')) + cluster.logs(10_000)).not.toMatch(/swordfish|marlin/);

    await deleteEverything(cluster);
    expect((await host.attempt('grep', '-rlE', 'swordfish|marlin', '/var/lib/flotilla', '/run/systemd')).stdout).toBe(
      '',
    );
  });

  test('a suspended unit is neither repaired nor updated until it is resumed', async () => {
    await cluster.apply(unitManifest('patient', { content: service(cluster, 'v1') }));
    const host = await hostOf(cluster, 'patient');
    await cluster.flotilla('suspend', 'patient');
    await eventually(async () => {
      const [{ spec, metadata, status }] = await cluster.get('assignments');
      return spec.suspended === true && status?.observedGeneration === metadata.generation;
    });

    await host.systemctl('stop', 'patient');
    await cluster.apply(unitManifest('patient', { content: service(cluster, 'v2') }));
    await consistently(async () => expect(await host.activeState('patient')).toBe('inactive'), 1500);

    await cluster.flotilla('resume', 'patient');
    await cluster.wait('patient');
    expect(versions()).toEqual(['v1', 'v2']);
  });

  test('a drain starts the new copy before it stops the only one, and waits while there is no room', async () => {
    const events = join(cluster.folder, 'events');
    const hooks = `ExecStartPost=/bin/sh -c 'sleep 0.3; echo up %H >>${events}'\nExecStop=/bin/sh -c 'echo down %H >>${events}'\n`;
    await cluster.flotilla('cordon', 'b');
    await cluster.apply(unitManifest('only', { content: service(cluster, 'v1', hooks) }));
    await cluster.wait('only');

    const blocked = await cluster.attempt('drain', 'a', '--timeout', '2s');
    expect(blocked.code).toBe(1);
    expect(blocked.stderr).toContain('only.service');
    await cluster.flotilla('uncordon', 'b');
    await cluster.flotilla('drain', 'a');

    const order = linesOf(events).map(([event, hostname]) => `${event} ${machineOfHostname(hostname)}`);
    expect(order).toEqual(['up a', 'up b', 'down a']);
    await cluster.flotilla('uncordon', 'a');
  });

  test('a drain waits for a job that a timer has started', async () => {
    const [go, done] = ['go', 'done'].map((name) => join(cluster.folder, name));
    const content = `[Service]\nType=oneshot\nExecStart=/bin/sh -c 'until test -e ${go}; do sleep 0.1; done; echo %H >>${done}'\n`;
    await cluster.flotilla('cordon', 'b');
    await cluster.apply(
      unitManifest('backup.timer', { content: '[Timer]\nOnActiveSec=1s\nAccuracySec=1ms\n' }),
      unitManifest('backup', { content, desiredState: 'loaded', placement: { machineOf: ['backup.timer'] } }),
    );
    await eventually(async () =>
      expect((await cluster.get('assignments')).map(({ status }) => status?.activeState)).toContain('activating'),
    );
    await cluster.flotilla('uncordon', 'b');

    await eventually(async () =>
      expect((await cluster.attempt('drain', 'a', '--timeout', '1s')).stderr).toContain('backup.service to end'),
    );
    writeFileSync(go, '');
    await cluster.flotilla('drain', 'a');
    expect(linesOf(done).map(([hostname]) => machineOfHostname(hostname))).toContain('a');
    // A timer stops before it moves, and a drain is over once the machine is empty.
    await eventually(async () => expect(await machinesOf(cluster, 'backup.timer')).toEqual(['b']));
    await cluster.flotilla('uncordon', 'a');
  });

  test('a new machine stays empty until a rebalance, which makes the fewest moves', async () => {
    const spec = { replicas: 12, update: { minReadySeconds: 0 }, content: service(cluster) };
    await cluster.apply(unitManifest('pool', { unitName: 'pool@.service', ...spec }));
    await cluster.wait('pool');
    await cluster.addMachine('c');
    await cluster.untilReady('c');
    await consistently(() => expect(starts(cluster)).toHaveLength(12), 1000);

    await cluster.flotilla('rebalance');
    await eventually(async () => expect((await machinesOf(cluster, 'pool@')).join('')).toBe('aaaabbbbcccc'));
    await consistently(() => expect(starts(cluster)).toHaveLength(16), 1000);
  });

  test('a job runs once and keeps its exit status, through an agent restart, a reboot and the removal of its machine', async () => {
    const content = `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${recordStart(cluster)}'\n`;
    const setUp = { placement: { global: true }, content: `${content}RemainAfterExit=yes\n` };
    const failing = { placement: { machineOf: ['job.service'] }, content: `${content}ExecStart=/bin/sh -c 'exit 7'\n` };
    await cluster.apply(unitManifest('job', { content }), unitManifest('flop', failing), unitManifest('set-up', setUp));
    await cluster.wait('job', 'set-up');
    await untilUnit(cluster, 'flop', /status 7/);
    const host = cluster.machines[starts(cluster, 'job')[0].machine];
    const setUps = () => starts(cluster, 'set-up').filter(({ machine }) => machine === host.name);

    await crashAgent(cluster, host);
    await host.shutDown();
    await host.powerOn();
    await eventually(() => expect(setUps()).toHaveLength(2));
    await cluster.flotilla('leave', host.name);

    await cluster.wait('job');
    await consistently(() => expect(starts(cluster, 'job')).toHaveLength(1), 1500);
    const [record] = (await cluster.get('assignments')).filter(({ spec }) => spec.unit === 'job');
    expect(record.status).toMatchObject({ job: { state: 'Succeeded' }, exitStatus: 0 });
    expect(await readiness(cluster, 'units', 'flop')).toMatch(/^False.*status 7/);
    expect(starts(cluster, 'flop')).toHaveLength(1);
  });
});
