import type { Assignment } from '../../crd/assignment.ts';
import type { Context } from '../../runtime/context.ts';
import type { Host } from '../../systemd/host.ts';
import type { UnitState } from '../../systemd/systemd.ts';
import type { Assignments } from './assignments.ts';
import type { Installer } from './installer.ts';
import type { JobSlots } from './job-slots.ts';
import type { Lookups } from './lookups.ts';
import type { Records } from './records.ts';
import type { Standing } from './standing.ts';
import type { StatusWriter } from './status-writer.ts';
import type { Trust } from './trust.ts';
import type { Verdict } from './verdict.ts';

/** What a pass works with. */
export interface PassParts {
  readonly context: Context;
  readonly host: Host;
  readonly records: Records;
  readonly installer: Installer;
  readonly assignments: Assignments;
  readonly lookups: Lookups;
  readonly standing: Standing;
  readonly statuses: StatusWriter;
  readonly trust: Trust;
  readonly slots: JobSlots;
  readonly isLeaving: () => boolean;
}

/** One unit's way through a pass. */
export interface Visit {
  readonly name: string;
  readonly state: UnitState;
  /** Its files differ from its record. */
  readonly drifted: boolean;
  /** A unit that it lacked has arrived, and it has not tried to start since. */
  nudged: boolean;
  /** The Assignment that the verdict is about. */
  assignment?: Assignment | undefined;
  verdict?: Verdict | undefined;
  /** Its files changed, so `state` is stale. */
  rewritten?: boolean;
  /** It has a job, or a place in line for one. Either brings its next look. */
  queued?: boolean;
  /** It waits for something that another unit's progress may bring. */
  blocked?: boolean;
  retryMs?: number | undefined;
  /** What went wrong on the host. It ends this unit's part in the pass, and no other's. */
  trouble?: string;
}
