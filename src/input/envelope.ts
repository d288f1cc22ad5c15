import { MachineKind } from '../crd/machine.ts';
import { API_VERSION, type Kind, objectName } from '../crd/resource.ts';
import { SourceKind } from '../crd/source.ts';
import { UnitKind } from '../crd/unit.ts';
import { z } from '../crd/zod.ts';

/** The kinds that users write. */
export const DECLARED_KINDS: readonly Kind[] = [UnitKind, MachineKind, SourceKind];

// Kubernetes' rules, on every store, so that a manifest that works on one works on all.
const WORD = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const WORD_RULE = 'at most 63 letters, digits and -_. that start and end with a letter or digit';
const key = z
  .string()
  .regex(
    new RegExp(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${WORD}$`),
    `must be ${WORD_RULE}, after an optional "domain/"`,
  );

const metadata = z.object({
  name: objectName.describe('Unique among the objects of its kind.'),
  labels: z
    .record(key, z.string().regex(new RegExp(`^(${WORD})?$`), `must be ${WORD_RULE}`))
    .optional()
    .describe('For your own tools. Placement does not read them.'),
  annotations: z
    .record(key, z.string())
    .refine((all) => Buffer.byteLength(JSON.stringify(all)) <= 256 * 1024, 'are over the limit of 256 KiB')
    .optional()
    .describe('Free-form notes.'),
});

export interface Manifest<Spec> {
  readonly metadata: z.infer<typeof metadata>;
  readonly spec: Spec;
}

/** A whole document of one kind, as a user writes it. */
export function manifestSchema<Spec>({ name, description, spec }: Kind<Spec>): z.ZodType<Manifest<Spec>> {
  return z.object({ apiVersion: z.literal(API_VERSION), kind: z.literal(name), metadata, spec }).describe(description);
}
