import { messageOf } from '../../crd/errors.ts';
import { stringMap } from '../../crd/resource.ts';
import { z } from '../../crd/zod.ts';
import { isStoreError } from '../store.ts';
import type { ApiClient, Query } from './client.ts';
import { expectShape, listAll } from './list-watch.ts';
import type { PodPort } from './port-forward.ts';

const APP = 'app.kubernetes.io/name';

const containerPort = z.object({ name: z.string().optional(), containerPort: z.int() });

const pod = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    uid: z.string(),
    labels: stringMap.default({}),
    annotations: stringMap.default({}),
    creationTimestamp: z.string(),
    deletionTimestamp: z.string().optional(),
    ownerReferences: z.array(z.object({ kind: z.string() })).default([]),
  }),
  spec: z.object({
    tolerations: z.array(z.object({ key: z.string().default('') })).default([]),
    containers: z.array(z.object({ ports: z.array(containerPort).default([]) })).default([]),
  }),
  status: z.object({
    phase: z.string().optional(),
    containerStatuses: z.array(z.object({ ready: z.boolean() })).default([]),
  }),
});
type Pod = z.infer<typeof pod>;

export async function agentPods(
  client: ApiClient,
  namespace: string,
  node: string,
  signal: AbortSignal,
): Promise<boolean[]> {
  const pods = await agentsOn(client, namespace, node, signal);
  return pods.map(({ status }) => status.containerStatuses.some(({ ready }) => ready));
}

/** A named port of the agent's pod there. It need not be ready: that is when logs are wanted most. */
export async function agentPort(
  client: ApiClient,
  namespace: string,
  node: string,
  portName: string,
  signal: AbortSignal,
): Promise<PodPort | undefined> {
  const pods = await agentsOn(client, namespace, node, signal);
  const agent = pods.find(({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp);
  const port = agent?.spec.containers.flatMap(({ ports }) => ports).find(({ name }) => name === portName);
  return agent && port && { namespace, pod: agent.metadata.name, port: port.containerPort };
}

function agentsOn(client: ApiClient, namespace: string, node: string, signal: AbortSignal): Promise<Pod[]> {
  const query = { labelSelector: `${APP}=flotilla-agent` };
  return podsOn(client, `/api/v1/namespaces/${namespace}/pods`, node, query, signal);
}

/** Through the Eviction API, which keeps to each PodDisruptionBudget. */
export async function evictPods(
  client: ApiClient,
  own: string,
  node: string,
  since: Date,
  signal: AbortSignal,
): Promise<string | undefined> {
  const pods = (await podsOn(client, '/api/v1/pods', node, {}, signal)).filter(
    (each) => mustLeave(each, own) && !hasReturned(each, since),
  );
  let refusal: string | undefined;
  for (const { metadata } of pods.filter((each) => !each.metadata.deletionTimestamp)) {
    const { name, namespace, uid } = metadata;
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name, namespace },
      deleteOptions: { preconditions: { uid } },
    };
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
    await client.request({ method: 'POST', path, body, once: true }, signal).catch((error: unknown) => {
      if (!isStoreError(error) || isStoreError(error, 'Denied')) throw error;
      if (!isStoreError(error, 'NotFound'))
        refusal ??= `${namespace}/${name}: ${messageOf(error).replace(`${client.description}: `, '')}`;
    });
  }
  const [first] = pods;
  if (!first) return undefined;
  const count = pods.length === 1 ? '1 pod' : `${pods.length} pods`;
  return `${count} left; ${refusal ?? `${first.metadata.namespace}/${first.metadata.name} is ending`}`;
}

/** Flotilla's own controllers stay: evicted from the only node, they could never finish the reboot. */
function mustLeave({ metadata, status }: Pod, own: string): boolean {
  const bound =
    metadata.ownerReferences.some(({ kind }) => kind === 'DaemonSet') ||
    'kubernetes.io/config.mirror' in metadata.annotations;
  const ours = metadata.namespace === own && metadata.labels[APP] === 'flotilla-controller';
  return !bound && !ours && status.phase !== 'Succeeded' && status.phase !== 'Failed';
}

/** Evicting it would only bring the next. The API server's times are in whole seconds. */
function hasReturned({ metadata, spec }: Pod, since: Date): boolean {
  const ignoresCordon = spec.tolerations.some(({ key }) => key === '' || key === 'node.kubernetes.io/unschedulable');
  return ignoresCordon && Date.parse(metadata.creationTimestamp) > since.getTime();
}

async function podsOn(
  client: ApiClient,
  path: string,
  node: string,
  query: Query,
  signal: AbortSignal,
): Promise<Pod[]> {
  const target = { path, query: { ...query, fieldSelector: `spec.nodeName=${node}` } };
  return (await listAll(client, target, (object) => expectShape(client, pod, object), signal)).items;
}
