/** Artifacts, secrets and ports on a real host, where they go wrong. The embedded store serves. */
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { UnitSpec } from '../../src/crd/unit.ts';
import { ageKey } from '../support/age.ts';
import { sqliteStore } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { leaksIn } from '../support/leaks.ts';
import { inNamespace } from '../support/network.ts';
import { SLEEP, unit } from '../support/one-host.ts';
import { run } from '../support/process.ts';
import { canRunHosts, linesOf, unitStatus, untilUnit } from '../support/scenario.ts';
import { tool } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';
import { startVault } from '../support/vault.ts';

const TOKEN = 'download-token-4711';
/** Serves a folder to those who have the token. A name with "cut" in it gets half of its bytes. */
const FILE_SERVER = `require('node:http').createServer(({ url, headers }, response) => {
  if (headers.authorization !== 'Bearer ${TOKEN}') return response.writeHead(401).end();
  const bytes = require('node:fs').readFileSync(process.argv[1] + url);
  response.writeHead(200, { 'content-length': bytes.length });
  url.includes('cut') ? response.write(bytes.subarray(0, 5), () => response.destroy()) : response.end(bytes);
}).listen(8000)`;

describe.runIf(canRunHosts('age', 'vault', 'consul', 'promtool', 'python3', 'curl'))('supplies', () => {
  const cluster = useCluster({
    store: sqliteStore,
    servers: 0,
    sharedNetwork: true,
    machines: { a: { flags: ['--consul', '127.0.0.1:8500', '--health-listen', '127.0.0.1:8082'] } },
  });
  const host = () => cluster.machines.a;
  const until = <T>(check: () => T | Promise<T>) => eventually(check, { intervalMs: 300 });
  const curl = (url: string) => run(inNamespace(cluster.network.netns, ['curl', '-fsS', '--noproxy', '*', url]));
  const endpointOf = (name: string) => cluster.flotilla('get', 'endpoints', name, '-o', 'name');
  let key: ReturnType<typeof ageKey>;
  let vault: Awaited<ReturnType<typeof startVault>>;

  beforeAll(async () => {
    key = ageKey(cluster.folder);
    vault = await startVault(8200, cluster.network.netns);
    mkdirSync(join(cluster.folder, 'files'));
    writeFileSync(join(cluster.folder, 'token'), 'root\n');
    cluster.spawn([process.execPath, '-e', FILE_SERVER, join(cluster.folder, 'files')]);
    const sources = [
      '--age-identity',
      key.file,
      '--vault-addr',
      vault.url,
      '--vault-token-file',
      join(cluster.folder, 'token'),
    ];
    await cluster.addServer([...sources, '--listen', '127.0.0.1:8080', '--insecure-no-auth']);
    await cluster.untilReady('a');
  });
  afterAll(() => vault?.process.stop('SIGKILL'));

  describe.concurrent('side by side', () => {
    test('a bad download leaves the old revision running, and says why', async () => {
      const token = { age: key.encrypt(`${TOKEN}\n`) };
      const app = (name: string, bytes: string | Buffer, more = {}) => {
        writeFileSync(join(cluster.folder, 'files', name), bytes);
        const sha256 = createHash('sha256').update(bytes).digest('hex');
        const headers = [{ name: 'Authorization', value: 'Bearer', secret: 'token' }];
        return unit('app.service', '[Service]\nUser=nobody\nExecStart=%S/flotilla/artifacts/%n/app\n', {
          secrets: { token },
          artifacts: { app: { url: `http://127.0.0.1:8000/${name}`, sha256, headers, ...more } },
        });
      };
      const program = (seconds: number) => `#!/bin/sh\nexec sleep ${seconds}\n`;
      const folder = '/var/lib/flotilla/artifacts';
      await host().sh(`mkdir -p ${folder} && mount -t tmpfs -o size=70m,mode=700 tmpfs ${folder}`);
      await cluster.apply(app('one', program(1001)));
      await cluster.wait('app');
      const pid = await host().pid('app');

      for (const [manifest, cause] of [
        [
          app('two', program(1002), { sha256: '0'.repeat(64) }),
          /RolloutFailed.*the artifact app: its SHA-256 is \w+, not 0+$/,
        ],
        [app('cut', program(1003)), /cannot fetch the artifact app: the connection was cut/],
        [app('three', program(1004), { headers: [] }), /RolloutFailed.*answered 401/],
        [app('large', Buffer.alloc(10 * 2 ** 20)), /cannot fetch the artifact app: the disk is too full/],
      ] as const) {
        await cluster.apply(manifest);
        await untilUnit(cluster, 'app', cause);
        expect(await host().pid('app')).toBe(pid);
      }

      await cluster.apply(app('four', program(1005)));
      await cluster.wait('app');
      await until(async () =>
        expect(await host().exec('ps', '-o', 'user=,args=', `${await host().pid('app')}`)).toMatch(
          /^nobody +sleep 1005$/,
        ),
      );
      expect(await host().sh(`ls ${folder}/.cache | wc -l`)).toBe('2');
      await cluster.flotilla('delete', 'app');
      await until(async () => expect(await host().sh(`ls ${folder}; ls ${folder}/.cache`)).toBe(''));
    });

    test.each(['User=nobody', 'DynamicUser=yes'])(
      'a unit with %s gets every byte of a secret, and text in env',
      async (user) => {
        const name = user.startsWith('User') ? 'plain' : 'dyn\\x2damic';
        const binary = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
        const text = ' "two" $HOME `id` \\n %n # \'\nlines\\\n é; ';
        const secrets = {
          'tls.key': { age: key.encrypt(binary) },
          word: { age: key.encrypt(`${text}\n`), env: 'WORD' },
        };
        await cluster.apply(unit(`${name}.service`, `${SLEEP}${user}\n`, { secrets }));
        await cluster.wait(`${name}.service`);
        const pid = await host().pid(name);
        const environ = await until(async () => {
          const variables = (await host().read(`/proc/${pid}/environ`)).split('\0');
          expect(variables).toContain(`WORD=${text}`);
          return variables;
        });
        const folder = environ.find((each) => each.startsWith('CREDENTIALS_DIRECTORY=')).split('=')[1];
        const asUnit = [
          'nsenter',
          `--target=${pid}`,
          '--mount',
          `--setuid=${await host().exec('stat', '-c', '%u', `/proc/${pid}`)}`,
        ];
        expect(await host().exec(...asUnit, 'base64', '-w0', `${folder}/tls.key`)).toBe(binary.toString('base64'));
        expect((await host().attempt(...asUnit, 'ls', '/run/flotilla/secrets')).stderr).toContain('Permission denied');
      },
    );

    test('a secret that is missing is waited for; a new value restarts the replicas in turn, and the same value none', async () => {
      const log = join(cluster.folder, 'rotations');
      const note = (word: string) => `/bin/sh -c 'echo ${word} %i $(cat $CREDENTIALS_DIRECTORY/key) >>${log}'`;
      const secrets = { key: { vault: { path: 'secret/api', key: 'key' } } };
      const content = `${SLEEP}ExecStartPre=${note('start')}\nExecStopPost=/bin/sh -c 'echo stop %i >>${log}'\n`;
      await cluster.apply(unit('api@.service', content, { replicas: 2, secrets }));
      await untilUnit(
        cluster,
        'api@.service',
        /WaitingForSecret.*the secret key \(Vault's secret\/api\): Vault has no such path/,
      );
      expect(linesOf(log)).toEqual([]);

      await vault.put('secret/api', { key: 'first-value-of-the-key' });
      await cluster.wait('api@.service');
      await vault.put('secret/api', { key: 'second-value-of-the-key' });
      await until(() => expect(linesOf(log)).toHaveLength(6));
      expect(
        linesOf(log)
          .slice(2)
          .map((words) => words.join(' ')),
      ).toEqual(['stop 1', 'start 1 second-value-of-the-key', 'stop 2', 'start 2 second-value-of-the-key']);

      const versions = async () =>
        (await cluster.get('assignments')).flatMap(({ spec, status }) =>
          spec.unitName.startsWith('api@') ? status.secretsVersion : [],
        );
      await cluster.wait('api@.service');
      const before = await versions();
      await vault.put('secret/api', { key: 'second-value-of-the-key', other: 'field' });
      await until(async () => expect((await versions()).filter((each) => before.includes(each))).toEqual([]));
      await cluster.wait('api@.service');
      expect(linesOf(log)).toHaveLength(6);
    });

    test('a chosen port that the host has taken is replaced, and Consul and Prometheus follow', async () => {
      cluster.spawn([
        tool('consul'),
        'agent',
        '-dev',
        '-bind=127.0.0.1',
        '-node=test',
        '-hcl',
        'disable_update_check = true ports { dns = -1 }',
      ]);
      const registered = async () =>
        JSON.parse(await curl('http://127.0.0.1:8500/v1/health/service/site?passing')).map(
          ({ Service }) => `${Service.Tags} ${Service.Address}:${Service.Port}`,
        );
      const spec: Partial<UnitSpec> = {
        ports: [{ name: 'http' }],
        readinessProbe: { tcpSocket: { port: 'http' } },
        update: { shutdownDelaySeconds: 0 },
      };
      await cluster.apply(
        unit('site.service', '[Service]\nExecStart=python3 -m http.server -d /etc $PORT_HTTP\n', spec),
      );
      await cluster.wait('site');
      const first = await endpointOf('site');
      await until(async () => expect(await registered()).toEqual([`http ${first}`]));
      await cluster.flotilla('restart', 'site');
      await cluster.wait('site');
      expect(await endpointOf('site')).toBe(first);

      await cluster.flotilla('stop', 'site');
      await until(async () => expect(await registered()).toEqual([]));
      await host().exec('systemd-run', 'python3', '-m', 'http.server', '-d', '/var/empty', first.split(':')[1]);
      await until(async () => expect(await curl(`http://${first}/testhost`).catch(String)).toContain('404'));
      await cluster.flotilla('start', 'site');
      await cluster.wait('site');
      const second = await endpointOf('site');
      expect(second).not.toBe(first);
      expect(await curl(`http://${second}/testhost`)).toBe(host().hostname);
      await until(async () => expect(await registered()).toEqual([`http ${second}`]));

      const config = join(cluster.folder, 'prometheus.yaml');
      const discovery = [{ url: 'http://127.0.0.1:8080/discovery/prometheus?unit=site&port=http' }];
      writeFileSync(config, JSON.stringify({ scrape_configs: [{ job_name: 'site', http_sd_configs: discovery }] }));
      const check = [tool('promtool'), 'check', 'service-discovery', '--timeout=3s', config, 'site'];
      const targets = await until(async () => {
        const found = JSON.parse(await run(inNamespace(cluster.network.netns, check)));
        return found.length > 0 && found;
      });
      expect(targets).toMatchObject([{ discoveredLabels: { __address__: second, __meta_flotilla_machine: 'a' } }]);
    });
  });

  test('with Vault down, nothing stops, and a persistent unit has its secret at a boot without its agent', async () => {
    await vault.put('secret/disk', { key: 'the-key-of-the-disk' });
    const content = `${SLEEP}ExecStartPre=/bin/sh -c 'cat $CREDENTIALS_DIRECTORY/key >/run/seen'\n`;
    const secrets = { key: { vault: { path: 'secret/disk', key: 'key' } } };
    await cluster.apply(unit('disk.service', content, { persistent: true, onMachineLoss: 'wait', secrets }));
    await cluster.wait('disk');
    const pid = await host().pid('disk');
    await vault.process.stop('SIGKILL');
    await until(async () =>
      expect((await unitStatus(cluster, 'disk')).warnings).toEqual([
        expect.stringMatching(/cannot reach Vault.*its last value is used/),
      ]),
    );
    expect(await host().pid('disk')).toBe(pid);

    await host().systemctl('disable', 'flotilla-agent');
    await host().powerOff();
    await host().powerOn();
    await until(async () => expect(await host().read('/run/seen')).toBe('the-key-of-the-disk'));
    await host().startAgent();
    await until(async () => expect(await host().activeUnits('api@*')).toHaveLength(2));

    const texts = { store: readFileSync(cluster.store.url.replace('sqlite:', '')), logs: cluster.logs(10_000) };
    expect(leaksIn(texts, [TOKEN, 'first-value-of-the-key', 'second-value-of-the-key', 'the-key-of-the-disk'])).toEqual(
      [],
    );
  });
});
