import { afterAll, beforeAll, beforeEach } from 'vitest';
import { Cluster, type ClusterOptions, type ClusterStore } from './cluster.ts';

/** A cluster for the tests of this file or `describe` block. Its daemons' logs are printed when one of them fails. */
export function useCluster<S extends ClusterStore>(options: ClusterOptions<S>): Cluster<S> {
  const cluster = new Cluster(options);
  const printLogs = (): void => console.error(cluster.logs());
  beforeAll(() =>
    cluster.start().catch((error) => {
      printLogs();
      throw error;
    }),
  );
  beforeEach(({ onTestFailed }) => onTestFailed(printLogs));
  afterAll(() => cluster.stop());
  return cluster;
}
