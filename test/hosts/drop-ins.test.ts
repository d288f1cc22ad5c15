/** Drop-ins, host files and a reboot on the embedded store. test/kubernetes/node-tests.ts has them on a node. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sqliteStore, unitManifest } from '../support/cluster.ts';
import { AGENT_UNIT } from '../support/cluster-machine.ts';
import { eventually } from '../support/eventually.ts';
import { SLEEPER } from '../support/kube-objects.ts';
import { canRunHosts, unitStatus, untilUnit } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

const QUICK = { minReadySeconds: 1, progressDeadlineSeconds: 5 };

describe.runIf(canRunHosts())("a drop-in for a host's own unit", () => {
  const cluster = useCluster({
    store: sqliteStore,
    machines: { a: { flags: ['--reboot-sentinel', '/run/reboot-required'] } },
  });
  const host = () => cluster.machines.a;
  const dropIn = (name: string, content: string, more = {}) =>
    unitManifest(name, {
      unitName: 'own.service',
      dropIn: `50-${name}.conf`,
      content: `[Service]\n${content}\n`,
      update: QUICK,
      ...more,
    });
  const environment = async () =>
    (await host().read(`/proc/${await host().pid('own')}/environ`))?.match(/(?<=OWN_)\w+=\w+/g)?.sort() ?? [];
  const inventory = () => host().inventory('/etc/systemd', '/srv');
  const deleteAll = async () => {
    await cluster.flotilla('delete', '--all');
    await eventually(async () => expect(await cluster.get('assignments')).toEqual([]), { intervalMs: 500 });
    expect(await inventory()).toBe(before);
  };
  let before: string;

  beforeAll(async () => {
    const reload = "ExecReload=/bin/sh -c 'cat /srv/own.conf >>/run/reloads'\n";
    await host().write('/etc/systemd/system/own.service', `${SLEEPER}${reload}[Install]\nWantedBy=multi-user.target\n`);
    await host().write('/etc/systemd/system/needy.service', `[Unit]\nRequires=own.service\n${SLEEPER}`);
    await host().write(
      '/usr/local/lib/systemd/system/own.service.d/50-vendor.conf',
      '[Service]\nEnvironment=OWN_VENDOR=1\n',
    );
    await host().systemctl('enable', '--now', 'own');
    await host().systemctl('start', 'needy');
    before = await inventory();
  });

  test('comes from a folder or a manifest, restarts only its unit, and goes without stopping that', async () => {
    const needy = await host().pid('needy');
    const folder = join(cluster.folder, 'units');
    mkdirSync(join(folder, 'own.service.d'), { recursive: true });
    writeFileSync(join(folder, 'own.service.d/60-file.conf'), '[Service]\nEnvironment=OWN_FILE=1\nMemoryMax=1Gi\n');
    const conf = (content: string) => ({
      update: { ...QUICK, reload: true },
      hostFiles: { '/srv/own.conf': { content } },
    });
    writeFileSync(join(folder, 'manifest.yaml'), dropIn('manifest', 'Environment=OWN_MANIFEST=1', conf('1\n')));
    expect(await cluster.flotilla('plan', '-f', folder)).toContain('restarts own.service');
    await cluster.flotilla('apply', '-f', folder);
    await cluster.wait('manifest', 'own.service.d/60-file.conf');
    expect(await environment()).toEqual(['FILE=1', 'MANIFEST=1', 'VENDOR=1']);
    await eventually(async () =>
      expect((await unitStatus(cluster, 'own.service.d.60-file')).warnings?.join()).toContain('MemoryMax'),
    );

    const pid = await host().pid('own');
    await cluster.apply(dropIn('manifest', 'Environment=OWN_MANIFEST=1', conf('2\n')));
    await cluster.wait('manifest');
    await host().write('/srv/own.conf', 'edited');
    await eventually(async () => expect(await host().read('/srv/own.conf')).toBe('2\n'));
    expect([await host().pid('own'), await host().read('/run/reloads')]).toEqual([pid, '2\n']);

    await cluster.flotilla('unload', 'own.service.d/60-file.conf');
    await eventually(async () => expect(await environment()).toEqual(['MANIFEST=1', 'VENDOR=1']));
    await deleteAll();
    expect([await environment(), await host().pid('needy')]).toEqual([['VENDOR=1'], needy]);
  });

  test('is refused or taken back, without a restart, if it cannot work', async () => {
    const pid = await host().pid('own');
    await cluster.apply(
      dropIn('twice', 'ExecStart=/bin/true'),
      dropIn('vendor', 'Nice=1'),
      dropIn('absent', 'Nice=1', { unitName: 'onw.service' }),
      unitManifest('existing', {
        content: SLEEPER,
        placement: { global: true },
        hostFiles: { '/etc/hostname': { content: '' } },
      }),
    );
    await untilUnit(cluster, 'twice', /RolloutReverted.*bad-setting/);
    await untilUnit(cluster, 'vendor', /RolloutReverted.*would hide/);
    await untilUnit(cluster, 'absent', /RolloutReverted.*has no onw.service/);
    await untilUnit(cluster, 'existing', /Failed.*hostname exists/);
    await deleteAll();
    expect([await host().pid('own'), await host().show('own', 'LoadState')]).toEqual([pid, { LoadState: 'loaded' }]);
  });

  test('that kills the agent is undone by systemd alone', async () => {
    await cluster.apply(dropIn('deadly', 'ExecStart=\nExecStart=/bin/false', { unitName: AGENT_UNIT }));
    await eventually(async () => expect(await host().activeState(AGENT_UNIT)).toBe('failed'));
    await untilUnit(cluster, 'deadly', /RolloutReverted.*undone: the agent was away/);
    await deleteAll();
  });

  test('that is on trial when the power goes is undone at the next boot', async () => {
    await cluster.apply(dropIn('unproven', 'Environment=OWN_UNPROVEN=1', { update: { minReadySeconds: 600 } }));
    await eventually(async () => expect(await environment()).toContain('UNPROVEN=1'));
    await host().powerOff();
    await host().powerOn();
    await untilUnit(cluster, 'unproven', /RolloutReverted.*the host rebooted/);
    expect(await environment()).toEqual(['VENDOR=1']);
    await deleteAll();
  });

  test('stays in force through the reboot that a sentinel asks for, also on a host without logind', async () => {
    await host().systemctl('mask', 'systemd-logind');
    await cluster.apply(dropIn('lasting', 'Environment=OWN_LASTING=1'));
    await cluster.wait('lasting');
    await host().write('/run/reboot-required', '');
    await eventually(() => host().isDown(), { intervalMs: 250 });
    await host().powerOff();
    await host().powerOn();
    const pid = await host().pid('own');
    await eventually(async () => expect((await cluster.get('machines'))[0].status.reboot.phase).toBe('Done'), {
      intervalMs: 500,
    });
    expect([await environment(), await host().pid('own')]).toEqual([['LASTING=1', 'VENDOR=1'], pid]);
  });
});
