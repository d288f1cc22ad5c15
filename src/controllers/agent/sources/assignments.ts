import {
  type Assignment,
  AssignmentKind,
  type AssignmentSpec,
  type AssignmentStatus,
  isRetired,
} from '../../../crd/assignment.ts';
import { byAge, type Resource } from '../../../crd/resource.ts';
import type { Context } from '../../../runtime/context.ts';
import { Informer } from '../../../runtime/informer.ts';
import { scoped, untilAborted } from '../../../runtime/wait.ts';
import type { Store } from '../../../store/store.ts';
import type { UnitRecord } from '../state/records.ts';

export interface AssignmentListener {
  /** `after` is undefined if the Assignment is gone or invalid. */
  changed(before: Assignment | undefined, after: Assignment | undefined): void;
  /** A listing has come in. */
  listed(): void;
}

/** This machine's Assignments, by unit name. They are listed afresh for each tenure of the Lease. */
export class Assignments {
  readonly #store: Store;
  readonly #context: Context;
  readonly #machine: string;
  readonly #listener: AssignmentListener;
  readonly #byName = new Map<string, Assignment>();
  readonly #byUnit = new Map<string, Assignment[]>();
  #informer: Informer<AssignmentSpec, AssignmentStatus> | undefined;
  /** The UIDs of those that were created, and when each was deleted, while a watch looked on. */
  readonly #created = new Set<string>();
  readonly #deletedAt = new Map<string, number>();
  #listed = false;
  #relistedAt = Number.NEGATIVE_INFINITY;
  #interrupt = (): void => {};

  constructor(store: Store, context: Context, machine: string, listener: AssignmentListener) {
    this.#store = store;
    this.#context = context;
    this.#machine = machine;
    this.#listener = listener;
  }

  /** Whether they were listed in this tenure. */
  get listed(): boolean {
    return this.#listed;
  }

  get synced(): boolean {
    return this.#informer?.synced ?? false;
  }

  /** When they last had to be listed again, as they must after the store was restored. */
  get relistedAt(): number {
    return this.#relistedAt;
  }

  /** Whether a leader has made it since the last listing, so that it is of no snapshot. */
  isFresh({ metadata }: Assignment): boolean {
    return this.#created.has(metadata.uid);
  }

  /** When somebody deleted the record's Assignment, as opposed to a listing that lacked it. */
  deletedAt({ assignment }: UnitRecord): number | undefined {
    return this.#deletedAt.get(assignment.uid);
  }

  get(name: string): Assignment | undefined {
    return this.#byName.get(name);
  }

  all(): Assignment[] {
    return [...this.#byName.values()];
  }

  /** Oldest first. */
  of(unitName: string): readonly Assignment[] {
    return this.#byUnit.get(unitName) ?? [];
  }

  /** The very Assignment that a record follows. */
  own({ assignment }: UnitRecord): Assignment | undefined {
    return this.of(assignment.spec.unitName).find(({ metadata }) => metadata.uid === assignment.uid);
  }

  /** The Assignment that decides about a unit: its record's own, or else the oldest that is not retired. */
  inCharge(unitName: string, record: UnitRecord | undefined): Assignment | undefined {
    return (record && this.own(record)) ?? this.of(unitName).find((each) => !isRetired(each));
  }

  /** Whether the record's Assignment is in the store, but cannot be read. */
  isInvalid({ assignment }: UnitRecord): boolean {
    return this.#informer?.entry(assignment.name)?.valid === false;
  }

  observe(written: Resource): void {
    this.#informer?.observe(written);
  }

  /** Drops all that is known. With `follow`, lists and watches anew. */
  reset(follow: boolean): void {
    this.#byName.clear();
    this.#byUnit.clear();
    this.#created.clear();
    this.#deletedAt.clear();
    this.#listed = false;
    this.#informer = follow ? this.#newInformer() : undefined;
    this.#interrupt();
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await scoped(signal, (tenure, end) => {
        this.#interrupt = () => end(new Error('the Assignments are listed afresh'));
        return this.#informer?.run(tenure) ?? untilAborted(tenure);
      });
    }
  }

  #newInformer(): Informer<AssignmentSpec, AssignmentStatus> {
    const informer = new Informer(this.#store, AssignmentKind, this.#context, { machine: this.#machine });
    informer.onChange((name) => {
      if (informer !== this.#informer) return;
      const entry = informer.entry(name);
      if (entry?.valid === false) {
        this.#context.log.warn({ assignment: name, problem: entry.problem }, 'ignoring an invalid Assignment');
      }
      this.#witness(this.#byName.get(name), informer.get(name));
      this.#index(name, informer.get(name));
    });
    informer.onSync(() => {
      if (informer !== this.#informer || !informer.synced) return;
      if (this.#listed) this.#relistedAt = this.#context.clock.now();
      this.#listed = true;
      this.#listener.listed();
    });
    return informer;
  }

  #witness(before: Assignment | undefined, after: Assignment | undefined): void {
    if (before?.metadata.uid === after?.metadata.uid) return;
    if (before) this.#created.delete(before.metadata.uid);
    if (!this.synced) return;
    if (after) this.#created.add(after.metadata.uid);
    if (before && !isRetired(before)) this.#deletedAt.set(before.metadata.uid, this.#context.clock.now());
  }

  #index(name: string, after: Assignment | undefined): void {
    const before = this.#byName.get(name);
    if (before) {
      const rest = this.of(before.spec.unitName).filter((each) => each !== before);
      if (rest.length > 0) this.#byUnit.set(before.spec.unitName, rest);
      else this.#byUnit.delete(before.spec.unitName);
      this.#byName.delete(name);
    }
    if (after) {
      this.#byName.set(name, after);
      this.#byUnit.set(after.spec.unitName, [...this.of(after.spec.unitName), after].sort(byAge));
    }
    this.#listener.changed(before, after);
  }
}
