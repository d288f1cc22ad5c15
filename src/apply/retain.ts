/** The exceptions to "a dropped field is removed": those whose absence alone would stop or start something. */

import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { signedFields } from '../crd/workload.ts';
import { isTemplate } from '../unit/name.ts';
import { problemOf } from './merge-object.ts';
import { type Holders, systemdNameOf } from './unit-names.ts';

/** Keeps them from the stored Unit with the same systemd name, which after a rename is another object. */
export function retain(merged: Draft, holders: Holders, fromUnitFile = false): { after: Draft; note?: string } {
  const unitName = systemdNameOf(merged) ?? '';
  const candidates = holders.get(unitName) ?? [];
  const holder = candidates.find((each) => keyOf(each) === keyOf(merged)) ?? candidates[0];
  if (!holder) return { after: merged };
  const spec = specOf(merged);
  const stored = specOf(holder);
  const uncounted = isTemplate(unitName) && spec.replicas === undefined && !spec.instances;
  const kept = [
    uncounted && 'replicas',
    uncounted && 'instances',
    // The file was `loaded` for its timer, and removing that must not run the job.
    fromUnitFile && spec.desiredState === undefined && 'desiredState',
  ].flatMap((field) => (field && stored[field] && !signedFields(spec).includes(field) ? field : []));
  if (kept.length === 0 || problemOf(holder)) return { after: merged };
  return {
    after: { ...merged, spec: { ...spec, ...Object.fromEntries(kept.map((field) => [field, stored[field]])) } },
    note: `keeps its ${kept.join(' and ')}, which the file does not declare`,
  };
}
