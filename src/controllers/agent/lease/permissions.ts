import { type Assignment, isRetired } from '../../../crd/assignment.ts';
import { messageOf } from '../../../crd/errors.ts';
import type { Context } from '../../../runtime/context.ts';
import { withTimeout } from '../../../runtime/wait.ts';
import { type Store, supportedIdentity } from '../../../store/store.ts';
import type { Fence } from '../fence/fence.ts';
import type { Assignments } from '../sources/assignments.ts';
import type { Action, Authority } from '../state/authority.ts';
import { HELD, NO_FENCE, NO_LEASE, type StatusUpdate } from '../state/reasons.ts';
import { isFenced, nameOf, type Records, type Seen, type UnitRecord } from '../state/records.ts';
import type { Heartbeat } from './heartbeat.ts';
import type { Recovery } from './recovery.ts';
import type { StoreGuard } from './store-guard.ts';

export interface PermissionParts {
  readonly store: Store;
  readonly context: Context;
  readonly heartbeat: Heartbeat;
  readonly assignments: Assignments;
  readonly records: Records;
  readonly guard: StoreGuard;
  readonly fence: Fence;
  readonly recovery: Recovery;
}

const IDENTITY_TIMEOUT_MS = 3000;

/** How long the scheduler gets to put back an Assignment that was deleted by hand. Another leader might move its unit. */
const REPLACEMENT_MS = { fenced: 2000, other: 30_000 };

/** What the agent may do right now, given its Lease, its cache and any hold. */
export class Permissions {
  readonly #parts: PermissionParts;

  constructor(parts: PermissionParts) {
    this.#parts = parts;
  }

  get authority(): Authority {
    const { heartbeat, assignments, guard } = this.#parts;
    if (!heartbeat.confirmed || !assignments.synced) return 'none';
    return guard.hold ? 'held' : 'full';
  }

  /** An Assignment that cannot be read, or is about to be put back, says nothing of what is wanted. */
  authorityOver(record: UnitRecord | undefined): Authority {
    if (record && this.#parts.assignments.isInvalid(record)) return 'none';
    return this.authority === 'full' && record && this.#isOrphan(record) ? 'held' : this.authority;
  }

  /** What keeps a unit that is not on the host from coming. */
  obstacle(assignment: Assignment): StatusUpdate | undefined {
    return this.#parts.recovery.obstacle(assignment);
  }

  get seen(): Seen {
    return this.#parts.guard.seen(this.#parts.heartbeat.tenure ?? '');
  }

  get mayFence(): boolean {
    return this.authority === 'full' && this.#parts.fence.armed && this.#parts.guard.quietMs === 0;
  }

  forbids({ assignment }: UnitRecord, action: Action): StatusUpdate | undefined {
    const { authority } = this;
    // Without the store the unit may have moved, which only `move` and global units can bear.
    const mayOverlap = !isFenced(assignment) && (assignment.spec.global || assignment.spec.onMachineLoss === 'move');
    if (action === 'repair' && mayOverlap && this.#parts.assignments.listed) return undefined;
    if (authority === 'none') return NO_LEASE;
    if (authority === 'held' && (action === 'disturb' || isFenced(assignment))) return HELD;
    return action !== 'disturb' && isFenced(assignment) && !this.mayFence ? NO_FENCE : undefined;
  }

  /** Distrusts the store if it has lost or undone an Assignment in a way that the scheduler never would. */
  audit(records: readonly UnitRecord[]): Promise<void> | undefined {
    const { assignments, guard, context, recovery } = this.#parts;
    if (this.authority !== 'full') return undefined;
    for (const record of records) {
      if (!guard.binds(record) || assignments.isInvalid(record)) continue;
      const own = assignments.own(record);
      if (own && (own.metadata.generation ?? 0) < record.assignment.generation) {
        return guard.distrust(`it has gone back in time: the Assignment of ${nameOf(record)} is older than it was`);
      }
      if (!this.#hasLostAssignment(record)) continue;
      const deletedAt = assignments.deletedAt(record);
      if (deletedAt !== undefined && !this.#isOrphan(record)) continue;
      const patienceMs = isFenced(record.assignment) ? REPLACEMENT_MS.fenced : REPLACEMENT_MS.other;
      if (deletedAt === undefined || context.clock.now() >= deletedAt + patienceMs)
        return guard.distrust(`the Assignment of ${nameOf(record)} vanished while this machine held its Lease`);
      recovery.lookAgain(nameOf(record));
    }
    return undefined;
  }

  #hasLostAssignment(record: UnitRecord): boolean {
    const { assignments, guard, fence } = this.#parts;
    // The agent has reported it as unloaded, although its record could not be written to say so.
    if (fence.hasSurrendered(record)) return false;
    const wanted = record.assignment.spec.desiredState !== 'inactive' && record.seen.tenure === this.seen.tenure;
    return wanted && guard.binds(record) && !assignments.own(record);
  }

  #isOrphan(record: UnitRecord): boolean {
    return this.#hasLostAssignment(record) && !this.#parts.assignments.inCharge(nameOf(record), record);
  }

  /** Whether the unit is fenced, and the store does not give it to this machine. */
  isStray(record: UnitRecord): boolean {
    const { assignments } = this.#parts;
    if (!isFenced(record.assignment) || assignments.isInvalid(record)) return false;
    const assignment = assignments.inCharge(nameOf(record), record);
    return !assignment || (this.#parts.guard.hold !== undefined && isRetired(assignment));
  }

  /** Moves the fence's deadline up to the Lease's, unless that would prolong a unit which may run elsewhere. */
  async renewFence(): Promise<void> {
    const { heartbeat, assignments, records, guard, fence, context } = this.#parts;
    if (!heartbeat.confirmed || !assignments.listed) return;
    // A hold keeps a stray unit's files. That is safe once it is down, unless it is there for a trigger to start.
    const isHalted = ({ run }: UnitRecord): boolean =>
      guard.hold !== undefined && run.launched && (run.phase === 'stopped' || run.phase === 'ended');
    if (records.all().some((record) => this.isStray(record) && !isHalted(record))) return;
    await fence
      .extendTo(heartbeat.deadline)
      .catch((error: unknown) => context.log.warn({ error: messageOf(error) }, 'cannot renew the fence'));
  }

  /** Asks the store afresh who it is. Nothing is stopped, restarted or removed unless this returns true. */
  async confirmStore(signal: AbortSignal): Promise<boolean> {
    const { store, context, heartbeat } = this.#parts;
    const before = { ...this.seen, authority: this.authority };
    try {
      const { id } = await withTimeout(context.clock, IDENTITY_TIMEOUT_MS, signal, (call) =>
        supportedIdentity(store, call),
      );
      if (id !== before.store) heartbeat.doubt();
      return this.authority === before.authority && this.seen.tenure === before.tenure && id === before.store;
    } catch (error) {
      signal.throwIfAborted();
      context.log.warn({ error: messageOf(error) }, 'cannot confirm the store; stopping nothing');
      return false;
    }
  }
}
