import type { ClusterStore, Site } from '../../test/support/cluster.ts';
import { ApiServer } from '../../test/support/kube-apiserver.ts';

export interface Kubernetes extends ClusterStore {
  readonly api: ApiServer;
}

/** An API server with the shipped manifests. The server and all agents share the administrator's credentials. */
export async function kubernetesStore({ folder }: Site): Promise<Kubernetes> {
  const api = await ApiServer.up({ parent: folder });
  await api.install();
  return { url: 'kubernetes:', env: { KUBECONFIG: api.admin.kubeconfig }, api, stop: () => api.stop() };
}
