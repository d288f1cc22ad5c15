/** Every type of unit through every operation. A test host can have no swap, automount or device of its own. */
import { beforeAll, describe, expect, test } from 'vitest';
import { objectNameFor } from '../../src/unit/object-names.ts';
import { etcdStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { SLEEP } from '../support/one-host.ts';
import { canRunHosts, leftovers } from '../support/scenario.ts';
import { useCluster } from '../support/use-cluster.ts';

/** `shows`: a property, and what it holds at version 2. `keeps`: whether a change leaves the invocation as it is. */
const TYPES = {
  service: {
    text: (n) => `${SLEEP}Environment=V=${n}`,
    shows: ['Environment', 'V=2'],
    action: 'restart',
    keeps: false,
  },
  socket: {
    text: (n) => `[Socket]\nService=host@socket.service\nListenStream=700${n}`,
    shows: ['Listen', '7002'],
    action: 'restart',
    keeps: false,
  },
  timer: {
    text: (n) => `[Timer]\nUnit=host@timer.service\nOnCalendar=209${n}-01-01`,
    shows: ['NextElapseUSecRealtime', '2092'],
    action: 're-arm',
    keeps: false,
  },
  path: {
    text: (n) => `[Path]\nUnit=host@path.service\nPathExists=/run/flag${n}`,
    shows: ['Paths', 'flag2'],
    action: 're-arm',
    keeps: true,
  },
  mount: {
    text: (n, stem) => `[Mount]\nWhat=tmpfs\nType=tmpfs\nWhere=/${stem}\nOptions=size=${n}M`,
    shows: ['Options', 'size=2048k'],
    action: 'remount',
    keeps: true,
  },
  slice: { text: (n) => `[Slice]\nTasksMax=10${n}`, shows: ['TasksMax', '102'], action: 'update', keeps: true },
  target: {
    text: (n) => `[Unit]\nAfter=stage${n}.target`,
    shows: ['After', 'stage2.target'],
    action: 'update',
    keeps: true,
  },
};
const ALL = Object.keys(TYPES);

describe.runIf(canRunHosts('etcd'))('type × operation', () => {
  const cluster = useCluster({ store: etcdStore(), machines: { a: {}, b: {} } });
  const manifests = (stem: string, version: number, machineID: string) =>
    ALL.map((type) =>
      unitManifest(objectNameFor(`one.${type}`), {
        unitName: `${stem}.${type}`,
        content: `${TYPES[type].text(version, stem)}\n`,
        placement: { machineID },
        update: { minReadySeconds: 0 },
      }),
    );
  const names = ALL.map((type) => objectNameFor(`one.${type}`));
  const apply = async (...settings: Parameters<typeof manifests>) => {
    await cluster.apply(...manifests(...settings));
    await cluster.wait(...names);
  };
  const activeOf = async (type: string) =>
    (
      await Promise.all(
        ['a', 'b'].map(async (name) =>
          (await cluster.machines[name].activeUnits(`one.${type}`, `two.${type}`)).map((unit) => `${unit} on ${name}`),
        ),
      )
    ).flat();
  const show = async (type: string, property: string) =>
    (await cluster.machines.a.show(`one.${type}`, property))[property];
  const invocations = new Map<string, string>();
  let plan: { changes: { unit: string; action: string }[] };

  /** Each is done to all types at once. `where` is what must be active afterwards. */
  const OPERATIONS = {
    create: {
      where: 'one.* on a',
      async act() {
        for (const host of Object.values(cluster.machines))
          await host.write('/lib/systemd/system/host@.service', SLEEP);
        await apply('one', 1, 'a');
        for (const type of ALL) invocations.set(type, await show(type, 'InvocationID'));
      },
    },
    change: {
      where: 'one.* on a',
      async act() {
        const file = `${cluster.folder}/changed.yaml`;
        await cluster.machines.a.write(file, manifests('one', 2, 'a').join('---\n'));
        plan = JSON.parse(await cluster.flotilla('plan', '-f', file, '-o', 'json'));
        await apply('one', 2, 'a');
      },
      async check(type: string) {
        const { shows, action, keeps } = TYPES[type];
        expect(await show(type, shows[0])).toContain(shows[1]);
        expect((await show(type, 'InvocationID')) === invocations.get(type)).toBe(keeps);
        expect(plan.changes.find(({ unit }) => unit === `one.${type}`).action).toBe(action);
      },
    },
    restart: { where: 'one.* on a', act: () => cluster.flotilla('restart', ...names, '--wait') },
    stop: { where: undefined, act: () => cluster.flotilla('stop', ...names, '--wait') },
    start: { where: 'one.* on a', act: () => cluster.flotilla('start', ...names, '--wait') },
    rename: { where: 'two.* on a', act: () => apply('two', 2, 'a') },
    move: { where: 'two.* on b', act: () => apply('two', 2, 'b') },
    delete: {
      where: undefined,
      async act() {
        await cluster.flotilla('delete', '--all');
        for (const host of Object.values(cluster.machines))
          await eventually(async () => expect(await leftovers(host)).toEqual([]));
      },
    },
  };

  describe.each(Object.keys(OPERATIONS))('%s', (name) => {
    const { act, where, check } = OPERATIONS[name];
    beforeAll(async () => void (await act()));

    test.each(ALL)('a %s', async (type) => {
      expect(await activeOf(type)).toEqual(where ? [where.replace('*', type)] : []);
      await check?.(type);
      // None of it has made a trigger fire.
      for (const host of Object.values(cluster.machines))
        expect(await host.activeUnits(`host@${type}.service`)).toEqual([]);
    });
  });
});
