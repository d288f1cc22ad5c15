import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sqliteStore } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { fleetMaterial } from '../support/fleet-material.ts';
import { call } from '../support/http.ts';
import { inNamespace } from '../support/network.ts';
import { run } from '../support/process.ts';
import { canRunHosts, hostOf, running } from '../support/scenario.ts';
import { FLOTILLA } from '../support/testhost.ts';
import { tool } from '../support/tools.ts';
import { useCluster } from '../support/use-cluster.ts';

const RECORDING = fleetMaterial('api-v1-recording.jsonl');

const announced = (address: string, port: number) => [
  ...['--address', address, '--health-listen', `${address}:${port}`],
  ...['--consul', '127.0.0.1:8500', '--consul-service', 'ships'],
];

describe.runIf(canRunHosts('consul', 'curl'))('a server and two hosts', () => {
  // The machines have the IDs, addresses and metadata of the recorded fleet cluster.
  const cluster = useCluster({
    store: sqliteStore,
    servers: 0,
    sharedNetwork: true,
    machines: {
      a: {
        metadata: { disk: 'ssd', region: 'r1' },
        flags: ['--machine-id', 'e26bc288ae084de3914f9c61e0529fb7', ...announced('127.0.0.1', 8082)],
      },
      b: {
        metadata: { disk: 'ssd', region: 'r2' },
        flags: ['--machine-id', '41ea7dd9d56d46999a27b18774f0455e', ...announced('127.0.0.2', 8082)],
      },
    },
  });
  const socketPath = () => join(cluster.folder, 'api.sock');
  const fleet = (method: string, path: string, body?: unknown, headers = {}) =>
    call(`http://domain-sock${path}`, { socketPath: socketPath(), method, body, headers });
  const curl = (url: string) => run(inNamespace(cluster.network.netns, ['curl', '-fsS', '--noproxy', '*', url]));

  let server;
  beforeAll(async () => {
    server = cluster.spawn([...FLOTILLA, 'server', '--listen', socketPath(), ...announced('127.0.0.1', 8081)]);
    cluster.servers.push({ process: server, port: cluster.network });
    await cluster.untilReady('a', 'b');
  });

  if (RECORDING) {
    test("answer fleetctl's recorded requests as fleet did", async () => {
      const text = readFileSync(RECORDING, 'utf8').replaceAll('"rack": "r7"', '"rack": "r8"');
      const exchanges = text
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
        .filter(({ method }) => method);
      expect(exchanges.length).toBeGreaterThan(100);
      for (const { method, path, contentType, body, ...recorded } of exchanges) {
        // The one difference: a plain string is accepted as a metadata value, and so sets the rack to r8.
        const { status, reply } = body?.[0]?.value === 'r8' ? { status: 204, reply: null } : recorded;
        const ask = () => fleet(method, path, body ?? undefined, contentType ? { 'content-type': contentType } : {});
        const title = `${method} ${path} ${JSON.stringify(body)}`;
        if (method !== 'GET' || !path.includes('/state')) {
          const atOnce = await ask();
          expect([atOnce.status, timeless(atOnce.json ?? null)], title).toEqual([status, timeless(reply)]);
        }
        if (method === 'GET') await eventually(async () => expect((await ask()).json, title).toEqual(settled(reply)));
      }
      const copies = await running(cluster, 'everywhere*', 'hello*', 'plain*');
      expect(copies.map(({ unit }) => unit)).toEqual(['everywhere.service', 'everywhere.service', 'hello@3.service']);
    });
  }

  test("run a unit that fleet's API was given, and report it there and in the metrics", async () => {
    const options = [
      { section: 'Service', name: 'ExecStart', value: "/bin/sh -c 'echo ahoy from %n; exec sleep infinity'" },
      { section: 'X-Fleet', name: 'MachineMetadata', value: 'region=r2' },
    ];
    const path = '/fleet/v1/units/talker.service';
    expect((await fleet('PUT', path, { desiredState: 'launched', options })).status).toBe(201);
    expect((await hostOf(cluster, 'talker.service')).name).toBe('b');
    await eventually(async () => expect((await fleet('GET', path)).json.currentState).toBe('launched'));
    expect((await fleet('GET', '/fleet/v1/state/talker.service')).json.systemdSubState).toBe('running');
    await eventually(async () => {
      expect(await curl('http://127.0.0.2:8082/metrics')).toMatch(/{scope="machine",state="ready"} [1-9]/);
      expect(await curl('http://127.0.0.1:8081/metrics')).toMatch(/flotilla_apply_to_ready_seconds_count [1-9]/);
    });
  });

  test("show that unit's journal on its host, and from elsewhere through ssh", async () => {
    const { b } = cluster.machines;
    const logs = [...FLOTILLA, 'logs', '--store', cluster.store.url];
    await eventually(async () => expect(await b.exec(...logs, 'talker')).toContain('ahoy from talker.service'));

    // Stands in for ssh, and for the shell that sshd would start.
    const bin = join(cluster.folder, 'bin');
    mkdirSync(bin);
    const ssh = `#!/bin/sh\n[ "$3" = 127.0.0.2 ] && exec ${b.inside(['sh', '-c']).join(' ')} "$4"\n`;
    writeFileSync(join(bin, 'ssh'), ssh, { mode: 0o755 });
    const follower = cluster.spawn(['env', `PATH=${bin}:${process.env.PATH}`, ...logs, '-f', 'talker.service']);
    const greetings = () => follower.stdout.split('ahoy').length - 1;
    await eventually(() => greetings() === 1);
    await b.systemctl('restart', 'talker.service');
    await eventually(() => greetings() >= 2);
    await follower.stop();

    const remote = async (...args: string[]) =>
      (await cluster.spawn(['env', `PATH=${bin}:${process.env.PATH}`, ...logs, ...args, 'talker']).ended).stdout;
    const last = `${await b.exec('journalctl', '--unit=talker', '--lines=1')}\n`;
    expect(await remote('--since=1h', '-n1')).toBe(last);
    expect((await remote('--since=1h')).split('ahoy').length - 1).toBe(greetings());
    expect(await b.exec(...logs, '--since=2999-01-01', '-n5', 'talker')).not.toContain('ahoy');
    writeFileSync(join(bin, 'ssh'), `#!/bin/sh\nprintf 'a\\033[2Jb\\rc\\n'`);
    expect(await remote()).toBe('a\\u001b[2Jb\\u000dc\n');
    expect(await cluster.attempt('logs', 'nosuch')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching('any machine'),
    });
  });

  test('appear in a Consul that starts late: passing, critical when killed, gone when stopped', async () => {
    const quiet = 'disable_update_check = true';
    cluster.spawn([tool('consul'), 'agent', '-dev', '-bind=127.0.0.1', '-node=test', '-hcl', quiet]);
    const consulShows = (expected: string[]) =>
      eventually(async () => {
        const entries = JSON.parse(await curl('http://127.0.0.1:8500/v1/health/service/ships'));
        const lines = entries.map(({ Service, Checks }) => {
          const { Status } = Checks.find(({ ServiceID }) => ServiceID === Service.ID);
          return `${Service.Tags} ${Service.Address}:${Service.Port} ${Status}`;
        });
        expect(lines.sort()).toEqual(expected);
      });
    const before = await running(cluster, 'talker*');
    await consulShows([
      'agent 127.0.0.1:8082 passing',
      'agent 127.0.0.2:8082 passing',
      'server 127.0.0.1:8081 passing',
    ]);
    await cluster.machines.b.killAgent();
    await cluster.machines.a.stopAgent();
    await server.stop();
    await consulShows(['agent 127.0.0.2:8082 critical']);
    expect(await running(cluster, 'talker*')).toEqual(before);
  });
});

/** A reply without its wording, and without what changes while the cluster catches up. */
function timeless(reply: unknown) {
  const varying = ['message', 'currentState', 'machineID'];
  return JSON.parse(JSON.stringify(reply, (key, value) => (varying.includes(key) ? undefined : value)));
}

/** What fleet would have answered once it had caught up, whichever machine it chose. */
function settled(reply) {
  if (reply.error) return { error: { code: reply.error.code, message: expect.any(String) } };
  // A unit that a list shows without a machine has none that it could take.
  if (reply.units) return { units: reply.units.map((unit) => (unit.machineID ? settled(unit) : unit)) };
  if (reply.states) return { states: reply.states.map(settled) };
  if (!reply.name || reply.name === 'everywhere.service') return reply;
  const machineID = reply.desiredState === 'inactive' ? undefined : expect.stringMatching(/^(e26bc288|41ea7dd9)/);
  return { ...reply, currentState: reply.desiredState, machineID };
}
