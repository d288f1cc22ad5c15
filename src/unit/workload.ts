import { canonicalJson, sha256 } from '../crd/json.ts';
import { type RevisionSpec, revisionName, workloadIn } from '../crd/revision.ts';
import type { Aspects, Driver } from './drivers/driver.ts';
import { driverFor } from './drivers/select.ts';
import { expandSpecifiers } from './name.ts';
import { impliedEntries } from './quadlet.ts';
import { type Entry, listValue, parseUnitFile } from './syntax.ts';
import { affectsProcess, runDigest } from './traits.ts';

/** A revision, read. The planner and the agent both decide from this, so they agree on what it is. */
export interface ParsedWorkload {
  readonly revision: RevisionSpec;
  readonly revisionName: string;
  readonly entries: readonly Entry[];
  /** The run digest. */
  readonly digest: string;
  readonly fingerprint: Fingerprint;
  readonly driver: Driver;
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
  const { unitName, content, files, extensions } = workloadIn(revision);
  const written = parseUnitFile(content);
  const entries = revision.quadlet ? [...written, ...impliedEntries(written)] : written;
  const driver = driverFor(unitName, entries, revision.quadlet !== undefined);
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

function digestOf(aspect: unknown): string {
  return sha256(canonicalJson({ aspect })).slice(0, 20);
}

export function isJob({ driver }: ParsedWorkload): boolean {
  return driver.lifetime === 'once';
}

/** The units that one instance names in a setting such as After=. */
export function unitsNamed({ entries }: ParsedWorkload, unitName: string, section: string, key: string): string[] {
  return listValue(entries, section, key).map((name) => expandSpecifiers(name, unitName));
}
