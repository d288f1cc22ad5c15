/** What going back to an earlier revision makes of a Unit. */

import { PROMOTE } from '../crd/annotations.ts';
import { EXTENSIONS } from '../crd/extensions.ts';
import { sameJson } from '../crd/json.ts';
import { declaredName } from '../crd/quadlet.ts';
import { type Draft, keyOf, specOf } from '../crd/resource.ts';
import { type RevisionSpec, workloadIn } from '../crd/revision.ts';
import { type Unit, UnitKind, type UnitSpec } from '../crd/unit.ts';
import { ifUsed, withoutDefaults } from '../crd/workload.ts';
import { compileUnit } from '../unit/compile.ts';
import { isTemplate } from '../unit/name.ts';
import { declaredNameOf, unitNameOf } from '../unit/object-names.ts';
import { Refusal } from './changes.ts';
import { type Fields, fieldsOf, without } from './fields.ts';
import { problemOf } from './merge-object.ts';
import { DECLARED_BY, declarationOf } from './ownership.ts';

export interface Undone {
  readonly spec: UnitSpec;
  readonly annotations: Record<string, string>;
}

/** Only what a revision holds goes back. Placement, counts, the pace and the files `borrowed` from ConfigMaps stay. */
export function undo(unit: Unit, revision: RevisionSpec, borrowed: Readonly<Record<string, string>> = {}): Undone {
  const spec = specWith(unit, { ...revision, files: without(revision.files, Object.keys(borrowed)) });
  const refuse = (why: string): Refusal =>
    new Refusal(`${keyOf(unit)}: that revision does not fit the rest of the spec: ${why}; apply its manifest instead`);
  const changed = Object.keys(borrowed).find((file) => revision.files?.[file] !== borrowed[file]);
  if (changed) throw refuse(`${changed} comes from a ConfigMap, and differs`);
  const problem = problemOf({ ...unit, spec });
  if (problem) throw refuse(problem);
  // The fields of newer versions are kept, which parsing alone would strip.
  const undone = { ...UnitKind.spec.parse(spec), ...spec };
  const { instances, unitName, revisionName } = compileUnit({ ...unit, spec: { ...undone, files: revision.files } });
  if (instances.size === 0 && (unitName !== unitNameOf(unit) || Boolean(ifUsed(unit.spec.instances)))) {
    throw refuse(`${unitName} would have no instances`);
  }
  // The way back does not stop at a canary.
  const promotion = undone.update?.canary ? { [PROMOTE]: revisionName } : undefined;
  return { spec: undone, annotations: { ...unit.metadata.annotations, ...declarations(unit, spec), ...promotion } };
}

function specWith(unit: Unit, revision: RevisionSpec): Record<string, unknown> {
  const { unitName, content, files, terms, extensions } = workloadIn(revision);
  const { signed, quadlet } = revision;
  const name = declaredName(unitName, quadlet);
  const counts = !isTemplate(unitName) || terms.instances.length === 0 ? {} : { replicas: undefined };
  const spec = {
    ...without(specOf(unit), Object.keys(EXTENSIONS)),
    ...without(extensions, ['quadlet']),
    unitName: name === declaredNameOf(unit) ? unit.spec.unitName : name,
    content,
    files: ifUsed(files),
    signature: signed?.signature,
    ...(signed && { ...withoutDefaults(terms), ...counts }),
  };
  return Object.fromEntries(Object.entries(spec).filter(([, value]) => value !== undefined));
}

/**
 * Counts what came back as declared by the Unit's sources. Their next run then removes what its files lack, and yields
 * the revision that they describe, not a blend of the two.
 */
function declarations(unit: Draft, spec: Record<string, unknown>): Undone['annotations'] {
  const before = specOf(unit);
  const restored = fieldsOf(
    Object.fromEntries(Object.entries(spec).filter(([key, each]) => !sameJson(each, before[key]))),
  );
  const records = (['apply', 'sync'] as const).flatMap((via) => {
    const declaration = declarationOf(unit, via);
    if (!declaration) return [];
    const fields: Fields = { ...declaration.fields, spec: { ...declaration.fields.spec, ...restored } };
    return [[DECLARED_BY[via], JSON.stringify({ ...declaration, fields })] as const];
  });
  return Object.fromEntries(records);
}
