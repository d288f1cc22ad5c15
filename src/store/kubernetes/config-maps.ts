import { configMapManifest, configMapOf } from '../../crd/config-map.ts';
import type { ConfigMapSource } from '../backend.ts';
import type { ApiClient } from './client.ts';
import { expectShape, followAll } from './list-watch.ts';

export function kubernetesConfigMaps(client: ApiClient, namespace: string): ConfigMapSource {
  const target = { path: `/api/v1/namespaces/${namespace}/configmaps`, query: {} };
  return {
    follow: (signal) =>
      followAll(client, target, (object) => configMapOf(expectShape(client, configMapManifest, object)), signal),
  };
}
