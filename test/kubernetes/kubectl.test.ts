/** Three real hosts, driven by kubectl alone. The user, the controller and each agent have only the shipped roles. */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { RELEASE, RESTART } from '../../src/crd/annotations.ts';
import { consistently, eventually } from '../support/eventually.ts';
import { Repository } from '../support/git.ts';
import { MANIFESTS } from '../support/kube-apiserver.ts';
import { useKubeCluster } from '../support/kube-cluster.ts';
import { argoHealth, kstatus, manifest, SLEEPER, unit } from '../support/kube-objects.ts';
import {
  canRunHosts,
  hostOf,
  leftovers,
  machinesOf,
  recordStart,
  running,
  service,
  starts,
} from '../support/scenario.ts';

const TTL_SECONDS = 6;

describe.runIf(canRunHosts('etcd', 'kube-apiserver', 'kubectl', 'git', 'lua5.4'))('three hosts on Kubernetes', () => {
  // Two nodes, and a host that joins with a kubeconfig.
  const machines = {
    a: { nodeLabels: { region: 'eu' } },
    b: { nodeLabels: { region: 'us' } },
    c: { metadata: { region: 'eu' } },
  };
  const cluster = useKubeCluster(machines, TTL_SECONDS);
  const kubectl = () => cluster.store.editor;
  const hosts = () => Object.values(cluster.machines);
  const replicated = (name: string, replicas: number, spec: object = {}) =>
    unit(name, {
      unitName: `${name}@.service`,
      replicas,
      content: service(cluster),
      update: { minReadySeconds: 0 },
      ...spec,
    });
  const versions = (prefix: string) => starts(cluster, prefix).map(({ version }) => version);

  async function applyAndWait(...units: ReturnType<typeof unit>[]): Promise<void> {
    await kubectl().apply(...units);
    await kubectl().waitFor('Ready', ...units.map(({ metadata }) => `unit/${metadata.name}`));
  }

  /** Waits until the Ready condition speaks of the present spec, and says this. */
  function untilStatus(name: string, pattern: RegExp) {
    return eventually(
      async () => {
        const object = await kubectl().get(`unit/${name}`);
        expect(object.status.observedGeneration).toBe(object.metadata.generation);
        const { status, reason, message } = object.status.conditions.find(({ type }) => type === 'Ready');
        expect(`${status} ${reason}: ${message}`).toMatch(pattern);
        return object;
      },
      { intervalMs: 200 },
    );
  }

  function untilEvents(name: string, ...reasons: string[]) {
    return eventually(async () => {
      const { items } = await cluster.store.api.admin.get('events', `--field-selector=involvedObject.name=${name}`);
      expect(items.map(({ reason }) => reason)).toEqual(expect.arrayContaining(reasons));
    });
  }

  afterEach(async () => {
    await kubectl().run('delete', 'units', '--all', '--timeout=30s');
    for (const host of hosts()) await eventually(async () => expect(await leftovers(host)).toEqual([]));
    await kubectl().run('wait', '--for=delete', 'assignments', '--all', '--timeout=60s');
    rmSync(join(cluster.folder, 'starts'), { force: true });
  });

  test('a Secret reaches its replicas, and a Service that names their Unit gets slices of those that serve', async () => {
    const { admin } = cluster.store.api;
    const secret = (namespace: string, bytes: number[]) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'tls', namespace },
      data: { 'tls.key': Buffer.from(bytes).toString('base64') },
    });
    const front = (annotations: object) => ({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'front', namespace: 'default', annotations },
      spec: { ports: [{ port: 80, targetPort: 'http' }] },
    });
    const sliced = async () =>
      (await admin.get('endpointslices', '--selector=kubernetes.io/service-name=front')).items
        .flatMap(({ endpoints, ports }) => endpoints.map(({ addresses }) => `${addresses}:${ports[0].port}`))
        .sort();
    /** What each replica's process has been given. */
    const given = async () =>
      Promise.all(
        (await running(cluster, 'site@*')).map(async ({ unit: name, machine, pid }) => {
          const host = cluster.machines[machine];
          const port = /PORT_HTTP=(\d+)/.exec(await host.read(`/proc/${pid}/environ`))[1];
          const key = await host.exec('od', '-An', '-tx1', `/proc/${pid}/root/run/credentials/${name}/key`);
          return { endpoint: `${host.port.address}:${port}`, key: key.trim() };
        }),
      );
    const untilSliced = (count: number, key: string) =>
      eventually(
        async () => {
          const replicas = await given();
          expect(replicas.map((each) => each.key)).toEqual(Array(count).fill(key));
          expect(await sliced()).toEqual(replicas.map(({ endpoint }) => endpoint).sort());
        },
        { intervalMs: 1000 },
      );

    await admin.apply(secret('default', [1]), front({ 'flotilla.dev/unit': 'site' }));
    await kubectl().apply(
      replicated('site', 2, {
        ports: [{ name: 'http' }],
        secrets: { key: { kubernetes: { name: 'tls', key: 'tls.key' } } },
        update: { minReadySeconds: 0, shutdownDelaySeconds: 0 },
      }),
    );
    await untilStatus('site', /WaitingForSecret.*manifests\/secrets/);
    await admin.run('apply', '-f', join(MANIFESTS, 'secrets/rbac.yaml'));
    await untilStatus('site', /WaitingForSecret.*the namespace flotilla-system has no such Secret/);
    await admin.apply(secret('flotilla-system', [0, 255]));
    await untilSliced(2, '00 ff');
    await admin.apply(secret('flotilla-system', [254, 0]));
    await untilSliced(2, 'fe 00');
    await kubectl().run('scale', 'unit/site', '--replicas=1');
    await untilSliced(1, 'fe 00');
    await admin.apply(front({}));
    await eventually(async () => expect(await sliced()).toEqual([]), { intervalMs: 500 });
  });

  test('units run where their rules say; when a host loses power, what can move does, and no deletion waits', async () => {
    await applyAndWait(
      replicated('web', 3, { placement: { conflicts: ['web@*.service'] } }),
      replicated('sidekick', 3, { placement: { machineOf: ['web@%i.service'] } }),
      unit('monitor', { placement: { global: true, machineMetadata: { region: ['eu'] } } }),
      unit('tick', {
        desiredState: 'loaded',
        content: `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${recordStart(cluster)}'\n`,
      }),
      unit('tick.timer', { content: '[Timer]\nOnActiveSec=0\nAccuracySec=1ms\n[X-Fleet]\nMachineOf=tick.service\n' }),
    );
    expect(await machinesOf(cluster, 'web@')).toEqual(['a', 'b', 'c']);
    for (const replica of [1, 2, 3]) {
      expect(await machinesOf(cluster, `sidekick@${replica}`)).toEqual(await machinesOf(cluster, `web@${replica}`));
    }
    expect(await machinesOf(cluster, 'monitor')).toEqual(['a', 'c']);
    const lost = await hostOf(cluster, 'tick.timer');
    await eventually(() => expect(starts(cluster, 'tick')).toMatchObject([{ machine: lost.name }]));

    const pinned = { placement: { machineID: lost.name }, persistent: true };
    await applyAndWait(
      unit('pruned', pinned),
      unit('data', { placement: { machineID: lost.name }, onMachineLoss: 'wait' }),
    );
    await applyAndWait(unit('data', { onMachineLoss: 'wait' }));
    const survivors = (await running(cluster, 'web@*', 'sidekick@*')).filter(({ machine }) => machine !== lost.name);
    await lost.powerOff();

    await kubectl().run('delete', 'unit/pruned', '--timeout=30s');
    const elsewhere = hosts().find((host) => host !== lost);
    await applyAndWait(unit('next', { placement: { machineID: elsewhere.name } }));
    await hostOf(cluster, 'tick.timer', lost);
    await untilEvents('tick.timer', 'Scheduled', 'Started', 'Moved');
    expect(await running(cluster, 'web@*', 'sidekick@*')).toEqual(survivors);

    expect(await machinesOf(cluster, 'data')).toEqual([]);
    await kubectl().run('annotate', 'assignments', '--field-selector=spec.unit=data', `${RELEASE}=now`);
    await hostOf(cluster, 'data', lost);

    await lost.powerOn();
    await eventually(async () => expect(await machinesOf(cluster, 'sidekick@')).toEqual(['a', 'b', 'c']));
    await eventually(async () => expect(await lost.activeUnits('pruned*', 'data*')).toEqual([]));
  });

  test('Flux and Argo CD see progress until this generation runs, and a failure with its cause', async () => {
    const health = async (object) => [kstatus(object), (await argoHealth(object)).status];
    const gate = join(cluster.folder, 'gate');
    const gated = (command: string) =>
      unit('app', {
        content: `[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c 'until rm ${gate}; do sleep 0.1; done 2>&-; ${command}'\n`,
      });

    for (const [command, ready, verdict] of [
      ['true', /^True/, ['Current', 'Healthy']],
      ['exit 3', /exit-code/, ['Failed', 'Degraded']],
    ] as const) {
      await kubectl().apply(gated(command));
      expect(await health(await kubectl().get('unit/app'))).toEqual(['InProgress', 'Progressing']);
      expect(await health(await untilStatus('app', /^False/))).toEqual(['InProgress', 'Progressing']);
      await cluster.machines.a.write(gate, '');
      expect(await health(await untilStatus('app', ready))).toEqual(verdict);
    }
    expect((await argoHealth(await kubectl().get('unit/app'))).message).toMatch(/exit-code.*3/);
    await untilEvents('app', 'Failed');
  });

  test('what only the controller can judge is Stalled, and what fits nowhere is in progress', async () => {
    await kubectl().apply(
      unit('misspelt', { content: `${SLEEPER}[X-Fleet]\nConflict=web.service\n` }),
      unit('homeless', { placement: { machineMetadata: { region: ['mars'] } } }),
    );
    expect(kstatus(await untilStatus('misspelt', /line 4.*Conflicts/))).toBe('Failed');
    expect(kstatus(await untilStatus('homeless', /0\/3 machines fit/))).toBe('InProgress');
    await untilEvents('homeless', 'Unschedulable');
    await untilEvents('misspelt', 'Invalid');
    await kubectl().apply(unit('dbus', { placement: { machineID: 'a' } }));
    await untilEvents('dbus', 'Refused');
  });

  test("Assignments follow their Unit's labels, but not those by which it is pruned", async () => {
    await applyAndWait(unit('tagged', { placement: { machineID: 'a' } }));
    const pid = await cluster.machines.a.pid('tagged');
    await kubectl().run('label', 'unit/tagged', 'team=db', 'app.kubernetes.io/instance=mine');
    await eventually(async () =>
      expect((await kubectl().get('assignments')).items.map(({ metadata }) => metadata.labels)).toEqual([
        { team: 'db', 'flotilla.dev/unit': 'tagged', 'flotilla.dev/machine': 'a' },
      ]),
    );
    expect(await cluster.machines.a.pid('tagged')).toBe(pid);
  });

  test.each([[[]], [['--server-side']]])('reconciling causes no diff %j', async (flags) => {
    const empty = { persistent: false, suspend: false, dependsOn: [], files: {}, update: {} };
    const objects = [
      unit('minimal'),
      unit('explicit', { ...empty, placement: { global: false, conflicts: [], machineID: '' } }),
    ];
    expect(await kubectl().feed(['apply', ...flags], ...objects)).toMatchObject({ code: 0 });
    await kubectl().waitFor('Ready', 'units', '--all');
    expect(await kubectl().feed(['diff', ...flags], ...objects)).toMatchObject({ code: 0, stdout: '' });
    const stored = (await kubectl().get('unit/minimal', 'unit/explicit')).items;
    expect(stored.map(({ metadata, spec }) => [metadata.generation, spec])).toEqual(
      objects.map(({ spec }) => [1, spec]),
    );
  });

  test('scale, a rolling update, the restart annotation and a reverted rollout', async () => {
    await applyAndWait(replicated('web', 1));
    await kubectl().run('scale', 'unit/web', '--replicas=2');
    await kubectl().waitFor('Ready', 'unit/web');
    expect((await kubectl().get('unit/web', '--subresource=scale')).status.replicas).toBe(2);
    await applyAndWait(replicated('web', 2, { content: service(cluster, 'v2') }));
    expect(versions('web')).toEqual(['v1', 'v1', 'v2', 'v2']);

    await kubectl().run('annotate', 'unit/web', `${RESTART}=1`);
    await eventually(() => expect(versions('web')).toHaveLength(6));
    await eventually(async () =>
      expect((await kubectl().get('unit/web')).status).toMatchObject({ updated: 2, ready: 2 }),
    );

    const before = await running(cluster, 'web@*');
    const broken = { content: '[Service]\nExecStart=/bin/false\n', update: { onFailure: 'revert' } };
    await kubectl().apply(replicated('web', 2, broken));
    await kubectl().waitFor('Stalled', 'unit/web');
    await eventually(() => expect(versions('web').slice(4)).toEqual(['v2', 'v2', 'v2']));
    await eventually(async () => expect(await running(cluster, 'web@*')).toHaveLength(2));
    const pids = (await running(cluster, 'web@*')).map(({ pid }) => pid);
    expect(before.filter(({ pid }) => pids.includes(pid))).toHaveLength(1);
  });

  test('a job runs once before what depends on it, which gets its files', async () => {
    const app = {
      dependsOn: ['migrate.service'],
      files: { 'app.env': 'RELEASE=from-file\n' },
      content: service(cluster, '$$RELEASE', 'EnvironmentFile=%S/flotilla/files/%n/app.env\n'),
    };
    await kubectl().apply(unit('app', app));
    await untilStatus('app', /^False.*migrate/);
    await applyAndWait(
      unit('migrate', { content: `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${recordStart(cluster, 'job')}'\n` }),
    );
    await kubectl().waitFor('Ready', 'unit/app');
    expect(versions('')).toEqual(['job', 'from-file']);
  });

  test('a Source applies and prunes a repository', async () => {
    const repository = new Repository(cluster.folder);
    repository.commit({ 'old.service': SLEEPER });
    await kubectl().apply(manifest('Source', 'git', { repo: repository.path, prune: true, intervalSeconds: 1 }));
    await hostOf(cluster, 'old');
    const commit = repository.commit({ 'old.service': null, 'new.service': SLEEPER });
    await kubectl().run('wait', 'source/git', `--for=jsonpath={.status.commit}=${commit}`, '--timeout=60s');
    await eventually(async () =>
      expect(await running(cluster, 'old*', 'new*')).toMatchObject([{ unit: 'new.service' }]),
    );
    expect((await argoHealth(await kubectl().get('source/git'))).status).toBe('Healthy');
    await kubectl().run('delete', 'source/git');
  });

  test('a suspended Unit is left alone until it is resumed', async () => {
    await applyAndWait(unit('app', { content: service(cluster) }));
    const host = await hostOf(cluster, 'app');
    await kubectl().patch('unit/app', { spec: { suspend: true } });
    await eventually(async () => {
      const [{ metadata, spec, status }] = (await kubectl().get('assignments')).items;
      expect([spec.suspended, status.observedGeneration]).toEqual([true, metadata.generation]);
    });
    await host.systemctl('stop', 'app');
    await consistently(() => expect(versions('app')).toEqual(['v1']), 1000);
    await kubectl().patch('unit/app', { spec: { suspend: false } });
    await eventually(() => expect(versions('app')).toEqual(['v1', 'v1']));
  });

  test("a cordoned node takes nothing new, and a Machine's fields reserve, rebalance and drain", async () => {
    const { admin } = cluster.store.api;
    const cordonNode = async (verb: string) => {
      await admin.run(verb, 'a');
      await kubectl().run('wait', 'machine/a', `--for=jsonpath={.status.node.unschedulable}=${verb === 'cordon'}`);
    };
    await cordonNode('cordon');
    await kubectl().apply(manifest('Machine', 'b', { reserved: { memory: '1000Ti' } }));
    await applyAndWait(replicated('web', 3, { resources: { memory: '1Mi' } }));
    expect(await machinesOf(cluster, 'web@')).toEqual(['c', 'c', 'c']);

    await cordonNode('uncordon');
    await kubectl().apply(manifest('Machine', 'b', {}));
    await kubectl().patch('machine/c', { spec: { rebalance: '1' } });
    await eventually(async () => expect(await machinesOf(cluster, 'web@')).toEqual(['a', 'b', 'c']));

    await kubectl().patch('machine/a', { spec: { unschedulable: true } });
    await kubectl().patch('machine/c', { spec: { drain: true } });
    await kubectl().waitFor('Drained', 'machine/c');
    expect(await machinesOf(cluster, 'web@')).toEqual(['a', 'b', 'b']);
    await kubectl().patch('machine/a', { spec: { unschedulable: null } });
    await kubectl().patch('machine/c', { spec: { drain: null } });
  });

  test('the shipped roles have allowed all that the controller and the agents tried', () => {
    // But for the Secret that was asked for before that right was granted.
    expect(cluster.logs(10_000)).not.toMatch(/(?<!secrets \\"tls\\" is )forbidden/i);
  });

  test('an API server that is down, or frozen, for several lease times restarts nothing', async () => {
    const { api } = cluster.store;
    await applyAndWait(replicated('web', 6));
    const before = await running(cluster, 'web@*');
    const expectUntouched = async () => expect(await running(cluster, 'web@*')).toEqual(before);

    await api.kill();
    await consistently(expectUntouched, 2 * TTL_SECONDS * 1000, 1000);
    await api.start();
    await applyAndWait(unit('after-outage', { placement: { global: true } }));
    api.freeze();
    await consistently(expectUntouched, 2 * TTL_SECONDS * 1000, 1000).finally(() => api.thaw());
    await applyAndWait(unit('after-freeze', { placement: { global: true } }));

    await consistently(expectUntouched, TTL_SECONDS * 1000, 1000);
    expect(await running(cluster, 'after-*')).toHaveLength(6);
    expect(starts(cluster)).toHaveLength(6);
  });

  test('deleting the CRDs stops no unit, and neither do new, empty ones until they are accepted', async () => {
    const { api } = cluster.store;

    const kept = unit('kept', { placement: { global: true } });
    await applyAndWait(kept, replicated('web', 3));
    const before = await running(cluster, 'kept*', 'web@*');

    await api.admin.run('delete', 'crd', '--all', '--timeout=60s');
    await api.install();
    const tokens = await eventually(async () => {
      const { items } = await kubectl().get('machines');
      expect(items).toHaveLength(3);
      return items.map(({ metadata, status }) => [metadata.name, status.agent.hold.token]);
    });
    await applyAndWait(kept);
    expect(await running(cluster, 'kept*', 'web@*')).toEqual(before);

    for (const [name, acceptStore] of tokens) await kubectl().patch(`machine/${name}`, { spec: { acceptStore } });
    await eventually(async () => expect(await running(cluster, 'web@*')).toEqual([]));
    expect(await running(cluster, 'kept*')).toEqual(before.filter(({ unit }) => unit === 'kept.service'));
  });

  test('a machine that is told to leave unloads its units and removes its Machine', async () => {
    await applyAndWait(unit('everywhere', { placement: { global: true } }));
    await kubectl().patch('machine/c', { spec: { leave: true } });
    await kubectl().run('wait', '--for=delete', 'machine/c', '--timeout=60s');
    expect(await machinesOf(cluster, 'everywhere')).toEqual(['a', 'b']);
  });
});
