// `npm run bench -- [--small] [ROW…]`. docs/performance.md explains the rows.

import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { requires } from '../test/support/tools.ts';
import { isolated, rerunIsolated } from './isolation.ts';
import { artifact } from './rows/artifact.ts';
import { busyFailover } from './rows/busy-failover.ts';
import { commandLine } from './rows/command-line.ts';
import { denseHost } from './rows/dense-host.ts';
import { kubernetesScale } from './rows/kubernetes-scale.ts';
import { malformed } from './rows/malformed.ts';
import { otherStores, PEER_ROWS, peers } from './rows/peers.ts';
import { plan, planner, shapes } from './rows/plan.ts';
import { probes } from './rows/probes.ts';
import { AGENT_ROWS, SCALE_ROWS, scale, withAgents } from './rows/scale.ts';
import { throughServer } from './rows/server.ts';
import { smallChanges } from './rows/small-changes.ts';
import { FULL, type Sizes, SMALL } from './sizes.ts';

/** Rows that share a cluster are measured by one benchmark. */
interface Benchmark {
  readonly rows: readonly string[];
  readonly needs: readonly string[];
  run(sizes: Sizes, rows: ReadonlySet<string>): Promise<void>;
}

const ETCD = ['root', 'etcd', 'etcdctl'];
const HOSTS = [...ETCD, 'systemd'];
const KUBERNETES = ['kube-apiserver', 'kubectl'];

const BENCHMARKS: readonly Benchmark[] = [
  { rows: ['cli'], needs: [], run: commandLine },
  { rows: ['plan'], needs: [], run: plan },
  { rows: ['shapes'], needs: [], run: shapes },
  { rows: ['planner'], needs: [], run: planner },
  { rows: ['malformed'], needs: [], run: malformed },
  { rows: PEER_ROWS, needs: [...HOSTS, 'nomad'], run: peers },
  { rows: ['stores'], needs: [...HOSTS, ...KUBERNETES], run: otherStores },
  { rows: ['busy'], needs: HOSTS, run: busyFailover },
  { rows: ['dense'], needs: HOSTS, run: denseHost },
  { rows: ['probes'], needs: ['root', 'systemd', 'perl'], run: probes },
  { rows: ['artifact'], needs: [...HOSTS, 'python3'], run: artifact },
  { rows: AGENT_ROWS, needs: ETCD, run: withAgents },
  { rows: SCALE_ROWS, needs: ETCD, run: scale },
  { rows: ['changes'], needs: ETCD, run: smallChanges },
  { rows: ['server'], needs: HOSTS, run: throughServer },
  { rows: ['kubernetes'], needs: [...ETCD, ...KUBERNETES], run: kubernetesScale },
];

// Node reads these certificates at every start, which would pad the baseline of each start-up time.
delete process.env.NODE_EXTRA_CA_CERTS;

const { values, positionals } = parseArgs({ options: { small: { type: 'boolean' } }, allowPositionals: true });
const known = BENCHMARKS.flatMap(({ rows }) => rows);
const unknown = positionals.find((row) => !known.includes(row));
if (unknown !== undefined) {
  console.error(`no row is called ${JSON.stringify(unknown)}; choose from ${known.join(', ')}`);
  process.exit(2);
}
const rows = new Set(positionals.length > 0 ? positionals : known);
const chosen = BENCHMARKS.filter((benchmark) => benchmark.rows.some((row) => rows.has(row)));
const needs = new Set(chosen.flatMap((benchmark) => benchmark.needs));
if (!requires(...needs)) process.exit(1);
if (needs.has('root') && !isolated()) process.exit(await rerunIsolated());

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${cpus().length} × ${cpus()[0]?.model}, ${memory}, Node ${process.version}`);
if (values.small) console.log('Small sizes: this checks the benchmarks, and the targets do not apply.');
for (const benchmark of chosen) {
  await benchmark.run(values.small ? SMALL : FULL, rows).catch((error) => {
    console.error(`${benchmark.rows.join(', ')} failed:`, error);
    process.exitCode = 1;
  });
}
process.exit();
