/** Whether a job has had its run. The planner and the agent both ask here, so that it never runs twice. */
import type { Assignment, AssignmentStatus, JobRecord } from './assignment.ts';

interface Restart {
  readonly restart?: string | undefined;
}

/** A run is known by its digest. Whoever has only the Assignment names the revision, which the agent reports beside it. */
export type WantedRun = Restart & ({ readonly digest: string } | { readonly revision: string });

/** Whether what was started has carried out the restart request. One that was withdrawn asks for nothing. */
export function answersRestart(started: Restart, wanted: Restart): boolean {
  return wanted.restart === undefined || started.restart === wanted.restart;
}

/** The job's record, if it is for the wanted run. That run must not happen again. */
export function jobRecordFor(status: AssignmentStatus | undefined, wanted: WantedRun): JobRecord | undefined {
  if (!status?.job || !answersRestart(status.job, wanted)) return undefined;
  const same = 'digest' in wanted ? status.job.digest === wanted.digest : status.revision === wanted.revision;
  return same ? status.job : undefined;
}

export function hasEnded(record: JobRecord | undefined): boolean {
  return record !== undefined && record.state !== 'Started';
}

/** Whether the Assignment is only the record of a job that is over, and so takes no room on its machine. */
export function isFinished({ spec, status }: Assignment, wanted: WantedRun = spec): boolean {
  return spec.desiredState === 'launched' && hasEnded(jobRecordFor(status, wanted));
}
