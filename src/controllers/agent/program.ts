import { type RevisionSpec, revisionName } from '../../crd/revision.ts';
import { expandSpecifiers } from '../../unit/name.ts';
import { type Entry, listValue, parseUnitFile } from '../../unit/syntax.ts';
import { isJob, runDigest } from '../../unit/traits.ts';

/** A revision, read. */
export interface Program {
  readonly name: string;
  readonly spec: RevisionSpec;
  readonly entries: readonly Entry[];
  readonly digest: string;
  readonly job: boolean;
}

const programs = new WeakMap<RevisionSpec, Program>();

/** Throws a UnitError if the content is no unit file. */
export function programOf(spec: RevisionSpec): Program {
  const known = programs.get(spec);
  if (known) return known;
  const entries = parseUnitFile(spec.content);
  const digest = runDigest(entries, spec.files);
  const program = { name: revisionName(spec), spec, entries, digest, job: isJob(spec.unitName, entries) };
  programs.set(spec, program);
  return program;
}

/** The units that one instance names in a setting such as After=. */
export function unitsNamed({ entries }: Program, unitName: string, section: string, key: string): string[] {
  return listValue(entries, section, key).map((name) => expandSpecifiers(name, unitName));
}
