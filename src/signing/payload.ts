import { canonicalJson } from '../crd/json.ts';
import { type RevisionSpec, workloadIn } from '../crd/revision.ts';
import { ifUsed, type Workload, type WorkloadFields, workloadOf } from '../crd/workload.ts';

/** Keeps a signature made for another purpose, such as a git commit, from passing as a Unit's. */
export const NAMESPACE = 'unit@flotilla.dev';

/**
 * What a signature is made over. Frozen: any change would void every signature that users hold.
 *
 * Version 2 covers the whole Workload, whatever fields it gains. Version 1 is for a Workload with no extension, so that
 * released agents can check it. Each Workload has one payload: adding or stripping a field never yields a signed one.
 */
function payload(workload: Workload): string {
  const { unitName, content, files, terms, extensions } = workload;
  return canonicalJson(ifUsed(extensions) ? { version: 2, ...workload } : { unitName, content, files, ...terms });
}

export function payloadOf(fields: WorkloadFields): string {
  return payload(workloadOf(fields));
}

export function revisionPayload(revision: RevisionSpec): string {
  return payload(workloadIn(revision));
}
