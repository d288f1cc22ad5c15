import { type Assignment, AssignmentKind } from '../../../crd/assignment.ts';
import type { Context } from '../../../runtime/context.ts';
import { WorkQueue } from '../../../runtime/work-queue.ts';
import { Collection } from '../../../store/collection.ts';
import type { Store } from '../../../store/store.ts';
import { slotAssignmentName } from '../../../unit/object-names.ts';
import { duplicate } from '../state/admission.ts';
import { pending, type StatusUpdate } from '../state/reasons.ts';
import type { Assignments } from './assignments.ts';

export interface DuplicateParts {
  readonly store: Store;
  readonly context: Context;
  readonly assignments: Assignments;
  readonly wake: (unitName: string) => void;
}

export const CHECKING = pending('Admitting', 'the store is being checked for another copy');

const CONCURRENCY = 16;
const RECHECK_MS = 2000;

/** Looks for another Assignment of a newcomer's instance, in the background so that no pass waits. */
export class Duplicates {
  readonly #parts: DuplicateParts;
  readonly #queue: WorkQueue;
  /** By Assignment name. */
  readonly #results = new Map<string, { readonly uid: string; readonly status: StatusUpdate | undefined }>();

  constructor(parts: DuplicateParts) {
    this.#parts = parts;
    this.#queue = new WorkQueue('agent-admission', parts.context, CONCURRENCY, (name, signal) =>
      this.#find(name, signal),
    );
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  /** Nothing, once the store has shown that no other copy stands in its way. */
  check({ metadata, spec }: Assignment): StatusUpdate | undefined {
    if (spec.global) return undefined;
    const known = this.#results.get(metadata.name);
    if (known?.uid === metadata.uid) return known.status;
    this.#results.set(metadata.name, { uid: metadata.uid, status: CHECKING });
    this.#queue.add(metadata.name);
    return CHECKING;
  }

  /** Drops the results for all other Assignments. */
  retain(assignments: readonly Assignment[]): void {
    const needed = new Set(assignments.map(({ metadata }) => metadata.name));
    for (const name of this.#results.keys()) if (!needed.has(name)) this.#results.delete(name);
  }

  async #find(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { store, assignments, wake } = this.#parts;
    const own = assignments.get(name);
    if (!own) {
      this.#results.delete(name);
      return undefined;
    }
    const slots = [slotAssignmentName(own.spec.unitName, 0), slotAssignmentName(own.spec.unitName, 1)];
    const others = await Promise.all(
      slots.filter((slot) => slot !== name).map((slot) => new Collection(store, AssignmentKind).get(slot, signal)),
    );
    const status = others.map((other) => duplicate(own, other)).find(Boolean);
    this.#results.set(name, { uid: own.metadata.uid, status });
    wake(own.spec.unitName);
    return status && own.spec.desiredState !== 'inactive' ? RECHECK_MS : undefined;
  }
}
