import { stringMap } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import type { SecretReader } from '../backend.ts';
import { isStoreError } from '../store.ts';
import type { ApiClient } from './client.ts';
import { withComponent } from './errors.ts';
import { expectShape } from './list-watch.ts';

const secret = z.object({
  metadata: z.object({ uid: z.string(), resourceVersion: z.string() }),
  data: stringMap.default({}),
});

/** Reads the Secrets of one namespace, one by one: the right to list them would reveal them all. */
export function kubernetesSecrets(client: ApiClient, namespace: string): SecretReader {
  return {
    namespace,
    async get(name, signal) {
      const path = `/api/v1/namespaces/${namespace}/secrets/${encodeURIComponent(name)}`;
      try {
        const { metadata, data } = expectShape(client, secret, await client.request({ method: 'GET', path }, signal));
        const values = Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64')] as const);
        return { version: `${metadata.uid}/${metadata.resourceVersion}`, values: new Map(values) };
      } catch (error) {
        if (isStoreError(error, 'NotFound')) return undefined;
        return withComponent('secrets')(error);
      }
    },
  };
}
