import { sameJson } from '../../crd/json.ts';
import { stringMap } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import type { NodeFacts, NodeSource } from '../backend.ts';
import type { ApiClient } from './client.ts';
import { expectShape, listAll, watchAll } from './list-watch.ts';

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

  async *follow(signal: AbortSignal): AsyncGenerator<ReadonlyMap<string, NodeFacts>> {
    const { items, revision } = await listAll(this.#client, NODES, (object) => this.#read(object), signal);
    const nodes = new Map(items);
    yield new Map(nodes);
    for await (const events of watchAll(this.#client, NODES, revision, signal)) {
      // Most events are a kubelet's status reports, which change no fact.
      let changed = false;
      for (const { deleted, object } of events) {
        const [name, facts] = this.#read(object);
        changed ||= deleted || !sameJson(facts, nodes.get(name));
        if (deleted) nodes.delete(name);
        else nodes.set(name, facts);
      }
      if (changed) yield new Map(nodes);
    }
  }

  #read(object: unknown): [string, NodeFacts] {
    const { metadata, spec } = expectShape(this.#client, node, object);
    return [metadata.name, { labels: metadata.labels, unschedulable: spec.unschedulable }];
  }
}
