import { stringMap } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import type { NodeFacts, NodeSource } from '../backend.ts';
import type { ApiClient } from './client.ts';
import { expectShape, followAll } from './list-watch.ts';

const NODES = { path: '/api/v1/nodes', query: {} };

const node = z.object({
  metadata: z.object({ name: z.string(), labels: stringMap.default({}) }),
  spec: z.object({ unschedulable: z.boolean().default(false) }),
});

export class KubernetesNodes implements NodeSource {
  readonly #client: ApiClient;

  constructor(client: ApiClient) {
    this.#client = client;
  }

  follow(signal: AbortSignal): AsyncIterable<ReadonlyMap<string, NodeFacts>> {
    return followAll(this.#client, NODES, (object) => this.#read(object), signal);
  }

  #read(object: unknown): [string, NodeFacts] {
    const { metadata, spec } = expectShape(this.#client, node, object);
    return [metadata.name, { labels: metadata.labels, unschedulable: spec.unschedulable }];
  }
}
