import { type ClusterStore, etcdStore, type Site, sqliteStore } from '../../support/cluster.ts';
import { kubernetesStore } from '../../support/kube-cluster.ts';
import type { Build } from '../../support/releases.ts';

export interface UpgradableStore extends ClusterStore {
  serverFlags?: readonly string[];
  agentFlags?(machine: string): string[];
  /** What must be done to the store before a build's daemons use it. */
  prepareFor?(build: Build): Promise<void>;
}

/** Has the release's CRDs and roles. Servers, agents and commands each get only the rights that are shipped for them. */
async function kubernetes(site: Site, release: Build): Promise<UpgradableStore> {
  const { api, editor, env, ...store } = await kubernetesStore(site, release.path('manifests'));
  return {
    ...store,
    env: { KUBECONFIG: editor.kubeconfig },
    serverFlags: ['--kubeconfig', env.KUBECONFIG],
    agentFlags: (machine) => ['--kubeconfig', api.user(`flotilla:agent:${machine}`, 'flotilla:agents').kubeconfig],
    prepareFor: (build) => api.install(build.path('manifests')),
  };
}

export const STORES = [
  { name: 'SQLite', start: sqliteStore, needs: [] },
  { name: 'etcd', start: etcdStore(), needs: ['etcd'] },
  { name: 'Kubernetes', start: kubernetes, needs: ['etcd', 'kube-apiserver', 'kubectl', 'openssl'] },
];
