/** What is said of services. The tests share a cluster and run side by side, each with Units of its own. */
import { describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { SERVICE } from '../support/objects.ts';
import {
  canRunHosts,
  hostOf,
  machinesOf,
  readiness,
  recordStart,
  running,
  service,
  starts,
  template,
  unitStatus,
  untilUnit,
  versionsOf,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('etcd', 'nft'))('health', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: 10, machines: { a: {}, b: {} } });
  const script = (version: string, commands: string, more: string) =>
    `[Service]\nExecStart=/bin/sh -c '${recordStart(cluster, version)}; ${commands}'\n${more}\n`;
  const deploy = async (name: string, manifest: string) => {
    await cluster.apply(manifest);
    await cluster.wait(name);
  };
  const untilStarts = (name: string, count: number) =>
    eventually(() => expect(starts(cluster, name).length).toBeGreaterThanOrEqual(count));
  const needs = (path: string) => `[Unit]\nConditionPathExists=${path}\n${SERVICE}`;

  test.concurrent('a stop that hangs after a delete is a problem to status', async () => {
    const content = `${SERVICE}ExecStop=/bin/sleep infinity\nTimeoutStopSec=infinity\n`;
    await deploy('stuck', unitManifest('stuck', { content }));
    const host = await hostOf(cluster, 'stuck');
    await cluster.flotilla('delete', 'stuck');
    const patience = { intervalMs: 2000 };
    await eventually(
      async () => expect(await cluster.flotilla('status')).toContain('stuck.service has not stopped'),
      patience,
    );
    await host.systemctl('kill', '--signal=KILL', 'stuck');
    await eventually(async () => expect(await cluster.flotilla('status')).not.toContain('stuck'));
  });

  test.concurrent('a crash loop is not Ready, and does not stay the last good revision', async () => {
    const web = (content: string) => template('loop', { replicas: 2, update: { minReadySeconds: 1 }, content });
    await deploy('loop', web(SERVICE));
    const { lastGoodRevision } = (await unitStatus(cluster, 'loop')).scheduling;
    await cluster.apply(web(script('bad', 'sleep 4; exit 1', 'Restart=always')));
    await untilStarts('loop', 8);
    await untilUnit(cluster, 'loop', /^False RolloutFailed.*keeps failing: exit-code, status 1/);
    const expected = { ready: 0, serving: 0, scheduling: { lastGoodRevision } };
    await eventually(async () => expect(await unitStatus(cluster, 'loop')).toMatchObject(expected));
    await consistently(async () => expect(await unitStatus(cluster, 'loop')).toMatchObject(expected), 6000, 1000);
    expect(await cluster.flotilla('get', 'units', 'loop')).toMatch(/RESTARTS.*RolloutFailed +([4-9]|\d\d) /s);
  });

  test.concurrent('a first revision in a crash loop is nothing to fall back on', async () => {
    await cluster.apply(unitManifest('first', { content: script('bad', 'sleep 3; exit 1', 'Restart=always') }));
    await untilUnit(cluster, 'first', /^False CrashLoop/);
    expect((await unitStatus(cluster, 'first')).scheduling.lastGoodRevision).toBeUndefined();
  });

  test.concurrent('a revision that keeps crashing is reverted, although no pause is ever seen', async () => {
    const update = { minReadySeconds: 8, progressDeadlineSeconds: 12, onFailure: 'revert' } as const;
    await deploy('brief', unitManifest('brief', { update, content: service(cluster, 'good') }));
    const content = script('bad', 'sleep 5; exit 1', 'Restart=always\nRestartSec=0');
    await cluster.apply(unitManifest('brief', { update, content }));
    await eventually(() => expect(versionsOf(cluster, 'brief').join(' ')).toMatch(/^good( bad){2,3} good$/));
  });

  test.concurrent('an exit with status 0 under Restart=always neither moves nor reverts', async () => {
    const poller = (content: string) =>
      unitManifest('poller', {
        update: { onFailure: 'revert', minReadySeconds: 5, progressDeadlineSeconds: 10 },
        reschedule: { afterFailures: 2 },
        content,
      });
    await deploy('poller', poller(service(cluster, 'stays')));
    await deploy(
      'poller',
      poller(
        script(
          'polls',
          'sleep 1',
          'Restart=always\nRestartSec=1\nExecStartPre=/bin/sleep 1\nExecStopPost=/bin/sleep 1',
        ),
      ),
    );
    await untilStarts('poller', 6);
    expect(new Set(starts(cluster, 'poller').map(({ machine }) => machine)).size).toBe(1);
    expect(versionsOf(cluster, 'poller').lastIndexOf('stays')).toBe(0);
    expect(await readiness(cluster, 'units', 'poller')).toMatch(/^True/);
  });

  test.concurrent("a mended revision is not charged with the last one's crashes", async () => {
    const mended = (content: string) => unitManifest('mended', { update: { onFailure: 'revert' }, content });
    const loop = '[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=/bin/false\nRestart=always\nRestartSec=20ms\n';
    await cluster.apply(mended(loop));
    await untilUnit(cluster, 'mended', /^False CrashLoop/);
    await cluster.apply(mended(SERVICE));
    await cluster.flotilla('rollout', 'status', 'mended');
  });

  test.concurrent('an unmet Condition costs one of the services that sockets have started', async () => {
    const common = { replicas: 3, placement: { machineID: 'a' } };
    const echo = (content: string) => template('echo', { ...common, desiredState: 'loaded', content });
    const socket = { ...common, unitName: 'echo@.socket', content: '[Socket]\nListenStream=/run/echo-%i\n' };
    await cluster.apply(echo(SERVICE), unitManifest('echo-socket', socket));
    await cluster.wait('echo', 'echo-socket');
    await cluster.machines.a.systemctl('start', ...[1, 2, 3].map((n) => `echo@${n}.service`));
    const states = async () => (await cluster.get('assignments')).filter(({ spec }) => spec.unit === 'echo');
    await eventually(async () => (await states()).every(({ status }) => status.serving));
    await cluster.apply(echo(needs('/nonexistent')));
    await untilUnit(cluster, 'echo', /^False RolloutFailed.*condition/);
    await consistently(async () => expect(await running(cluster, 'echo@*.service')).toHaveLength(2), 2000, 500);
  });

  test.concurrent('an Assert that fails is named', async () => {
    await cluster.apply(unitManifest('asserts', { content: `[Unit]\nAssertPathExists=/nonexistent\n${SERVICE}` }));
    await untilUnit(cluster, 'asserts', /^False.*Assert/);
  });

  test.concurrent('one crash is counted, and is no loop', async () => {
    await deploy('once', unitManifest('once', { content: `${SERVICE}Restart=always\n` }));
    await (await hostOf(cluster, 'once')).systemctl('kill', '--signal=KILL', 'once');
    await eventually(async () => expect(await unitStatus(cluster, 'once')).toMatchObject({ restarts: 1, ready: 1 }));
    expect(await cluster.flotilla('get', 'assignments', 'once')).toContain('last crash: killed by signal 9');
  });

  test.concurrent.each([
    ['replicas', (content) => template('unmet1', { replicas: 3, content }), 'unmet1', 3],
    ['global copies', (content) => unitManifest('unmet2', { placement: { global: true }, content }), 'unmet2', 2],
  ])('a revision with an unmet Condition costs one of its %s', async (_, manifest, name, count) => {
    await deploy(name, manifest(SERVICE));
    const before = await running(cluster, `${name}*`);
    await cluster.apply(manifest(needs('/nonexistent')));
    await untilUnit(cluster, name, /^False RolloutFailed.*condition/);
    expect((await cluster.attempt('wait', name, '--timeout', '4s')).code).toBe(1);
    const after = await running(cluster, `${name}*`);
    expect(after).toHaveLength(count - 1);
    expect(before).toEqual(expect.arrayContaining(after));
  });

  test.concurrent('a first placement finds the machine that meets its Condition; a global unit skips the others', async () => {
    const content = needs('/run/gpu');
    await cluster.machines.b.write('/run/gpu', '');
    await cluster.apply(
      template('gpu', { replicas: 4, content }),
      unitManifest('driver', { placement: { global: true }, content }),
    );
    await cluster.wait('gpu', 'driver');
    expect([await machinesOf(cluster, 'gpu@'), await machinesOf(cluster, 'driver')]).toEqual([[...'bbbb'], ['b']]);
    expect(await unitStatus(cluster, 'driver')).toMatchObject({ desired: 1, serving: 1, skipped: 1 });
  });

  test.concurrent('a line that systemd ignores is a warning until it is mended', async () => {
    await deploy('typo', unitManifest('typo', { content: `${SERVICE}Usr=nobody\nMemoryMax=512Mi\n` }));
    const warnings = [expect.stringMatching(/line 3: .*Usr=/), expect.stringMatching(/line 4: .*MemoryMax=.*512Mi/)];
    await eventually(async () => expect((await unitStatus(cluster, 'typo')).warnings).toEqual(warnings));
    await deploy('typo', unitManifest('typo', { content: `${SERVICE}User=nobody\nMemoryMax=512M\n` }));
    await eventually(async () => expect((await unitStatus(cluster, 'typo')).warnings).toBeUndefined());
  });

  // Not beside the others: a daemon reload for one of them could make systemd forget the command.
  test.each([
    ['post', 'ExecStart=/bin/sleep infinity', 'ExecStartPost', 117],
    ['pre', 'ExecStart=/bin/sleep infinity', 'ExecStartPre', 113],
    ['job', 'Type=oneshot\nExecStart=/bin/true', 'ExecStartPost', 117],
    ['second', 'Type=oneshot\nExecStart=-/bin/false', 'ExecStart', 5],
  ])('the failure of %s names its command', async (name, main, setting, status) => {
    await cluster.apply(
      unitManifest(name, { content: `[Service]\n${main}\n${setting}=/bin/sh -c 'exit ${status}'\n` }),
    );
    await untilUnit(cluster, name, /^False Failed/);
    const cause = `exit-code, status ${status} (${setting}=/bin/sh -c "exit ${status}")`;
    expect(await cluster.flotilla('describe', name)).toContain(cause);
  });

  test('a crash loop costs less than one write a second', async () => {
    await cluster.flotilla('delete', '--all');
    const content = `[Unit]\nStartLimitIntervalSec=0\n${script('bad', 'exit 1', 'Restart=always\nRestartSec=100ms')}`;
    await cluster.apply(unitManifest('flood', { content }));
    await untilUnit(cluster, 'flood', /^False CrashLoop/);
    const writes = async () => {
      const { kvs } = JSON.parse(await cluster.store.ctl('get', '', '--prefix', '--keys-only', '--write-out=json'));
      return kvs.filter(({ key }) => atob(key).includes('flood')).reduce((sum, { version }) => sum + version, 0);
    };
    await untilStarts('flood', 40);
    const [before, since] = [await writes(), performance.now()];
    await untilStarts('flood', 100);
    const written = (await writes()) - before;
    expect(written).toBeGreaterThan(0);
    expect(written).toBeLessThan((performance.now() - since) / 1000);
  });

  test('dependsOn does not block a failover while the dependency serves, and needs it to have an instance', async () => {
    const db = (version: string, replicas = 2) =>
      template('db', { replicas, update: { minReadySeconds: 300 }, content: service(cluster, version) });
    await cluster.flotilla('delete', '--all');
    await cluster.apply(db('v1', 0), unitManifest('app', { dependsOn: ['db'], content: SERVICE }));
    await untilUnit(cluster, 'app', /waits for db, which has no instance/);
    await deploy('app', db('v1'));
    await cluster.apply(db('v2'));
    await untilUnit(cluster, 'db', /^False RollingOut/);
    const lost = await hostOf(cluster, 'app');
    await lost.powerOff();
    await hostOf(cluster, 'app', lost);
  });
});
