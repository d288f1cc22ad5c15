/** Changes to services that have clients. */
import { describe, expect, test } from 'vitest';
import { etcdStore } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { answering, unit } from '../support/one-host.ts';
import { canRunHosts, untilUnit } from '../support/scenario.ts';
import { hostTool } from '../support/testhost.ts';
import { useCluster } from '../support/use-cluster.ts';

/** Asks each address in turn, without a pause, and prints each answer or error. */
const CLIENT = `
const ask = (host) => new Promise((resolve) => require('node:http')
  .get({ host, port: 8080, agent: false }, (response) => response.on('data', resolve)).on('error', resolve));
(async () => {
  for (let count = 0; count < 100000; count++) {
    for (const host of process.argv.slice(1)) console.log(String(await ask(host)));
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
})();
`;

describe.runIf(canRunHosts('etcd', 'nginx', 'python3'))('under requests', () => {
  const cluster = useCluster({ store: etcdStore(), machines: { a: {}, b: {}, c: {} } });
  const hosts = () => Object.values(cluster.machines);

  test('nginx takes a new configuration with the same master, and loses no request', async () => {
    const command = `${hostTool('nginx')} -c %S/flotilla/files/%n/nginx.conf`;
    const content = `[Service]\nType=forking\nPIDFile=/run/nginx.pid\nExecStartPre=/bin/mkdir -p /var/lib/nginx /var/log/nginx\nExecStart=${command}\nExecReload=${command} -s reload\nExecStop=${command} -s quit\n`;
    const nginx = (directive: string) =>
      unit('web.service', content, {
        placement: { global: true },
        update: { reload: true },
        files: {
          'nginx.conf': `pid /run/nginx.pid; error_log stderr; events {} http { access_log off; server { listen 8080; ${directive}; } }`,
        },
      });
    const masters = () => Promise.all(hosts().map((host) => host.pid('web.service')));
    await cluster.apply(nginx('return 200 one'));
    await cluster.wait('web');
    const before = await masters();
    const client = cluster.spawn([process.execPath, '-e', CLIENT, ...hosts().map(({ port }) => port.address)]);
    const answers = () => client.stdout.split('\n').slice(0, -1);
    const allAnswer = (word: string) => eventually(() => expect(answers().slice(-30)).toEqual(Array(30).fill(word)));
    await allAnswer('one');

    await cluster.apply(nginx('return 200 two'));
    await cluster.wait('web');
    await allAnswer('two');

    await cluster.apply(nginx('retrun 200 three'));
    await untilUnit(cluster, 'web', /^False RolloutFailed.*reload failed/);
    const files = await Promise.all(hosts().map((host) => host.read('/var/lib/flotilla/files/web.service/nginx.conf')));
    expect(files.filter((text) => text.includes('retrun'))).toHaveLength(1);

    await cluster.apply(nginx('return 200 three'));
    await cluster.wait('web');
    await cluster.flotilla('reload', 'web', '--wait');
    await allAnswer('three');
    await client.stop();
    expect(new Set(answers())).toEqual(new Set(['one', 'two', 'three']));
    expect(await masters()).toEqual(before);
  });

  test('a broken socket-activated service reaches one machine', async () => {
    const global = { placement: { global: true } };
    const service = (content: string) =>
      unit('echo.service', content, { ...global, desiredState: 'loaded', update: { minReadySeconds: 2 } });
    const ask = async (host) =>
      (await host.attempt('timeout', '5', 'bash', '-c', 'cat </dev/tcp/127.0.0.1/7001')).stdout;
    const answers = async () => (await Promise.all(hosts().map(ask))).sort();
    await cluster.apply(
      unit('echo.socket', '[Socket]\nListenStream=127.0.0.1:7001\n', global),
      service(answering('one')),
    );
    await cluster.wait('echo.socket', 'echo');
    expect(await answers()).toEqual(['one', 'one', 'one']);

    await cluster.apply(service('[Service]\nExecStart=/bin/false\n'));
    await untilUnit(cluster, 'echo', /^False RolloutFailed/);
    expect(await answers()).toEqual(['', 'one', 'one']);

    // The client has driven the service to its start limit, and so failed the socket too.
    await cluster.apply(service(answering('two')));
    await cluster.wait('echo');
    await eventually(async () => expect(await answers()).toEqual(['two', 'two', 'two']));
  });
});
