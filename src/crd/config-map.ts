/** What Flotilla reads of a Kubernetes ConfigMap. */
import { stringMap } from './resource.ts';
import { z } from './zod.ts';

export interface ConfigMap {
  readonly data: Readonly<Record<string, string>>;
  /** The keys of its `binaryData`. */
  readonly binary?: readonly string[] | undefined;
}

export const configMapManifest = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  metadata: z.object({
    name: z.string(),
    namespace: z.string().optional(),
    labels: stringMap.optional(),
    annotations: stringMap.optional(),
  }),
  immutable: z.boolean().optional(),
  data: stringMap.optional(),
  binaryData: stringMap.optional(),
});
export type ConfigMapManifest = z.infer<typeof configMapManifest>;

export function configMapOf({ metadata, data = {}, binaryData = {} }: ConfigMapManifest): [string, ConfigMap] {
  return [metadata.name, { data, binary: Object.keys(binaryData) }];
}
