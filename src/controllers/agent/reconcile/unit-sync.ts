import { type Assignment, isRetired } from '../../../crd/assignment.ts';
import type { Machine } from '../../../crd/machine.ts';
import type { Context } from '../../../runtime/context.ts';
import type { Host } from '../../../systemd/host.ts';
import type { UnitState } from '../../../systemd/systemd.ts';
import type { Fence } from '../fence/fence.ts';
import type { HostFiles } from '../files/host-files.ts';
import type { Installer } from '../files/installer.ts';
import type { Permissions } from '../lease/permissions.ts';
import type { StoreGuard } from '../lease/store-guard.ts';
import type { Prober } from '../run/prober.ts';
import type { StartLimiter } from '../run/start-limiter.ts';
import type { Assignments } from '../sources/assignments.ts';
import type { Sources } from '../sources/prefetch.ts';
import type { Supplies } from '../sources/supplies.ts';
import type { StatusUpdate } from '../state/reasons.ts';
import type { Records } from '../state/records.ts';
import type { Warnings } from '../status/warnings.ts';
import type { StatusWriter } from '../status/writer.ts';
import type { Delisting } from './delisting.ts';
import type { Holds } from './holds.ts';

/** What a pass works with. */
export interface PassParts extends Sources {
  readonly context: Context;
  readonly host: Host;
  readonly records: Records;
  readonly installer: Installer;
  readonly hostFiles: HostFiles;
  readonly fence: Fence;
  readonly assignments: Assignments;
  readonly permissions: Permissions;
  readonly statuses: StatusWriter;
  readonly guard: StoreGuard;
  readonly limiter: StartLimiter;
  readonly holds: Holds;
  readonly prober: Prober;
  readonly warnings: Warnings;
  readonly supplies: Supplies;
  readonly delisting: Delisting;
  /** This agent's own, once it has been read. */
  readonly machine: () => Machine | undefined;
  readonly isLeaving: () => boolean;
}

/** One unit's way through a pass. */
export interface UnitSync {
  readonly name: string;
  readonly state: UnitState;
  /** Its files differ from its record. */
  drifted: boolean;
  /** A unit that it lacked has arrived, or one that was in its way has gone, and it has not tried to start since. */
  nudged: boolean;
  /** The Assignment that the status is about. */
  assignment?: Assignment | undefined;
  status?: StatusUpdate | undefined;
  /** What keeps its task from systemd. It takes the place of the status. */
  obstacle?: StatusUpdate | undefined;
  /** Its files are about to change, and its starts are held until they have. */
  held?: boolean | undefined;
  /** Its files changed, so `state` is stale. */
  rewritten?: boolean;
  /** The plan for its files has a task for systemd, so its run is not planned. */
  spokenFor?: boolean;
  /** It has a place in line for a job, or has been given one. Either brings its next look. */
  queued?: boolean;
  asked?: boolean;
  /** Its stop has come as far as leaving the endpoints. */
  delists?: boolean;
  /** It waits for something that another unit's progress may bring. */
  blocked?: boolean;
  retryMs?: number | undefined;
  /** What went wrong on the host. It ends this unit's part in the pass, and no other's. */
  trouble?: string;
}

export const UNCONFIRMED_RETRY_MS = 1000;

export function lookAgainIn(sync: UnitSync, ms: number | undefined): void {
  if (ms !== undefined) sync.retryMs = Math.min(ms, sync.retryMs ?? ms);
}

/** Changes whenever something else is asked of the unit, so that earlier attempts to stop it count no longer. */
export function purposeOf({ host, isLeaving }: PassParts, assignment: Assignment | undefined): string {
  const removed = !assignment || isRetired(assignment) || isLeaving();
  return [host.bootID, removed ? 'removal' : `${assignment.metadata.uid}/${assignment.metadata.generation}`].join();
}
