import { claimedNumbers } from '../../crd/port.ts';
import { type RevisionSpec, workloadIn } from '../../crd/revision.ts';
import { UnitError } from '../../unit/error.ts';
import { splitUnitName, templateOf } from '../../unit/name.ts';
import { type ParsedWorkload, parseWorkload } from '../../unit/workload.ts';

/** A stored Revision, with what it needs. */
export interface RevisionView {
  /** Undefined if it cannot be read. */
  readonly spec: RevisionSpec | undefined;
  readonly features: readonly string[];
  readonly ports: readonly number[];
  readonly paths: readonly string[];
}

export function viewRevision(spec: RevisionSpec | undefined): RevisionView {
  const features = spec ? Object.keys(workloadIn(spec).extensions) : [];
  return { spec, features, ports: claimedNumbers(spec?.ports), paths: Object.keys(spec?.hostFiles ?? {}) };
}

const workloads = new WeakMap<RevisionSpec, ParsedWorkload | undefined>();

/** A restart asks about everything on its machine, so each is parsed once. */
export function workloadOf({ spec }: Partial<RevisionView> = {}): ParsedWorkload | undefined {
  if (spec && !workloads.has(spec)) workloads.set(spec, parsed(spec));
  return spec && workloads.get(spec);
}

function parsed(spec: RevisionSpec): ParsedWorkload | undefined {
  try {
    return parseWorkload(spec);
  } catch (error) {
    if (error instanceof UnitError) return undefined;
    throw error;
  }
}

/** Whether an instance of this name can run it. One from before a rename is of another name, or signed for others. */
export function isRevisionOf(revision: RevisionView | undefined, name: string): boolean {
  if (!revision?.spec) return true;
  const { unitName, signed } = revision.spec;
  if (unitName === name) return true;
  return unitName === templateOf(name) && (signed?.instances?.includes(splitUnitName(name).instance ?? '') ?? true);
}
