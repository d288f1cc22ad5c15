import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_TTL_SECONDS } from '../../src/crd/lease.ts';
import { PROBE_DEFAULTS } from '../../src/crd/probe.ts';
import { draft } from '../../src/crd/resource.ts';
import { UnitKind } from '../../src/crd/unit.ts';
import { Cluster, sqliteStore } from '../../test/support/cluster.ts';
import { AGENT_UNIT } from '../../test/support/cluster-machine.ts';
import { tool } from '../../test/support/tools.ts';
import { connect, never } from '../history.ts';
import { loopback } from '../isolation.ts';
import { http, sum, timed } from '../measure.ts';
import { atLeast, atMost, heading, line, profile } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { profiled, withCleanup } from '../systems/system.ts';

/** Answers each request with the number of probes that it has had. Perl has no timers, so it is free while idle. */
const SERVER = String.raw`
use IO::Socket::INET;
my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 8, ReuseAddr => 1) or die $!;
my $probes = 0;
$/ = "\r\n\r\n";
while (accept(my $client, $listener)) {
  $probes++ if <$client> =~ /flotilla-probe/;
  syswrite $client, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: " . length($probes) . "\r\n\r\n$probes";
}
`;

/** Two hosts with the same units, measured over the same time, so that the machine's drift reaches both. */
const FIRST_PORTS = { probed: 10_000, plain: 11_000 };
const PERIOD_MS = PROBE_DEFAULTS.periodSeconds * 1000;

export async function probes(sizes: Sizes): Promise<void> {
  for (const inPod of [false, true]) await measure(sizes, inPod);
}

function measure({ probes: { units, settleSeconds, seconds } }: Sizes, inPod: boolean): Promise<void> {
  return withCleanup(async (defer) => {
    // An agent in an empty network namespace can still reach a file.
    const cluster = new Cluster({
      store: sqliteStore,
      machines: {},
      ttlSeconds: DEFAULT_TTL_SECONDS,
      network: loopback(),
      sharedNetwork: true,
    });
    defer(() => cluster.stop());
    await cluster.start();
    for (const name of Object.keys(FIRST_PORTS)) {
      const host = await cluster.addHost(name, { metadata: { role: name } });
      await host.write(`/etc/systemd/system/${AGENT_UNIT}.d/pod.conf`, `[Service]\nPrivateNetwork=${inPod}\n`);
      await host.systemctl('daemon-reload');
      await host.startAgent();
    }
    await cluster.untilReady(...Object.keys(FIRST_PORTS));
    const store = await connect(cluster.store);
    defer(() => store.close());
    const script = join(cluster.folder, 'server.pl');
    writeFileSync(script, SERVER);

    const names: string[] = [];
    for (let index = 0; index < units; index++) {
      for (const [role, first] of Object.entries(FIRST_PORTS)) {
        const port = first + index;
        const service = `[Service]\nSlice=servers.slice\nExecStart=${tool('perl')} ${script} ${port}\n`;
        const content = `${service}[X-Fleet]\nMachineMetadata=role=${role}\n`;
        const probe = role === 'probed' && { readinessProbe: { httpGet: { port } } };
        names.push(`web-${port}`);
        await store.create(draft(UnitKind, { name: `web-${port}` }, { content, ...probe }), never);
      }
      // The worst case: units that start together are probed together, which shares the cost of waking up.
      await sleep(PERIOD_MS / units);
    }
    await cluster.wait(...names);
    await sleep(settleSeconds * 1000);

    const counts = (first: number) =>
      Promise.all(Array.from({ length: units }, async (_, index) => Number(await http(first + index, 'GET', '/'))));
    const before = await counts(FIRST_PORTS.probed);
    const window = timed(() => sleep(seconds * 1000));
    const cpuOf = (name: string) =>
      profiled({ control: {}, workers: [cluster.machines[name]] }, () => window, { servers: 'servers.slice' });
    const [[elapsed, probed], [, plain]] = await Promise.all([cpuOf('probed'), cpuOf('plain')]);
    const arrived = (await counts(FIRST_PORTS.probed)).map((count, index) => count - before[index]);
    const proxies = (await cluster.machines.probed.activeUnits('*proxy-*.service')).length;
    if (proxies !== (inPod ? units : 0)) throw new Error(`the probes took the other way: ${proxies} proxies run`);
    if (sum(await counts(FIRST_PORTS.plain)) > 0) throw new Error('the units without probes were probed');

    const percent = (cpuMs: Record<string, number>) => (100 * sum(Object.values(cpuMs))) / elapsed;
    const added = Object.fromEntries(Object.entries(probed).map(([name, ms]) => [name, ms - plain[name]]));
    const where = inPod ? 'in a network namespace of its own' : "on the host's network";
    heading('probes', `${units} HTTP probes for ${seconds} s, the agent ${where}`);
    line('probes that arrived', sum(arrived), '', `of ${(units * seconds * 1000) / PERIOD_MS} due`);
    // One may fall on the edge of the window.
    atLeast('at the server that had fewest', Math.min(...arrived), '', (seconds * 1000) / PERIOD_MS - 1);
    line('CPU of the host with probes', percent(probed), '%');
    line('CPU of the host without', percent(plain), '%');
    atMost("the probes' cost, with the servers' answers", percent(added), '%', 3);
    profile('added by the probes', added);
  });
}
