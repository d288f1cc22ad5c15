/** What changes in a unit's files with no new revision: its lists of endpoints, and a port that it has lost. */
import { isRetired } from '../../../crd/assignment.ts';
import { sameJson } from '../../../crd/json.ts';
import { isJob, parseWorkload } from '../../../unit/workload.ts';
import { listsFor } from '../state/endpoints.ts';
import { withUnknownVersion } from '../state/run.ts';
import type { FilePlan, FileSnapshot } from './plan.ts';

/** It applies to whichever revision is installed, even while another waits or is rejected. */
export function withUpkeep(snapshot: FileSnapshot, plan: FilePlan): FilePlan {
  const { assignment, authority } = snapshot;
  const { record, task, hold } = plan;
  if (!record || !assignment || (!record.endpoints && !record.ports) || task || hold || authority !== 'full')
    return plan;
  const { suspended, desiredState } = record.assignment.spec;
  if (suspended || desiredState === 'inactive' || isRetired(assignment) || snapshot.foreign) return plan;

  const endpoints = listsFor(record.revision, assignment, record) ?? record.endpoints;
  const chosen = snapshot.ports(assignment, record.revision);
  const ports = 'outcome' in chosen ? record.ports : chosen.ports;
  const moved = Object.entries(ports ?? {}).some(([name, port]) => port !== record.ports?.[name]);
  if (!moved && sameJson(endpoints, record.endpoints)) return plan;
  // `Restart=` may start it once more from the old files, so it is restarted whatever it does now.
  const run =
    moved && !isJob(parseWorkload(record.revision)) ? withUnknownVersion(record.run, 'overtaken') : record.run;
  const reason = moved ? 'something else holds its port' : 'its endpoints changed';
  return {
    ...plan,
    record: { ...record, endpoints, ports: moved ? ports : record.ports, run },
    task: { type: 'install', reason },
  };
}
