import { describe, expect, test } from 'vitest';
import { sqliteStore, unitManifest } from '../support/cluster.ts';
import { AGENT_UNIT, type ClusterMachine } from '../support/cluster-machine.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { RELEASES } from '../support/releases.ts';
import { canRunHosts, service } from '../support/scenario.ts';
import { FLOTILLA } from '../support/testhost.ts';
import { requires } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';

const UNITS = ['plain.service', 'everywhere.service', 'waiter.service'];
const [release] = RELEASES;

describe.runIf(canRunHosts() && requires(...release.needs))('a host whose name changes', () => {
  const cluster = useCluster({ store: sqliteStore, ttlSeconds: 6, machines: {} });
  let host: ClusterMachine;
  const pids = () => Promise.all(UNITS.map((unit) => host.pid(unit)));
  const machines = async () => (await cluster.get('machines')).map(({ metadata }) => metadata.name);
  const leases = () => cluster.agentLog('h').match(/holding the machine's Lease/g)?.length ?? 0;

  /** The host name is set by the agent's own unit, so that it holds after a reboot too. */
  async function install(hostname: string, program = FLOTILLA, flags = '') {
    const start = `ExecStart=\nExecStart=${program.join(' ')} agent --ttl 6s ${flags}`;
    await host.write(
      `/etc/systemd/system/${AGENT_UNIT}.d/name.conf`,
      `[Service]\nExecStartPre=/bin/hostname ${hostname}\n${start}\n`,
    );
    await host.systemctl('daemon-reload');
  }

  async function restartAs(...setup: Parameters<typeof install>) {
    const before = leases();
    await install(...setup);
    await host.systemctl('restart', AGENT_UNIT);
    await eventually(() => leases() > before);
  }

  test('keeps its processes and its Machine, also where the released agent had started them', async () => {
    await release.build();
    host = await cluster.addHost('h');
    await restartAs('first', release.flotilla);
    await cluster.apply(
      unitManifest('plain', { content: service(cluster) }),
      unitManifest('everywhere', { placement: { global: true }, content: service(cluster) }),
      unitManifest('waiter', { onMachineLoss: 'wait', content: service(cluster) }),
    );
    await cluster.wait('--all');
    const before = await pids();
    expect(before).not.toContain(0);

    for (const hostname of ['second', 'third']) {
      await restartAs(hostname);
      await consistently(async () => expect(await pids()).toEqual(before), 2000);
    }
    expect(await machines()).toEqual(['first']);
    expect(cluster.agentLog('h')).toContain('keeping the name that this machine has had');
  });

  test('refuses another --name, and says how to rename it', async () => {
    const before = await pids();
    await install('third', FLOTILLA, '--name other');
    await host.systemctl('restart', AGENT_UNIT);
    await eventually(async () => expect(await host.activeState(AGENT_UNIT)).toBe('failed'));
    expect(cluster.agentLog('h')).toContain('`flotilla drain first` and `flotilla leave first`');
    expect([await pids(), await machines()]).toEqual([before, ['first']]);
  });

  test.each([
    ['by its note', ''],
    [
      'without a note, as the released agent left it',
      `sed -i 's/"machine":{[^}]*}/"x":0/' /var/lib/flotilla/agent.json`,
    ],
  ])('gets its `wait` unit back after a reboot: %s', async (_, edit) => {
    await install('fourth');
    await host.stopAgent();
    await host.sh(edit);
    await host.shutDown();
    await host.powerOn();
    await eventually(async () => expect(await pids()).not.toContain(0));
    expect(await machines()).toEqual(['first']);
  });

  test('takes the new one after `leave`', async () => {
    await host.exec(...FLOTILLA, 'leave', '--store', cluster.store.url);
    await eventually(async () => expect(await host.activeState(AGENT_UNIT)).toBe('inactive'));
    await restartAs('fifth');
    await eventually(async () => expect(await machines()).toEqual(['fifth']));
  });

  test('does not hand its name on to a copy of its disk that has a new machine ID', async () => {
    await cluster.apply(
      unitManifest('kept', { persistent: true, placement: { global: true }, content: service(cluster) }),
    );
    await cluster.wait('kept');
    await install('clone', FLOTILLA, `--machine-id ${'c'.repeat(32)}`);
    await host.shutDown();
    await host.powerOn();
    await eventually(async () => expect(await machines()).toEqual(['clone', 'fifth']));
  });
});
