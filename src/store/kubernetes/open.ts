import type { Backend } from '../backend.ts';
import { ApiClient } from './client.ts';
import { kubernetesConfigMaps } from './config-maps.ts';
import { Connection } from './connection.ts';
import { KubernetesEvents } from './events.ts';
import type { ClusterChoice } from './kubeconfig.ts';
import { KubernetesStore } from './kubernetes-store.ts';
import { DEFAULT_NAMESPACE } from './namespace.ts';
import { KubernetesNodes } from './nodes.ts';
import { kubernetesSecrets } from './secrets.ts';
import { KubernetesServices } from './services.ts';
import { kubernetesUpkeep } from './upkeep.ts';

const DEFAULT_TIMEOUT_MS = 10_000;

export interface KubernetesSettings extends ClusterChoice {
  /** Holds the Leases. It is not the context's namespace: all who use one cluster must agree on it. */
  readonly namespace?: string | undefined;
  /** For a command: without a namespace, take the one that the leader uses. */
  readonly findsNamespace?: boolean | undefined;
  readonly timeoutMs?: number | undefined;
}

/** Reads the kubeconfig, and dials nothing. */
export function openKubernetes(settings: KubernetesSettings): Required<Omit<Backend, 'servers'>> {
  const { namespace = DEFAULT_NAMESPACE, timeoutMs = DEFAULT_TIMEOUT_MS } = settings;
  if (!/^[a-z0-9][a-z0-9-]*$/.test(namespace)) throw new Error(`${JSON.stringify(namespace)} is no namespace's name`);
  const connection = new Connection(settings);
  const client = new ApiClient(connection, timeoutMs);
  const known = settings.findsNamespace ? settings.namespace : namespace;
  const nodes = new KubernetesNodes(client, namespace);
  return {
    store: new KubernetesStore(client, known),
    events: new KubernetesEvents(client, () => performance.now()),
    nodes,
    nodeControl: nodes,
    configMaps: kubernetesConfigMaps(client, namespace),
    secrets: kubernetesSecrets(client, namespace),
    services: new KubernetesServices(client),
    upkeep: kubernetesUpkeep(client, namespace),
    logs: {
      // Agents would pay for the WebSocket library, and never use it.
      async *read(machine, query, signal): AsyncGenerator<string[]> {
        yield* (await import('./logs.ts')).readLogs({ client, connection, namespace: known }, machine, query, signal);
      },
    },
  };
}
