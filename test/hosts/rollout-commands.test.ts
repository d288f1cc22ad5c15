import { afterEach, describe, expect, test } from 'vitest';
import { sqliteStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { canRunHosts, deleteEverything, service, template, untilUnit, versionsOf } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('python3'))("an operator's commands", () => {
  const cluster = useCluster({ store: sqliteStore, machines: { a: {} } });
  afterEach(() => deleteEverything(cluster));
  const pids = () => Promise.all([1, 2, 3].map((index) => cluster.machines.a.pid(`web@${index}.service`)));
  const ask = (port: number) =>
    cluster.machines.a.exec(
      'python3',
      '-c',
      `import socket; print(socket.create_connection(('127.0.0.1', ${port})).recv(9))`,
    );

  test('reload keeps every process, and restart of one instance keeps the others', async () => {
    const content = service(cluster, 'v1', 'ExecReload=/bin/sh -c "echo %i >>/run/reloads"\n');
    await cluster.apply(template('web', { replicas: 3, content, update: { minReadySeconds: 0 } }));
    await cluster.wait('web');
    const before = await pids();

    await cluster.flotilla('reload', 'web', '--wait');
    expect((await cluster.machines.a.sh('sort /run/reloads')).split('\n').filter(Boolean)).toEqual(['1', '2', '3']);
    expect(await pids()).toEqual(before);

    await cluster.flotilla('restart', 'web@2', '--wait');
    expect((await pids()).map((pid, index) => pid !== 0 && pid !== before[index])).toEqual([false, true, false]);
  });

  test('a canary is undone, applied again and promoted', async () => {
    const update = { canary: 1, minReadySeconds: 0 };
    const web = (version: string) => template('canary', { replicas: 3, content: service(cluster, version), update });
    await cluster.apply(web('v1'));
    await cluster.wait('canary');
    await cluster.apply(web('v2'));
    await untilUnit(cluster, 'canary', /AwaitingPromotion/);
    expect(await cluster.flotilla('rollout', 'history', 'canary')).toMatch(
      /^1 .* last good .*\n2 .* current +content$/m,
    );

    await cluster.flotilla('rollout', 'undo', 'canary', '--wait');
    await cluster.apply(web('v2'));
    await untilUnit(cluster, 'canary', /AwaitingPromotion/);
    await cluster.flotilla('rollout', 'promote', 'canary', '--wait');
    expect(versionsOf(cluster, 'canary@').join(' ')).toBe('v1 v1 v1 v2 v1 v2 v2 v2');
  });

  test('stop ends what a socket has started, and leaves the socket', async () => {
    const { a } = cluster.machines;
    await cluster.apply(
      unitManifest('lazy.socket', { content: '[Socket]\nListenStream=127.0.0.1:7001\n' }),
      unitManifest('lazy', {
        desiredState: 'loaded',
        placement: { machineOf: ['lazy.socket'] },
        content: service(cluster),
      }),
    );
    await cluster.wait('--all');
    await a.systemctl('start', 'lazy.service');
    await cluster.flotilla('stop', 'lazy', '--wait');
    expect([await a.pid('lazy.service'), await a.activeState('lazy.socket')]).toEqual([0, 'active']);
  });

  test('a folder with an Accept=yes socket and its template answers, and the commands know the template', async () => {
    const folder = folderWith({
      'hello.socket': '[Socket]\nListenStream=127.0.0.1:7002\nAccept=yes\n',
      'hello@.service':
        "[Service]\nStandardInput=socket\nStandardError=journal\nExecStart=/bin/sh -c 'echo hi; echo asked >&2; sleep 1'\n",
    });
    await cluster.flotilla('apply', '-f', folder);
    await cluster.wait('--all');
    expect(await ask(7002)).toContain('hi');
    expect(await cluster.flotilla('describe', 'hello@')).toMatch(/hello@\.service +a +Ready/);
    const logs = [...cluster.program, 'logs', 'hello@', '--store', cluster.store.url];
    await eventually(async () => expect(await cluster.machines.a.exec(...logs)).toContain('asked'));
  });
});
