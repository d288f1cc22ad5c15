import { REBOOT_CORDON } from '../../crd/annotations.ts';
import { stringMap } from '../../crd/resource.ts';
import { taint } from '../../crd/taint.ts';
import { z } from '../../crd/zod.ts';
import type { NodeControl, NodeFacts, NodeSource } from '../backend.ts';
import type { ApiClient } from './client.ts';
import { withComponent } from './errors.ts';
import { expectShape, followAll, listAll } from './list-watch.ts';
import { agentPods, evictPods } from './pods.ts';

const NODES = '/api/v1/nodes';

const node = z.object({
  metadata: z.object({
    name: z.string(),
    resourceVersion: z.string(),
    labels: stringMap.default({}),
    annotations: stringMap.default({}),
  }),
  spec: z.object({ unschedulable: z.boolean().default(false), taints: z.array(taint.loose()).default([]) }),
  status: z
    .object({
      conditions: z.array(z.object({ type: z.string(), status: z.string() })).optional(),
      nodeInfo: z.object({ bootID: z.string().optional() }).optional(),
    })
    .optional(),
});
type Node = z.infer<typeof node>;

export class KubernetesNodes implements NodeSource, NodeControl {
  readonly #client: ApiClient;
  readonly #namespace: string;

  constructor(client: ApiClient, namespace: string) {
    this.#client = client;
    this.#namespace = namespace;
  }

  follow(signal: AbortSignal): AsyncIterable<ReadonlyMap<string, NodeFacts>> {
    const read = (object: unknown): [string, NodeFacts] => {
      const found = expectShape(this.#client, node, object);
      return [found.metadata.name, factsOf(found)];
    };
    return followAll(this.#client, { path: NODES, query: {} }, read, signal);
  }

  async get(name: string, signal: AbortSignal): Promise<NodeFacts | undefined> {
    const found = await this.#read(name, signal);
    return found && factsOf(found);
  }

  agentPods(name: string, signal: AbortSignal): Promise<boolean[]> {
    return agentPods(this.#client, this.#namespace, name, signal);
  }

  evictPods(name: string, since: Date, signal: AbortSignal): Promise<string | undefined> {
    return evictPods(this.#client, this.#namespace, name, since, signal).catch(withComponent('reboots'));
  }

  async removeTaints(name: string, keys: readonly string[], signal: AbortSignal): Promise<void> {
    const found = await this.#read(name, signal);
    const taints = found?.spec.taints.filter(({ key }) => !keys.includes(key));
    if (found && taints?.length !== found.spec.taints.length)
      await this.#patch(found, { taints }, {}, signal).catch(withComponent('taints'));
  }

  async cordon(name: string, wanted: boolean, signal: AbortSignal): Promise<void> {
    const found = await this.#read(name, signal);
    if (!found || (wanted ? found.spec.unschedulable : !factsOf(found).rebootCordon)) return;
    const mark = { [REBOOT_CORDON]: wanted ? 'true' : null };
    await this.#patch(found, { unschedulable: wanted || null }, mark, signal).catch(withComponent('reboots'));
  }

  /** By a listing, which needs no right beyond that of the watch. */
  async #read(name: string, signal: AbortSignal): Promise<Node | undefined> {
    const target = { path: NODES, query: { fieldSelector: `metadata.name=${name}` } };
    return (await listAll(this.#client, target, (object) => expectShape(this.#client, node, object), signal)).items[0];
  }

  async #patch({ metadata }: Node, spec: object, annotations: object, signal: AbortSignal): Promise<void> {
    const body = { metadata: { resourceVersion: metadata.resourceVersion, annotations }, spec };
    const query = { fieldManager: 'flotilla' };
    await this.#client.request({ method: 'PATCH', path: `${NODES}/${metadata.name}`, query, body }, signal);
  }
}

function factsOf({ metadata, spec, status }: Node): NodeFacts {
  return {
    labels: metadata.labels,
    unschedulable: spec.unschedulable,
    taints: spec.taints.map(({ key, value, effect }) => ({ key, value, effect })),
    ready: status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') === true,
    bootID: status?.nodeInfo?.bootID || undefined,
    rebootCordon: REBOOT_CORDON in metadata.annotations,
  };
}
