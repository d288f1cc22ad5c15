import { type Assignment, AssignmentKind } from '../../crd/assignment.ts';
import { objectName } from '../../crd/resource.ts';
import { RevisionKind, type RevisionSpec } from '../../crd/revision.ts';
import { type Context, messageOf } from '../../runtime/context.ts';
import { backoff, runTogether } from '../../runtime/wait.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import { Collection } from '../../store/collection.ts';
import { isStoreError, type Store } from '../../store/store.ts';
import { slotAssignmentName } from '../../unit/object-names.ts';
import { duplicate, mismatch } from './admission.ts';
import type { Assignments } from './assignments.ts';
import { type Program, programOf } from './program.ts';
import type { Records } from './records.ts';
import type { AgentSettings } from './settings.ts';
import { failed, pending, type Verdict } from './verdict.ts';

export interface LookupParts {
  readonly store: Store;
  readonly context: Context;
  readonly assignments: Assignments;
  readonly records: Records;
  readonly settings: () => AgentSettings;
  readonly wake: (unitName: string) => void;
}

const FETCHING = pending('WaitingForRevision', 'its revision is being read from the store');
const CHECKING = pending('Admitting', 'the store is being checked for another copy');

const CONCURRENCY = 16;
const REJUDGE_MS = 2000;

/** What a decision needs from the store beside the Assignment, read in the background so that no pass waits. */
export class Lookups {
  readonly #parts: LookupParts;
  readonly #revisionQueue: WorkQueue;
  readonly #rivalQueue: WorkQueue;
  readonly #programs = new Map<string, Program | Verdict>();
  readonly #misses = new Map<string, number>();
  /** By Assignment name. */
  readonly #rivals = new Map<string, { readonly uid: string; readonly verdict: Verdict | undefined }>();
  /** The units that wait for each revision. */
  readonly #askers = new Map<string, Set<string>>();

  constructor(parts: LookupParts) {
    this.#parts = parts;
    this.#revisionQueue = new WorkQueue('agent-revisions', parts.context, CONCURRENCY, (name, signal) =>
      this.#fetch(name, signal),
    );
    this.#rivalQueue = new WorkQueue('agent-admission', parts.context, CONCURRENCY, (name, signal) =>
      this.#findRival(name, signal),
    );
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [(each) => this.#revisionQueue.run(each), (each) => this.#rivalQueue.run(each)]);
  }

  program({ spec }: Assignment): Program | Verdict {
    const known = this.#programs.get(spec.revision);
    if (known && !('outcome' in known))
      return mismatch(spec, known.spec, Boolean(this.#parts.settings().verify)) ?? known;
    const askers = this.#askers.get(spec.revision);
    this.#askers.set(spec.revision, (askers ?? new Set<string>()).add(spec.unitName));
    if (!askers) this.#revisionQueue.add(spec.revision);
    return known ?? FETCHING;
  }

  rival({ metadata, spec }: Assignment): Verdict | undefined {
    if (spec.global) return undefined;
    const known = this.#rivals.get(metadata.name);
    if (known?.uid === metadata.uid) return known.verdict;
    this.#rivals.set(metadata.name, { uid: metadata.uid, verdict: CHECKING });
    this.#rivalQueue.add(metadata.name);
    return CHECKING;
  }

  /** Whether the Assignment lacks nothing but answers that are on their way. */
  isUnderway(assignment: Assignment): boolean {
    const answers = [this.program(assignment), this.rival(assignment)];
    return answers.includes(FETCHING) || answers.includes(CHECKING);
  }

  forgetRivals(): void {
    this.#rivals.clear();
  }

  /** Drops what no Assignment needs. With `all`, everything is judged again. */
  prune(all: boolean): void {
    const assignments = all ? [] : this.#parts.assignments.all();
    const needed = new Set(assignments.flatMap(({ metadata, spec }) => [metadata.name, spec.revision]));
    for (const cache of [this.#programs, this.#misses, this.#rivals, this.#askers]) {
      for (const key of cache.keys()) if (!needed.has(key)) cache.delete(key);
    }
  }

  async #fetch(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { settings, context, wake } = this.#parts;
    if (!this.#askers.has(name)) return undefined;
    const { verify } = settings();
    const found = await this.#judge(name, verify, signal);
    if (verify !== settings().verify) return 0;
    const misses = (this.#misses.get(name) ?? 0) + 1;
    const changed = 'outcome' in found && found.message !== this.#messageOf(name);
    this.#programs.set(name, found);
    if (changed || !('outcome' in found)) for (const unitName of this.#askers.get(name) ?? []) wake(unitName);
    if (!('outcome' in found)) {
      this.#askers.delete(name);
      return undefined;
    }
    if (changed && found.outcome === 'Failed')
      context.log.error({ revision: name, problem: found.message }, 'rejecting a revision');
    this.#misses.set(name, misses);
    // A rejected one is judged again too: the list of signers may change, or the object be written anew.
    return backoff(misses, context.random, found.outcome === 'Failed' ? 30_000 : 2000);
  }

  #messageOf(name: string): string | undefined {
    const known = this.#programs.get(name);
    return known && 'outcome' in known ? known.message : undefined;
  }

  async #judge(name: string, verify: AgentSettings['verify'], signal: AbortSignal): Promise<Program | Verdict> {
    const invalid = (problem: string): Verdict => failed(verify ? 'BadSignature' : 'InvalidRevision', problem);
    if (!objectName.safeParse(name).success) return invalid('spec.revision is not the name of a Revision');
    let spec: RevisionSpec | undefined;
    try {
      spec = this.#onHost(name) ?? (await new Collection(this.#parts.store, RevisionKind).get(name, signal))?.spec;
    } catch (error) {
      if (isStoreError(error, 'Invalid')) return invalid(error.message);
      return pending('WaitingForRevision', `cannot read its revision: ${messageOf(error)}`);
    }
    if (!spec) return pending('WaitingForRevision', `the store has no Revision ${name}`);
    try {
      const program = programOf(spec);
      if (program.name !== name) return invalid(`Revision ${name} does not hold what its name says`);
      const problem = await verify?.(spec);
      return problem === undefined ? program : failed('BadSignature', problem);
    } catch (error) {
      return invalid(messageOf(error));
    }
  }

  #onHost(name: string): RevisionSpec | undefined {
    for (const unitName of this.#askers.get(name) ?? []) {
      const revision = this.#parts.records.get(unitName)?.revision;
      if (revision && programOf(revision).name === name) return revision;
    }
    return undefined;
  }

  async #findRival(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { store, assignments, wake } = this.#parts;
    const own = assignments.get(name);
    if (!own) {
      this.#rivals.delete(name);
      return undefined;
    }
    const slots = [slotAssignmentName(own.spec.unitName, 0), slotAssignmentName(own.spec.unitName, 1)];
    const others = await Promise.all(
      slots.filter((slot) => slot !== name).map((slot) => new Collection(store, AssignmentKind).get(slot, signal)),
    );
    const verdict = others.map((other) => duplicate(own, other)).find(Boolean);
    this.#rivals.set(name, { uid: own.metadata.uid, verdict });
    wake(own.spec.unitName);
    return verdict && own.spec.desiredState !== 'inactive' ? REJUDGE_MS : undefined;
  }
}
