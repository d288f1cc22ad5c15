import { join } from 'node:path';
import { HEARTBEAT } from '../../src/crd/annotations.ts';
import { DEFAULT_TTL_SECONDS, machineLeaseName } from '../../src/crd/lease.ts';
import { etcdStore, unitManifest } from '../../test/support/cluster.ts';
import { AGENT_UNIT } from '../../test/support/cluster-machine.ts';
import { eventually } from '../../test/support/eventually.ts';
import { freePort } from '../../test/support/ports.ts';
import { run } from '../../test/support/process.ts';
import { tool } from '../../test/support/tools.ts';
import { never } from '../history.ts';
import { http, mebibytes, timed } from '../measure.ts';
import { atMost, heading, line } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { startFlotilla } from '../systems/flotilla.ts';
import { withCleanup } from '../systems/system.ts';

/** An agent renews three times in a TTL.  */
const RENEWAL_SECONDS = DEFAULT_TTL_SECONDS / 3;

export async function artifact(sizes: Sizes): Promise<void> {
  for (const unpack of [false, true]) await measure(sizes, unpack);
}

function measure({ artifactMiB }: Sizes, unpack: boolean): Promise<void> {
  return withCleanup(async (defer) => {
    const { cluster, store } = await startFlotilla(defer, etcdStore(), 1);
    const [host] = Object.values(cluster.machines);
    // A test host's own disk is memory.
    await host.sh(
      `mkdir -p ${cluster.folder}/disk /var/lib/flotilla/artifacts; mount --bind ${cluster.folder}/disk /var/lib/flotilla/artifacts`,
    );
    const file = unpack ? 'big.tar.gz' : 'big';
    const pack = unpack ? `tar -c big | gzip -1 >${file};` : '';
    const sum = await run(['sh', '-ec', `head -c ${artifactMiB}M /dev/urandom >big; ${pack} sha256sum ${file}`], {
      cwd: cluster.folder,
    });
    const port = await freePort();
    cluster.spawn([tool('python3'), '-m', 'http.server', '-b', '127.0.0.1', '-d', cluster.folder, String(port)]);
    await eventually(() => http(port, 'HEAD', join('/', file)));

    const pid = await host.pid(AGENT_UNIT);
    const memory = async (field: 'VmRSS' | 'VmHWM') => mebibytes(await host.read(`/proc/${pid}/status`), field);
    const before = await memory('VmRSS');
    await host.sh(`echo 5 >/proc/${pid}/clear_refs`);
    const renewals = new Map<string, number>();
    const noteRenewal = async () => {
      const { metadata, spec } = await store.get('Lease', machineLeaseName(host.name), never);
      renewals.set(metadata.annotations[HEARTBEAT], Date.parse(spec.renewTime));
    };
    const watch = setInterval(() => noteRenewal().catch(() => {}), 250);
    defer(async () => clearInterval(watch));
    await noteRenewal();

    const artifacts = { big: { url: `http://127.0.0.1:${port}/${file}`, sha256: sum.slice(0, 64), unpack } };
    const ms = await timed(async () => {
      await cluster.apply(unitManifest('big', { artifacts, content: '[Service]\nExecStart=/bin/sleep infinity\n' }));
      await cluster.wait('big');
    });
    const added = (await memory('VmHWM')) - before;
    const seen = renewals.size;
    await eventually(() => renewals.size > seen);
    const times = [...renewals.values()];

    heading(
      'artifact',
      `${artifactMiB} MiB of random bytes over loopback, as ${unpack ? 'a gzipped archive' : 'one file'}`,
    );
    line('from apply to Ready', ms / 1000, 's');
    atMost("added to the agent's memory, at its peak", added, 'MiB', 50);
    atMost(
      'longest time between heartbeats',
      Math.max(...times.slice(1).map((time, index) => time - times[index])) / 1000,
      's',
      1.5 * RENEWAL_SECONDS,
    );
  });
}
