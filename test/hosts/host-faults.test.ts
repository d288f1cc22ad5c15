import { describe, expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import type { ClusterMachine } from '../support/cluster-machine.ts';
import { eventually } from '../support/eventually.ts';
import { SLEEP } from '../support/one-host.ts';
import { canRunHosts, hostOf, service, starts, template, untilLost, untilUnit } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

const DEADLINE = '/run/flotilla/fence/deadline';

describe.runIf(canRunHosts('etcd'))('a host in trouble', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: 4, machines: { a: {}, b: {} } });
  const other = (host: ClusterMachine) => cluster.machines[host.name === 'a' ? 'b' : 'a'];
  const pinnedTo = ({ name }: ClusterMachine) => ({ placement: { machineID: name } });

  async function launchFenced(name: string): Promise<ClusterMachine> {
    await cluster.apply(unitManifest(name, { onMachineLoss: 'fence', content: service(cluster) }));
    await cluster.wait(name);
    return hostOf(cluster, name);
  }

  test('keeps a fenced unit running while /run is full, and can still stop a unit', async () => {
    const host = await launchFenced('db');
    await cluster.apply(unitManifest('spare', { content: SLEEP, ...pinnedTo(host) }));
    await cluster.wait('spare');
    await host.sh('mount -o remount,size=32m /run; cat /dev/zero >/run/filler || :');
    // It takes whatever becomes free, as a runaway log does.
    await host.sh(`(while [ -e /run/filler ]; do echo x >>/run/filler || sleep 0.01; done) >/dev/null 2>&1 &`);
    const full = Number(await host.read(DEADLINE));

    await cluster.flotilla('delete', 'spare');
    await cluster.apply(unitManifest('db', { onMachineLoss: 'fence', content: service(cluster, 'v2') }));
    await untilUnit(cluster, 'db', /needs 16 MiB free/);
    await eventually(async () => expect(await host.activeState('spare')).toBe('inactive'));
    await eventually(async () => expect(Number(await host.read(DEADLINE))).toBeGreaterThan(full + 400));

    expect(await host.activeState('db')).toBe('active');
    expect(starts(cluster, 'db')).toHaveLength(1);
    await host.sh('mount -o remount,size=1g /run; mv /run/filler /run/full; rm /run/full');
    await eventually(() => expect(starts(cluster, 'db')).toMatchObject([{ version: 'v1' }, { version: 'v2' }]));
    await cluster.flotilla('delete', 'db');
  });

  test('hands a fenced unit on when the deadline cannot be written, and keeps its other units', async () => {
    const host = await launchFenced('lock');
    await cluster.flotilla('cordon', other(host).name);
    await cluster.apply(unitManifest('web', { content: service(cluster) }));
    await cluster.wait('web');
    await cluster.flotilla('uncordon', other(host).name);
    const folders = '/run/flotilla /run/systemd/system';
    await host.sh(`for each in ${folders}; do mount --bind -o ro $each $each; done`);

    await hostOf(cluster, 'lock', host);
    await host.sh(`umount -l ${folders}`);
    await eventually(async () => expect(await host.read('/run/flotilla/units/lock.service')).toBeUndefined());

    expect(starts(cluster, 'lock').map(({ machine }) => machine)).toEqual([host.name, other(host).name]);
    expect(starts(cluster, 'web')).toMatchObject([{ machine: host.name }]);
    expect(await host.activeState('web')).toBe('active');
    expect((await cluster.get('machines')).flatMap(({ status }) => status.agent.hold ?? [])).toEqual([]);
    await cluster.flotilla('delete', 'lock', 'web');
  });

  test('refuses a fenced unit if it has no /bin/sh', async () => {
    const { a, b } = cluster.machines;
    await cluster.flotilla('cordon', 'b');
    await eventually(async () => expect(await a.activeUnits('flotilla-internal-fence*')).toEqual([]));
    await a.exec('mv', '/bin/sh', '/bin/away');
    await cluster.apply(unitManifest('bare', { onMachineLoss: 'fence', content: SLEEP }));
    await eventually(async () => expect(await cluster.flotilla('describe', 'bare')).toMatch(/needs \/bin\/sh/));
    await cluster.flotilla('uncordon', 'b');
    expect(await hostOf(cluster, 'bare')).toBe(b);
    await a.exec('mv', '/bin/away', '/bin/sh');
    await cluster.flotilla('delete', 'bare');
  });

  test('follows what was decided about its persistent units while it was off', async () => {
    const { a } = cluster.machines;
    const content = `${SLEEP}[Install]\nWantedBy=multi-user.target\n`;
    const kept = { persistent: true, onMachineLoss: 'wait', content, update: { minReadySeconds: 0 } } as const;
    const many = (name: string, replicas: number, more = {}) => template(name, { ...kept, replicas, ...more });
    await cluster.flotilla('cordon', 'b');
    await cluster.apply(
      many('p-stopped', 4),
      many('p-scaled', 3),
      many('p-edited', 1),
      ...['p-unloaded', 'p-deleted'].map((name) => unitManifest(name, kept)),
      unitManifest('p-pinned', { persistent: true, content, ...pinnedTo(a) }),
      unitManifest('p-global', { persistent: true, content, placement: { global: true } }),
    );
    await eventually(async () => expect(await a.activeUnits('p-*')).toHaveLength(12));
    await cluster.wait('p-stopped', 'p-scaled', 'p-edited', 'p-unloaded', 'p-deleted', 'p-pinned', 'p-global');
    await a.powerOff();
    await untilLost(cluster, a);

    await cluster.flotilla('stop', 'p-stopped', 'p-pinned', 'p-global');
    await cluster.flotilla('unload', 'p-unloaded');
    await cluster.flotilla('delete', 'p-deleted');
    await cluster.apply(many('p-scaled', 1), many('p-edited', 1, { content: service(cluster, 'v2') }));
    await a.powerOn();

    await eventually(async () => {
      expect(await a.activeUnits('p-*')).toEqual(['p-edited@1.service', 'p-scaled@1.service']);
      expect(starts(cluster, 'p-edited')).toMatchObject([{ version: 'v2' }]);
    });
    expect(await a.journal('p-stopped@4')).toContain('Started');
    expect(await a.journal('p-scaled@1')).not.toContain('Stop');
    await cluster.flotilla('uncordon', 'b');
  });

  test('gives up its Lease when its agent is stopped while an inhibitor delays the shutdown', async () => {
    const host = await launchFenced('last');
    await host.write('/etc/systemd/logind.conf', '[Login]\nInhibitDelayMaxSec=600\n');
    await host.exec('systemd-run', 'systemd-inhibit', '--what=shutdown', '--mode=delay', 'sleep', 'infinity');
    await eventually(async () => expect(await host.exec('systemd-inhibit', '--list')).toContain('sleep'));
    const logind = ['org.freedesktop.login1', '/org/freedesktop/login1', 'org.freedesktop.login1.Manager'];
    await host.exec('busctl', 'call', ...logind, 'Reboot', 'b', 'false');

    // As a kubelet does.
    await host.stopAgent();

    expect(cluster.agentLog(host.name)).toContain('giving up its Lease');
    await hostOf(cluster, 'last', host);
    expect((await host.attempt('systemctl', 'is-system-running')).stdout).toMatch(/running|degraded/);
  });
});
