import { isRetired } from '../../../crd/assignment.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { withUnknownVersion } from '../state/run.ts';
import type { FilePlan, FileSnapshot } from './plan.ts';

/** Gives a unit that is down another port, if something else has taken the one that was chosen for it. */
export function replacingLostPort(snapshot: FileSnapshot, plan: FilePlan): FilePlan {
  const { assignment, authority, foreign } = snapshot;
  const { record, task, hold } = plan;
  if (!record?.ports || !assignment || task || hold || foreign || authority !== 'full') return plan;
  const { suspended, desiredState } = record.assignment.spec;
  if (suspended || desiredState === 'inactive' || isRetired(assignment)) return plan;

  const chosen = snapshot.ports(assignment, record.revision);
  const ports = 'outcome' in chosen ? {} : chosen.ports;
  if (Object.entries(ports ?? {}).every(([name, port]) => port === record.ports?.[name])) return plan;
  // `Restart=` may start it once more from the old files, so it is restarted whatever it does now.
  const run = isJob(parseWorkload(record.revision)) ? record.run : withUnknownVersion(record.run, 'overtaken');
  return {
    ...plan,
    record: { ...record, ports, run },
    task: { type: 'install', reason: 'something else holds its port' },
  };
}
