/** Quadlet files under real Podman, which at first only the machine `a` has. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import type { UnitSpec } from '../../src/crd/unit.ts';
import { ageKey } from '../support/age.ts';
import { sqliteStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { installPodman, serving } from '../support/podman.ts';
import { canRunHosts, untilUnit } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts('podman', 'age', 'python3', 'catatonit'))('Quadlet', () => {
  const cluster = useCluster({ store: sqliteStore, ttlSeconds: 8, servers: 0, machines: { b: {} } });
  const host = () => cluster.machines.a;
  const ask = async (endpoint: string) =>
    JSON.parse(await host().exec('curl', '--noproxy', '*', '-sf', `http://${endpoint}/`));
  const answers = async (unit: string) =>
    Promise.all((await cluster.flotilla('get', 'endpoints', unit, '-o', 'name')).split('\n').map(ask));
  const container = (name: string, content: string, spec: Partial<UnitSpec> = {}) =>
    unitManifest(name, {
      unitName: `${name}${spec.replicas ? '@' : ''}.container`,
      ports: [{ name: 'http' }],
      readinessProbe: { httpGet: { port: 'http' }, periodSeconds: 2 },
      update: { minReadySeconds: 0, shutdownDelaySeconds: 0 },
      content,
      ...spec,
    });
  let key: ReturnType<typeof ageKey>;
  let secrets: UnitSpec['secrets'];
  const web = (content: string) => container('web', content, { replicas: 2, secrets });

  beforeAll(async () => {
    key = ageKey(cluster.folder);
    secrets = { token: { age: key.encrypt('s3cret $HOME "x"\n'), env: 'TOKEN' } };
    await cluster.addServer(['--age-identity', key.file]);
    await cluster.untilReady('b');
  });

  test('passes over a machine without Podman, and says so', async () => {
    await cluster.apply(web(serving('one')));
    await untilUnit(cluster, 'web', /Unschedulable.*1 lacks Podman/);
  });

  test('runs replicas of a container with a chosen port, a probe and a secret', async () => {
    await installPodman(await cluster.addHost('a'));
    await host().startAgent();
    await cluster.wait('web');
    const expected = {
      word: 'one',
      image: 'web',
      variable: 's3cret $HOME "x"',
      credential: 's3cret $HOME "x"\n',
      data: null,
    };
    expect(await answers('web')).toEqual([expected, expected]);
    expect(await host().exec('podman', 'ps', '--format={{.Names}}', '--sort=names')).toBe(
      'systemd-web_1\nsystemd-web_2',
    );
    expect(await host().exec('ps', 'axww')).not.toContain('s3cret');
  });

  test("leaves the containers running under a file that the generator rejects, and gives Podman's message", async () => {
    const pids = () => Promise.all(['web@1', 'web@2'].map((name) => host().pid(name)));
    const before = await pids();
    await cluster.apply(web(`${serving('two')}Imgae=typo\n`));
    await untilUnit(cluster, 'web', /RolloutFailed.*Podman rejects it: .*unsupported key 'Imgae'/);
    expect(await pids()).toEqual(before);
  });

  test('rolls out a change, and undoes it', async () => {
    await cluster.apply(web(serving('two')));
    await cluster.wait('web');
    expect(await answers('web')).toMatchObject([{ word: 'two' }, { word: 'two' }]);
    await cluster.flotilla('rollout', 'undo', 'web@.container', '--to', '1');
    await cluster.wait('web');
    expect(await answers('web')).toMatchObject([{ word: 'one' }, { word: 'one' }]);
    await cluster.flotilla('delete', 'web');
    await eventually(async () => expect(await host().exec('podman', 'ps', '--all', '--quiet')).toBe(''));
  });

  test('takes a container with its volume and its pod from a folder', async () => {
    const folder = join(cluster.folder, 'quadlets');
    mkdirSync(folder);
    const content = serving('filed').replace('Network=host', 'Pod=group.pod');
    writeFileSync(
      join(folder, 'notes.container'),
      `${content}Volume=data.volume:/data\nEnvironment=PORT_HTTP=8099\n`.replaceAll('\n', '\r\n'),
    );
    writeFileSync(join(folder, 'data.volume'), '[Volume]\n');
    writeFileSync(join(folder, 'group.pod'), '[Pod]\nNetwork=host\n');
    await cluster.flotilla('apply', '-f', folder);
    await cluster.wait('notes', 'data.volume', 'group.pod');
    await host().write(
      `${await host().exec('podman', 'volume', 'inspect', '--format={{.Mountpoint}}', 'systemd-data')}/note`,
      'kept',
    );
    const pod = await host().pid('group-pod');
    await cluster.flotilla('restart', 'notes.container');
    await cluster.wait('notes', 'group.pod');
    await eventually(async () => expect(await ask('127.0.0.1:8099')).toMatchObject({ word: 'filed', data: 'kept' }));
    expect(await host().exec('podman', 'ps', '--filter=name=systemd-notes', '--format={{.PodName}}')).toBe(
      'systemd-group',
    );
    expect(await host().pid('group-pod')).toBe(pod);
  });

  test('publishes a chosen port from a network of its own, and finds its files by relative paths', async () => {
    const content = serving('bridged').replace('Network=host', 'Network=inner.network');
    const relative = 'EnvironmentFile=app.env\nVolume=./note:/data/note\n';
    const files = { 'app.env': 'TOKEN=filed\n', note: 'mounted' };
    await cluster.apply(
      unitManifest('inner', { unitName: 'inner.network', content: '[Network]\nDisableDNS=true\n' }),
      container('bridged', `${content}PublishPort=\${PORT_HTTP}:\${PORT_HTTP}\n${relative}`, { files }),
    );
    await cluster.wait('inner', 'bridged');
    expect(await answers('bridged')).toMatchObject([{ word: 'bridged', variable: 'filed', data: 'mounted' }]);
    expect(await host().exec('podman', 'ps', '--filter=name=bridged', '--format={{.Networks}}')).toBe('systemd-inner');
  });

  test('ends a fenced container that ignores SIGTERM before it starts elsewhere', async () => {
    const { a, b } = cluster.machines;
    await cluster.apply(container('lock', serving('stubborn'), { onMachineLoss: 'fence' }));
    await cluster.wait('lock');
    await b.stopAgent();
    await installPodman(b);
    await b.startAgent();
    const runsOn = async (machine) =>
      /^\/usr\/bin\/python3 \/serve.py stubborn$/m.test(await machine.exec('ps', 'axww', '-o', 'args'));
    expect([await runsOn(a), await runsOn(b)]).toEqual([true, false]);
    await a.signalAgent('SIGSTOP');
    await eventually(async () => (await b.activeState('lock')) !== 'inactive', { intervalMs: 200 });
    expect(await runsOn(a)).toBe(false);
    await eventually(() => runsOn(b));
  });
});
