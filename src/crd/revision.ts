import { sha256, sortedEntries } from './json.ts';
import type { Kind, Resource } from './resource.ts';
import { files, instanceList, lossPolicy, UNIT_DEFAULTS } from './unit.ts';
import { z } from './zod.ts';

const revisionSpec = z.object({
  unitName: z.string().describe("The Unit's systemd name; a template's has no instance."),
  content: z.string().describe('The unit file.'),
  files: files.optional().describe('Files delivered with it.'),
  signed: z
    .object({
      signature: z.string().describe("The Unit's signature."),
      instances: instanceList.optional().describe('As in the Unit.'),
      persistent: z.boolean().optional().describe('As in the Unit.'),
      onMachineLoss: lossPolicy.optional().describe('As in the Unit.'),
    })
    .optional()
    .describe('For a signed Unit: the signature, and the other fields that it covers.'),
});
export type RevisionSpec = z.infer<typeof revisionSpec>;

export type Revision = Resource<RevisionSpec>;
export const RevisionKind: Kind<RevisionSpec> = {
  name: 'Revision',
  description: 'One version of what a Unit runs. Immutable, named by its hash, and written by the scheduler.',
  spec: revisionSpec,
};

/**
 * Frozen: stored Assignments and hosts refer to revisions by this name. Defaults are left out, so a field added
 * later changes only the names of revisions that use it.
 */
export function revisionName({ unitName, content, files, signed }: RevisionSpec): string {
  const delivered = sortedEntries(files);
  const canonical = {
    unitName,
    content,
    files: delivered.length > 0 ? delivered : undefined,
    signature: signed?.signature,
    instances: signed?.instances?.length ? signed.instances : undefined,
    persistent: signed?.persistent || undefined,
    onMachineLoss: signed?.onMachineLoss === UNIT_DEFAULTS.onMachineLoss ? undefined : signed?.onMachineLoss,
  };
  return sha256(JSON.stringify(canonical)).slice(0, 40);
}
