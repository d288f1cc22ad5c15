/** What is said of jobs and timers. The tests share a cluster and run side by side, each with Units of its own. */
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import {
  canRunHosts,
  hostOf,
  readiness,
  recordStart,
  starts,
  template,
  unitStatus,
  untilUnit,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('etcd', 'nft'))('jobs', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: 6, machines: { a: {}, b: {} } });
  const mark = (name: string) => join(cluster.folder, `${name}-mended`);
  /** It fails with status 3 until its mark exists. */
  const job = (name: string) =>
    `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${recordStart(cluster)}; test -e ${mark(name)} || exit 3'\n`;
  const timed = (name: string, schedule: string, content = job(name)) =>
    cluster.apply(
      unitManifest(`${name}-timer`, {
        unitName: `${name}.timer`,
        content: `[Timer]\n${schedule}\nAccuracySec=100ms\n`,
      }),
      unitManifest(name, { desiredState: 'loaded', placement: { machineOf: [`${name}.timer`] }, content }),
    );
  const runs = (name: string) => starts(cluster, `${name}.service`).length;

  test.concurrent("a timer's job is not Ready from a failed run until one succeeds", async () => {
    await timed('backup', 'OnActiveSec=1\nOnUnitInactiveSec=2');
    await eventually(() => runs('backup') >= 3);
    expect(await readiness(cluster, 'units', 'backup')).toMatch(/^False LastRunFailed.*status 3/);
    expect(await cluster.flotilla('status')).toContain('unit/backup: LastRunFailed');
    writeFileSync(mark('backup'), '');
    await cluster.wait('backup');
    const time = expect.stringMatching(/^20.*Z$/);
    expect(await unitStatus(cluster, 'backup')).toMatchObject({
      lastRun: { result: 'Succeeded', startTime: time, endTime: time },
      lastSuccessTime: time,
      serving: 1,
    });
    await cluster.flotilla('delete', 'backup', 'backup-timer');
  });

  test.concurrent('the next elapse is the one that systemd has', async () => {
    await timed('yearly', 'OnCalendar=2099-01-01 00:00:00 UTC');
    for (const name of ['yearly', 'yearly-timer'])
      await eventually(async () => expect((await unitStatus(cluster, name)).nextElapse).toBe('2099-01-01T00:00:00Z'));
  });

  test.concurrent.each([
    ['plain', '[Service]\nExecStart=/bin/false\n', 'status 1'],
    [
      'needy',
      '[Unit]\nRequires=needy-base.service\nAfter=needy-base.service\n[Service]\nType=oneshot\nExecStart=/bin/true\n',
      'requires',
    ],
  ])('the Assignment of a triggered service that failed is not Ready: %s', async (name, content, cause) => {
    for (const host of Object.values(cluster.machines))
      await host.write('/run/systemd/system/needy-base.service', '[Service]\nType=oneshot\nExecStart=/bin/false\n');
    await timed(name, 'OnActiveSec=1', content);
    await untilUnit(cluster, name, /^False LastRunFailed/);
    expect(await cluster.flotilla('get', 'assignments', name)).toMatch(new RegExp(` Failed .*${cause}`));
  });

  test.concurrent("run runs a timer's job once and exits with its status, and restart --wait refuses", async () => {
    await timed('manual', 'OnActiveSec=1h');
    await cluster.wait('manual', 'manual-timer');
    expect(await cluster.attempt('restart', 'manual', '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('flotilla run'),
    });
    expect([(await cluster.attempt('run', 'manual', '--wait')).code, runs('manual')]).toEqual([3, 1]);
    await untilUnit(cluster, 'manual', /^False LastRunFailed/);
    writeFileSync(mark('manual'), '');
    expect([(await cluster.attempt('run', 'manual.timer', '--wait')).code, runs('manual')]).toEqual([0, 2]);
    await cluster.wait('manual');
    expect(await cluster.flotilla('export')).not.toContain('flotilla.dev/run');
  });

  test.concurrent('run runs a launched job again, and refuses a service', async () => {
    const server = template('server', { replicas: 0, content: '[Service]\nExecStart=/bin/sleep infinity\n' });
    writeFileSync(mark('migrate'), '');
    await cluster.apply(unitManifest('migrate', { content: job('migrate') }), server);
    await cluster.wait('migrate');
    expect([(await cluster.attempt('run', 'migrate', '--wait')).code, runs('migrate')]).toEqual([0, 2]);
    rmSync(mark('migrate'));
    expect([(await cluster.attempt('run', 'migrate', '--wait')).code, runs('migrate')]).toEqual([3, 3]);
    expect(await cluster.attempt('run', 'server')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not a job'),
    });
  });

  test.concurrent('start --wait does not succeed on the record of an earlier run', async () => {
    writeFileSync(mark('stale'), '');
    await timed('stale', 'OnActiveSec=1h\nOnUnitInactiveSec=4');
    await cluster.flotilla('start', 'stale', '--wait');
    await cluster.flotilla('stop', 'stale');
    rmSync(mark('stale'));
    const host = await hostOf(cluster, 'stale.timer');
    await eventually(async () => expect(await host.activeState('stale.service')).toBe('failed'));
    await untilUnit(cluster, 'stale', /^False LastRunFailed/);
    expect((await cluster.attempt('start', 'stale', '--wait')).code).toBe(1);
    await cluster.flotilla('delete', 'stale', 'stale-timer');
  });

  test.concurrent('a requested run that is stopped midway has failed, although it exits with 0', async () => {
    const content = `[Service]\nType=oneshot\nExecStart=/bin/sh -c 'trap "exit 0" TERM; ${recordStart(cluster)}; sleep 600 & wait'\n`;
    await timed('polite', 'OnActiveSec=1h', content);
    const outcome = cluster.attempt('run', 'polite', '--wait');
    await eventually(() => runs('polite') === 1);
    await (await hostOf(cluster, 'polite.timer')).systemctl('stop', 'polite.service');
    expect(await outcome).toMatchObject({ code: 1, stderr: expect.stringContaining('stopped before it had ended') });
  });

  test.concurrent('a quick job that systemd retries succeeds', async () => {
    const command = `test -e /run/tried-%i || { touch /run/tried-%i; exit 1; }`;
    const content = `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${command}'\nRestart=on-failure\n`;
    await cluster.apply(template('retried', { replicas: 12, content }));
    await cluster.flotilla('rollout', 'status', 'retried', '--timeout', '60s');
  });

  test('a failure outlasts a drain and a reboot, and neither repeats a requested run', async () => {
    await cluster.flotilla('delete', '--all');
    await timed('nightly', 'OnActiveSec=1h');
    expect((await cluster.attempt('run', 'nightly', '--wait')).code).toBe(3);
    const first = await hostOf(cluster, 'nightly.timer');
    await first.powerOff();
    await first.powerOn();
    await hostOf(cluster, 'nightly.timer');
    await untilUnit(cluster, 'nightly', /^False LastRunFailed/);
    const second = await hostOf(cluster, 'nightly.timer');
    await cluster.flotilla('drain', second.name);
    await hostOf(cluster, 'nightly.timer', second);
    expect(await readiness(cluster, 'units', 'nightly')).toMatch(/^False LastRunFailed/);
    expect(runs('nightly')).toBe(1);
    writeFileSync(mark('nightly'), '');
    // A run that ends while the agent is away counts too.
    const last = await hostOf(cluster, 'nightly.timer');
    await last.stopAgent();
    await last.systemctl('start', 'nightly.service');
    await last.startAgent();
    await cluster.wait('nightly');
  });
});
