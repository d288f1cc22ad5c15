import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { type Cluster, etcdStore, sqliteStore, unitManifest } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { kubernetesStore } from '../support/kube-cluster.ts';
import { FIRST_PORT, HTTP_SERVER, PollingClient } from '../support/polling-client.ts';
import { canRunHosts, recordStart, running, service, starts, template, versionsOf } from '../support/scenario.ts';
import { REPO_ROOT } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';

const MANUAL = readFileSync(join(REPO_ROOT, 'docs/recovery.md'), 'utf8');

function commandsUnder(heading: string): string[] {
  const section = MANUAL.split(/^## /m).find((each) => each.startsWith(`${heading}\n`));
  return [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands);
}

const [BACK_UP] = commandsUnder('Back up');
const [APPLY, LOOK, ACCEPT] = commandsUnder('A lost store');

const file = ({ folder }: Cluster, name = 'store.db') => join(folder, name);

const STORES = [
  {
    name: 'SQLite',
    needs: [],
    start: sqliteStore,
    snapshot: (cluster) => {
      const database = new Database(file(cluster));
      database.exec(`PRAGMA busy_timeout = 30000; VACUUM INTO '${file(cluster, 'snapshot.db')}'`);
      database.close();
    },
    restore: (cluster) => renameSync(file(cluster, 'snapshot.db'), file(cluster)),
    wipe: (cluster) => rmSync(file(cluster)),
  },
  {
    name: 'etcd',
    needs: ['etcd'],
    start: etcdStore(),
    snapshot: ({ store }) => store.snapshot(),
    restore: ({ store }, snapshot) => store.restore(snapshot),
    wipe: ({ store }) => store.wipe(),
  },
  {
    name: 'Kubernetes',
    needs: ['etcd', 'kube-apiserver', 'kubectl'],
    start: kubernetesStore,
    snapshot: ({ store }) => store.api.etcd.snapshot(),
    restore: async ({ store: { api } }, snapshot) => {
      await api.kill();
      await api.etcd.restore(snapshot);
      await api.start();
    },
    wipe: async ({ store: { api } }) => {
      await api.admin.run('delete', 'crd', '--all');
      await api.install();
    },
    expectShown: async ({ store: { api } }) => {
      expect(await api.admin.run('get', 'machines')).toMatch(/HELD.*\na +True +Heartbeating +True /);
      expect(await api.admin.run('events', '--for=machine/a')).toMatch(/Warning +Held .*accept-store/);
    },
  },
];

for (const store of STORES) {
  describe.runIf(canRunHosts('flock', ...store.needs))(`the manual's backup and restore, on ${store.name}`, () => {
    // On Kubernetes the agents have the administrator's rights here; test/kubernetes confines them.
    const start = async (site) => {
      const started = await store.start(site);
      return started.api ? { ...started, env: { KUBECONFIG: started.api.admin.kubeconfig } } : started;
    };
    const cluster = useCluster({ store: start, ttlSeconds: 6, machines: { a: {}, b: {} } });

    async function follow(commands: string): Promise<string> {
      mkdirSync(file(cluster, 'bin'), { recursive: true });
      writeFileSync(file(cluster, 'bin/flotilla'), `#!/bin/sh\nexec ${cluster.program.join(' ')} "$@"\n`, {
        mode: 0o755,
      });
      const shell = cluster.spawn(['sh', '-ec', `cd ${cluster.folder}; PATH=$PWD/bin:$PATH\n${commands}`]);
      expect((await shell.ended).code, shell.stderr).toBe(0);
      return shell.stdout;
    }

    async function recover(expected: RegExp): Promise<void> {
      await follow(APPLY);
      await eventually(async () => {
        const shown = await follow(LOOK);
        expect(shown.match(/Ready,Holding/g)).toHaveLength(2);
        expect(shown.match(/accepting .*/g).join('\n')).toMatch(expected);
        await store.expectShown?.(cluster);
      });
      await follow(ACCEPT);
      await eventually(async () => expect(await cluster.flotilla('get', 'machines')).not.toContain('Holding'));
      await cluster.wait('web', 'db', 'setup');
    }

    const web = (version: string) =>
      template('web', {
        replicas: 4,
        update: { maxUnavailable: 1, minReadySeconds: 0 },
        content: [
          '[Service]\nType=notify\nNotifyAccess=all',
          `ExecStartPre=/bin/sh -c '${recordStart(cluster, version)}'`,
          `ExecStart=${process.execPath} ${file(cluster, 'server.cjs')} ${FIRST_PORT} %i ${version}`,
        ].join('\n'),
      });

    /** A second copy finds the lock taken, and records that. */
    const exclusive = (name: string, onMachineLoss: 'wait' | 'fence') =>
      unitManifest(name, {
        onMachineLoss,
        content: `[Service]\nExecStart=/bin/sh -c 'flock -n -E 9 ${file(cluster, name)} sleep infinity; [ $$? != 9 ] || ${recordStart(cluster, 'twice')}'\n`,
      });

    test('a snapshot and an empty store each cost no more than maxUnavailable, and start nothing twice', async () => {
      writeFileSync(file(cluster, 'server.cjs'), HTTP_SERVER);
      await cluster.apply(web('v1'));
      await cluster.wait('web');
      const snapshot = await store.snapshot(cluster);

      // What follows is in no snapshot. The two pinned Units make the other machine the emptier one.
      const job = `[Service]\nType=oneshot\nExecStart=/bin/sh -c '${recordStart(cluster)}'\n`;
      await cluster.apply(
        web('v2'),
        exclusive('db', 'wait'),
        exclusive('lock', 'fence'),
        unitManifest('setup', { content: job }),
      );
      await cluster.wait('--all');
      const [{ machine: machineID }] = await running(cluster, 'db.*');
      await cluster.apply(
        ...['p1', 'p2'].map((name) => unitManifest(name, { placement: { machineID }, content: service(cluster) })),
      );
      await cluster.wait('--all');
      await follow(BACK_UP);
      const client = new PollingClient(cluster, 4);
      await eventually(() => expect(client.latest).toEqual(['v2', 'v2', 'v2', 'v2']));
      client.forget();
      const processes = () => running(cluster, 'web@*', 'db.*', 'p?.*');
      const before = await processes();
      expect(before).toHaveLength(7);

      await store.restore(cluster, snapshot);
      await recover(/^accepting stops and changes nothing\naccepting stops and changes nothing$/);
      expect([await processes(), client.fewestAnswers]).toEqual([before, 4]);

      // The backup is now out of date, so the next recovery has to roll every replica back.
      await cluster.apply(web('v3'), unitManifest('extra', { content: service(cluster) }));
      await cluster.wait('web', 'extra');
      await store.wipe(cluster);
      await recover(/^(?=.*stops extra.service)(?=.*web@1)(?=.*web@4).*changes web@/s);
      await eventually(() => expect(client.latest).toEqual(['v2', 'v2', 'v2', 'v2']));
      await eventually(async () => expect(await running(cluster, 'extra*')).toEqual([]));
      expect(client.fewestAnswers).toBe(3);
      expect(await running(cluster, 'db.*', 'p?.*')).toEqual(before.filter(({ unit }) => !unit.startsWith('web')));
      expect(versionsOf(cluster, 'web').join()).toBe(
        ['v1', 'v2', 'v3', 'v2'].flatMap((each) => Array(4).fill(each)).join(),
      );
      expect([starts(cluster, 'setup').length, starts(cluster).filter(({ version }) => version === 'twice')]).toEqual([
        1,
        [],
      ]);
    }, 300_000);
  });
}
