import { canonicalJson, sha256 } from '../crd/json.ts';
import { type RevisionSpec, revisionName, workloadIn } from '../crd/revision.ts';
import type { Aspects, Driver } from './drivers/driver.ts';
import { driverFor } from './drivers/select.ts';
import { expandSpecifiers } from './name.ts';
import { impliedEntries } from './quadlet.ts';
import { type Entry, listValue, parseUnitFile } from './syntax.ts';
import { affectsProcess, runDigest } from './traits.ts';

/** What a revision says, without the hashes, which cost more than all the rest. */
export interface WorkloadText {
  readonly revision: RevisionSpec;
  readonly entries: readonly Entry[];
  readonly driver: Driver;
}

/** A revision, read. The planner and the agent both decide from this, so they agree on what it is. */
export interface ParsedWorkload extends WorkloadText {
  readonly revisionName: string;
  /** The run digest. */
  readonly digest: string;
  readonly fingerprint: Fingerprint;
  /** What the leader and an agent must support in order to run it. */
  readonly features: readonly string[];
}

/** Digests of the driver's aspects. Hosts hold them; were their form to change, a change would only cost a restart. */
export type Fingerprint = Readonly<Record<keyof Aspects, string>>;

const parsed = new WeakMap<RevisionSpec, ParsedWorkload>();

/** Throws a UnitError if the content is no unit file. */
export function parseWorkload(revision: RevisionSpec): ParsedWorkload {
  const known = parsed.get(revision);
  if (known) return known;
  const { content, files, extensions } = workloadIn(revision);
  const written = parseUnitFile(content);
  const { entries, driver } = readWorkload(revision, written);
  const { fixed, soft = [] } = driver.aspects({ settings: written.filter(affectsProcess), files, extensions });
  const workload = {
    revision,
    revisionName: revisionName(revision),
    entries,
    digest: runDigest(written, files, extensions),
    fingerprint: { fixed: digestOf(fixed), soft: digestOf(soft) },
    driver,
    features: Object.keys(extensions),
  };
  parsed.set(revision, workload);
  return workload;
}

/** Throws a UnitError if the content is no unit file. */
export function readWorkload(revision: RevisionSpec, written = parseUnitFile(revision.content)): WorkloadText {
  const entries = revision.quadlet ? [...written, ...impliedEntries(written)] : written;
  return { revision, entries, driver: driverFor(revision.unitName, entries, revision.quadlet !== undefined) };
}

function digestOf(aspect: unknown): string {
  return sha256(canonicalJson({ aspect })).slice(0, 20);
}

export function isJob({ driver }: WorkloadText): boolean {
  return driver.lifetime === 'once';
}

/** The units that one instance names in a setting such as After=. */
export function unitsNamed({ entries }: ParsedWorkload, unitName: string, section: string, key: string): string[] {
  return listValue(entries, section, key).map((name) => expandSpecifiers(name, unitName));
}
