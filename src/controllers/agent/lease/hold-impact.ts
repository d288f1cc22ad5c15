import { type AssignmentSpec, isRetired } from '../../../crd/assignment.ts';
import type { Hold } from '../../../crd/machine.ts';
import { changeOf } from '../../../unit/change.ts';
import { parseWorkload } from '../../../unit/workload.ts';
import type { Assignments } from '../sources/assignments.ts';
import { nameOf, type UnitRecord } from '../state/records.ts';

const MAX_NAMES = 100;

/** What obeying the store would do to the units here. Nothing is claimed while the Assignments are unknown. */
export function holdImpact(records: readonly UnitRecord[], assignments: Assignments): Pick<Hold, 'stops' | 'changes'> {
  if (!assignments.synced) return {};
  const stops: string[] = [];
  const changes: string[] = [];
  for (const record of records.filter((each) => !assignments.isInvalid(each))) {
    const name = nameOf(record);
    const wanted = assignments.inCharge(name, record);
    const known = record.assignment.spec;
    if (!wanted || isRetired(wanted) || known.desiredState === 'inactive') stops.push(name);
    else if (wanted.spec.suspended) continue;
    else if (record.run.launched && wanted.spec.desiredState === 'loaded') stops.push(name);
    else if (wouldChange(record, wanted.spec)) changes.push(name);
  }
  return { stops: bounded(stops), changes: bounded(changes) };
}

/** The process may lag behind the files, so both are compared. */
function wouldChange({ revision, run }: UnitRecord, wanted: AssignmentSpec): boolean {
  const installed = parseWorkload(revision);
  return wanted.revision !== installed.revisionName || changeOf(run, wanted, installed)?.staged === false;
}

function bounded(names: string[]): Hold['stops'] {
  return { count: names.length, first: names.sort().slice(0, MAX_NAMES) };
}
