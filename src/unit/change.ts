import type { AssignmentSpec } from '../crd/assignment.ts';
import { answersRestart } from '../crd/job.ts';
import { isRotation } from '../crd/secret.ts';
import type { ChangeAction } from './drivers/driver.ts';
import type { Fingerprint, ParsedWorkload } from './workload.ts';

/** What a process was started from. A digest that is unknown differs from every other. */
export interface Running {
  readonly digest: string | undefined;
  readonly fingerprint?: Fingerprint | undefined;
  readonly restart?: string | undefined;
  readonly reload?: string | undefined;
  readonly secretsVersion?: string | undefined;
}

type Wanted = Pick<AssignmentSpec, 'restart' | 'staged' | 'reload' | 'reloadsFiles' | 'secretsVersion'>;

export interface Change {
  readonly action: ChangeAction;
  readonly cause: string;
  /** The new revision lies on disk, but must leave the process alone. */
  readonly staged: boolean;
}

/** What an Assignment asks of what runs, if anything. The agent acts on it; `plan` and `accept-store` predict by it. */
export function changeOf(running: Running, wanted: Wanted, workload: ParsedWorkload): Change | undefined {
  const { digest, driver } = workload;
  const revised = running.digest === digest ? undefined : actionOfEdit(running, wanted, workload);
  // systemd copies credentials only at a start. A job has them at its next run.
  const rotated = driver.lifetime === 'continuous' && isRotation(running.secretsVersion, wanted.secretsVersion);
  const edit = rotated ? 'restart' : revised;
  if (!answersRestart(running, wanted)) {
    return { action: driver.onRestartRequest, cause: 'a restart was requested', staged: false };
  }
  const { onSoftChange } = driver;
  const reloads = onSoftChange !== undefined && wanted.reload !== undefined && wanted.reload !== running.reload;
  if (edit && !(reloads && wanted.staged))
    return {
      action: edit,
      cause: revised ? 'its revision changed' : 'a secret changed',
      staged: Boolean(wanted.staged),
    };
  return reloads ? { action: onSoftChange, cause: 'a reload was requested', staged: false } : undefined;
}

function actionOfEdit(
  { fingerprint: from }: Running,
  wanted: Wanted,
  { driver, fingerprint: to }: ParsedWorkload,
): ChangeAction {
  if (from?.fixed !== to.fixed) return driver.onChange;
  if (from.soft === to.soft) return 'none';
  const { onSoftChange = driver.onChange } = driver;
  return onSoftChange === 'reload' && !wanted.reloadsFiles ? 'restart' : onSoftChange;
}
