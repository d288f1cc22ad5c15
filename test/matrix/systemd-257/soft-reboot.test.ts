import { expect, test } from 'vitest';
import { UnfitManager } from '../../../src/systemd/systemd.ts';
import { etcdStore, unitManifest } from '../../support/cluster.ts';
import { AGENT_UNIT } from '../../support/cluster-machine.ts';
import { eventually } from '../../support/eventually.ts';
import { openTestHost } from '../../support/real-host.ts';
import { recordStart, service, starts } from '../../support/scenario.ts';
import { useCluster } from '../../support/use-cluster.ts';

const cluster = useCluster({ store: etcdStore(), ttlSeconds: 4, machines: { a: {} } });
const bootID = async () => (await cluster.get('machines'))[0].status.agent.bootID;

test('a soft reboot is a boot', async () => {
  const { a } = cluster.machines;
  const oneshot = `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${recordStart(cluster)}'\n`;
  const units = {
    web: { content: service(cluster) },
    lock: { content: service(cluster), onMachineLoss: 'fence' },
    disk: { content: service(cluster), onMachineLoss: 'wait', persistent: true },
    'set-up': { content: `${oneshot}RemainAfterExit=yes\n` },
    job: { content: oneshot },
  } as const;
  await cluster.apply(...Object.entries(units).map(([name, spec]) => unitManifest(name, spec)));
  await cluster.wait(...Object.keys(units));
  const kernelID = (await a.read('/proc/sys/kernel/random/boot_id')).trim();
  expect(await bootID()).toBe(kernelID);

  // The host sees the agent's program through mounts, which a shutdown would remove.
  await a.write('/etc/systemd/system/mount.d/stay.conf', '[Unit]\nDefaultDependencies=no\n');
  // As in the shipped unit. An agent that starts before systemd is back on the bus learns of the boot late, and exits.
  await a.write(`/etc/systemd/system/${AGENT_UNIT}.d/restart.conf`, '[Service]\nRestart=on-failure\n');
  await a.systemctl('daemon-reload');
  const before = await openTestHost(a);
  await a.attempt('systemctl', 'start', '--no-block', '--job-mode=replace-irreversibly', 'soft-reboot.target');

  await eventually(async () => expect(await bootID()).toBe(`${kernelID}+1`));
  await cluster.wait(...Object.keys(units));
  const counts = () => Object.fromEntries(Object.keys(units).map((name) => [name, starts(cluster, name).length]));
  await eventually(() => expect(counts()).toEqual({ web: 2, lock: 2, disk: 2, 'set-up': 2, job: 1 }));
  expect(await a.activeUnits('web.*', 'lock.*', 'disk.*', 'set-up.*')).toHaveLength(4);
  await expect(before.systemd.states([], new AbortController().signal)).rejects.toThrow(UnfitManager);
  before.close();
});
