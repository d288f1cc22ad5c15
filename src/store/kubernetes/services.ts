/** Services that ask for a Unit's instances, and the EndpointSlices that answer them. */
import { SERVICE_UNIT } from '../../crd/annotations.ts';
import { sameJson, sha256 } from '../../crd/json.ts';
import { GROUP, stringMap } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import type { ServiceFacts, Services, Slice } from '../backend.ts';
import type { ApiClient } from './client.ts';
import { expectShape, followAll, listAll } from './list-watch.ts';

const SERVICES = { path: '/api/v1/services', query: {} };
const DISCOVERY = 'discovery.k8s.io/v1';
const SERVICE_NAME = 'kubernetes.io/service-name';
const MANAGED_BY = 'endpointslice.kubernetes.io/managed-by';

const service = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string(), uid: z.string(), annotations: stringMap.default({}) }),
  spec: z.object({
    selector: stringMap.default({}),
    ports: z
      .array(
        z.object({
          name: z.string().default(''),
          protocol: z.string(),
          port: z.int(),
          targetPort: z.union([z.int(), z.string()]),
        }),
      )
      .default([]),
  }),
});

const storedSlice = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    resourceVersion: z.string(),
    labels: stringMap,
    ownerReferences: z.unknown().optional(),
  }),
  ports: z.unknown().optional(),
  endpoints: z.unknown().optional(),
});
type StoredSlice = z.infer<typeof storedSlice>;

export class KubernetesServices implements Services {
  readonly #client: ApiClient;

  constructor(client: ApiClient) {
    this.#client = client;
  }

  follow(signal: AbortSignal): AsyncIterable<ReadonlyMap<string, ServiceFacts>> {
    return followAll(this.#client, SERVICES, (object) => this.#read(object), signal);
  }

  async published(signal: AbortSignal): Promise<string[]> {
    const slices = await this.#slices(`/apis/${DISCOVERY}/endpointslices`, '', signal);
    return slices.map(({ metadata }) => `${metadata.namespace}/${metadata.labels[SERVICE_NAME] ?? ''}`);
  }

  async publish(key: string, uid: string, slices: readonly Slice[], signal: AbortSignal): Promise<void> {
    const [namespace = '', name = ''] = key.split('/');
    const path = `/apis/${DISCOVERY}/namespaces/${namespace}/endpointslices`;
    const stored = new Map(
      (await this.#slices(path, `,${SERVICE_NAME}=${name}`, signal)).map((each) => [each.metadata.name, each]),
    );
    for (const body of slices.map((slice) => toWire(name, uid, slice))) {
      const current = stored.get(body.metadata.name);
      stored.delete(body.metadata.name);
      if (!current) await this.#client.request({ method: 'POST', path, body }, signal);
      else if (!sameJson(contentOf(current), contentOf(body))) {
        const metadata = { ...body.metadata, resourceVersion: current.metadata.resourceVersion };
        await this.#client.request(
          { method: 'PUT', path: `${path}/${metadata.name}`, body: { ...body, metadata } },
          signal,
        );
      }
    }
    // Last, so that a Service is never without endpoints in between.
    for (const obsolete of stored.keys())
      await this.#client.request({ method: 'DELETE', path: `${path}/${obsolete}` }, signal);
  }

  async #slices(path: string, narrowing: string, signal: AbortSignal): Promise<StoredSlice[]> {
    const target = { path, query: { labelSelector: `${MANAGED_BY}=${GROUP}${narrowing}` } };
    return (await listAll(this.#client, target, (object) => expectShape(this.#client, storedSlice, object), signal))
      .items;
  }

  /** Kubernetes itself fills a Service that has a selector. */
  #read(object: unknown): [string, ServiceFacts | undefined] {
    const { metadata, spec } = expectShape(this.#client, service, object);
    const unit = Object.keys(spec.selector).length === 0 ? metadata.annotations[SERVICE_UNIT]?.trim() : undefined;
    return [
      `${metadata.namespace}/${metadata.name}`,
      unit ? { uid: metadata.uid, unit, ports: spec.ports } : undefined,
    ];
  }
}

function toWire(service: string, uid: string, { addressType, ports, addresses, part }: Slice) {
  return {
    apiVersion: DISCOVERY,
    kind: 'EndpointSlice',
    metadata: {
      name: `${service}-flotilla-${sha256(JSON.stringify([addressType, ports, part])).slice(0, 10)}`,
      labels: { [SERVICE_NAME]: service, [MANAGED_BY]: GROUP },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name: service, uid }],
    },
    addressType,
    ports,
    endpoints: addresses.map((address) => ({ addresses: [address], conditions: { ready: true } })),
  };
}

function contentOf({
  metadata,
  ports,
  endpoints,
}: Pick<StoredSlice, 'ports' | 'endpoints'> & { metadata: { ownerReferences?: unknown } }): unknown {
  return [metadata.ownerReferences, ports, endpoints];
}
