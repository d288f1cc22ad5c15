import { EXTENSIONS } from './extensions.ts';
import { canonicalJson, sha256, sortedEntries } from './json.ts';
import { quadletType } from './quadlet.ts';
import type { Kind, Resource } from './resource.ts';
import { files, instanceList, lossPolicy } from './unit.ts';
import { ifUsed, termsOf, usedOf, type Workload, withoutDefaults } from './workload.ts';
import { z } from './zod.ts';

const revisionSpec = z.object({
  unitName: z.string().describe("The Unit's systemd name; a template's has no instance."),
  content: z.string().describe('The unit file.'),
  files: files.optional().describe('Files delivered with it.'),
  ...EXTENSIONS,
  quadlet: quadletType.optional().describe('`content` is a Quadlet file of this type.'),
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

export function revisionOf(workload: Workload, signature: string | undefined): RevisionSpec {
  const { unitName, content, files, terms, extensions } = workload;
  const { instances, ...others } = withoutDefaults(terms);
  const signed = signature ? { signature, instances: instances?.slice(), ...others } : undefined;
  return { ...extensions, unitName, content, files: ifUsed(files), signed };
}

/**
 * Without a signature the terms are the defaults. Every other field is an extension, even one that this version does
 * not know: it can then check the revision's name, and tell which feature it lacks.
 */
export function workloadIn({ unitName, content, files = {}, signed, ...others }: RevisionSpec): Workload {
  return { unitName, content, files, terms: termsOf(signed), extensions: usedOf(others) };
}

/**
 * Frozen, and so is the order of the keys: stored Assignments and hosts refer to revisions by this name. Defaults are
 * left out, so a field added later changes only the names of revisions that use it.
 */
export function revisionName(revision: RevisionSpec): string {
  const { unitName, content, files, terms, extensions } = workloadIn(revision);
  const hashed = {
    unitName,
    content,
    files: ifUsed(sortedEntries(files)),
    signature: revision.signed?.signature,
    ...withoutDefaults(terms),
    extensions: ifUsed(extensions) && canonicalJson(extensions),
  };
  return sha256(JSON.stringify(hashed)).slice(0, 40);
}
