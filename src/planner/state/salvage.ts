import { type Assignment, AssignmentKind, type AssignmentSpec } from '../../crd/assignment.ts';
import { type Resource, readStatus, specOf } from '../../crd/resource.ts';

/** Names no machine, Unit or revision. */
export const UNKNOWN = 'unknown.invalid';

/**
 * The fields of an invalid Assignment that can still be read, so that its instance keeps its place, its room and its
 * followers. Undefined if it does not even say which instance it is of.
 */
export function salvage(object: Resource, before?: AssignmentSpec): Assignment | undefined {
  let spec: AssignmentSpec = before ?? {
    machine: UNKNOWN,
    unit: UNKNOWN,
    unitName: UNKNOWN,
    revision: UNKNOWN,
    desiredState: 'launched',
    onMachineLoss: 'wait',
  };
  for (const [field, value] of Object.entries(specOf(object)))
    spec = AssignmentKind.spec.safeParse({ ...spec, [field]: value }).data ?? spec;
  // Its agent no longer reports on it, so only how a job ended is still true.
  const status = readStatus(AssignmentKind, object);
  return spec.unitName === UNKNOWN ? undefined : { ...object, spec, status: status?.job && status };
}
