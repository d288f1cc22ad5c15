import { z } from '../../crd/zod.ts';
import type { Upkeep } from '../backend.ts';
import { checkVersion } from '../minimum-version.ts';
import { isStoreError } from '../store.ts';
import type { ApiClient } from './client.ts';
import { selection } from './mapping.ts';

const versionInfo = z.object({
  gitVersion: z.string(),
  emulationMajor: z.string().optional(),
  emulationMinor: z.string().optional(),
});

export function kubernetesUpkeep(client: ApiClient, namespace: string): Upkeep {
  return {
    async checkServer(signal): Promise<void> {
      const answer = await client.request({ method: 'GET', path: '/version' }, signal).catch((error: unknown) => {
        // A refusal only hides the version. A server that did not answer has a cause, and is asked again later.
        if (!isStoreError(error) || error.cause) throw error;
      });
      const { data } = versionInfo.safeParse(answer);
      checkVersion(client.description, 'Kubernetes', data?.gitVersion);
      checkVersion(client.description, 'Kubernetes', `${data?.emulationMajor}.${data?.emulationMinor}`);
      // A version does not show a feature gate that is off, nor CRDs that were stored while it was.
      const { path, query } = selection('Assignment', { machine: 'none' }, namespace);
      await client
        .request({ method: 'GET', path, query: { ...query, resourceVersion: '0' } }, signal)
        .catch((error: unknown) => {
          if (!isStoreError(error, 'Denied')) throw error;
        });
    },
  };
}
