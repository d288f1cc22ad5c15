/** The shortest way through a store, a controller, an agent and systemd, on whichever versions the entry has. */
import { expect, test } from 'vitest';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { useKubeCluster } from '../support/kube-cluster.ts';
import { useCluster } from '../support/use-cluster.ts';

const cluster = process.env.MATRIX_ENTRY?.startsWith('kubernetes-')
  ? useKubeCluster({ a: { nodeLabels: {} } }, 30)
  : useCluster({ store: etcdStore(), machines: { a: {} } });

test('a unit starts, is updated and goes', async () => {
  const host = cluster.machines.a;
  for (const seconds of [600, 700]) {
    const content = `[Service]\nExecStart=/bin/sleep ${seconds}\n`;
    await cluster.apply(unitManifest('app', { content, update: { minReadySeconds: 0 } }));
    await cluster.wait('app');
    const pid = await host.pid('app.service');
    expect(await host.exec('ps', '-o', 'args=', '-p', `${pid}`)).toBe(`/bin/sleep ${seconds}`);
  }
  await cluster.flotilla('delete', 'app');
  await eventually(async () => expect(await host.activeState('app.service')).toBe('inactive'));
});
