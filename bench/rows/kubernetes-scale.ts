import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { API_VERSION, type Resource } from '../../src/crd/resource.ts';
import type { ApiServer } from '../../test/support/kube-apiserver.ts';
import { never, observe } from '../history.ts';
import { inParallel, now, timed } from '../measure.ts';
import { atLeast, figure, heading, line, profile } from '../report.ts';
import type { Sizes } from '../sizes.ts';
import { storeProcesses } from '../systems/flotilla.ts';
import { kubernetesStore } from '../systems/kubernetes.ts';
import { startSimulated } from '../systems/simulated.ts';
import { profiled, withCleanup } from '../systems/system.ts';

const BARE_CONCURRENCY = 64;

export function kubernetesScale({ kubernetes: { machines, instances } }: Sizes): Promise<void> {
  return withCleanup(async (defer) => {
    const system = await startSimulated(defer, kubernetesStore, machines);
    const versions = new Map<string, Resource[]>();
    const stopObserving = await observe(system.store, 'Assignment', (change) => {
      if (change.type === 'put') versions.set(change.name, [...(versions.get(change.name) ?? []), change.object]);
    });
    const since = now();
    const [readyAt, flotillaCpu] = await profiled(system, async () =>
      system.readyAt(await system.createInstances(instances)),
    );
    const flotillaMs = readyAt - since;
    await stopObserving();
    await system.stopAgents();
    await system.cluster.servers[0].process.stop();

    // The same watch runs beside the bare client, so that both pay for it.
    const stopAgain = await observe(system.store, 'Assignment', () => {});
    const { store } = system.cluster;
    const [bareMs, bareCpu] = await profiled({ control: storeProcesses(store), workers: [] }, () =>
      timed(() => writeAgain(store.api, [...versions.values()])),
    );
    await stopAgain();
    const { items } = await system.store.list('Assignment', {}, never);
    if (items.length !== 2 * instances) throw new Error(`expected ${2 * instances} Assignments, not ${items.length}`);

    const writes = [...versions.values()].flat().length;
    heading('kubernetes', `${figure(instances)} instances on ${figure(machines)} simulated machines`);
    line('writes to Assignments', writes);
    line('Flotilla, until all are Ready', writes / (flotillaMs / 1000), '/s');
    line('a bare client, the same writes', writes / (bareMs / 1000), '/s');
    atLeast('Flotilla / bare client', bareMs / flotillaMs, '×', 0.5);
    profile('Flotilla', flotillaCpu);
    profile('bare client', bareCpu);
  });
}

/** Repeats each Assignment's writes under another name, with nothing but `node:https`. */
async function writeAgain(api: ApiServer, histories: readonly Resource[][]): Promise<void> {
  const { certFile, keyFile } = api.authority.issue('bare', { organization: 'system:masters' });
  const [ca, cert, key] = [api.authority.caFile, certFile, keyFile].map((file) => readFileSync(file));
  const options = {
    agent: new Agent({ keepAlive: true, ca, cert, key }),
    headers: { 'content-type': 'application/json' },
  };
  const send = (method: string, path: string, body: object) =>
    new Promise<Resource>((resolve, reject) => {
      const outgoing = request(
        `${api.url}/apis/${API_VERSION}/assignments${path}`,
        { ...options, method },
        async (response) => {
          const text = (await response.toArray()).join('');
          if (Number(response.statusCode) < 300) resolve(JSON.parse(text));
          else reject(new Error(`${method} ${path}: ${text}`));
        },
      );
      outgoing.on('error', reject).end(JSON.stringify(body));
    });
  await inParallel(histories, BARE_CONCURRENCY, async ([{ apiVersion, kind, metadata, spec }, ...later]) => {
    const name = `bare-${metadata.name}`;
    let current = await send('POST', '', { apiVersion, kind, metadata: { name, labels: metadata.labels }, spec });
    for (const { status } of later) current = await send('PUT', `/${name}/status`, { ...current, status });
  });
  options.agent.destroy();
}
