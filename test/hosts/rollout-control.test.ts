import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import type { UnitSpec } from '../../src/crd/unit.ts';
import { sqliteStore, unitManifest } from '../support/cluster.ts';
import { consistently, eventually } from '../support/eventually.ts';
import {
  canRunHosts,
  deleteEverything,
  linesOf,
  machinesOf,
  running,
  service,
  starts,
  template,
  untilUnit,
  versionsOf,
} from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

describe.runIf(canRunHosts())('the pace of every edit', () => {
  const machines = Object.fromEntries(['a', 'b', 'c'].map((host) => [host, { metadata: { host } }]));
  const cluster = useCluster({ store: sqliteStore, machines });
  const journal = () => join(cluster.folder, 'journal');
  afterEach(async () => {
    await deleteEverything(cluster);
    rmSync(journal(), { force: true });
  });

  const QUICK = { minReadySeconds: 0 };
  const FAILS = 'ExecStartPre=/bin/false\n';
  /** Its stop takes a moment, and it notes when it is up, and when a stop begins and ends. */
  const journalled = (version = 'v1') =>
    service(
      cluster,
      version,
      [
        `ExecStartPost=/bin/sh -c 'echo up %n >>${journal()}'`,
        `ExecStop=/bin/sh -c 'echo stopping %n >>${journal()}; sleep 0.3; echo down %n >>${journal()}'\n`,
      ].join('\n'),
    );
  const noted = () => linesOf(journal()).map((line) => line.join(' ').replace('.service', ''));
  const web = (spec: Partial<UnitSpec>) =>
    template('web', { replicas: 3, content: service(cluster), ...spec, update: { ...QUICK, ...spec.update } });
  const deploy = async (manifest: string, name = 'web') => {
    await cluster.apply(manifest);
    await cluster.wait(name);
  };

  test('a mistyped selector leaves a global Unit running, and a narrower one takes it off in turn', async () => {
    const daemon = (machineMetadata: Record<string, string[]>) =>
      unitManifest('daemon', { placement: { global: true, machineMetadata }, update: QUICK, content: journalled() });
    await deploy(daemon({ host: ['a', 'b', 'c'] }), 'daemon');
    const before = await running(cluster, 'daemon*');
    expect(before).toHaveLength(3);

    await cluster.apply(daemon({ hots: ['a', 'b', 'c'] }));
    await untilUnit(cluster, 'daemon', /^False Unschedulable.*lacks hots=/);
    await consistently(async () => expect(await running(cluster, 'daemon*')).toEqual(before), 1000);
    await deploy(daemon({ host: ['a', 'b', 'c'] }), 'daemon');

    await deploy(daemon({ host: ['c'] }), 'daemon');
    expect(await running(cluster, 'daemon*')).toEqual(before.slice(2));
    expect(noted().slice(3)).toEqual(['stopping daemon', 'down daemon', 'stopping daemon', 'down daemon']);
  });

  test('a new unitName that fails stops one replica, and the old name brings it back', async () => {
    await deploy(web({}));
    const before = await running(cluster, 'w*@*');
    await cluster.apply(web({ unitName: 'wbe@.service', content: service(cluster, 'bad', FAILS) }));
    await untilUnit(cluster, 'web', /^False RolloutFailed.*wbe@1/);
    await consistently(async () => expect(await running(cluster, 'w*@*')).toEqual(before.slice(1)), 1000);

    await deploy(web({}));
    expect(await running(cluster, 'w*@*')).toEqual([{ ...before[0], pid: expect.any(Number) }, ...before.slice(1)]);
  });

  test.each(['fence', 'wait'] as const)(
    'a new unitName replaces each %s instance where it is',
    async (onMachineLoss) => {
      await deploy(web({ onMachineLoss, content: journalled() }));
      const places = async (glob: string) => (await running(cluster, glob)).map(({ machine }) => machine);
      const before = await places('web@*');
      await cluster.flotilla('cordon', before[0]);
      await deploy(web({ onMachineLoss, content: journalled(), unitName: 'wbe@.service' }));
      await cluster.flotilla('uncordon', before[0]);

      expect([await places('wbe@*'), await places('web@*')]).toEqual([before, []]);
      expect(noted().slice(3)).toEqual([1, 2, 3].flatMap((n) => [`stopping web@${n}`, `down web@${n}`, `up wbe@${n}`]));
    },
  );

  test('with paceCreate, the first apply of a global Unit halts on one machine until it is mended', async () => {
    const daemon = (content: string) =>
      unitManifest('daemon', { placement: { global: true }, update: { ...QUICK, paceCreate: true }, content });
    await cluster.apply(daemon(service(cluster, 'bad', FAILS)));
    await untilUnit(cluster, 'daemon', /^False RolloutFailed/);
    await consistently(() => expect(versionsOf(cluster, 'daemon')).toEqual(['bad']), 1000);

    await deploy(daemon(service(cluster, 'v2')), 'daemon');
    expect(await machinesOf(cluster, 'daemon')).toEqual(['a', 'b', 'c']);
    expect(versionsOf(cluster, 'daemon')).toEqual(['bad', 'v2', 'v2', 'v2']);
  });

  test('a canary waits for its promotion', async () => {
    await deploy(web({ update: { canary: 1 } }));
    await cluster.apply(web({ update: { canary: 1 }, content: service(cluster, 'v2') }));
    await untilUnit(cluster, 'web', /^False AwaitingPromotion/);
    await consistently(() => expect(versionsOf(cluster, 'web').slice(3)).toEqual(['v2']), 1000);

    await cluster.flotilla('rollout', 'promote', 'web');
    await cluster.wait('web');
    expect(versionsOf(cluster, 'web').slice(3)).toEqual(['v2', 'v2', 'v2']);
  });

  test('a rollout passes over maxFailed instances, and halts at the next', async () => {
    const failingIn = (instances: string) =>
      web({
        replicas: 4,
        update: { maxFailed: 1 },
        content: service(cluster, instances, `ExecStartPre=/bin/sh -c 'case ${instances} in *%i*) exit 1;; esac'\n`),
      });
    const up = async () => (await running(cluster, 'web@*')).map(({ unit }) => unit[4]).join('');
    await deploy(failingIn('none'));

    await cluster.apply(failingIn('1'));
    await untilUnit(cluster, 'web', /^False Failed: web@1/);
    expect([await up(), versionsOf(cluster, 'web').slice(4)]).toEqual(['234', ['1', '1', '1', '1']]);

    await cluster.apply(failingIn('123'));
    await untilUnit(cluster, 'web', /^False RolloutFailed/);
    await consistently(async () => expect(await up()).toBe('34'), 1000);
  });

  test('with paceDelete, the instances of a deleted Unit stop one at a time', async () => {
    await deploy(web({ update: { paceDelete: true }, content: journalled() }));
    await cluster.flotilla('delete', 'web');
    await eventually(() => expect(noted()).toHaveLength(9));
    const steps = linesOf(journal()).map(([step]) => step);
    expect(steps.slice(3)).toEqual(Array(3).fill(['stopping', 'down']).flat());
  });

  test('a restart of one instance leaves the others their processes', async () => {
    await deploy(web({}));
    const before = await running(cluster, 'web@*');
    await cluster.flotilla('restart', 'web@2');
    await cluster.wait('web');
    const after = await running(cluster, 'web@*');
    expect(after.map(({ pid }, index) => pid === before[index].pid)).toEqual([true, false, true]);
    expect(starts(cluster, 'web')).toHaveLength(4);
  });
});
