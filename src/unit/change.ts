import type { AssignmentSpec } from '../crd/assignment.ts';
import { answersRestart } from '../crd/job.ts';
import type { ChangeAction } from './drivers/driver.ts';
import type { ParsedWorkload } from './workload.ts';

/** What a process was started from. A digest that is unknown differs from every other. */
export interface Running {
  readonly digest: string | undefined;
  readonly restart?: string | undefined;
}

export interface Change {
  readonly action: ChangeAction;
  readonly cause: string;
  /** The new revision lies on disk, but must leave the process alone. */
  readonly staged: boolean;
}

/** What an Assignment asks of what runs, if anything. The agent acts on it; `plan` and `accept-store` predict by it. */
export function changeOf(
  running: Running,
  wanted: Pick<AssignmentSpec, 'restart' | 'staged'>,
  { digest, driver }: ParsedWorkload,
): Change | undefined {
  const action = driver.onChange;
  if (!answersRestart(running, wanted)) return { action, cause: 'a restart was requested', staged: false };
  if (running.digest === digest) return undefined;
  return { action, cause: 'its revision changed', staged: Boolean(wanted.staged) };
}
