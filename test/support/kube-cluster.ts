import { beforeAll } from 'vitest';
import type { Cluster, ClusterStore, MachineOptions, Site } from './cluster.ts';
import { eventually } from './eventually.ts';
import { ApiServer, type Kubectl } from './kube-apiserver.ts';
import { useCluster } from './use-cluster.ts';

export interface KubernetesSite extends ClusterStore {
  api: ApiServer;
  /** Has the shipped role flotilla-editor, and no other. */
  editor: Kubectl;
}

/** A store for a `Cluster`: an API server with the shipped manifests. `flotilla` runs as the controllers' account. */
export async function kubernetesStore({ network, folder }: Site, manifests?: string): Promise<KubernetesSite> {
  const api = await ApiServer.up({ netns: network.netns, address: network.address, parent: folder });
  await api.install(manifests);
  const [controller, editor] = await Promise.all([api.controller(), api.holderOf('flotilla-editor')]);
  return { url: 'kubernetes:', env: { KUBECONFIG: controller.kubeconfig }, api, editor, stop: () => api.stop() };
}

export interface KubeMachineOptions extends MachineOptions {
  /** Makes it a Kubernetes node with these labels. Otherwise it joins with a client certificate. */
  nodeLabels?: Record<string, string>;
}

/** Real hosts on Kubernetes, each agent with the credentials that confine it to its own machine. */
export function useKubeCluster(
  machines: Record<string, KubeMachineOptions>,
  ttlSeconds: number,
): Cluster<KubernetesSite> {
  const cluster = useCluster({ store: kubernetesStore, machines: {}, ttlSeconds });
  beforeAll(async () => {
    const { api, editor } = cluster.store;
    const join = async ([name, { nodeLabels: labels, metadata, flags = [] }]: [string, KubeMachineOptions]) => {
      if (labels) await api.admin.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels } });
      const { kubeconfig } = labels ? await api.agentOn(name) : api.user(`flotilla:agent:${name}`, 'flotilla:agents');
      await cluster.addMachine(name, { metadata, flags: [...flags, '--kubeconfig', kubeconfig] });
      await eventually(() => editor.run('get', 'machine', name), { intervalMs: 500 });
      await editor.waitFor('Ready', `machine/${name}`);
    };
    await Promise.all(Object.entries(machines).map(join)).catch((error) => {
      console.error(cluster.logs());
      throw error;
    });
  });
  return cluster;
}
