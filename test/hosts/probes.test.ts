/** Probes and ports, with the agent as a host service. test/kubernetes/daemonset.test.ts has them from a pod. */
import { describe, expect, test } from 'vitest';
import { answering } from '../support/answering.ts';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { SERVICE } from '../support/objects.ts';
import {
  canRunHosts,
  crashAgent,
  hostOf,
  machinesOf,
  readiness,
  recordStart,
  running,
  template,
  unitStatus,
  untilUnit,
  versionsOf,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('etcd', 'nft'))('probes', () => {
  const cluster = useCluster({ store: etcdStore(), machines: { a: {}, b: {} } });
  const server = (port: string, status: number) =>
    `[Service]\nExecStartPre=/bin/sh -c '${recordStart(cluster, String(status))}'\nExecStart=${answering(port, status)}\n`;

  test.concurrent('a revision that answers 500 halts after one replica, and reverts', async () => {
    const web = (status: number) =>
      template('web', {
        replicas: 3,
        update: { minReadySeconds: 0, progressDeadlineSeconds: 8, onFailure: 'revert' },
        readinessProbe: { httpGet: { path: '/healthz', port: '808%i' } },
        content: server('808%i', status),
      });
    await cluster.apply(web(200));
    await cluster.wait('web');
    const before = await running(cluster, 'web@*');
    await cluster.apply(web(500));
    await untilUnit(cluster, 'web', /^False RolloutReverted.*GET \/healthz on port 8081: HTTP 500/);
    await eventually(() => expect(versionsOf(cluster, 'web')).toEqual(['200', '200', '200', '500', '200']));
    expect((await running(cluster, 'web@*')).slice(1)).toEqual(before.slice(1));
    const available = (await unitStatus(cluster, 'web')).conditions.find(({ type }) => type === 'Available');
    expect(available.status).toBe('True');
  });

  test.concurrent('a service that is stopped with SIGSTOP is restarted, beside a probe that hangs', async () => {
    await cluster.apply(
      unitManifest('hangs', {
        placement: { global: true },
        readinessProbe: { exec: { command: ['sleep', '600'] }, timeoutSeconds: 600 },
        content: SERVICE,
      }),
      unitManifest('frozen', {
        ports: [{ name: 'http', port: 8090 }],
        readinessProbe: { tcpSocket: { port: 'http' } },
        livenessProbe: { httpGet: { port: 'http' }, periodSeconds: 1, initialDelaySeconds: 600 },
        content: server('$PORT_HTTP', 200),
      }),
    );
    await cluster.wait('frozen');
    const host = await hostOf(cluster, 'frozen');
    await host.systemctl('kill', '--signal=STOP', 'frozen');
    await eventually(async () => expect(await unitStatus(cluster, 'frozen')).toMatchObject({ restarts: 1, ready: 1 }));
    expect(await host.exec('curl', '-sw', '%{http_code}', 'http://127.0.0.1:8090/')).toBe('200');
    expect(await cluster.flotilla('describe', 'frozen')).toContain(
      'liveness probe failed: GET / on port 8090: no answer',
    );
  });

  test.concurrent.each(['User=nobody', 'DynamicUser=yes'])(
    'an exec probe runs as the service does: %s',
    async (user) => {
      const name = `as-${user.split('=')[1]}`;
      const marks = '"$RUNTIME_DIRECTORY/ok" "$STATE_DIRECTORY/ok"';
      const folders = `RuntimeDirectory=${name}\nStateDirectory=${name}\nExecStartPre=/bin/sh -c 'touch ${marks}'\n`;
      const script = 'test "$(id -u)" = "$(cat /tmp/uid)" -a "$(id -u)" != 0 -a "$PWD $A $0" = "/usr one \\$A%n;1"';
      await cluster.apply(
        template(name, {
          replicas: 1,
          readinessProbe: {
            exec: { command: ['/bin/sh', '-c', `cat ${marks} && kill -0 $MAINPID && ${script}`, '$A%n;%i'] },
          },
          content: `${SERVICE}${folders}${user}\nPrivateTmp=yes\nWorkingDirectory=-/usr\nEnvironment=A=one\nExecStartPre=/bin/sh -c 'id -u >/tmp/uid'\n`,
        }),
      );
      await cluster.wait(name);
      await (await hostOf(cluster, `${name}@1`)).exec('cat', `/run/${name}/ok`, `/var/lib/${name}/ok`);
    },
  );

  test.concurrent('readiness stops nothing, and a liveness probe that cannot run restarts nothing', async () => {
    const quick = { periodSeconds: 1, failureThreshold: 1 };
    const readinessProbe = { ...quick, exec: { command: ['test', '!', '-e', '/run/unwell'] } };
    const livenessProbe = { ...quick, exec: { command: ['/mistyped'] } };
    await cluster.apply(unitManifest('moody', { readinessProbe, livenessProbe, content: SERVICE }));
    await cluster.wait('moody');
    const [before, host] = [await running(cluster, 'moody*'), await hostOf(cluster, 'moody')];
    await host.write('/run/unwell', '');
    await untilUnit(cluster, 'moody', /^False NotServing.*test: status 1/);
    expect(await unitStatus(cluster, 'moody')).toMatchObject({
      serving: 0,
      warnings: [expect.stringContaining('/mistyped')],
    });
    await host.exec('rm', '/run/unwell');
    await cluster.wait('moody');
    expect(await running(cluster, 'moody*')).toEqual(before);
  });

  test.concurrent('no two instances on a machine claim one port', async () => {
    await cluster.apply(template('claims', { replicas: 3, ports: [{ name: 'dns', port: 53 }], content: SERVICE }));
    await untilUnit(cluster, 'claims', /^False Unschedulable.*2 have port 53 taken/);
    await eventually(async () => expect(await machinesOf(cluster, 'claims@')).toEqual(['a', 'b']));
  });

  test('an agent that restarts or is frozen fails no probe', async () => {
    await cluster.flotilla('delete', '--all');
    const probe = { httpGet: { port: 8070 }, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 1 };
    const livenessProbe = { ...probe, initialDelaySeconds: 600 };
    await cluster.apply(unitManifest('steady', { readinessProbe: probe, livenessProbe, content: server('8070', 200) }));
    await cluster.wait('steady');
    const { conditions } = await unitStatus(cluster, 'steady');
    const host = await hostOf(cluster, 'steady');
    await crashAgent(cluster, host);
    await host.signalAgent('SIGSTOP');
    await consistently(() => expect(versionsOf(cluster, 'steady')).toHaveLength(1), 4000);
    await host.signalAgent('SIGCONT');
    await consistently(() => expect(versionsOf(cluster, 'steady')).toHaveLength(1), 2000);
    expect((await unitStatus(cluster, 'steady')).conditions).toEqual(conditions);
  });

  test('a drain stops no copy for a replacement that does not serve', async () => {
    const readinessProbe = { exec: { command: ['test', '-e', '/run/well'] }, periodSeconds: 1 };
    await cluster.apply(unitManifest('picky', { readinessProbe, content: SERVICE }));
    const host = await hostOf(cluster, 'picky');
    await host.write('/run/well', '');
    await cluster.wait('picky');
    await cluster.flotilla('drain', host.name, '--no-wait');
    await eventually(async () => expect(await machinesOf(cluster, 'picky')).toEqual(['a', 'b']));
    await consistently(async () => expect(await host.activeState('picky')).toBe('active'), 4000, 500);
    expect(await readiness(cluster, 'units', 'picky')).toMatch(/^False Moving/);
    await cluster.machines[host.name === 'a' ? 'b' : 'a'].write('/run/well', '');
    await hostOf(cluster, 'picky', host);
  });
});
