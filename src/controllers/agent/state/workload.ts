import { type RevisionSpec, revisionName } from '../../../crd/revision.ts';
import { expandSpecifiers } from '../../../unit/name.ts';
import { type Entry, listValue, parseUnitFile } from '../../../unit/syntax.ts';
import { isJob, runDigest } from '../../../unit/traits.ts';

/** A revision, read. */
export interface ParsedWorkload {
  readonly revisionName: string;
  readonly revision: RevisionSpec;
  readonly entries: readonly Entry[];
  readonly digest: string;
  readonly job: boolean;
}

const workloads = new WeakMap<RevisionSpec, ParsedWorkload>();

/** Throws a UnitError if the content is no unit file. */
export function parseWorkload(spec: RevisionSpec): ParsedWorkload {
  const known = workloads.get(spec);
  if (known) return known;
  const entries = parseUnitFile(spec.content);
  const digest = runDigest(entries, spec.files);
  const workload = {
    revisionName: revisionName(spec),
    revision: spec,
    entries,
    digest,
    job: isJob(spec.unitName, entries),
  };
  workloads.set(spec, workload);
  return workload;
}

/** The units that one instance names in a setting such as After=. */
export function unitsNamed({ entries }: ParsedWorkload, unitName: string, section: string, key: string): string[] {
  return listValue(entries, section, key).map((name) => expandSpecifiers(name, unitName));
}
