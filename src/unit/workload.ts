import { type RevisionSpec, revisionName, workloadIn } from '../crd/revision.ts';
import type { Driver } from './drivers/driver.ts';
import { driverFor } from './drivers/select.ts';
import { expandSpecifiers } from './name.ts';
import { type Entry, listValue, parseUnitFile } from './syntax.ts';
import { runDigest } from './traits.ts';

/** A revision, read. The planner and the agent both decide from this, so they agree on what it is. */
export interface ParsedWorkload {
  readonly revision: RevisionSpec;
  readonly revisionName: string;
  readonly entries: readonly Entry[];
  /** The run digest. */
  readonly digest: string;
  readonly driver: Driver;
  /** What the leader and an agent must support in order to run it. */
  readonly features: readonly string[];
}

const parsed = new WeakMap<RevisionSpec, ParsedWorkload>();

/** Throws a UnitError if the content is no unit file. */
export function parseWorkload(revision: RevisionSpec): ParsedWorkload {
  const known = parsed.get(revision);
  if (known) return known;
  const { unitName, content, files, extensions } = workloadIn(revision);
  const entries = parseUnitFile(content);
  const workload = {
    revision,
    revisionName: revisionName(revision),
    entries,
    digest: runDigest(entries, files, extensions),
    driver: driverFor(unitName, entries),
    features: Object.keys(extensions),
  };
  parsed.set(revision, workload);
  return workload;
}

export function isJob({ driver }: ParsedWorkload): boolean {
  return driver.lifetime === 'once';
}

/** The units that one instance names in a setting such as After=. */
export function unitsNamed({ entries }: ParsedWorkload, unitName: string, section: string, key: string): string[] {
  return listValue(entries, section, key).map((name) => expandSpecifiers(name, unitName));
}
