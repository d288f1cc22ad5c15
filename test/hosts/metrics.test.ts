import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { figuresOf, samplesOf } from '../support/metrics.ts';
import { inNamespace } from '../support/network.ts';
import { run } from '../support/process.ts';
import { canRunHosts } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

const SERVER = '127.0.0.1:8081';
const AGENT = '127.0.0.1:8082';

describe.runIf(canRunHosts('etcd', 'curl'))('metrics', () => {
  const cluster = useCluster({
    store: etcdStore(),
    sharedNetwork: true,
    serverFlags: ['--health-listen', SERVER],
    machines: { a: { flags: ['--health-listen', AGENT] } },
  });
  const scrape = (address: string) =>
    run(
      inNamespace(cluster.network.netns, ['curl', '-fsS', '-m', '10', '--noproxy', '*', `http://${address}/metrics`]),
    );
  const untilFigures = (unit: string, expected: Record<string, number>) =>
    eventually(async () => expect(figuresOf(await scrape(SERVER), unit)).toMatchObject(expected), { intervalMs: 200 });
  const web = (version: number) =>
    unitManifest('web', {
      unitName: 'web@.service',
      replicas: 2,
      update: { minReadySeconds: 0 },
      content: `[Service]\nRestart=always\nEnvironment=V=${version}\nExecStart=/bin/sleep infinity\n`,
    });

  test("count a service's restarts as systemd does, until its next revision", async () => {
    const { a } = cluster.machines;
    await cluster.apply(web(1));
    await untilFigures('web', { ready: 1, available: 1, desired: 2, serving: 2, restarts_total: 0 });
    await a.systemctl('kill', '--signal=KILL', 'web@1.service');
    await untilFigures('web', { serving: 2, restarts_total: 1 });
    expect(await a.show('web@1.service', 'NRestarts')).toEqual({ NRestarts: '1' });
    await cluster.apply(web(2));
    await untilFigures('web', { ready: 1, restarts_total: 0 });
  });

  test("give each instance's CPU time and memory as systemd does", async () => {
    const text = await eventually(async () => {
      const scraped = await scrape(AGENT);
      for (const name of ['web@1.service', 'web@2.service']) {
        const { CPUUsageNSec, MemoryCurrent } = await cluster.machines.a.show(name, 'CPUUsageNSec', 'MemoryCurrent');
        const sample = (series: string) => samplesOf(scraped, series)[`${series}{unit="web",name="${name}"}`];
        expect(sample('flotilla_instance_cpu_seconds_total')).toBe(Number(CPUUsageNSec) / 1e9);
        // Without memory accounting, systemd shows "[not set]".
        expect(sample('flotilla_instance_memory_bytes')).toBe(Number(MemoryCurrent) || undefined);
      }
      return scraped;
    });
    expect(Object.keys(samplesOf(text, 'flotilla_instance_cpu'))).toHaveLength(2);
  });

  test("keep the time of a job's last success through a run that fails", async () => {
    const { a } = cluster.machines;
    const flag = join(cluster.folder, 'flag');
    writeFileSync(flag, '');
    const content = `[Service]\nType=oneshot\nExecStart=/usr/bin/test -e ${flag}\n`;
    const timer = '[Timer]\nOnActiveSec=1d\n';
    await cluster.apply(
      unitManifest('backup', { content, desiredState: 'loaded' }),
      unitManifest('backup-timer', { unitName: 'backup.timer', content: timer }),
    );
    await cluster.wait('backup', 'backup-timer');
    await a.systemctl('start', 'backup.service');
    await untilFigures('backup', { last_run_failed: 0, ready: 1, serving: 1 });
    const { last_success_timestamp_seconds } = figuresOf(await scrape(SERVER), 'backup');
    const shown = await a.systemctl('show', '--timestamp=utc', '--value', '-p', 'ExecMainExitTimestamp', 'backup');
    expect(Math.abs(last_success_timestamp_seconds - Date.parse(shown) / 1000)).toBeLessThanOrEqual(1);

    rmSync(flag);
    await a.attempt('systemctl', 'start', 'backup.service');
    await untilFigures('backup', { last_run_failed: 1, ready: 0, last_success_timestamp_seconds });
  });

  test('write nothing to the store', async () => {
    await cluster.apply(unitManifest('off', { content: '[Service]\nExecStart=/bin/true\n', desiredState: 'loaded' }));
    await untilFigures('off', { ready: 1, available: 0, serving: 0 });
    const versions = async () => {
      const objects = await Promise.all([cluster.get('units'), cluster.get('assignments'), cluster.get('machines')]);
      return objects.flat().map(({ kind, metadata }) => `${kind} ${metadata.name} ${metadata.resourceVersion}`);
    };
    // Passes once the store has settled. If scrapes wrote, it never would.
    await eventually(async () => {
      const before = await versions();
      await consistently(() => Promise.all([scrape(SERVER), scrape(AGENT)]), 2000);
      expect(await versions()).toEqual(before);
    });
  });

  test('are served while the bus hangs, without the usage', async () => {
    const signalBus = (signal: string) => cluster.machines.a.systemctl('kill', `--signal=${signal}`, 'dbus.service');
    await signalBus('STOP');
    const text = await scrape(AGENT).finally(() => signalBus('CONT'));
    expect(text).toContain('flotilla_instances{scope="machine"');
    expect(samplesOf(text, 'flotilla_instance_')).toEqual({});
    await eventually(async () => expect(await scrape(AGENT)).toContain('name="web@1.service"'));
  });

  test('forget a deleted Unit', async () => {
    await cluster.flotilla('delete', 'web');
    await eventually(async () => expect((await scrape(SERVER)) + (await scrape(AGENT))).not.toContain('unit="web"'));
  });
});
