import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { etcdStore, THROUGH_SERVER, unitManifest } from '../support/cluster.ts';
import type { ClusterMachine } from '../support/cluster-machine.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { canRunHosts, deleteEverything, hostOf, linesOf, machineOfHostname, machinesOf } from '../support/scenario.ts';
import { REPO_ROOT } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('etcd', 'nft'))('a fenced unit never overlaps with its replacement', () => {
  const cluster = useCluster({ store: etcdStore(), ttlSeconds: 4, machines: { a: {}, b: {}, c: {} } });
  const logFile = () => join(cluster.folder, 'timestamps');

  /** Every copy appends to one file every 50 ms, so an overlap shows as interleaved lines. */
  const logger = (prelude = '', settings: string[] = []) =>
    unitManifest('logger', {
      onMachineLoss: 'fence',
      content: [
        '[Service]',
        `ExecStart=/bin/sh -c '${prelude} while :; do echo %H $$(date +%%s.%%N) >>${logFile()}; sleep 0.05; done'`,
        'Restart=always',
        ...settings,
      ].join('\n'),
    });

  /** The machines that wrote the log, with each run of lines from one machine counted once. */
  function writers(): string[] {
    const machines = linesOf(logFile()).map(([hostname]) => machineOfHostname(hostname));
    return machines.filter((machine, index) => machine !== machines[index - 1]);
  }

  async function startLogger(prelude?: string): Promise<ClusterMachine> {
    await cluster.apply(logger(prelude));
    const host = await hostOf(cluster, 'logger');
    await eventually(() => writers().length > 0);
    return host;
  }

  const untilReplaced = () => eventually(() => writers().length > 1);

  /** Once the old machine is back in the cluster, the log must still show one clean handover. */
  async function expectOneHandover(from: ClusterMachine): Promise<void> {
    await cluster.untilReady(from.name);
    const successor = await hostOf(cluster, 'logger', from);
    await consistently(() => expect(writers()).toEqual([from.name, successor.name]), 1000);
  }

  afterEach(async () => {
    await deleteEverything(cluster);
    rmSync(logFile(), { force: true });
  });

  test('when its agent is killed', async () => {
    const host = await startLogger();
    await host.killAgent();
    await untilReplaced();
    await host.startAgent();
    await expectOneHandover(host);
  });

  test('when it is drained, and asks never to be killed after a stop that times out', async () => {
    await cluster.apply(logger('trap "" TERM;', ['SendSIGKILL=no', 'TimeoutStopSec=1']));
    const host = await hostOf(cluster, 'logger');
    await eventually(() => writers().length > 0);
    await cluster.flotilla('drain', host.name);
    await untilReplaced();
    await cluster.flotilla('uncordon', host.name);
    await expectOneHandover(host);
  });

  test('when its agent is frozen', async () => {
    const host = await startLogger();
    await host.signalAgent('SIGSTOP');
    await untilReplaced();
    await host.signalAgent('SIGCONT');
    await expectOneHandover(host);
  });

  test('when its host is cut off, even if it ignores SIGTERM', async () => {
    const host = await startLogger('trap "" TERM;');
    await cluster.network.cut(host.port);
    await untilReplaced();
    await cluster.network.heal(host.port);
    await expectOneHandover(host);
    // An ordinary stop would wait 90 seconds for this copy.
    const successor = await hostOf(cluster, 'logger');
    await cluster.flotilla('delete', 'logger');
    await eventually(async () => (await successor.activeState('logger')) === 'deactivating');
    await successor.systemctl('kill', '--signal=KILL', 'logger');
  });

  test('when the Unit is deleted and created again during a partition', async () => {
    const host = await startLogger();
    await cluster.network.cut(host.port);
    await cluster.flotilla('delete', 'logger');
    await cluster.apply(logger());
    await untilReplaced();
    await cluster.network.heal(host.port);
    await expectOneHandover(host);
  });

  // The proxy speaks etcd's protocol.
  if (!THROUGH_SERVER)
    test("when its agent's watch hangs and never learns of the move", async () => {
      const flagFile = join(cluster.folder, 'hang');
      const program = [process.execPath, '--import=tsx', join(REPO_ROOT, 'test/support/watch-proxy.ts')];
      const proxy = cluster.spawn([...program, '12379', cluster.store.clientURLs, flagFile]);
      await eventually(() => expect(proxy.stdout, proxy.stderr).toContain('listening'));
      const host = await startLogger();
      await cluster.installAgent(host, { flags: ['--store', `etcd://${cluster.network.address}:12379`] });
      await host.systemctl('restart', 'flotilla-agent');
      await cluster.apply(
        unitManifest('probe', {
          placement: { machineID: host.name },
          content: '[Unit]\nDescription=x\n',
          unitName: 'probe.target',
        }),
      );
      await hostOf(cluster, 'probe.target');

      // Its heartbeats go on, so the drain can only wait for it.
      writeFileSync(flagFile, '');
      await cluster.attempt('drain', host.name, '--timeout', '2s');
      // It now loses its lease and wins it back, with a cache that still says that the unit is its own.
      await cluster.network.cut(host.port);
      await untilReplaced();
      await cluster.network.heal(host.port);

      await expectOneHandover(host);

      // The stuck streams never recover, so only an agent that notices their silence hears of this.
      rmSync(flagFile);
      await cluster.flotilla('delete', 'probe');
      await eventually(async () => expect(await machinesOf(cluster, 'probe.target')).toEqual([]));
    });
});
