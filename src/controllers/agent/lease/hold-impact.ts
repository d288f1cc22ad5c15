import { type AssignmentSpec, isRetired } from '../../../crd/assignment.ts';
import { compareText } from '../../../crd/json.ts';
import type { Hold } from '../../../crd/machine.ts';
import { changeOf } from '../../../unit/change.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import type { Assignments } from '../sources/assignments.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';

const MAX_NAMES = 100;

/** What obeying the store would do to the units here. Nothing is claimed while the Assignments are unknown. */
export function holdImpact(
  token: string,
  records: readonly UnitRecord[],
  assignments: Assignments,
  adopting: readonly string[] = [],
): Pick<Hold, 'stops' | 'changes'> {
  if (!assignments.synced) return {};
  const stops: string[] = [];
  const changes: string[] = [];
  for (const record of records.filter((each) => !assignments.isInvalid(each) && !adopting.includes(nameOf(each)))) {
    const name = nameOf(record);
    const wanted = assignments.inCharge(name, record);
    const known = record.assignment.spec;
    if (!wanted || isRetired(wanted) || known.desiredState === 'inactive') stops.push(name);
    else if (wanted.spec.adopted?.awaits && wanted.spec.adopted.hold === token)
      (wanted.spec.adopted.awaits === 'stop' ? stops : changes).push(name);
    else if (wanted.spec.suspended) continue;
    else if (record.run.launched && wanted.spec.desiredState === 'loaded') stops.push(name);
    else if (wouldChange(record, wanted.spec)) changes.push(name);
  }
  return { stops: bounded(stops), changes: bounded(changes) };
}

/** What the host follows, for the scheduler to adopt. */
export function unadopted(token: string, records: readonly UnitRecord[], assignments: Assignments): AssignmentSpec[] {
  const isAdopted = (record: UnitRecord): boolean =>
    assignments.of(nameOf(record)).some((each) => !isRetired(each) && each.spec.adopted?.hold === token);
  return records
    .filter((each) => each.assignment.spec.desiredState !== 'inactive' && !isAdopted(each))
    .map(({ assignment }) => assignment.spec)
    .sort((a, b) => compareText(a.unitName, b.unitName));
}

/** The process may lag behind the files, so both are compared. */
function wouldChange({ revision, run }: UnitRecord, wanted: AssignmentSpec): boolean {
  const installed = parseWorkload(revision);
  return wanted.revision !== installed.revisionName || changeOf(run, wanted, installed)?.staged === false;
}

function bounded(names: string[]): Hold['stops'] {
  return { count: names.length, first: names.sort().slice(0, MAX_NAMES) };
}
